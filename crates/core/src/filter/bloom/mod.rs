//! Bloom filters: the native one, built from layers of cache lines, and RedisBloom's.

mod chain;
mod classic;
pub mod frozen;
pub(super) mod layer;
mod merge;
mod native;
pub(super) mod probe;

pub use chain::{Chain, Settings};
pub use classic::{ClassicBloom, ClassicLayer};
pub use merge::{MergeError, Mergeable, merge};
pub use native::{Bloom, Previous};

/// One layer as `BF.DEBUG` shows it.
pub struct LayerReport {
    pub bytes: u64,
    pub hashes: u32,
    pub hash_width: u32,
    pub capacity: u64,
    pub count: u64,
    pub error: f64,
}

/// What the `BF` commands ask of either format.
pub trait Layered {
    /// The settings that the filter was made with.
    fn settings(&self) -> Settings;

    fn layer_reports(&self) -> Vec<LayerReport>;

    /// How many adds have been counted.
    fn cardinality(&self) -> u64;
}
