//! Bloom filters: the native one, frozen filters, and RedisBloom's.

mod classic;
pub mod frozen;
mod merge;
mod native;

pub use classic::ClassicBloom;
pub use frozen::Frozen;
pub use merge::merge;
pub use native::{Bloom, DEFAULT_CAPACITY, DEFAULT_EXPANSION, MIN_V2_RATE, Plan};

pub use super::layered::{LayerReport, Layered, MergeError, Mergeable, Settings};
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 0, prefix: "BF", name: "bloom" };
