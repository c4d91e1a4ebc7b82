//! The native cuckoo filter: tables that share an error rate and stay safe to delete from.
//!
//! Deleting X may take the fingerprint of another item Y that matches it. That is harmless only if
//! X's own fingerprint, left behind, matches Y in turn. So a match in a newer table must imply a
//! match in every older one, and deletes go newest first. The implication holds because
//! - each table's bucket count is a multiple of the one before, and buckets are true remainders;
//! - each table's fingerprints extend those of the one before;
//! - the partner bucket depends only on bits that all tables store.
//!
//! The first four or so copies of an item take a slot each. Further copies are counted in the
//! [`overflow`] table.

mod codec;
mod crowding;
mod operations;
mod overflow;
mod slots;
mod table;

use overflow::Overflow;
use slots::SLOTS;
use table::{ItemHash, SEARCH_LIMIT, Table};

use super::family::{CuckooFilter, Report};
use crate::base::budget::{Refusal, Refused, collected, total};
use crate::base::buffer::Extent;
use crate::base::cpu::Cpu;
use crate::base::hash::Hasher;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::base::sizing::{self, Growth};
use crate::codec::stamp::Stamp;
use crate::codec::value::Value;
use crate::filter::copies;
use crate::filter::stack::{either, keep_first};
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Remove, Stats};

pub struct Cuckoo {
    error: f64,
    /// How much larger each table is than the one before, or 0 for a filter that does not grow.
    expansion: u16,
    seed: u64,
    deletes: u64,
    /// The tables, oldest first. There is always at least one.
    tables: Vec<Table>,
    overflow: Option<Box<Overflow>>,
    stamp: Stamp,
}

impl Cuckoo {
    /// Returns an empty filter whose table is sized but not yet allocated.
    #[inline]
    pub fn skeleton(error: f64, capacity: u64, expansion: u16, seed: u64) -> Result<Self, Refusal> {
        let error = sizing::clamp_rate(error);
        let first = Table::first(capacity, Growth { error, expansion }.error_of(0))?;
        let tables = collected([first].into_iter())?.into();
        let (deletes, overflow, stamp) = Default::default();
        Ok(Self { error, expansion, seed, deletes, tables, overflow, stamp })
    }

    #[inline(always)]
    fn hasher(&self) -> Hasher {
        Hasher::new(self.seed, self.error)
    }

    fn growth(&self) -> Growth {
        Growth { error: self.error, expansion: self.expansion }
    }

    #[inline(always)]
    fn stem_bits(&self) -> u8 {
        self.tables[0].stem_bits()
    }

    fn next_table(&self) -> Result<Table, Refusal> {
        let index = self.tables.len();
        let (factor, error) = (self.growth().factor(index)?, self.growth().error_of(index));
        self.tables[index - 1].next(factor, self.stem_bits(), error)
    }

    #[inline(always)]
    fn copies_in_tables(&self, hash: ItemHash, cpu: Cpu) -> u64 {
        let mut copies = 0;
        for table in &self.tables {
            copies += table.copies(hash, table.buckets_of(hash), cpu);
        }
        copies.into()
    }

    fn capacity(&self) -> u64 {
        total(self.tables.iter().map(|table| table.capacity))
    }

    /// Returns the number of copies that count towards the capacity.
    fn items_in_tables(&self) -> u64 {
        total(self.tables.iter().map(|table| table.count))
    }

    fn items_in_overflow(&self) -> u64 {
        self.overflow.as_ref().map_or(0, |overflow| overflow.copies)
    }

    fn items(&self) -> u64 {
        self.items_in_tables().saturating_add(self.items_in_overflow())
    }
}

impl Query for Cuckoo {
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
        let rates = self.tables.iter().map(|table| table.rate(table.count, self.stem_bits()));
        Stats {
            capacity: self.capacity(),
            items: self.items(),
            layers: self.tables.len(),
            error_target: self.error,
            error_now: either(rates),
            details: vec![("expansion", self.expansion.into()), ("seed", self.seed)],
        }
    }
}

impl Insert for Cuckoo {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        copies::add(self, items, how, outcomes)
    }

    fn next_region(&self, new_items: u64, _now: u64) -> Option<Extent> {
        let outgrows = self.items_in_tables().saturating_add(new_items) > self.capacity();
        Some(outgrows.then(|| self.next_table())?.ok()?.extent())
    }

    fn recount(&mut self) -> bool {
        let mut changed = self.overflow.as_mut().is_some_and(|overflow| overflow.recount());
        for table in self.tables.iter_mut().filter(|table| table.has_room()) {
            changed |= table.recount();
        }
        changed
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.tables, bytes);
        let first = &mut self.tables[0];
        first.slots.buffer.clear(std::mem::take(&mut first.count));
        (self.deletes, self.overflow) = (0, None);
        self.stamp.renew();
    }

    fn removal(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }
}

impl CuckooFilter for Cuckoo {
    fn report(&self) -> Report {
        Report {
            buckets: self.tables[0].buckets(),
            tables: self.tables.len() as u64,
            items: self.items(),
            deletes: self.deletes,
            bucket_size: SLOTS as u64,
            expansion: self.expansion.into(),
            max_iterations: SEARCH_LIMIT as u64,
        }
    }

    /// Drops the newest tables if they are empty. Moving items down would take unbounded time.
    fn compact(&mut self) {
        let in_use = self.tables.iter().rposition(|table| !table.is_empty()).unwrap_or(0) + 1;
        self.tables.truncate(in_use);
        self.deletes = 0;
        self.stamp.note_move();
    }
}
