//! Stacks of cache-line Bloom layers, which native Bloom filters and window filters are made of.

pub mod codec;
pub mod layer;
pub mod probe;
mod single;
