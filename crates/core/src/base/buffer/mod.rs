//! Byte arrays of any size, allocated without aborting.
//!
//! jemalloc rounds a large block up by as much as a quarter, and `maxmemory` counts that. So a large
//! array is held in 64 KiB segments, which waste nothing and let a load allocate as data arrives.
//! Only RedisBloom's formats need one flat block, because they are saved as one string.

mod filling;
mod lines;
pub mod mapping;
mod pages;
pub mod room;
mod segment;
mod storage;
mod supply;

pub use filling::Filling;
pub use lines::{LineCell, Lines};
pub use pages::PAGE;
pub use segment::LINE;
pub use storage::{Buffer, Extent, SEGMENT};
pub use supply::{LARGE, Supply, discard};
