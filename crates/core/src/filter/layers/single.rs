//! Batches on one layer of a common shape, which is where nearly all items go.
//!
//! The shape is a constant, so that the loops over parts and probes unroll. An item's lines are found
//! once, and their addresses kept from the prefetch to the probe.

use std::array::from_fn;

use super::layer::Layer;
use crate::base::buffer::Lines;
use crate::base::cpu::{Cache, Cpu, prefetch};
use crate::base::hash::Hasher;
use crate::base::line::{Line, has_bits};
use crate::base::pipeline::{Items, Lookup, rolling};
use crate::base::sizing::Geometry;
use crate::filter::traits::Outcome;

/// The batches for one shape.
pub struct Unrolled {
    pub test: fn(&Layer, Hasher, Items, &mut [bool]),
    /// Adds as many items as the layer has room for, and returns their number.
    pub fill: fn(&mut Layer, Hasher, Items, &mut [Outcome]) -> usize,
}

impl Unrolled {
    /// Returns the batches for a common shape. These are the shapes of rates from about 1% to 0.01%.
    #[inline(always)]
    pub fn for_shape(geometry: Geometry, hasher: Hasher) -> Option<Self> {
        Some(match (geometry.parts, geometry.probes) {
            _ if hasher.width() > u64::BITS => return None,
            (1, 6) => Self::of::<1, 6>(),
            (1, 7) => Self::of::<1, 7>(),
            (2, 5) => Self::of::<2, 5>(),
            (2, 6) => Self::of::<2, 6>(),
            (2, 7) => Self::of::<2, 7>(),
            _ => return None,
        })
    }

    fn of<const PARTS: usize, const PROBES: u8>() -> Self {
        Self { test: test::<PARTS, PROBES>, fill: fill::<PARTS, PROBES> }
    }
}

struct Single<'a, T, const PARTS: usize> {
    hasher: Hasher,
    lines: Lines<'a, T, PARTS>,
}

impl<'a, T, const PARTS: usize> Lookup for Single<'a, T, PARTS> {
    /// For each part, this has the item's line and the hash that chooses its bits there.
    type Hashed = [(&'a T, u64); PARTS];
    const RING: usize = 64 / PARTS;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Self::Hashed {
        let hash = self.hasher.hash_narrow(item);
        from_fn(
            #[inline(always)]
            |part| {
                let (line, cells) = hash.for_part(part as u8);
                (self.lines.choose(part, line), cells)
            },
        )
    }

    #[inline(always)]
    fn prefetch(&self, parts: Self::Hashed) {
        for (line, _) in parts {
            prefetch(std::ptr::from_ref(line).cast(), Cache::Second);
        }
    }

    #[inline(always)]
    fn promote(&self, parts: Self::Hashed, _: Cpu) {
        for (line, _) in parts {
            prefetch(std::ptr::from_ref(line).cast(), Cache::First);
        }
    }
}

fn test<const PARTS: usize, const PROBES: u8>(
    layer: &Layer,
    hasher: Hasher,
    items: Items,
    found: &mut [bool],
) {
    rolling(
        Single::<_, PARTS> { hasher, lines: Lines::to_read(&layer.bits) },
        items,
        found,
        #[inline(always)]
        |_, parts, cpu| {
            let mut all = true;
            for (line, cells) in parts {
                all &= has_bits(line, cells, PROBES, cpu);
            }
            all
        },
    );
}

fn fill<const PARTS: usize, const PROBES: u8>(
    layer: &mut Layer,
    hasher: Hasher,
    items: Items,
    outcomes: &mut [Outcome],
) -> usize {
    // So many items are sure to fit, which spares each a check.
    let sure = items.len().min((layer.capacity - layer.count) as usize);
    rolling(
        Single::<_, PARTS> { hasher, lines: Lines::to_change(&mut layer.bits) },
        &items[..sure],
        outcomes,
        #[inline(always)]
        |_, parts, cpu| {
            let mut new = false;
            for (bytes, cells) in parts {
                let (line, mask) = (Line::load(&bytes.get()), Line::bits(cells, PROBES));
                new |= !line.covers_quickly(mask, cpu);
                bytes.set(line.union(mask).to_bytes());
            }
            Outcome::added_if(new)
        },
    );
    layer.count += Outcome::count_added(&outcomes[..sure]);
    sure
}
