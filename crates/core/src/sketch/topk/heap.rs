//! The k listed items: RedisBloom's heap, with a hash index beside it.
//!
//! Which item is pushed out depends on the heap's exact order, so nodes sink by RedisBloom's rule
//! and never rise. A node is only a count and the number of an entry. The entry has the name, and
//! stays where the index finds it.
//!
//! A vacant heap is all zeros, so a large one is made without touching its memory.

use std::cmp::Reverse;
use std::mem::{replace, take};

use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::base::buffer::Buffer;
use crate::base::cpu::{Cache, prefetch};
use crate::base::hash::{reduce, scatter};
use crate::sketch::array::Array;

/// The number of the nameless entry that all vacant nodes share. It also ends a bucket's chain.
const NONE: u32 = 0;
/// Most lookups are of unlisted items, and should meet an empty bucket.
const BUCKETS_PER_ENTRY: usize = 2;
/// A name may keep a block that is up to so many bytes too long.
const TOLERATED_SLACK: usize = 16;

/// A count, and the number of the entry that has it. An entry whose count is 0 is not listed.
type Node = [u32; 2];
const COUNT: usize = 0;
const ENTRY: usize = 1;

#[derive(Default)]
struct Entry {
    name: Vec<u8>,
    fingerprint: u32,
    /// The position of its node in the heap.
    position: u32,
    /// The next entry in its bucket.
    next: u32,
}

impl Entry {
    /// Tells whether this is how a vacant entry is stored. Such entries stay out of the index, where
    /// they would all share a bucket.
    fn is_unused(&self) -> bool {
        self.fingerprint == 0 && self.name.is_empty()
    }
}

/// An entry with its count.
pub struct Listing<Name> {
    pub fingerprint: u32,
    pub name: Name,
    pub count: u32,
}

pub struct Heap {
    nodes: Array<Node>,
    /// It has room for an entry for each node, which is added when that node first gets a name.
    entries: Vec<Entry>,
    buckets: Array<u32>,
    name_bytes: u64,
}

impl Heap {
    pub fn vacant(k: u32) -> Result<Self, Refusal> {
        let mut entries = budget::list(k as usize + 1)?;
        entries.push(Entry::default());
        let buckets = Array::zeroed(u64::from(k) * BUCKETS_PER_ENTRY as u64)?;
        Ok(Self { nodes: Array::zeroed(k.into())?, entries, buckets, name_bytes: 0 })
    }

    /// Builds a heap from entries that are in heap order.
    pub fn of<E: From<Refusal>>(
        listings: impl ExactSizeIterator<Item = Result<Listing<Vec<u8>>, E>>,
    ) -> Result<Self, E> {
        let mut heap = Self::vacant(listings.len() as u32)?;
        for (position, listing) in listings.enumerate() {
            let Listing { fingerprint, name, count } = listing?;
            heap.nodes[position][COUNT] = count;
            heap.rename(position, fingerprint, name);
        }
        Ok(heap)
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Self::of(self.listings().map(|Listing { fingerprint, name, count }| {
            let name = budget::collected(name.iter().copied())?.into_vec();
            Ok(Listing { fingerprint, name, count })
        }))
    }

    pub fn k(&self) -> u32 {
        self.nodes.len() as u32
    }

    pub fn bytes_without_names(k: u32) -> u64 {
        let each = size_of::<Node>() + size_of::<Entry>() + BUCKETS_PER_ENTRY * size_of::<u32>();
        u64::from(k) * each as u64 + size_of::<Entry>() as u64
    }

    pub fn name_bytes(&self) -> u64 {
        self.name_bytes
    }

    pub fn bytes(&self) -> u64 {
        Self::bytes_without_names(self.k()) + self.name_bytes
    }

    /// Returns the memory that offers touch at random.
    pub fn buffers(&self) -> [&Buffer; 2] {
        [self.nodes.buffer(), self.buckets.buffer()]
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.nodes.visit_blocks(blocks);
        blocks.list(&mut self.entries);
        self.buckets.visit_blocks(blocks);
        self.entries.iter_mut().for_each(|entry| blocks.list(&mut entry.name));
    }

    /// Returns all k entries, vacant ones included, in heap order.
    pub fn listings(&self) -> impl ExactSizeIterator<Item = Listing<&[u8]>> {
        self.nodes.iter().map(|&[count, entry]| {
            let Entry { name, fingerprint, .. } = &self.entries[entry as usize];
            Listing { fingerprint: *fingerprint, name: &name[..], count }
        })
    }

    /// Returns the listed names in heap order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.listings().filter(|it| it.count > 0).map(|it| it.name)
    }

    /// Returns the listed names and their counts, highest first, and ties in heap order.
    pub fn ranked(&self) -> Result<impl ExactSizeIterator<Item = (&[u8], u32)>, Refusal> {
        let mut keys = budget::list(self.entries.len())?;
        let listed = self.nodes.iter().zip(0u32..).filter(|(node, _)| node[COUNT] > 0);
        keys.extend(
            listed.map(|(node, at)| Reverse(u64::from(node[COUNT]) << 32 | u64::from(!at))),
        );
        keys.sort_unstable();
        Ok(keys.into_iter().map(|Reverse(key)| {
            let [count, entry] = self.nodes[!(key as u32) as usize];
            (&self.entries[entry as usize].name[..], count)
        }))
    }

    /// Returns the count of the entry that the next new item would push out.
    #[inline(always)]
    pub fn threshold(&self) -> u32 {
        self.nodes[0][COUNT]
    }

    #[inline]
    pub fn listed_count(&self, fingerprint: u32, name: &[u8]) -> Option<u32> {
        let count = self.nodes[self.position_of(fingerprint, name)?][COUNT];
        (count > 0).then_some(count)
    }

    /// Prefetches the place at which the index would have this fingerprint.
    #[inline(always)]
    pub fn prefetch(&self, fingerprint: u32) {
        prefetch((&raw const self.buckets[self.bucket(fingerprint)]).cast(), Cache::Second);
    }

    /// Empties `spare` and gives it room for `name`, so that [`Self::offer`] cannot fail.
    #[inline(always)]
    pub fn prepare_spare(spare: &mut Vec<u8>, name: &[u8]) -> Result<(), Refusal> {
        spare.clear();
        if spare.capacity() >= name.len() {
            Ok(())
        } else {
            Ok(spare.try_reserve_exact(name.len())?)
        }
    }

    /// Lists an item with this count, in place of the first entry if it has none of its own. Returns
    /// true if that pushed out a listed name, which is then in `spare`.
    #[inline]
    pub fn offer(
        &mut self,
        fingerprint: u32,
        name: &[u8],
        count: u32,
        spare: &mut Vec<u8>,
    ) -> bool {
        if let Some(position) = self.position_of(fingerprint, name) {
            self.sink(position, count);
            return false;
        }
        let was_listed = self.threshold() > 0;
        // A short name should not keep a long one's block, if there is memory for another.
        if spare.capacity() > name.len() + TOLERATED_SLACK
            && let Ok(fitted) = budget::list(name.len())
        {
            *spare = fitted;
        }
        spare.extend_from_slice(name);
        *spare = self.rename(0, fingerprint, take(spare));
        self.sink(0, count);
        was_listed
    }

    #[inline(always)]
    fn bucket(&self, fingerprint: u32) -> usize {
        reduce(scatter(fingerprint.into()), self.buckets.len() as u64) as usize
    }

    #[inline(always)]
    fn position_of(&self, fingerprint: u32, name: &[u8]) -> Option<usize> {
        let mut number = self.buckets[self.bucket(fingerprint)];
        while number != NONE {
            let entry = &self.entries[number as usize];
            if entry.fingerprint == fingerprint && *entry.name == *name {
                return Some(entry.position as usize);
            }
            number = entry.next;
        }
        None
    }

    /// Gives the node at `position` to another item, and returns its old name.
    fn rename(&mut self, position: usize, fingerprint: u32, name: Vec<u8>) -> Vec<u8> {
        let mut number = self.nodes[position][ENTRY];
        if number == NONE {
            number = self.entries.len() as u32;
            self.nodes[position][ENTRY] = number;
            self.entries.push(Entry { position: position as u32, ..Entry::default() });
        } else if !self.entries[number as usize].is_unused() {
            self.unlink(number);
        }
        let bucket = self.bucket(fingerprint);
        let entry = &mut self.entries[number as usize];
        self.name_bytes = self.name_bytes + name.len() as u64 - entry.name.len() as u64;
        entry.fingerprint = fingerprint;
        let old = replace(&mut entry.name, name);
        if !entry.is_unused() {
            entry.next = replace(&mut self.buckets[bucket], number);
        }
        old
    }

    /// Takes an entry out of the index.
    fn unlink(&mut self, number: u32) {
        let Entry { fingerprint, next, .. } = self.entries[number as usize];
        let bucket = self.bucket(fingerprint);
        let mut link = &mut self.buckets[bucket];
        while *link != number {
            let earlier = *link as usize;
            link = &mut self.entries[earlier].next;
        }
        *link = next;
    }

    /// Gives a node a new count, and moves it down. It passes an equal child in its first step only.
    #[inline(always)]
    fn sink(&mut self, start: usize, count: u32) {
        let (nodes, entries) = (&mut *self.nodes, &mut *self.entries);
        let mut place = |nodes: &mut [Node], position: usize, node: Node| {
            nodes[position] = node;
            entries[node[ENTRY] as usize].position = position as u32;
        };
        let (entry, mut position) = (nodes[start][ENTRY], start);
        while let Some(left) = nodes.get(2 * position + 1) {
            let right_is_less =
                nodes.get(2 * position + 2).is_some_and(|it| it[COUNT] < left[COUNT]);
            let lesser = 2 * position + 1 + usize::from(right_is_less);
            let child = nodes[lesser];
            if child[COUNT] > count || (child[COUNT] == count && position != start) {
                break;
            }
            place(nodes, position, child);
            position = lesser;
        }
        place(nodes, position, [count, entry]);
    }
}
