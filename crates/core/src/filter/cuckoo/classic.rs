//! A cuckoo filter in RedisBloom's format: the same hashing, eviction and compaction, byte for byte.
//!
//! Table `t` has `buckets · expansion^t` buckets of one-byte fingerprints; 0 is a free slot.

use std::ops::Range;

use murmur2::murmur64a;
use smallvec::SmallVec;

use super::{Report, Tabled};
use crate::filter::buffer::{Buffer, Extent};
use crate::filter::copies::{self, Copies};
use crate::filter::cpu::{Cache, Cpu};
use crate::filter::modulus::Modulus;
use crate::filter::pipeline::Lookup;
use crate::filter::storage::require;
use crate::filter::{Adding, Budget, Filter, Items, Multiset, Outcome, Refusal, Refused, Stamp};
use crate::filter::{Stats, Storage, Vacancy, either, keep_first, total};

const MOST_TABLES: u64 = u16::MAX as u64;
const BUCKETS_BELOW: u64 = 1 << 56;
const FINGERPRINTS: u64 = 255;
/// Smaller tables stay in cache.
const PREFETCH_FROM_BUCKETS: u64 = 1 << 13;

pub struct ClassicCuckoo {
    items: u64,
    deletes: u64,
    max_iterations: u16,
    expansion: u16,
    tables: Vec<Table>,
    stamp: Stamp,
}

struct Table {
    buckets: Modulus,
    bucket_size: usize,
    slots: Buffer,
}

/// A fingerprint, and a number whose remainder is its first bucket in any table.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    hash: u64,
    fingerprint: u8,
}

impl Table {
    fn skeleton(buckets: u64, bucket_size: usize) -> Self {
        Self { buckets: buckets.into(), bucket_size, slots: Buffer::default() }
    }

    /// `None` if the format cannot describe the next table.
    fn next(&self, expansion: u16) -> Option<Self> {
        let buckets = self.buckets.get().checked_mul(expansion.into())?;
        (1..BUCKETS_BELOW).contains(&buckets).then(|| Self::skeleton(buckets, self.bucket_size))
    }

    fn extent(&self) -> Extent {
        Extent::flat(self.buckets.get() * self.bucket_size as u64)
    }

    #[inline(always)]
    fn partner(&self, bucket: u64, fingerprint: u8) -> u64 {
        self.buckets.remainder(bucket ^ (u64::from(fingerprint) * 0x5bd1_e995))
    }

    #[inline(always)]
    fn homes(&self, mark: Mark) -> [u64; 2] {
        let first = self.buckets.remainder(mark.hash);
        [first, self.partner(first, mark.fingerprint)]
    }

    #[inline(always)]
    fn span(&self, bucket: u64) -> Range<usize> {
        let start = bucket as usize * self.bucket_size;
        start..start + self.bucket_size
    }

    #[inline(always)]
    fn count_in(&self, bucket: u64, value: u8) -> u64 {
        match self.slots.tail(0)[self.span(bucket)] {
            // The default size, without a loop.
            [a, b] => u64::from(a == value) + u64::from(b == value),
            ref slots => slots.iter().filter(|&&slot| slot == value).count() as u64,
        }
    }

    #[inline(always)]
    fn copies(&self, mark: Mark) -> u64 {
        let [first, second] = self.homes(mark);
        self.count_in(first, mark.fingerprint) + self.count_in(second, mark.fingerprint)
    }

    /// Turns the bucket's first `from` into `to`, if it has one.
    #[inline(always)]
    fn replace_in(&mut self, bucket: u64, from: u8, to: u8) -> bool {
        let span = self.span(bucket);
        let slot = self.slots.tail_mut(0)[span].iter_mut().find(|slot| **slot == from);
        slot.map(|slot| *slot = to).is_some()
    }

    #[inline(always)]
    fn replace(&mut self, mark: Mark, from: u8, to: u8) -> bool {
        let [first, second] = self.homes(mark);
        self.replace_in(first, from, to) || self.replace_in(second, from, to)
    }

    #[inline(always)]
    fn place(&mut self, mark: Mark) -> bool {
        self.replace(mark, 0, mark.fingerprint)
    }

    /// Makes room by a chain of evictions, which is undone if it finds no free slot in time.
    fn displace(&mut self, mark: Mark, rounds: u16) -> bool {
        let (mut bucket, mut carried) = (self.homes(mark)[0], mark.fingerprint);
        let mut path = SmallVec::<[usize; 32]>::new();
        for slot in (0..self.bucket_size).cycle().take(rounds.into()) {
            let position = self.span(bucket).start + slot;
            std::mem::swap(&mut self.slots.tail_mut(0)[position], &mut carried);
            path.push(position);
            bucket = self.partner(bucket, carried);
            if self.replace_in(bucket, 0, carried) {
                return true;
            }
        }
        for position in path.into_iter().rev() {
            std::mem::swap(&mut self.slots.tail_mut(0)[position], &mut carried);
        }
        false
    }

    /// Moves what it can into free slots of `older`, and tells whether that was everything.
    fn drain_into(&mut self, older: &mut [Self]) -> bool {
        let mut emptied = true;
        for (bucket, slots) in self.slots.tail_mut(0).chunks_mut(self.bucket_size).enumerate() {
            for slot in slots.iter_mut().filter(|slot| **slot != 0) {
                let mark = Mark { hash: bucket as u64, fingerprint: *slot };
                if older.iter_mut().any(|table| table.place(mark)) {
                    *slot = 0;
                } else {
                    emptied = false;
                }
            }
        }
        emptied
    }
}

impl ClassicCuckoo {
    pub fn skeleton(capacity: u64, bucket_size: u8, max_iterations: u16, expansion: u16) -> Self {
        let buckets = (capacity / u64::from(bucket_size)).next_power_of_two();
        let expansion = if expansion == 0 { 0 } else { expansion.next_power_of_two() };
        let tables = vec![Table::skeleton(buckets, bucket_size.into())];
        Self { items: 0, deletes: 0, max_iterations, expansion, tables, stamp: Stamp::default() }
    }

    /// The skeleton of the filter that a stored header describes.
    pub fn described_by(header: &Report) -> Result<Self, &'static str> {
        let &Report { buckets, tables, items, deletes, .. } = header;
        let is_sized = buckets.is_power_of_two() && buckets < BUCKETS_BELOW;
        require(is_sized, "the bucket count is out of range")?;
        require((1..=255).contains(&header.bucket_size), "the bucket size is out of range")?;
        require((1..=65535).contains(&header.max_iterations), "max iterations is out of range")?;
        require(header.expansion <= 32768, "the expansion is out of range")?;
        require((1..=MOST_TABLES).contains(&tables), "the number of tables is out of range")?;
        let (max_iterations, expansion) = (header.max_iterations as u16, header.expansion as u16);

        let first = Table::skeleton(buckets, header.bucket_size as usize);
        let all = std::iter::successors(Some(first), |table| table.next(expansion));
        let tables: Vec<_> = all.take(tables as usize).collect();
        require(tables.len() as u64 == header.tables, "a table's size is out of range")?;
        Ok(Self { items, deletes, max_iterations, expansion, tables, stamp: Stamp::default() })
    }

    #[inline(always)]
    fn fetch(&self, mark: Mark, cache: Cache) {
        for table in self.tables.iter().rev() {
            if table.buckets.get() < PREFETCH_FROM_BUCKETS {
                break;
            }
            let [first, second] = table.homes(mark);
            table.slots.prefetch(table.span(first).start, cache);
            table.slots.prefetch(table.span(second).start, cache);
        }
    }

    #[cold]
    fn grow(&mut self, budget: &dyn Budget) -> Result<&mut Table, Refusal> {
        let index = self.tables.len();
        if self.expansion == 0 {
            return Err(Refusal::Full);
        } else if index >= budget.most_tables().min(MOST_TABLES as usize) {
            return Err(Refusal::TooManyTables);
        }
        let mut next = self.tables[index - 1].next(self.expansion).ok_or(Refusal::CannotGrow)?;
        next.slots = self.allocate_more(next.extent(), budget)?;
        self.tables.push(next);
        Ok(&mut self.tables[index])
    }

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
        self.stamp.renew();
    }
}

impl Lookup for ClassicCuckoo {
    type Hashed = Mark;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Mark {
        let hash = murmur64a(item, 0);
        Mark { hash, fingerprint: (hash % FINGERPRINTS + 1) as u8 }
    }

    #[inline(always)]
    fn prefetch(&self, mark: Mark) {
        self.fetch(mark, Cache::Second);
    }

    #[inline(always)]
    fn promote(&self, mark: Mark) {
        self.fetch(mark, Cache::First);
    }
}

impl Copies for ClassicCuckoo {
    #[inline(always)]
    fn copies(&self, mark: Mark, _: Cpu) -> u64 {
        self.tables.iter().map(|table| table.copies(mark)).sum()
    }

    #[inline(always)]
    fn holds(&self, mark: Mark, _: Cpu) -> bool {
        let (oldest, newer) = self.tables.split_first().expect("a table");
        for table in newer.iter().rev() {
            if table.copies(mark) > 0 {
                return true;
            }
        }
        oldest.copies(mark) > 0
    }

    #[inline(always)]
    fn insert(&mut self, mark: Mark, how: &Adding, cpu: Cpu) -> Result<Outcome, Refusal> {
        // Most items fit their first bucket, and only this lookup would wait for the second.
        let was_positive = (how.only_new || how.tell_repeats) && self.holds(mark, cpu);
        if was_positive && how.only_new {
            return Ok(Outcome::Present);
        }
        if !self.tables.iter_mut().rev().any(|table| table.place(mark)) {
            let newest = self.tables.last_mut().expect("a table");
            if !newest.displace(mark, self.max_iterations) {
                self.grow(how.budget)?.place(mark);
            }
            self.stamp.renew();
        }
        self.items = self.items.saturating_add(1);
        Ok(Outcome::stored(was_positive))
    }

    #[inline(always)]
    fn delete(&mut self, mark: Mark, _: Cpu) -> bool {
        if !self.tables.iter_mut().rev().any(|table| table.replace(mark, mark.fingerprint, 0)) {
            return false;
        }
        self.items = self.items.saturating_sub(1);
        self.deletes = self.deletes.saturating_add(1);
        self.stamp.renew();
        if self.tables.len() > 1 && self.deletes as f64 > self.items as f64 * 0.1 {
            self.sweep(false);
        }
        true
    }
}

impl Filter for ClassicCuckoo {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, items, found);
    }

    fn add(&mut self, items: Items, how: &Adding, outcomes: &mut [Outcome]) -> Result<(), Refused> {
        copies::add(self, items, how, outcomes)
    }

    /// The format has no error target; this reports the rate of one full table. It has no counts
    /// for each table either, so all are taken to be equally full.
    fn stats(&self, _now: u64) -> Stats {
        let capacity = total(self.tables.iter().map(|table| table.extent().len));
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

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.tables, bytes);
        self.tables[0].slots.clear(self.items);
        (self.items, self.deletes) = (0, 0);
        self.stamp.renew();
    }

    fn as_multiset(&mut self) -> Option<&mut dyn Multiset> {
        Some(self)
    }
}

impl Tabled for ClassicCuckoo {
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

impl Storage for ClassicCuckoo {
    fn regions(&self) -> Vec<&Buffer> {
        self.tables.iter().map(|table| &table.slots).collect()
    }

    fn vacancies(&mut self) -> Vec<Vacancy<'_>> {
        let tables = self.tables.iter_mut();
        tables.map(|table| Vacancy { extent: table.extent(), buffer: &mut table.slots }).collect()
    }

    /// As RedisBloom's `CF.INFO` counts it.
    fn bytes(&self) -> u64 {
        total(self.tables.iter().map(|table| table.extent().len + 16)).saturating_add(40)
    }

    fn validate(&self) -> Result<(), &'static str> {
        Self::described_by(&self.report()).map(drop)
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    fn bookkeeping(&self) -> Vec<*const u8> {
        vec![self.tables.as_ptr().cast()]
    }
}
