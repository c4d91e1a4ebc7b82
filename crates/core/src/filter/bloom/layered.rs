//! What the `BF` commands ask of every kind of Bloom filter.

use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 0, prefix: "BF", name: "bloom" };

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub error: f64,
    pub capacity: u64,
    /// 0 for a filter that does not grow.
    pub expansion: u16,
    pub seed: u64,
}

/// One layer as `BF.DEBUG` shows it.
pub struct LayerReport {
    pub bytes: u64,
    pub hashes: u32,
    pub hash_width: u32,
    pub capacity: u64,
    pub count: u64,
    pub error: f64,
}

pub trait Layered {
    /// The settings that the filter was made with.
    fn settings(&self) -> Settings;

    fn layer_reports(&self) -> Vec<LayerReport>;

    /// How many adds have been counted.
    fn cardinality(&self) -> u64;
}
