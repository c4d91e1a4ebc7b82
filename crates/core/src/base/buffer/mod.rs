//! Byte arrays of any size, whose allocation can fail without aborting the process.
//!
//! jemalloc rounds a large block up by as much as a quarter, and `maxmemory` counts that. So a large
//! array is held in 64 KiB segments, which waste nothing and let a load allocate as data arrives.
//! Only RedisBloom's formats need one flat block, because they are saved as one string.
//!
//! Nothing here starts a thread or takes a lock, so buffers are safe in a process that forks. A
//! program that wants large buffers prepared or freed in the background installs a [`Host`].

mod filling;
mod host;
mod lines;
pub mod pages;
mod segment;
mod storage;

pub use filling::Filling;
pub use host::{Host, LARGE, discard, set_host};
pub use lines::{LineCell, Lines};
pub use pages::PAGE;
pub use segment::LINE;
pub use storage::{Buffer, Extent, SEGMENT};
