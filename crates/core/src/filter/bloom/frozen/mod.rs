//! Frozen filters: a list that is known in advance, in a quarter less memory than a Bloom filter.

mod builder;
mod distinct;
mod lookup;
mod ribbon;
mod solver;
mod table;

#[cfg(test)]
mod tests;

pub use builder::{BuildError, Builder};
pub use table::Table;
