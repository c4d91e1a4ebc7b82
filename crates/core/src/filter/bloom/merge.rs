//! The union of Bloom filters that have the same single layer, or only a small tail.

use super::classic::ClassicBloom;
use crate::base::budget::{list, total};
use crate::base::buffer::{Buffer, PAGE};
use crate::base::sizing::Cells;
use crate::elastic::{Elastic, MAX_SMALL_ITEMS, Precision, UnionError};
use crate::filter::layered::{MergeError, Mergeable, Part, PartMut, Shape};
use crate::filter::occupancy::{Occupancy, sum_over_words};

/// Overlapping filters whose union is exactly the capacity are refused about once in a thousand
/// times.
const DEVIATIONS_PAST_CAPACITY: f64 = 3.0;

impl Mergeable for ClassicBloom {
    fn sole_part(&self) -> Result<Part<'_>, MergeError> {
        let [layer] = &*self.layers else { return Err(MergeError::SeveralLayers) };
        let (wide_hash, positions) = (self.has_wide_hash(), layer.positions());
        let shape =
            Shape::Classic { wide_hash, bytes: layer.bytes, positions, hashes: layer.hashes };
        Ok(Part::Layer(shape, &layer.array))
    }

    fn sole_part_mut(&mut self) -> PartMut<'_> {
        let layer = &mut self.layers[0];
        PartMut::Layer { bits: &mut layer.array, count: &mut layer.count }
    }

    fn forget_source(&mut self) {
        self.layers[0].count = 0;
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
    let (shape, own) = match dest.sole_part()? {
        Part::Layer(shape, bits) => (shape, bits),
        Part::Tail { seed, precision, table } => {
            let union = union_of_tails(table, seed, precision, sources)?;
            let PartMut::Tail(tail) = dest.sole_part_mut() else { unreachable!("it is a tail") };
            *tail = union;
            return Ok(());
        }
    };
    let mut arrays = list(sources.len()).map_err(MergeError::Refused)?;
    for source in sources {
        match source.sole_part()? {
            Part::Layer(theirs, bits) if theirs == shape => arrays.push(bits),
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

    let PartMut::Layer { bits, count } = dest.sole_part_mut() else {
        unreachable!("it is a layer")
    };
    // This formula can never change, since a replica or an AOF must arrive at the same count.
    *count =
        (occupancy.items_for(ones as f64).round() as u64).clamp(at_least, at_most).min(capacity);
    for array in arrays {
        bits.pieces_mut().zip(array.pieces()).for_each(|(into, from)| unite(into, from));
    }
    Ok(())
}

fn union_of_tails(
    own: &Elastic,
    own_seed: u64,
    own_precision: Precision,
    sources: &[&dyn Mergeable],
) -> Result<Elastic, MergeError> {
    let mut tables = list(1 + sources.len()).map_err(MergeError::Refused)?;
    tables.push(own);
    for source in sources {
        match source.sole_part()? {
            Part::Tail { seed, precision, table }
                if (seed, precision) == (own_seed, own_precision) =>
            {
                tables.push(table)
            }
            _ => return Err(MergeError::Mismatch),
        }
    }
    Elastic::union(&tables, own_precision).map_err(|why| match why {
        UnionError::Large => MergeError::SeveralLayers,
        UnionError::TooMany(items) => MergeError::OverCapacity {
            estimate: Some(items),
            at_most: items,
            capacity: MAX_SMALL_ITEMS as u64,
        },
        UnionError::Refused(why) => MergeError::Refused(why),
    })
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
