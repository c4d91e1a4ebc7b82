//! Adds that cannot simply take a free slot: repeats of an item, and items whose buckets are full.

use super::Cuckoo;
use super::overflow::Overflow;
use super::table::{ItemHash, Table};
use crate::base::budget::{Budget, Refusal, boxed};
use crate::base::cpu::{Cpu, accelerated};
use crate::codec::regions::allocate_more;

/// An item's copies go to the overflow table only once it has this many matches in the tables.
const MIN_COPIES_IN_TABLES: u64 = 4;
/// The accepted chance that any distinct item, on the way to a filter's capacity, is taken for a
/// repeat because other items have the same fingerprint and buckets.
const NEGLIGIBLE: f64 = 1e-5;

impl Cuckoo {
    /// Runs [`Self::insert_anywhere`] out of line, because its search needs a large stack frame.
    #[inline(never)]
    pub(super) fn insert_crowded(
        &mut self,
        hash: ItemHash,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        accelerated(
            #[inline(always)]
            |cpu| self.insert_anywhere(hash, budget, cpu),
        )
    }

    /// Stores an item that may be a repeat, or whose buckets are full. Any table with room will do,
    /// or churn would keep adding tables. The oldest comes first, which lets the newest drain.
    #[inline(always)]
    fn insert_anywhere(
        &mut self,
        hash: ItemHash,
        budget: &dyn Budget,
        cpu: Cpu,
    ) -> Result<(), Refusal> {
        if self.could_pile_up(hash, cpu) {
            let copies = self.copies_in_tables(hash, cpu);
            if copies >= MIN_COPIES_IN_TABLES && self.is_a_repeat(hash, copies, cpu) {
                return self.add_to_overflow(hash, budget);
            }
        }
        for table in &mut self.tables {
            if table.has_room() && table.place(hash, table.buckets_of(hash), cpu) {
                return Ok(());
            }
        }
        self.make_room(hash, budget, cpu)
    }

    /// Tells whether the item has a match in a table with room, or no table has room. Otherwise one
    /// more copy does no harm, and the full tables need not be read to count the copies.
    #[inline(always)]
    fn could_pile_up(&self, hash: ItemHash, cpu: Cpu) -> bool {
        let (mut any_has_room, mut copies) = (false, 0);
        for table in &self.tables {
            if table.has_room() {
                any_has_room = true;
                copies += table.copies(hash, table.buckets_of(hash), cpu);
            }
        }
        copies > 0 || !any_has_room
    }

    /// Stores an item whose buckets are full, by moving other items or else in a new table.
    #[inline(always)]
    fn make_room(&mut self, hash: ItemHash, budget: &dyn Budget, cpu: Cpu) -> Result<(), Refusal> {
        let stem_bits = self.stem_bits();
        let with_room = self.tables.iter_mut().filter(|table| table.has_room());
        let emptiest = with_room.reduce(|a, b| if b.fill() < a.fill() { b } else { a });
        match emptiest.map(|table| table.displace(hash, stem_bits, cpu)) {
            Some(true) => {}
            // Copies crowd buckets, which must not make a fixed filter full before its capacity.
            Some(false) if self.expansion == 0 => self.add_to_overflow(hash, budget)?,
            _ => {
                let newest = self.grow(budget)?;
                newest.place(hash, newest.buckets_of(hash), cpu);
            }
        }
        self.stamp.note_move();
        Ok(())
    }

    #[cold]
    fn grow(&mut self, budget: &dyn Budget) -> Result<&mut Table, Refusal> {
        let (index, mut next) = (self.tables.len(), self.next_table()?);
        next.slots.buffer = allocate_more(self, next.extent(), budget)?;
        self.tables.try_reserve_exact(1)?;
        self.tables.push(next);
        budget.note_growth();
        Ok(&mut self.tables[index])
    }

    /// Gives the item an entry in the overflow table. A fixed filter has at most as many entries as
    /// its capacity, so that its memory stays bounded.
    #[cold]
    fn add_to_overflow(&mut self, hash: ItemHash, budget: &dyn Budget) -> Result<(), Refusal> {
        let entries = self.overflow.as_ref().map_or(0, |overflow| overflow.entries);
        if self.expansion == 0 && entries >= self.capacity() {
            return Err(Refusal::Full);
        }
        if !self.overflow.as_mut().is_some_and(|overflow| overflow.insert(hash.key())) {
            let mut larger = boxed(Overflow::skeleton_after(self.overflow.as_deref())?)?;
            larger.buffer = allocate_more(self, larger.extent(), budget)?;
            larger.insert(hash.key());
            self.overflow.iter().for_each(|smaller| larger.take_entries_of(smaller));
            self.overflow = Some(larger);
        }
        // An entry can lie across two chunks of a dump.
        self.stamp.note_move();
        Ok(())
    }

    /// Tells whether `copies` matches are too many to be other items that look alike. In a large
    /// filter with short fingerprints, four of those are bound to happen. A table with room is also
    /// judged by itself, since it is there that copies would pile up.
    ///
    /// This rule is part of the format, because replaying an AOF must give the same bytes.
    #[cold]
    fn is_a_repeat(&self, hash: ItemHash, copies: u64, cpu: Cpu) -> bool {
        let rate = |table: &Table| table.rate(table.count, self.stem_bits());
        let is_unlikely = |copies: u64, rate: f64, lookups: u64| {
            let expected = (1..=copies).fold(lookups as f64, |it, nth| it * rate / nth as f64);
            copies >= MIN_COPIES_IN_TABLES && expected < NEGLIGIBLE
        };
        is_unlikely(copies, self.tables.iter().map(rate).sum(), self.capacity())
            || self.tables.iter().filter(|table| table.has_room()).any(|table| {
                let copies = table.copies(hash, table.buckets_of(hash), cpu);
                is_unlikely(copies.into(), rate(table), table.capacity)
            })
    }
}
