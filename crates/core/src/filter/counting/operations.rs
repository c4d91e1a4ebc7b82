//! How a counting filter looks up, adds and deletes one item.

use super::Counting;
use super::excess::Excess;
use crate::base::budget::{Budget, Refusal};
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::Hash;
use crate::base::line::Line;
use crate::base::pipeline::Lookup;
use crate::codec::value::Value;
use crate::filter::copies::Copies;
use crate::filter::traits::{AddOptions, Outcome};

impl Lookup for Counting {
    type Hashed = Hash;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        self.hasher().hash(item)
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
    fn read_hash(&self, hash: &[u8]) -> Hash {
        self.hasher().given(true).hash(hash)
    }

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

impl Counting {
    /// Raises the item's counters from `first_part` on, where one is at 14 or 15, and tells whether
    /// all were above 0. If the excess table cannot grow, it lowers those of the earlier parts again.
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
                // A dump in progress would have this add in its counters and not in its header, so
                // its copy could lose items.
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

    /// Returns the offset of the item's line in `part`, that line, and the item's counters in it.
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

/// Returns the counters of a mask on the line at `offset`, numbered through the whole filter.
fn numbered(offset: usize, mask: Line) -> impl Iterator<Item = u64> {
    mask.chosen_counters().map(move |counter| 2 * offset as u64 + counter as u64)
}

fn newly_saturated(line: Line, mask: Line) -> Line {
    line.incremented(mask).saturated(mask).without(line.saturated(mask))
}
