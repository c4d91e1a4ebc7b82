//! How a native cuckoo filter looks up, adds and deletes one item.

use super::Cuckoo;
use super::overflow::Overflow;
use super::table::{BucketPair, ItemHash, Table};
use crate::base::budget::{Budget, Refusal, boxed};
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::Hasher;
use crate::base::pipeline::Lookup;
use crate::codec::regions::allocate_more;
use crate::filter::copies::Copies;
use crate::filter::traits::{AddOptions, Outcome};

/// An item's copies go to the overflow table only once it has this many matches in the tables.
const MIN_COPIES_IN_TABLES: u64 = 4;
/// The accepted chance that any distinct item, on the way to a filter's capacity, is taken for a
/// repeat because other items have the same fingerprint and buckets.
const NEGLIGIBLE: f64 = 1e-5;

/// An item's hash, and its buckets in the one table that every filter has.
#[derive(Clone, Copy, Default)]
pub struct Item {
    hash: ItemHash,
    first_buckets: BucketPair,
}

impl Lookup for Cuckoo {
    type Hashed = Item;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Item {
        let hash = ItemHash::of(Hasher::new(self.seed, self.error).hash(item), self.stem_bits());
        Item { hash, first_buckets: self.tables[0].buckets_of(hash) }
    }

    #[inline(always)]
    fn prefetch(&self, item: Item) {
        self.tables[0].prefetch(item.first_buckets, Cache::Second);
        for table in self.tables[1..].iter().rev().take_while(|table| table.is_worth_prefetching())
        {
            table.prefetch(table.buckets_of(item.hash), Cache::Second);
        }
    }

    #[inline(always)]
    fn promote(&self, item: Item, _: Cpu) {
        self.tables[0].prefetch(item.first_buckets, Cache::First);
    }
}

impl Copies for Cuckoo {
    #[inline(always)]
    fn copies(&self, item: Item, cpu: Cpu) -> u64 {
        self.copies_in_tables(item, cpu).saturating_add(self.copies_in_overflow(item))
    }

    /// Searches the newest table first, because it has the most items.
    #[inline(always)]
    fn contains(&self, item: Item, cpu: Cpu) -> bool {
        for table in self.tables[1..].iter().rev() {
            if table.copies(item.hash, table.buckets_of(item.hash), cpu) > 0 {
                return true;
            }
        }
        let copies = u64::from(self.tables[0].copies(item.hash, item.first_buckets, cpu));
        copies | self.copies_in_overflow(item) > 0
    }

    #[inline(always)]
    fn insert(&mut self, item: Item, how: &AddOptions, cpu: Cpu) -> Result<Outcome, Refusal> {
        if how.only_new && self.contains(item, cpu) {
            return Ok(Outcome::Present);
        } else if self.overflow.as_mut().is_some_and(|it| it.increment(item.hash.key())) {
            return Ok(Outcome::Repeated);
        }
        let copies = if how.only_new { 0 } else { self.copies_in_tables(item, cpu) };
        if copies >= MIN_COPIES_IN_TABLES && self.is_a_repeat(item.hash, copies, cpu) {
            self.add_to_overflow(item.hash, how.budget)?;
        } else if !self.place(item, cpu) {
            self.make_room(item.hash, how.budget, cpu)?;
        }
        Ok(Outcome::stored(copies > 0))
    }

    /// Takes a copy from the overflow table first, since such a copy is certain to be the item's own.
    #[inline(always)]
    fn delete(&mut self, item: Item, cpu: Cpu) -> bool {
        let deleted = self.overflow.is_some() && self.delete_from_overflow(item.hash)
            || self.delete_from_tables(item.hash, cpu);
        if deleted {
            self.deletes = self.deletes.saturating_add(1);
            self.stamp.note_move();
        }
        deleted
    }
}

impl Cuckoo {
    #[inline(always)]
    fn copies_in_tables(&self, item: Item, cpu: Cpu) -> u64 {
        let mut copies = self.tables[0].copies(item.hash, item.first_buckets, cpu);
        for table in &self.tables[1..] {
            copies += table.copies(item.hash, table.buckets_of(item.hash), cpu);
        }
        copies.into()
    }

    /// An item can have copies here and none in the tables: the matches that sent it here may have
    /// been those of another item, which has since been deleted.
    #[inline(always)]
    fn copies_in_overflow(&self, item: Item) -> u64 {
        self.overflow.as_ref().map_or(0, |overflow| overflow.count(item.hash.key()))
    }

    /// Tells whether `copies` matches are too many to be other items that look alike. In a large
    /// filter with short fingerprints, four of those are bound to happen. A table with room is also
    /// judged by itself, since it is there that copies would pile up.
    ///
    /// This rule is part of the format. An AOF holds only the items, and must give the same bytes.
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

    /// Stores the item in a free slot of its buckets, if it has one. Any table with room will do, or
    /// churn would keep adding tables. The oldest comes first, which lets the newest drain.
    #[inline(always)]
    fn place(&mut self, Item { hash, first_buckets }: Item, cpu: Cpu) -> bool {
        let (first, later) = self.tables.split_first_mut().expect("a table");
        if first.has_room() && first.place(hash, first_buckets, cpu) {
            return true;
        }
        for table in later {
            if table.has_room() && table.place(hash, table.buckets_of(hash), cpu) {
                return true;
            }
        }
        false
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

    /// The overflow table is freed with its last entry.
    fn delete_from_overflow(&mut self, hash: ItemHash) -> bool {
        let deleted = self.overflow.as_mut().is_some_and(|it| it.decrement(hash.key()));
        self.overflow.take_if(|overflow| deleted && overflow.entries == 0);
        deleted
    }

    #[inline(always)]
    fn delete_from_tables(&mut self, hash: ItemHash, cpu: Cpu) -> bool {
        for table in self.tables.iter_mut().rev() {
            if table.delete(hash, table.buckets_of(hash), cpu) {
                return true;
            }
        }
        false
    }
}
