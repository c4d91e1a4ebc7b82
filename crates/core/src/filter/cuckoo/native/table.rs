//! One table of the native cuckoo filter: its size, and where an item goes in it.

use arrayvec::ArrayVec;
use libm::{ceil, scalbn, sqrt};

use super::slots::{Matches, SLOTS, Slots};
use crate::base::budget::Refusal;
use crate::base::buffer::{Buffer, Extent};
use crate::base::cpu::{Cache, Cpu, accelerated};
use crate::base::hash::{Hash, reduce, scatter};
use crate::base::modulus::Modulus;
use crate::base::sizing::{self, require};

/// How many buckets an add may look at to make room.
pub const SEARCH_LIMIT: usize = 2000;

/// The fill that four-slot buckets reliably reach.
const LOAD: f64 = 0.95;
/// Fewer bits give too few partner buckets to reach that fill.
const MIN_BITS: u8 = 8;
const MAX_STEM_BITS: u8 = 32;
const MAX_BITS: u8 = MAX_STEM_BITS + 64;
const MAX_BUCKETS: u64 = 1 << 46;
/// Tables with fewer buckets stay in the cache during a batch.
const PREFETCH_FROM_BUCKETS: u64 = 1 << 13;

/// The hash of an item, from which every table of a filter takes its buckets and fingerprint.
///
/// Its fingerprint in a table is the low bits of `fingerprint`. The lowest of those, the *stem*,
/// are the same in all tables and never zero, and they alone decide the partner bucket.
#[derive(Clone, Copy, Default)]
pub struct ItemHash {
    bucket_hash: u64,
    partner_hash: u64,
    fingerprint: u128,
}

impl ItemHash {
    #[inline(always)]
    pub fn of(hash: Hash, stem_bits: u8) -> Self {
        let stem = 1 + reduce(hash.high, (1 << stem_bits) - 1);
        let fingerprint = u128::from(stem) | u128::from(hash.remix(1)) << (stem_bits & 63);
        Self { bucket_hash: hash.low, partner_hash: partner_hash(stem), fingerprint }
    }

    /// Returns the item's key in the overflow table.
    #[inline(always)]
    pub fn key(self) -> u128 {
        u128::from(self.bucket_hash) | self.fingerprint << 64
    }
}

/// Returns an odd number, so that among an even number of buckets none is its own partner.
#[inline(always)]
fn partner_hash(stem: u64) -> u64 {
    scatter(stem) | 1
}

/// An item's two buckets in one table.
pub type BucketPair = [u64; 2];

pub struct Table {
    pub buckets: Modulus,
    pub slots: Slots,
    pub capacity: u64,
    pub count: u64,
}

/// Returns how many slots a table needs beyond its share. Small tables fill less evenly, so they
/// need proportionally more.
fn spare_slots(size: f64) -> f64 {
    2.0 * sqrt(size) + 8.0
}

impl Table {
    /// Returns a first table that takes `capacity` items within the rate `error`.
    pub fn first(capacity: u64, error: f64) -> Result<Self, Refusal> {
        let slots = ceil(capacity as f64 / LOAD + spare_slots(capacity as f64)) as u64;
        let buckets = slots.div_ceil(2 * SLOTS as u64) * 2;
        Self::sized(buckets, capacity, MIN_BITS, None, error)
    }

    /// Returns the table after this one, `factor` times as large.
    pub fn next(&self, factor: u64, stem_bits: u8, error: f64) -> Result<Self, Refusal> {
        let buckets = self.buckets().saturating_mul(factor);
        let slots = buckets as f64 * SLOTS as f64;
        let capacity = (((slots - spare_slots(slots)) * LOAD) as u64).max(self.capacity);
        Self::sized(buckets, capacity, self.slots.bits, Some(stem_bits), error)
    }

    /// Returns a table with the shortest fingerprints that keep it within the rate `error`.
    fn sized(
        buckets: u64,
        capacity: u64,
        min_bits: u8,
        stem_bits: Option<u8>,
        error: f64,
    ) -> Result<Self, Refusal> {
        let slots = Slots { bits: min_bits, buffer: Buffer::default() };
        let mut table = Self { buckets: buckets.into(), capacity, count: 0, slots };
        while table.slots.bits <= MAX_BITS
            && table.rate(capacity, stem_bits.unwrap_or(table.stem_bits())) > error
        {
            table.slots.bits += 1;
        }
        table.validate().map(|()| table).map_err(|_| Refusal::CannotGrow)
    }

    /// Returns the length of the stem in a filter whose first table this is.
    #[inline(always)]
    pub fn stem_bits(&self) -> u8 {
        self.slots.bits.min(MAX_STEM_BITS)
    }

    pub fn buckets(&self) -> u64 {
        self.buckets.get()
    }

    /// Returns the false-positive rate with `count` items. Each is in one of the lookup's two buckets with
    /// chance 2 / buckets.
    pub fn rate(&self, count: u64, stem_bits: u8) -> f64 {
        let (stems, extensions) = ((1u64 << stem_bits) - 1, self.slots.bits - stem_bits);
        let fingerprints = scalbn(stems as f64, extensions.into());
        2.0 * count as f64 / self.buckets() as f64 / fingerprints
    }

    pub fn extent(&self) -> Extent {
        self.slots.extent(self.buckets())
    }

    /// Returns an item's other bucket, `(hash - bucket) mod buckets`. That function is its own inverse
    /// for any number of buckets.
    #[inline(always)]
    fn partner(&self, bucket: u64, partner_hash: u64) -> u64 {
        let difference = self.buckets.remainder(partner_hash).wrapping_sub(bucket);
        difference.min(difference.wrapping_add(self.buckets()))
    }

    #[inline(always)]
    pub fn buckets_of(&self, hash: ItemHash) -> BucketPair {
        let first = self.buckets.remainder(hash.bucket_hash);
        [first, self.partner(first, hash.partner_hash)]
    }

    #[inline(always)]
    pub fn is_worth_prefetching(&self) -> bool {
        self.buckets() >= PREFETCH_FROM_BUCKETS
    }

    #[inline(always)]
    pub fn prefetch(&self, pair: BucketPair, cache: Cache) {
        self.slots.prefetch(pair[0], cache);
        self.slots.prefetch(pair[1], cache);
    }

    #[inline(always)]
    fn find(&self, pair: BucketPair, value: u128, cpu: Cpu) -> [Matches; 2] {
        [self.slots.find(pair[0], value, cpu), self.slots.find(pair[1], value, cpu)]
    }

    #[inline(always)]
    pub fn copies(&self, hash: ItemHash, pair: BucketPair, cpu: Cpu) -> u32 {
        let [first, second] = self.find(pair, hash.fingerprint, cpu);
        first.count() + second.count()
    }

    /// Turns one `from` into `to`, in whichever of the buckets has more of them.
    #[inline(always)]
    fn replace(&mut self, pair: BucketPair, from: u128, to: u128, cpu: Cpu) -> bool {
        let [first, second] = self.find(pair, from, cpu);
        let (bucket, matches) = std::hint::select_unpredictable(
            first.count() >= second.count(),
            (pair[0], first),
            (pair[1], second),
        );
        let Some(slot) = matches.first() else { return false };
        self.slots.set(bucket, slot, to);
        true
    }

    #[inline(always)]
    pub fn delete(&mut self, hash: ItemHash, pair: BucketPair, cpu: Cpu) -> bool {
        let deleted = self.replace(pair, hash.fingerprint, 0, cpu);
        self.count = self.count.saturating_sub(deleted.into());
        deleted
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.count < self.capacity
    }

    /// Returns the share of the capacity that is in use, in units of 2^-32.
    pub fn fill(&self) -> u128 {
        (u128::from(self.count) << 32) / u128::from(self.capacity)
    }

    /// Stores the item in the emptier of its buckets, if either has a free slot.
    #[inline(always)]
    pub fn place(&mut self, hash: ItemHash, pair: BucketPair, cpu: Cpu) -> bool {
        let placed = self.replace(pair, 0, hash.fingerprint, cpu);
        self.count += u64::from(placed);
        placed
    }

    /// Stores an item whose buckets are full, by moving others along the shortest path to a free
    /// slot. The search is breadth-first, so its cache misses overlap and a failure moves nothing.
    #[inline(always)]
    pub fn displace(&mut self, hash: ItemHash, stem_bits: u8, cpu: Cpu) -> bool {
        // The list is a tree. After the two roots come the partners of each bucket's four slots, in order.
        let mut tree = ArrayVec::<u64, SEARCH_LIMIT>::new();
        tree.extend(self.buckets_of(hash));
        for parent in 0..(SEARCH_LIMIT - 2) / SLOTS {
            let (bucket, checked) = (tree[parent], tree.len());
            for slot in 0..SLOTS {
                let stem = self.slots.get(bucket, slot) as u64 & ((1 << stem_bits) - 1);
                let partner = self.partner(bucket, partner_hash(stem));
                self.slots.prefetch(partner, Cache::First);
                tree.push(partner);
            }
            for node in checked..tree.len() {
                if let Some(free) = self.slots.find(tree[node], 0, cpu).first() {
                    self.shift_along(&tree, node, free, hash);
                    return true;
                }
            }
        }
        false
    }

    /// Moves the free `slot` of `node` up to a root, and puts the item there.
    #[inline(always)]
    fn shift_along(&mut self, tree: &[u64], mut node: usize, mut slot: usize, hash: ItemHash) {
        while let Some(child) = node.checked_sub(2) {
            let (parent, parent_slot) = (child / SLOTS, child % SLOTS);
            self.slots.set(tree[node], slot, self.slots.get(tree[parent], parent_slot));
            (node, slot) = (parent, parent_slot);
        }
        self.slots.set(tree[node], slot, hash.fingerprint);
        self.count += 1;
    }

    /// Sets the count from the slots, and tells whether it was wrong.
    pub fn recount(&mut self) -> bool {
        let free = accelerated(
            #[inline(always)]
            |cpu| {
                let mut free = 0;
                for bucket in 0..self.buckets() {
                    free += u64::from(self.slots.find(bucket, 0, cpu).count());
                }
                free
            },
        );
        let taken = (self.buckets() * SLOTS as u64 - free).min(self.capacity);
        std::mem::replace(&mut self.count, taken) != taken
    }

    /// Tells whether every slot is free. A stored count can be too low, if the filter came from a
    /// dump that was taken under adds, so a count of 0 is not enough.
    pub fn is_empty(&self) -> bool {
        let is_zero = |piece: &[u8]| piece.iter().fold(0, |any, byte| any | byte) == 0;
        self.count == 0 && self.slots.buffer.pieces().all(is_zero)
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        let buckets = self.buckets();
        let in_range = (2..=MAX_BUCKETS).contains(&buckets) && buckets.is_multiple_of(2);
        require(in_range, "a table's bucket count is out of range")?;
        require((MIN_BITS..=MAX_BITS).contains(&self.slots.bits), "a fingerprint is out of range")?;
        require(self.capacity <= buckets * SLOTS as u64, "a table's capacity exceeds its slots")?;
        sizing::validate_capacity(self.capacity, self.count)
    }

    /// Tells whether a match in `newer` implies a match in this table.
    pub fn is_refined_by(&self, newer: &Self) -> bool {
        newer.buckets().is_multiple_of(self.buckets()) && newer.slots.bits >= self.slots.bits
    }
}
