//! What every kind is built from: memory, hashing, prefetching and sizing.

pub mod blocks;
pub mod budget;
pub mod buffer;
pub mod cpu;
pub mod hash;
pub mod hashing;
pub mod line;
pub mod modulus;
pub mod pipeline;
pub mod sizing;
pub mod slices;

#[cfg(test)]
pub(crate) mod tests;
