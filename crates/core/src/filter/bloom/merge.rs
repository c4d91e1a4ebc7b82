//! The union of Bloom filters that have the same single layer.

use super::classic::ClassicBloom;
use super::layered::Layered;
use super::native::Bloom;
use crate::base::budget::{Refusal, list, total};
use crate::base::buffer::{Buffer, PAGE};
use crate::base::hash::Hasher;
use crate::base::sizing::{Cells, Geometry};
use crate::filter::occupancy::{Occupancy, sum_over_words};

/// Overlapping filters whose union is exactly the capacity are refused about once in a thousand times.
const DEVIATIONS_PAST_CAPACITY: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeError {
    Rebuilding,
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
    fn occupancy(self) -> Occupancy {
        match self {
            Self::Native { geometry, .. } => Occupancy::Lines(geometry, Cells::Bits),
            Self::Classic { positions, hashes, .. } => Occupancy::Scattered { positions, hashes },
        }
    }
}

/// Makes `dest` the union of itself and the sources, or changes nothing. A merge that a primary has
/// accepted must not be refused here, so for that `keeps_capacity` is false.
pub fn merge(
    dest: &mut dyn Mergeable,
    sources: &[&dyn Mergeable],
    keeps_capacity: bool,
) -> Result<(), MergeError> {
    let (shape, own) = dest.sole_layer()?;
    let mut arrays = list(sources.len()).map_err(MergeError::Refused)?;
    for source in sources {
        match source.sole_layer()? {
            (theirs, bits) if theirs == shape => arrays.push(bits),
            _ => return Err(MergeError::Mismatch),
        }
    }

    let counts = || sources.iter().map(|source| source.cardinality()).chain([dest.cardinality()]);
    let (at_least, at_most) = (counts().max().unwrap_or(0), total(counts()));
    let (occupancy, ones) = (shape.occupancy(), ones_in_union(own, &arrays));
    let (estimate, capacity) = (occupancy.count_for(ones as f64), dest.settings().capacity);
    // A count stops at the capacity, so from there on only the bits can tell.
    let noise = DEVIATIONS_PAST_CAPACITY * occupancy.deviation(capacity, 1.0);
    let noise = noise.min(capacity.isqrt() as f64);
    let is_overfull = at_most > capacity && estimate > capacity as f64 + noise;
    let has_new_bits = || arrays.iter().chain([&own]).all(|it| ones_in_union(it, &[]) < ones);
    if keeps_capacity && is_overfull && has_new_bits() {
        let estimate =
            (!occupancy.is_saturated(ones)).then(|| occupancy.items_for(ones as f64) as u64);
        return Err(MergeError::OverCapacity { estimate, at_most, capacity });
    }

    let (bits, count) = dest.sole_layer_mut();
    // Frozen, since a replica or an AOF must arrive at the same count.
    *count =
        (occupancy.items_for(ones as f64).round() as u64).clamp(at_least, at_most).min(capacity);
    for array in arrays {
        bits.pieces_mut().zip(array.pieces()).for_each(|(into, from)| unite(into, from));
    }
    Ok(())
}

fn ones_in_union(first: &Buffer, others: &[&Buffer]) -> u64 {
    let (mut page, mut ones) = ([0; PAGE], 0);
    for start in (0..first.size()).step_by(PAGE) {
        let union = &mut page[..PAGE.min(first.size() - start)];
        union.copy_from_slice(&first.tail(start)[..union.len()]);
        others.iter().for_each(|other| unite(union, other.tail(start)));
        ones += sum_over_words(union, u64::count_ones);
    }
    ones
}

fn unite(into: &mut [u8], from: &[u8]) {
    into.iter_mut().zip(from).for_each(|(into, from)| *into |= from);
}
