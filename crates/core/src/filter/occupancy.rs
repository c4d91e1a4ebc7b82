//! Estimates how many items a Bloom array holds from the number of cells that are set.
//!
//! A merge has no other way to know, and a dump that was taken under adds has an old count in its
//! header. The estimate has noise, so a count is only doubted when the cells are far beyond it.

use libm::{exp, log1p, sqrt};

use crate::base::buffer::{Buffer, SEGMENT};
use crate::base::cpu::accelerated;
use crate::base::sizing::{Cells, Geometry};
use crate::codec::chunks::NATIVE_CHUNK;

/// How many standard deviations the estimate must be above a count to replace it. A count that is
/// right is replaced about once in three million dumps, and then comes out a little high.
const DEVIATIONS_OF_A_STALE_COUNT: f64 = 5.0;
/// Items crowd unevenly into cache lines, which multiplies the variance by at most this factor.
const CROWDING: f64 = 1.3;
const MIN_CLEAR_CELLS: f64 = 3.0;

/// How items fall on the cells of an array.
#[derive(Clone, Copy)]
pub enum Occupancy {
    Lines(Geometry, Cells),
    /// RedisBloom's layout, in which each of the hashes sets any one bit.
    Scattered {
        positions: u64,
        hashes: u32,
    },
}

impl Occupancy {
    fn cells(self) -> f64 {
        match self {
            Self::Lines(geometry, cells) => (geometry.lines() * cells as u64) as f64,
            Self::Scattered { positions, .. } => positions as f64,
        }
    }

    /// Returns the mean number of distinct cells that an item takes.
    pub fn cells_per_item(self) -> f64 {
        match self {
            Self::Lines(geometry, cells) => {
                geometry.share_of_a_line(cells)
                    * f64::from(cells as u16)
                    * f64::from(geometry.parts)
            }
            Self::Scattered { hashes, .. } => hashes.into(),
        }
    }

    /// Returns the number of distinct items that would be expected to set `set` cells.
    pub fn items_for(self, set: f64) -> f64 {
        let log_clear = log1p(-(set / self.cells()).min(1.0));
        match self {
            Self::Lines(geometry, cells) => {
                log_clear
                    / log1p(-geometry.share_of_a_line(cells) / f64::from(geometry.lines_per_part))
            }
            Self::Scattered { hashes, .. } => -log_clear * self.cells() / f64::from(hashes),
        }
    }

    /// Tells whether so few cells are left clear that [`Self::items_for`] could be off by more than
    /// about a tenth.
    pub fn is_saturated(self, set: u64) -> bool {
        self.cells() - (set as f64) < MIN_CLEAR_CELLS
    }

    /// Returns the chance that a new item goes uncounted because it is a false positive.
    fn miss_rate(self, items: f64) -> f64 {
        match self {
            Self::Lines(_, Cells::Counters) => 0.0,
            Self::Lines(geometry, cells) => geometry.rate(cells, items),
            Self::Scattered { hashes, .. } => {
                libm::pow(1.0 - exp(-items * f64::from(hashes) / self.cells()), hashes.into())
            }
        }
    }

    /// Returns the count that a filter would be expected to show with `set` cells set. A filter does
    /// not count false positives, so in an overfull array this is far below [`Self::items_for`].
    pub fn count_for(self, set: f64) -> f64 {
        // A full array has no finite estimate.
        let items = self.items_for(set.min(self.cells() - 0.5));
        // Simpson's rule, for the mean rate while it filled.
        let weights = [1.0, 4.0, 2.0, 4.0, 2.0, 4.0, 2.0, 4.0, 1.0].into_iter().zip(0..);
        let rates =
            weights.map(|(weight, step)| weight * self.miss_rate(items * f64::from(step) / 8.0));
        items * (1.0 - rates.sum::<f64>() / 24.0)
    }

    /// Returns the standard deviation of [`Self::count_for`] at this count, when it is taken from
    /// the given share of the array.
    pub fn deviation(self, count: u64, share: f64) -> f64 {
        let (count, each) = (count as f64, self.cells_per_item());
        let throws = count * each / self.cells();
        let collisions = CROWDING * self.cells() / (each * each) * (exp(throws) - 1.0 - throws);
        sqrt(collisions.max(0.0) / share + count * (1.0 / share - 1.0 + self.miss_rate(count)))
    }

    /// Returns the count that an array from a dump must have, if that is clearly more than its header said.
    ///
    /// Later chunks have seen more adds, and the fullest stretch decides the rate. So the last chunk
    /// is enough, with the one before in case it is short.
    pub fn fuller_count(self, array: &Buffer, count: u64, capacity: u64) -> Option<u64> {
        let size = array.size();
        let chunks = (0..size).step_by(NATIVE_CHUNK).rev().take(2).filter(|_| count < capacity);
        let estimates = chunks.filter_map(|start| {
            let pieces = array.pieces().skip(start / SEGMENT).take(NATIVE_CHUNK / SEGMENT);
            let set: u64 = pieces.map(|piece| self.cells_set_in(piece)).sum();
            let share = NATIVE_CHUNK.min(size - start) as f64 / size as f64;
            // One item in a short chunk stands for many.
            let noise = self.deviation(count, share) + (1.0 / share - 1.0);
            let estimate = self.count_for(set as f64 / share);
            (estimate > count as f64 + DEVIATIONS_OF_A_STALE_COUNT * noise + 1.0)
                .then_some(estimate)
        });
        estimates.map(|estimate| (estimate.ceil() as u64).min(capacity)).max()
    }

    fn cells_set_in(self, bytes: &[u8]) -> u64 {
        match self {
            Self::Lines(_, Cells::Counters) => sum_over_words(bytes, |word| {
                ((word | word >> 1 | word >> 2 | word >> 3) & (u64::MAX / 15)).count_ones()
            }),
            _ => sum_over_words(bytes, u64::count_ones),
        }
    }
}

/// Sums `measure` over the 64-bit words of `bytes`. The last word is padded with zeros.
#[inline(always)]
pub fn sum_over_words(bytes: &[u8], measure: impl Fn(u64) -> u32) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let last = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
    accelerated(
        #[inline(always)]
        |_| {
            let mut sum = u64::from(measure(u64::from_le_bytes(last)));
            for &word in words {
                sum += u64::from(measure(u64::from_le_bytes(word)));
            }
            sum
        },
    )
}
