//! Bloom filters: the native one, built from layers of cache lines, and RedisBloom's.

mod classic;
pub mod frozen;
mod layered;
mod merge;
mod native;

pub use classic::ClassicBloom;
pub use frozen::Frozen;
pub use layered::{FAMILY, LayerReport, Layered, Settings};
pub use merge::{MergeError, Mergeable, merge};
pub use native::{Bloom, Chain, Previous};
