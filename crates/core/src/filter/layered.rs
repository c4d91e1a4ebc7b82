//! What the `BF` commands ask of every kind of Bloom filter.

use crate::base::budget::Refusal;
use crate::base::buffer::Buffer;
use crate::base::hash::Hasher;
use crate::base::sizing::Geometry;
use crate::elastic::{Elastic, Precision};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub error: f64,
    /// The capacity of the first layer. It is 0 for a V2 filter without a base.
    pub capacity: u64,
    /// How much larger each layer is than the one before. It is 0 for a filter that does not grow.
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

impl LayerReport {
    /// Describes an elastic tail that keeps within `error`.
    pub(super) fn of_tail(tail: &Elastic, error: f64) -> Self {
        let (bytes, capacity, count) = (tail.bytes(), tail.capacity(), tail.items());
        Self { bytes, hashes: 1, hash_width: u64::BITS, capacity, count, error }
    }
}

/// A filter of the `BF` family.
pub trait Layered {
    /// Returns the settings that the filter was made with.
    fn settings(&self) -> Settings;

    fn layer_reports(&self) -> Vec<LayerReport>;

    /// Returns how many adds have been counted.
    fn cardinality(&self) -> u64;
}

/// A Bloom filter that can take part in a union.
pub trait Mergeable: Layered {
    /// Returns the one structure that holds all the filter's items.
    fn sole_part(&self) -> Result<Part<'_>, MergeError>;

    /// Returns the same structure for a change. [`Self::sole_part`] must have succeeded.
    fn sole_part_mut(&mut self) -> PartMut<'_>;

    /// Makes the skeleton of another filter an empty filter that is no guard.
    fn forget_source(&mut self);
}

pub enum Part<'a> {
    Layer(Shape, &'a Buffer),
    Tail { seed: u64, precision: Precision, table: &'a Elastic },
}

pub enum PartMut<'a> {
    Layer { bits: &'a mut Buffer, count: &'a mut u64 },
    Tail(&'a mut Elastic),
}

/// What must be equal for two layers to put an item in the same bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Native { hasher: Hasher, geometry: Geometry },
    Classic { wide_hash: bool, bytes: u64, positions: u64, hashes: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeError {
    Rebuilding,
    /// A filter has grown past its first layer or, without one, past a small table.
    SeveralLayers,
    Mismatch,
    OverCapacity {
        /// The distinct items of the union. It is `None` if nearly every bit is set.
        estimate: Option<u64>,
        /// The sum of the filters' counts.
        at_most: u64,
        capacity: u64,
    },
    Refused(Refusal),
}
