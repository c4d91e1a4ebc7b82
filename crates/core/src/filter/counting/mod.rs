//! The counting Bloom filter: the lines of a Bloom layer, with a 4-bit counter for each bit.
//!
//! A counter that reaches 15 goes on counting in a table beside the lines. A counter at 15 that is
//! not in that table is *stuck*: its true count is unknown, as in a filter that was stored with a
//! version 1 header. A stuck counter is never lowered, so an overflow never loses an item.

mod codec;
mod excess;

use std::sync::atomic::AtomicBool;

use excess::Excess;

use super::copies::{self, Copies};
use super::occupancy::{Occupancy, sum_over_words};
use super::traits::{AddOptions, Insert, Outcome, Query, Remove, Stats};
use crate::base::budget::{Budget, Refusal, Refused};
use crate::base::buffer::Buffer;
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::{Hash, Hasher};
use crate::base::line::{self, Line};
use crate::base::pipeline::{Items, Lookup};
use crate::base::sizing::{self, Cells, Geometry};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Value};

pub const FAMILY: Family = Family { tag: 2, prefix: "CBF", name: "counting" };

pub struct Counting {
    error: f64,
    seed: u64,
    geometry: Geometry,
    capacity: u64,
    /// Live copies.
    count: u64,
    /// Counters at 15, in the table or not.
    saturated: u64,
    counters: Buffer,
    excess: Excess,
    /// Whether a header has been given out with the table as it is now.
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

    /// Raises the item's counters from `first_part` on, where one is at 14 or 15. If the table cannot
    /// grow, it lowers those of the earlier parts again.
    #[cold]
    fn raise_high(
        &mut self,
        hash: Hash,
        first_part: u8,
        budget: &dyn Budget,
    ) -> Result<bool, Refusal> {
        let (parts, mut was_positive) = (first_part..self.geometry.parts, true);
        if let Err(why) = self.reserve_excess(hash, parts.clone(), budget) {
            (0..first_part).for_each(|part| self.lower(hash, part));
            return Err(why);
        }
        for part in parts {
            let (offset, line, mask) = self.locate(hash, part);
            was_positive &= line.counts_all(mask);
            line.incremented(mask).store(self.counters.line_mut(offset));
            for counter in numbered(offset, line.saturated(mask)) {
                // A copy would have this add in its counters and not in its table, and could lose items.
                if self.excess.raise(counter) && std::mem::take(self.is_excess_dumped.get_mut()) {
                    self.stamp.note_move();
                }
            }
            for counter in numbered(offset, newly_saturated(line, mask)) {
                self.excess.enter(counter, 0);
                self.saturated = self.saturated.saturating_add(1);
            }
        }
        Ok(was_positive)
    }

    fn reserve_excess(
        &mut self,
        hash: Hash,
        parts: std::ops::Range<u8>,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        let mut entries = 0;
        for part in parts {
            let (offset, line, mask) = self.locate(hash, part);
            for counter in numbered(offset, newly_saturated(line, mask)) {
                entries += 1;
                budget.allow(self.bytes() + Excess::bytes_of(entries), Excess::bytes_of(1))?;
                self.excess.reserve(counter, entries)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn lower(&mut self, hash: Hash, part: u8) {
        let (offset, line, mask) = self.locate(hash, part);
        line.decremented(mask).store(self.counters.line_mut(offset));
        if !line.saturated(mask).is_empty() {
            self.lower_high(offset, line.saturated(mask));
        }
    }

    #[cold]
    fn lower_high(&mut self, offset: usize, saturated: Line) {
        for counter in numbered(offset, saturated).filter(|&counter| self.excess.lower(counter)) {
            self.counters.tail_mut(counter as usize / 2)[0] -= 1 << (counter % 2 * 4);
            self.saturated = self.saturated.saturating_sub(1);
        }
    }

    /// The offset of the item's line in `part`, that line, and the item's counters in it.
    #[inline(always)]
    fn locate(&self, hash: Hash, part: u8) -> (usize, Line, Line) {
        let (offset, cells) = self.geometry.locate(hash, part);
        (
            offset,
            Line::load(self.counters.line(offset)),
            Line::counters(cells, self.geometry.probes),
        )
    }
}

/// The counters of a mask on the line at `offset`, numbered through the whole filter.
fn numbered(offset: usize, mask: Line) -> impl Iterator<Item = u64> {
    mask.chosen_counters().map(move |counter| 2 * offset as u64 + counter as u64)
}

fn newly_saturated(line: Line, mask: Line) -> Line {
    line.incremented(mask).saturated(mask).without(line.saturated(mask))
}

#[inline(always)]
fn sum_of_nibbles(word: u64) -> u32 {
    const LOW_NIBBLES: u64 = u64::MAX / 17;
    let bytes = (word & LOW_NIBBLES) + (word >> 4 & LOW_NIBBLES);
    (bytes.wrapping_mul(u64::MAX / 255) >> 56) as u32
}

impl Lookup for Counting {
    type Hashed = Hash;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        Hasher::new(self.seed, self.error).hash(item)
    }

    #[inline(always)]
    fn prefetch(&self, hash: Hash) {
        self.geometry.prefetch(&self.counters, hash, Cache::Second);
    }

    #[inline(always)]
    fn promote(&self, hash: Hash, _: Cpu) {
        self.geometry.prefetch(&self.counters, hash, Cache::First);
    }
}

impl Copies for Counting {
    #[inline(always)]
    fn copies(&self, hash: Hash, _: Cpu) -> u64 {
        let lines = (0..self.geometry.parts).map(|part| self.locate(hash, part));
        lines.map(|(_, line, mask)| line.lowest_counter(mask)).min().unwrap_or(0)
    }

    #[inline(always)]
    fn contains(&self, hash: Hash, _: Cpu) -> bool {
        let mut all = true;
        for part in 0..self.geometry.parts {
            let (_, line, mask) = self.locate(hash, part);
            all &= line.counts_all(mask);
        }
        all
    }

    #[inline(always)]
    fn insert(&mut self, hash: Hash, how: &AddOptions, _: Cpu) -> Result<Outcome, Refusal> {
        if self.count == self.capacity {
            return Err(Refusal::Full);
        }
        let mut was_positive = true;
        for part in 0..self.geometry.parts {
            let (offset, line, mask) = self.locate(hash, part);
            let raised = line.incremented(mask);
            if !raised.saturated(mask).is_empty() {
                was_positive &= self.raise_high(hash, part, how.budget)?;
                break;
            }
            was_positive &= line.counts_all(mask);
            raised.store(self.counters.line_mut(offset));
        }
        self.count += 1;
        Ok(Outcome::stored(was_positive))
    }

    #[inline(always)]
    fn delete(&mut self, hash: Hash, cpu: Cpu) -> bool {
        if !self.contains(hash, cpu) {
            return false;
        }
        for part in 0..self.geometry.parts {
            self.lower(hash, part);
        }
        self.count = self.count.saturating_sub(1);
        self.stamp.note_move();
        true
    }
}

impl Query for Counting {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, items, found);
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
        let most_each = u64::from(self.geometry.parts) * u64::from(self.geometry.probes);
        // What stuck counters hold may have been deleted long ago, and `stats` allows for them.
        let stuck = self.saturated.saturating_sub(self.excess.len());
        let sum = sum.saturating_sub(15 * stuck);
        let is_stale = sum > self.count.saturating_mul(most_each);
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
