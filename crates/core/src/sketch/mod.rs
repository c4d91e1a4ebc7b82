//! The sketches, a folder for each. Their hashing and stored fields are RedisBloom's, so that data
//! moves both ways.

pub mod cms;
mod grid;
pub mod tdigest;
#[cfg(test)]
mod testing;
pub mod topk;
