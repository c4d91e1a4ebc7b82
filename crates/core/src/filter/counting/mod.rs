//! The counting Bloom filter: the lines of a Bloom layer, with a 4-bit counter for each bit.
//!
//! A counter that reaches 15 has lost count, so it stays there: overflow never costs a member.

mod codec;

use super::copies::{self, Copies};
use super::traits::{Adding, Insert, Outcome, Query, Remove, Stats};
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::Buffer;
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::{Hash, Hasher};
use crate::base::line::Line;
use crate::base::pipeline::{Items, Lookup};
use crate::base::sizing::{self, Cells, Geometry};
use crate::codec::stamp::Stamp;
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 2, prefix: "CBF", name: "counting" };

pub struct Counting {
    error: f64,
    seed: u64,
    geometry: Geometry,
    capacity: u64,
    /// Live copies.
    count: u64,
    /// Counters stuck at 15.
    saturated: u64,
    counters: Buffer,
    stamp: Stamp,
}

impl Counting {
    pub fn skeleton(error: f64, capacity: u64, seed: u64) -> Result<Self, Refusal> {
        let error = sizing::clamp_rate(error);
        let geometry = Geometry::fit(Cells::Counters, capacity as f64, sizing::with_margin(error))
            .ok_or(Refusal::CannotGrow)?;
        let (counters, stamp) = Default::default();
        Ok(Self { error, seed, geometry, capacity, count: 0, saturated: 0, counters, stamp })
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
    fn promote(&self, hash: Hash) {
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
    fn holds(&self, hash: Hash, _: Cpu) -> bool {
        let mut all = true;
        for part in 0..self.geometry.parts {
            let (_, line, mask) = self.locate(hash, part);
            all &= line.counts_all(mask);
        }
        all
    }

    #[inline(always)]
    fn insert(&mut self, hash: Hash, _: &Adding, _: Cpu) -> Result<Outcome, Refusal> {
        if self.count == self.capacity {
            return Err(Refusal::Full);
        }
        let mut was_positive = true;
        for part in 0..self.geometry.parts {
            let (offset, line, mask) = self.locate(hash, part);
            was_positive &= line.counts_all(mask);
            let raised = line.incremented(mask);
            raised.store(self.counters.line_mut(offset));
            let (before, after) = (line.saturated(mask), raised.saturated(mask));
            if !before.covers(after) {
                let newly = after.count_ones() - before.count_ones();
                self.saturated = self.saturated.saturating_add(newly.into());
            }
        }
        self.count += 1;
        Ok(Outcome::stored(was_positive))
    }

    #[inline(always)]
    fn delete(&mut self, hash: Hash, cpu: Cpu) -> bool {
        if !self.holds(hash, cpu) {
            return false;
        }
        for part in 0..self.geometry.parts {
            let (offset, line, mask) = self.locate(hash, part);
            line.decremented(mask).store(self.counters.line_mut(offset));
        }
        self.count = self.count.saturating_sub(1);
        self.stamp.renew();
        true
    }
}

impl Query for Counting {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, items, found);
    }

    fn stats(&self, _now: u64) -> Stats {
        // Stuck counters weigh on the rate like items that can never be deleted.
        let counters_per_item = f64::from(self.geometry.parts) * f64::from(self.geometry.probes);
        let load = self.count as f64 + self.saturated as f64 / counters_per_item;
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
    fn add(&mut self, items: Items, how: &Adding, outcomes: &mut [Outcome]) -> Result<(), Refused> {
        copies::add(self, items, how, outcomes)
    }

    fn reset(&mut self) {
        self.counters.clear(self.count);
        (self.count, self.saturated) = (0, 0);
        self.stamp.renew();
    }

    fn removal(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }
}
