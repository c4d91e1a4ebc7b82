//! The sketches, a folder for each. The plain ones have RedisBloom's hashing and stored fields, so
//! that data moves both ways. The windowed ones are native types.

mod array;
pub mod cms;
mod grid;
pub mod tdigest;
#[cfg(test)]
mod testing;
pub mod topk;
pub mod window;

/// The most rows that a new table may have. Every item touches each row, and 20 are already plenty.
pub const MAX_DEPTH: u64 = 256;
