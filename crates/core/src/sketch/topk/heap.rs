//! The k listed items: RedisBloom's heap, with a hash index beside it.
//!
//! Which item is pushed out depends on the heap's exact order, so entries sink by RedisBloom's rule
//! and never rise. Only counts move; an entry stays where the index found it.

use std::cmp::Reverse;
use std::mem::{replace, take};

use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::base::hash::{reduce, scatter};

/// Ends a chain. It is no entry's number, since k is below 2^32.
const NONE: u32 = u32::MAX;
/// Most lookups are of unlisted items, and should meet an empty bucket.
const BUCKETS_PER_ENTRY: usize = 2;
const TOLERATED_SLACK: usize = 16;

#[derive(Clone, Copy)]
struct Node {
    /// An entry whose count is 0 is not listed.
    count: u32,
    entry: u32,
}

struct Entry {
    name: Vec<u8>,
    fingerprint: u32,
    /// Of its node.
    position: u32,
    /// The next entry in its bucket.
    next: u32,
}

impl Entry {
    /// Such entries stay out of the index, where they would all share a bucket.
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
    nodes: Box<[Node]>,
    entries: Box<[Entry]>,
    buckets: Box<[u32]>,
    name_bytes: u64,
}

impl Heap {
    pub fn vacant(k: u32) -> Result<Self, Refusal> {
        let entry = |position| Entry { name: Vec::new(), fingerprint: 0, position, next: NONE };
        Ok(Self {
            entries: budget::collected((0..k).map(entry))?,
            nodes: budget::collected((0..k).map(|entry| Node { count: 0, entry }))?,
            buckets: budget::collected(std::iter::repeat_n(NONE, k as usize * BUCKETS_PER_ENTRY))?,
            name_bytes: 0,
        })
    }

    /// From entries in heap order.
    pub fn of<E: From<Refusal>>(
        listings: impl ExactSizeIterator<Item = Result<Listing<Vec<u8>>, E>>,
    ) -> Result<Self, E> {
        let mut heap = Self::vacant(listings.len() as u32)?;
        for (position, listing) in listings.enumerate() {
            let Listing { fingerprint, name, count } = listing?;
            heap.nodes[position].count = count;
            heap.rename(position as u32, fingerprint, name);
        }
        Ok(heap)
    }

    pub fn k(&self) -> u32 {
        self.nodes.len() as u32
    }

    pub fn bytes_without_names(k: u32) -> u64 {
        let each = size_of::<Node>() + size_of::<Entry>() + BUCKETS_PER_ENTRY * size_of::<u32>();
        u64::from(k) * each as u64
    }

    pub fn name_bytes(&self) -> u64 {
        self.name_bytes
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.slice(&mut self.nodes);
        blocks.slice(&mut self.entries);
        blocks.slice(&mut self.buckets);
        self.entries.iter_mut().for_each(|entry| blocks.list(&mut entry.name));
    }

    /// In heap order.
    pub fn listings(&self) -> impl ExactSizeIterator<Item = Listing<&[u8]>> {
        self.nodes.iter().map(|node| {
            let Entry { name, fingerprint, .. } = &self.entries[node.entry as usize];
            Listing { fingerprint: *fingerprint, name: &name[..], count: node.count }
        })
    }

    /// The listed names and their counts, highest first, and ties in heap order.
    pub fn ranked(&self) -> Result<impl ExactSizeIterator<Item = (&[u8], u32)>, Refusal> {
        let mut keys = budget::list(self.nodes.len())?;
        let listed = self.nodes.iter().zip(0u32..).filter(|(node, _)| node.count > 0);
        keys.extend(listed.map(|(node, at)| Reverse(u64::from(node.count) << 32 | u64::from(!at))));
        keys.sort_unstable();
        Ok(keys.into_iter().map(|Reverse(key)| {
            let node = self.nodes[!(key as u32) as usize];
            (&self.entries[node.entry as usize].name[..], node.count)
        }))
    }

    /// The count that an item needs to be offered.
    #[inline(always)]
    pub fn threshold(&self) -> u32 {
        self.nodes[0].count
    }

    #[inline]
    pub fn listed_count(&self, fingerprint: u32, name: &[u8]) -> Option<u32> {
        let count = self.nodes[self.position_of(fingerprint, name)?].count;
        (count > 0).then_some(count)
    }

    /// Lists an item with this count, in place of the first entry if it has none. True if that
    /// pushed out a listed name, which is then in `spare`. That must come empty, with room for `name`.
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
        let first = self.nodes[0];
        // A short name should not keep a long one's block, if there is memory for another.
        if spare.capacity() > name.len() + TOLERATED_SLACK
            && let Ok(fitted) = budget::list(name.len())
        {
            *spare = fitted;
        }
        spare.extend_from_slice(name);
        *spare = self.rename(first.entry, fingerprint, take(spare));
        self.sink(0, count);
        first.count > 0
    }

    #[inline(always)]
    fn bucket(&self, fingerprint: u32) -> usize {
        reduce(scatter(fingerprint.into()), self.buckets.len() as u64) as usize
    }

    #[inline(always)]
    fn position_of(&self, fingerprint: u32, name: &[u8]) -> Option<usize> {
        let mut entry = self.entries.get(self.buckets[self.bucket(fingerprint)] as usize)?;
        while entry.fingerprint != fingerprint || *entry.name != *name {
            entry = self.entries.get(entry.next as usize)?;
        }
        Some(entry.position as usize)
    }

    /// Gives an entry to another item, and returns its old name.
    fn rename(&mut self, number: u32, fingerprint: u32, name: Vec<u8>) -> Vec<u8> {
        if !self.entries[number as usize].is_unused() {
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

    fn unlink(&mut self, number: u32) {
        let Entry { fingerprint, next, .. } = self.entries[number as usize];
        let mut link = &mut self.buckets[self.bucket(fingerprint)];
        while *link != number {
            let earlier = *link as usize;
            link = &mut self.entries[earlier].next;
        }
        *link = next;
    }

    /// Gives a node a new count. It passes an equal child in its first step only.
    #[inline(always)]
    fn sink(&mut self, start: usize, count: u32) {
        let (entry, mut position) = (self.nodes[start].entry, start);
        while let Some(left) = self.nodes.get(2 * position + 1) {
            let right_is_less =
                self.nodes.get(2 * position + 2).is_some_and(|it| it.count < left.count);
            let lesser = 2 * position + 1 + usize::from(right_is_less);
            let child = self.nodes[lesser];
            if child.count > count || (child.count == count && position != start) {
                break;
            }
            self.place(position, child);
            position = lesser;
        }
        self.place(position, Node { count, entry });
    }

    #[inline(always)]
    fn place(&mut self, position: usize, node: Node) {
        self.nodes[position] = node;
        self.entries[node.entry as usize].position = position as u32;
    }
}
