//! Cuckoo filters: the native one, which keeps to a chosen error rate, and RedisBloom's.

mod classic;
mod family;
mod native;

pub use classic::ClassicCuckoo;
pub use family::{CuckooFilter, FAMILY, Report};
pub use native::Cuckoo;
