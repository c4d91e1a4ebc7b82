//! A cuckoo filter in RedisBloom's format: the same hashing, eviction and compaction, byte for byte.
//!
//! Table `t` has `buckets · expansion^t` buckets of one-byte fingerprints; 0 is a free slot.

mod codec;
mod table;

use murmur2::murmur64a;
use table::{ItemHash, Table};

use super::family::{CuckooFilter, Report};
use crate::base::budget::{Budget, Refusal, Refused, collected, total};
use crate::base::cpu::{Cache, Cpu};
use crate::base::pipeline::{Items, Lookup};
use crate::codec::regions::allocate_more;
use crate::codec::stamp::Stamp;
use crate::codec::value::Value;
use crate::filter::copies::{self, Copies};
use crate::filter::stack::{either, keep_first};
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Remove, Stats};

const MAX_TABLES: u64 = u16::MAX as u64;
const FINGERPRINTS: u64 = 255;
/// Tables with fewer buckets stay in the cache, and are not prefetched.
const PREFETCH_FROM_BUCKETS: u64 = 1 << 13;

pub struct ClassicCuckoo {
    items: u64,
    deletes: u64,
    max_iterations: u16,
    expansion: u16,
    tables: Vec<Table>,
    stamp: Stamp,
}

impl ClassicCuckoo {
    pub fn skeleton(
        capacity: u64,
        bucket_size: u8,
        max_iterations: u16,
        expansion: u16,
    ) -> Result<Self, Refusal> {
        let buckets = (capacity / u64::from(bucket_size)).next_power_of_two();
        let expansion = if expansion == 0 { 0 } else { expansion.next_power_of_two() };
        let tables = collected([Table::skeleton(buckets, bucket_size.into())].into_iter())?.into();
        Ok(Self {
            items: 0,
            deletes: 0,
            max_iterations,
            expansion,
            tables,
            stamp: Stamp::default(),
        })
    }

    fn slots(&self) -> u64 {
        total(self.tables.iter().map(|table| table.extent().len))
    }

    #[inline(always)]
    fn fetch(&self, hash: ItemHash, cache: Cache) {
        for table in self.tables.iter().rev() {
            if table.buckets.get() < PREFETCH_FROM_BUCKETS {
                break;
            }
            let [first, second] = table.buckets_of(hash);
            table.slots.prefetch(table.span(first).start, cache);
            table.slots.prefetch(table.span(second).start, cache);
        }
    }

    #[cold]
    fn grow(&mut self, budget: &dyn Budget) -> Result<&mut Table, Refusal> {
        let index = self.tables.len();
        if self.expansion == 0 {
            return Err(Refusal::Full);
        } else if index >= MAX_TABLES as usize {
            return Err(Refusal::TooManyTables);
        }
        let mut next = self.tables[index - 1].next(self.expansion).ok_or(Refusal::CannotGrow)?;
        next.slots = allocate_more(self, next.extent(), budget)?;
        self.tables.try_reserve(1)?;
        self.tables.push(next);
        budget.note_growth();
        Ok(&mut self.tables[index])
    }

    /// Moves items to older tables, newest first, and drops the tables that this empties. Unless
    /// it is `thorough`, it stops at the first table that keeps an item.
    fn sweep(&mut self, thorough: bool) {
        for index in (1..self.tables.len()).rev() {
            let (older, newer) = self.tables.split_at_mut(index);
            let emptied = newer[0].drain_into(older);
            if emptied && newer.len() == 1 {
                self.tables.pop();
            } else if !emptied && !thorough {
                break;
            }
        }
        self.deletes = 0;
        self.stamp.note_move();
    }
}

impl Lookup for ClassicCuckoo {
    type Hashed = ItemHash;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> ItemHash {
        let hash = murmur64a(item, 0);
        ItemHash { bucket_hash: hash, fingerprint: (hash % FINGERPRINTS + 1) as u8 }
    }

    #[inline(always)]
    fn prefetch(&self, hash: ItemHash) {
        self.fetch(hash, Cache::Second);
    }

    #[inline(always)]
    fn promote(&self, hash: ItemHash, _: Cpu) {
        self.fetch(hash, Cache::First);
    }
}

impl Copies for ClassicCuckoo {
    #[inline(always)]
    fn copies(&self, hash: ItemHash, _: Cpu) -> u64 {
        self.tables.iter().map(|table| table.copies(hash)).sum()
    }

    #[inline(always)]
    fn contains(&self, hash: ItemHash, _: Cpu) -> bool {
        let (oldest, newer) = self.tables.split_first().expect("a table");
        for table in newer.iter().rev() {
            if table.copies(hash) > 0 {
                return true;
            }
        }
        oldest.copies(hash) > 0
    }

    #[inline(always)]
    fn insert(&mut self, hash: ItemHash, how: &AddOptions, cpu: Cpu) -> Result<Outcome, Refusal> {
        if self.tables.len() >= how.max_tables {
            return Err(Refusal::TooManyTables);
        }
        // Most items fit their first bucket, and only this lookup would wait for the second.
        let was_positive = (how.only_new || how.tell_repeats) && self.contains(hash, cpu);
        if was_positive && how.only_new {
            return Ok(Outcome::Present);
        }
        if !self.tables.iter_mut().rev().any(|table| table.place(hash)) {
            let newest = self.tables.last_mut().expect("a table");
            if !newest.displace(hash, self.max_iterations)? {
                self.grow(how.budget)?.place(hash);
            }
            self.stamp.note_move();
        }
        self.items = self.items.saturating_add(1);
        Ok(Outcome::stored(was_positive))
    }

    #[inline(always)]
    fn delete(&mut self, hash: ItemHash, _: Cpu) -> bool {
        if !self.tables.iter_mut().rev().any(|table| table.replace(hash, hash.fingerprint, 0)) {
            return false;
        }
        self.items = self.items.saturating_sub(1);
        self.deletes = self.deletes.saturating_add(1);
        self.stamp.note_move();
        if self.tables.len() > 1 && self.deletes as f64 > self.items as f64 * 0.1 {
            self.sweep(false);
        }
        true
    }
}

impl Query for ClassicCuckoo {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, items, false, found);
    }

    /// The format has no error target; this reports the rate of one full table. It has no counts
    /// for each table either, so all are taken to be equally full.
    fn stats(&self, _now: u64) -> Stats {
        let capacity = self.slots();
        let full_table = 2.0 * self.tables[0].bucket_size as f64 / FINGERPRINTS as f64;
        let fill = self.items as f64 / capacity as f64;
        Stats {
            capacity,
            items: self.items,
            layers: self.tables.len(),
            error_target: full_table.min(1.0),
            error_now: either(self.tables.iter().map(|_| full_table * fill)),
            details: vec![("expansion", self.expansion.into())],
        }
    }
}

impl Insert for ClassicCuckoo {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        copies::add(self, items, how, outcomes)
    }

    fn recount(&mut self) -> bool {
        let taken = self.tables.iter().map(Table::taken_slots).sum();
        let is_stale = taken > self.items;
        self.items = self.items.max(taken);
        is_stale
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.tables, bytes);
        self.tables[0].slots.clear(self.items);
        (self.items, self.deletes) = (0, 0);
        self.stamp.renew();
    }

    fn removal(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }
}

impl CuckooFilter for ClassicCuckoo {
    fn report(&self) -> Report {
        Report {
            buckets: self.tables[0].buckets.get(),
            tables: self.tables.len() as u64,
            items: self.items,
            deletes: self.deletes,
            bucket_size: self.tables[0].bucket_size as u64,
            expansion: self.expansion.into(),
            max_iterations: self.max_iterations.into(),
        }
    }

    fn compact(&mut self) {
        self.sweep(true);
    }
}
