//! The union of Bloom filters that have the same single layer.

use libm::{log1p, sqrt};

use super::classic::ClassicBloom;
use super::layered::Layered;
use super::native::Bloom;
use crate::base::budget::total;
use crate::base::buffer::{Buffer, SEGMENT};
use crate::base::cpu::accelerated;
use crate::base::hash::Hasher;
use crate::base::sizing::Geometry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeError {
    Rebuilding,
    SeveralLayers,
    Mismatch,
    OverCapacity { estimate: u64, capacity: u64 },
}

/// What must be equal for two filters to put an item in the same bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Native { hasher: Hasher, geometry: Geometry },
    Classic { wide_hash: bool, bytes: u64, positions: u64, hashes: u32 },
}

pub trait Mergeable: Layered {
    /// The filter's only layer.
    fn sole_layer(&self) -> Result<(Shape, &Buffer), MergeError>;

    /// Its bits and its count.
    fn sole_layer_mut(&mut self) -> (&mut Buffer, &mut u64);
}

impl Mergeable for Bloom {
    fn sole_layer(&self) -> Result<(Shape, &Buffer), MergeError> {
        if self.is_rebuilding() {
            return Err(MergeError::Rebuilding);
        }
        let [layer] = &*self.chain.layers else { return Err(MergeError::SeveralLayers) };
        Ok((Shape::Native { hasher: self.chain.hasher(), geometry: layer.geometry }, &layer.bits))
    }

    fn sole_layer_mut(&mut self) -> (&mut Buffer, &mut u64) {
        let layer = &mut self.chain.layers[0];
        (&mut layer.bits, &mut layer.count)
    }
}

impl Mergeable for ClassicBloom {
    fn sole_layer(&self) -> Result<(Shape, &Buffer), MergeError> {
        let [layer] = &*self.layers else { return Err(MergeError::SeveralLayers) };
        let (wide_hash, positions) = (self.has_wide_hash(), layer.positions());
        let shape =
            Shape::Classic { wide_hash, bytes: layer.bytes, positions, hashes: layer.hashes };
        Ok((shape, &layer.array))
    }

    fn sole_layer_mut(&mut self) -> (&mut Buffer, &mut u64) {
        let layer = &mut self.layers[0];
        (&mut layer.array, &mut layer.count)
    }
}

impl Shape {
    fn items_for_bits(self, ones: u64) -> f64 {
        match self {
            Self::Native { geometry, .. } => geometry.items_for_bits(ones),
            Self::Classic { positions, hashes, .. } => {
                let fill = (ones as f64 / positions as f64).min(1.0);
                -log1p(-fill) * positions as f64 / f64::from(hashes)
            }
        }
    }
}

/// Makes `dest` the union of itself and the sources, or changes nothing.
pub fn merge(dest: &mut dyn Mergeable, sources: &[&dyn Mergeable]) -> Result<(), MergeError> {
    let (shape, own) = dest.sole_layer()?;
    let mut arrays = Vec::new();
    for source in sources {
        match source.sole_layer()? {
            (theirs, bits) if theirs == shape => arrays.push(bits),
            _ => return Err(MergeError::Mismatch),
        }
    }

    let counts = || sources.iter().map(|source| source.cardinality()).chain([dest.cardinality()]);
    let (at_least, at_most) = (counts().max().unwrap_or(0), total(counts()));
    let estimate = shape.items_for_bits(ones_in_union(own, &arrays)).round() as u64;
    let estimate = estimate.clamp(at_least, at_most);
    let settings = dest.settings();
    let capacity = settings.capacity;
    // A full filter has seen more items than it counted, and the estimate has noise of its own.
    let tolerated = capacity as f64 * (1.0 + settings.error / 2.0) + sqrt(capacity as f64);
    if estimate as f64 > tolerated {
        return Err(MergeError::OverCapacity { estimate, capacity });
    }

    let (bits, count) = dest.sole_layer_mut();
    *count = estimate.min(capacity);
    for array in arrays {
        bits.pieces_mut().zip(array.pieces()).for_each(|(into, from)| unite(into, from));
    }
    Ok(())
}

fn ones_in_union(first: &Buffer, others: &[&Buffer]) -> u64 {
    let mut others: Vec<_> = others.iter().map(|buffer| buffer.pieces()).collect();
    let mut union = Vec::with_capacity(SEGMENT.min(first.size()));
    let mut ones = 0;
    for piece in first.pieces() {
        piece.clone_into(&mut union);
        others.iter_mut().filter_map(Iterator::next).for_each(|other| unite(&mut union, other));
        union.resize(union.len().next_multiple_of(8), 0);
        ones += count_ones(union.as_chunks().0);
    }
    ones
}

fn count_ones(words: &[[u8; 8]]) -> u64 {
    accelerated(
        #[inline(always)]
        |_| words.iter().map(|&word| u64::from(u64::from_ne_bytes(word).count_ones())).sum(),
    )
}

fn unite(into: &mut [u8], from: &[u8]) {
    into.iter_mut().zip(from).for_each(|(into, from)| *into |= from);
}
