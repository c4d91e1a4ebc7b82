//! Cuckoo filters: the native one, which keeps to a chosen error rate, and RedisBloom's.

mod classic;
mod native;
mod tabled;

pub use classic::ClassicCuckoo;
pub use native::{Cuckoo, MAX_COPIES};
pub use tabled::{FAMILY, Report, Tabled};
