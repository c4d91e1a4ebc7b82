//! How a native cuckoo filter looks up, adds and deletes one item.

use super::Cuckoo;
use super::table::{BucketPair, ItemHash};
use crate::base::budget::Refusal;
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::Hash;
use crate::base::pipeline::Lookup;
use crate::filter::copies::Copies;
use crate::filter::traits::{AddOptions, Outcome};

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
        self.locate(self.hasher().hash(item))
    }

    #[inline(always)]
    fn prefetch(&self, item: Item) {
        if self.tables[0].is_worth_prefetching() {
            self.tables[0].prefetch(item.first_buckets, Cache::Second);
        }
        for table in self.tables[1..].iter().rev().take_while(|table| table.is_worth_prefetching())
        {
            table.prefetch(table.buckets_of(item.hash), Cache::Second);
        }
    }

    #[inline(always)]
    fn promote(&self, item: Item, _: Cpu) {
        if self.tables[0].is_worth_prefetching() {
            self.tables[0].prefetch(item.first_buckets, Cache::First);
        }
    }
}

impl Copies for Cuckoo {
    #[inline(always)]
    fn read_hash(&self, hash: &[u8]) -> Item {
        self.locate(self.hasher().given(true).hash(hash))
    }

    #[inline(always)]
    fn copies(&self, item: Item, cpu: Cpu) -> u64 {
        self.copies_in_tables(item.hash, cpu).saturating_add(self.copies_in_overflow(item))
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
        let was_positive = how.tell_repeats && !how.only_new && self.contains(item, cpu);
        if !self.place_unless_matched(item, cpu) {
            self.insert_crowded(item.hash, how.budget)?;
        }
        Ok(Outcome::stored(was_positive))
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
    fn locate(&self, hash: Hash) -> Item {
        let hash = ItemHash::of(hash, self.stem_bits());
        Item { hash, first_buckets: self.tables[0].buckets_of(hash) }
    }

    /// An item can have copies here and none in the tables: the matches that sent it here may have
    /// been those of another item, which has since been deleted.
    #[inline(always)]
    fn copies_in_overflow(&self, item: Item) -> u64 {
        self.overflow.as_ref().map_or(0, |overflow| overflow.count(item.hash.key()))
    }

    /// The usual add, which reads a single table. It stores the item in the oldest table with room,
    /// if that has a free slot for it and no match.
    #[inline(always)]
    fn place_unless_matched(&mut self, Item { hash, .. }: Item, cpu: Cpu) -> bool {
        let Some(table) = self.tables.iter_mut().find(|it| it.has_room()) else { return false };
        let pair = table.buckets_of(hash);
        table.copies(hash, pair, cpu) == 0 && table.place(hash, pair, cpu)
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
