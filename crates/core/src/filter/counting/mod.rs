//! The counting Bloom filter: the lines of a Bloom layer, with a 4-bit counter for each bit.
//!
//! A counter that reaches 15 goes on counting in a table beside the lines. A counter at 15 that is
//! not in that table is *stuck*: its true count is unknown, as in a filter that was stored with a
//! version 1 header. A stuck counter is never lowered, so an overflow never loses an item.

mod codec;
mod excess;
mod operations;

use std::sync::atomic::AtomicBool;

use excess::Excess;

use super::copies;
use super::occupancy::{Occupancy, sum_over_words};
use super::traits::{AddOptions, Insert, Outcome, Query, Remove, Stats};
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::Buffer;
use crate::base::hash::Hasher;
use crate::base::hashing::Hashing;
use crate::base::line;
use crate::base::pipeline::Items;
use crate::base::sizing::{self, Cells, Geometry};
use crate::codec::stamp::Stamp;
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 2, prefix: "CBF", name: "counting" };

pub struct Counting {
    error: f64,
    seed: u64,
    geometry: Geometry,
    capacity: u64,
    /// The number of live copies.
    count: u64,
    /// The number of counters at 15, whether they are in the excess table or stuck.
    saturated: u64,
    counters: Buffer,
    excess: Excess,
    /// Whether a header has been given out with the excess table as it is now.
    is_excess_dumped: AtomicBool,
    stamp: Stamp,
}

impl Counting {
    pub fn skeleton(error: f64, capacity: u64, seed: u64) -> Result<Self, Refusal> {
        let error = sizing::clamp_rate(error);
        let geometry = Geometry::fit(Cells::Counters, capacity as f64, sizing::with_margin(error))
            .ok_or(Refusal::CannotGrow)?;
        Ok(Self::empty(error, seed, geometry, capacity))
    }

    fn empty(error: f64, seed: u64, geometry: Geometry, capacity: u64) -> Self {
        let (count, saturated, counters, excess, is_excess_dumped, stamp) = Default::default();
        Self {
            error,
            seed,
            geometry,
            capacity,
            count,
            saturated,
            counters,
            excess,
            is_excess_dumped,
            stamp,
        }
    }

    /// Stores an item in a filter that is full, at the cost of its rate.
    pub fn overfill(&mut self, item: &[u8]) -> Result<Outcome, Refusal> {
        let (count, mut outcome) = (std::mem::take(&mut self.count), [Outcome::Present]);
        let stored = self.add(&[item], &AddOptions::PLAIN, &mut outcome);
        self.count = count;
        stored.map(|()| outcome[0]).map_err(|refused| refused.why)
    }

    fn occupancy(&self) -> Occupancy {
        Occupancy::Lines(self.geometry, Cells::Counters)
    }

    #[inline(always)]
    fn hasher(&self) -> Hasher {
        Hasher::new(self.seed, self.error)
    }
}

#[inline(always)]
fn sum_of_nibbles(word: u64) -> u32 {
    const LOW_NIBBLES: u64 = u64::MAX / 17;
    let bytes = (word & LOW_NIBBLES) + (word >> 4 & LOW_NIBBLES);
    (bytes.wrapping_mul(u64::MAX / 255) >> 56) as u32
}

impl Query for Counting {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, items, false, found);
    }

    fn hashing(&self) -> Option<Hashing> {
        Some(self.hasher().into())
    }

    fn test_hashed(&self, hashes: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, hashes, true, found);
    }

    fn stats(&self, _now: u64) -> Stats {
        // Stuck counters weigh on the rate like items that can never be deleted.
        let stuck = self.saturated.saturating_sub(self.excess.len());
        let load = self.count as f64 + self.occupancy().items_for(stuck as f64).min(f64::MAX);
        Stats {
            capacity: self.capacity,
            items: self.count,
            layers: 1,
            error_target: self.error,
            error_now: self.geometry.rate(Cells::Counters, load),
            details: vec![("saturated_counters", self.saturated), ("seed", self.seed)],
        }
    }
}

impl Insert for Counting {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        copies::add(self, items, how, outcomes)
    }

    /// The cells in use tell the distinct items, and the sum of the counters tells the copies.
    fn recount(&mut self) -> bool {
        let (before, occupancy) = ((self.count, self.saturated), self.occupancy());
        let over_words =
            |measure: fn(&[u8]) -> u64| self.counters.pieces().map(measure).sum::<u64>();
        self.saturated =
            over_words(|it| sum_over_words(it, |word| line::saturated(word).count_ones()));
        let sum =
            over_words(|it| sum_over_words(it, sum_of_nibbles)).saturating_add(self.excess.total());
        let max_cells_per_item = u64::from(self.geometry.parts) * u64::from(self.geometry.probes);
        // What stuck counters hold may have been deleted long ago, and `stats` allows for them.
        let stuck = self.saturated.saturating_sub(self.excess.len());
        let sum = sum.saturating_sub(15 * stuck);
        let is_stale = sum > self.count.saturating_mul(max_cells_per_item);
        let distinct = occupancy
            .fuller_count(&self.counters, self.count, self.capacity)
            .filter(|_| stuck == 0);
        if is_stale || distinct.is_some() {
            let copies = (sum as f64 / occupancy.cells_per_item()).round() as u64;
            self.count = copies.max(distinct.unwrap_or(self.count)).min(self.capacity);
        }
        (self.count, self.saturated) != before
    }

    fn reset(&mut self) {
        self.counters.clear(self.count);
        (self.count, self.saturated, self.excess) = Default::default();
        self.stamp.renew();
    }

    fn removal(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }
}
