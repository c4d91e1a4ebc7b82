//! One table of the native cuckoo filter: buckets of four fingerprints, packed with no padding.
//!
//! Slot `s` of bucket `b` is the `bits` bits from bit `(4b + s)·bits`, little-endian; 0 is free.

use arrayvec::ArrayVec;
use libm::{ceil, exp2, sqrt};
use serde::{Deserialize, Serialize};

use crate::filter::buffer::{Buffer, Extent, LINE};
use crate::filter::hash::{Hash, reduce, scatter};
use crate::filter::modulus::Modulus;
use crate::filter::storage::require;
use crate::filter::{Refusal, sizing};

pub const SLOTS: usize = 4;
/// How many buckets an add may look at to make room.
pub const SEARCH_LIMIT: usize = 2000;

/// The fill that four-slot buckets reliably reach.
const LOAD: f64 = 0.95;
/// Fewer bits give too few partner buckets to reach that fill.
const FEWEST_BITS: u8 = 8;
const MOST_STEM_BITS: u8 = 32;
const MOST_BITS: u8 = MOST_STEM_BITS + 64;
const MOST_BUCKETS: u64 = 1 << 46;

/// An item, as every table of a filter sees it.
///
/// Its fingerprint in a table is the low bits of `fingerprint`. The lowest of those, the *stem*,
/// are the same in all tables and never zero, and they alone decide the partner bucket.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    bucket_hash: u64,
    partner_hash: u64,
    fingerprint: u128,
}

impl Mark {
    #[inline(always)]
    pub fn of(hash: Hash, stem_bits: u8) -> Self {
        let stem = 1 + reduce(hash.high, (1 << stem_bits) - 1);
        let fingerprint = u128::from(stem) | u128::from(hash.remix(1)) << (stem_bits & 63);
        Self { bucket_hash: hash.low, partner_hash: partner_hash(stem), fingerprint }
    }
}

/// Odd, so that among an even number of buckets none is its own partner.
#[inline(always)]
fn partner_hash(stem: u64) -> u64 {
    scatter(stem) | 1
}

/// As many slots side by side as one 128-bit word can hold after shifting off up to seven bits.
#[derive(Clone, Copy)]
struct Lanes {
    count: usize,
    /// The bits of one slot.
    slot: u128,
    /// The lowest bit of each slot, the highest, and all but the highest.
    lowest: u128,
    highest: u128,
    below_highest: u128,
}

static LANES: [Lanes; MOST_BITS as usize + 1] = {
    let empty = Lanes { count: 1, slot: 0, lowest: 0, highest: 0, below_highest: 0 };
    let mut table = [empty; MOST_BITS as usize + 1];
    let mut bits = 1;
    while bits < table.len() {
        let mut count = SLOTS;
        while count * bits > 121 {
            count /= 2;
        }
        let slot = (1 << bits) - 1;
        let lowest = ((1 << (count * bits)) - 1) / slot;
        let highest = lowest << (bits - 1);
        table[bits] = Lanes { count, slot, lowest, highest, below_highest: highest - lowest };
        bits += 1;
    }
    table
};

/// The slots of a bucket that hold some value.
#[derive(Clone, Copy)]
pub struct Matches {
    pub count: u32,
    /// The bit position of the first, if there is one.
    first: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Table {
    buckets: Modulus,
    bits: u8,
    pub capacity: u64,
    pub count: u64,
    #[serde(skip)]
    pub slots: Buffer,
}

/// Small tables are lumpier, and need this many slots beyond their share.
fn spare_slots(size: f64) -> f64 {
    2.0 * sqrt(size) + 8.0
}

impl Table {
    pub fn first(capacity: u64, error: f64) -> Result<Self, Refusal> {
        let slots = ceil(capacity as f64 / LOAD + spare_slots(capacity as f64)) as u64;
        let buckets = slots.div_ceil(2 * SLOTS as u64) * 2;
        Self::sized(buckets, capacity, FEWEST_BITS, None, error)
    }

    /// The table after this one, `factor` times as large.
    pub fn next(&self, factor: u64, stem_bits: u8, error: f64) -> Result<Self, Refusal> {
        let buckets = self.buckets().saturating_mul(factor);
        let slots = buckets as f64 * SLOTS as f64;
        let capacity = (((slots - spare_slots(slots)) * LOAD) as u64).max(self.capacity);
        Self::sized(buckets, capacity, self.bits, Some(stem_bits), error)
    }

    fn sized(
        buckets: u64,
        capacity: u64,
        fewest_bits: u8,
        stem_bits: Option<u8>,
        error: f64,
    ) -> Result<Self, Refusal> {
        let with_bits = |bits| {
            let slots = Buffer::default();
            Self { buckets: buckets.into(), bits, capacity, count: 0, slots }
        };
        (fewest_bits..=MOST_BITS)
            .map(with_bits)
            .find(|table| table.rate(capacity, stem_bits.unwrap_or(table.stem_bits())) <= error)
            .filter(|table| table.validate().is_ok())
            .ok_or(Refusal::CannotGrow)
    }

    /// The stem of a filter whose first table this is.
    #[inline(always)]
    pub fn stem_bits(&self) -> u8 {
        self.bits.min(MOST_STEM_BITS)
    }

    pub fn buckets(&self) -> u64 {
        self.buckets.get()
    }

    /// The false-positive rate with `count` items: each is in one of the lookup's two buckets with
    /// chance 2 / buckets.
    pub fn rate(&self, count: u64, stem_bits: u8) -> f64 {
        let fingerprints = (exp2(stem_bits.into()) - 1.0) * exp2((self.bits - stem_bits).into());
        2.0 * count as f64 / self.buckets() as f64 / fingerprints
    }

    /// Ends with room to read a whole word at the last slot.
    pub fn extent(&self) -> Extent {
        let bytes = self.buckets() * u64::from(self.bits) / 2 + size_of::<u128>() as u64;
        Extent::lines(bytes.div_ceil(LINE as u64))
    }

    #[inline(always)]
    fn lanes(&self) -> &'static Lanes {
        &LANES[usize::from(self.bits)]
    }

    #[inline(always)]
    fn position(&self, bucket: u64, slot: usize) -> usize {
        (bucket as usize * SLOTS + slot) * usize::from(self.bits)
    }

    /// `(hash - bucket) mod buckets`: its own inverse, for any number of buckets.
    #[inline(always)]
    fn partner(&self, bucket: u64, partner_hash: u64) -> u64 {
        let difference = self.buckets.remainder(partner_hash).wrapping_sub(bucket);
        difference.min(difference.wrapping_add(self.buckets()))
    }

    #[inline(always)]
    fn homes(&self, mark: Mark) -> [u64; 2] {
        let first = self.buckets.remainder(mark.bucket_hash);
        [first, self.partner(first, mark.partner_hash)]
    }

    #[inline(always)]
    fn prefetch_bucket(&self, bucket: u64) {
        let offset = self.position(bucket, 0) / 8;
        self.slots.prefetch(offset);
        self.slots.prefetch(offset + size_of::<u128>() - 1);
    }

    #[inline(always)]
    pub fn prefetch(&self, mark: Mark) {
        let [first, second] = self.homes(mark);
        self.prefetch_bucket(first);
        self.prefetch_bucket(second);
    }

    #[inline(always)]
    fn bits_from(&self, position: usize) -> u128 {
        self.slots.word(position / 8) >> (position % 8)
    }

    #[inline(always)]
    fn get(&self, position: usize) -> u128 {
        self.bits_from(position) & self.lanes().slot
    }

    #[inline(always)]
    fn set(&mut self, position: usize, value: u128) {
        let (offset, shift) = (position / 8, position % 8);
        let others = self.slots.word(offset) & !(self.lanes().slot << shift);
        self.slots.set_word(offset, others | value << shift);
    }

    /// Compares all the slots of a word at once. After the XOR a matching slot is zero, and only a
    /// zero slot ends up without its highest bit.
    #[inline(always)]
    fn find(&self, bucket: u64, value: u128) -> Matches {
        let Lanes { count, lowest, highest, below_highest, .. } = *self.lanes();
        let mut matches = Matches { count: 0, first: 0 };
        let mut slot = SLOTS;
        while slot > 0 {
            slot -= count;
            let position = self.position(bucket, slot);
            let difference = self.bits_from(position) ^ value.wrapping_mul(lowest);
            let equal = highest & !(((difference & below_highest) + below_highest) | difference);
            let first = position + equal.trailing_zeros() as usize + 1 - usize::from(self.bits);
            matches.count += equal.count_ones();
            matches.first = if equal == 0 { matches.first } else { first };
        }
        matches
    }

    #[inline(always)]
    fn find_in_homes(&self, mark: Mark, value: u128) -> [Matches; 2] {
        let [first, second] = self.homes(mark);
        [self.find(first, value), self.find(second, value)]
    }

    #[inline(always)]
    fn fingerprint(&self, mark: Mark) -> u128 {
        mark.fingerprint & self.lanes().slot
    }

    #[inline(always)]
    pub fn copies(&self, mark: Mark) -> u32 {
        let [first, second] = self.find_in_homes(mark, self.fingerprint(mark));
        first.count + second.count
    }

    #[inline(always)]
    pub fn delete(&mut self, mark: Mark) -> bool {
        let [first, second] = self.find_in_homes(mark, self.fingerprint(mark));
        let found = if first.count > 0 { first } else { second };
        if found.count > 0 {
            self.set(found.first, 0);
            self.count = self.count.saturating_sub(1);
        }
        found.count > 0
    }

    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.count < self.capacity
    }

    /// Stores the item in the emptier of its buckets, if either has a free slot.
    #[inline(always)]
    pub fn place(&mut self, mark: Mark) -> bool {
        let [first, second] = self.find_in_homes(mark, 0);
        let free = if first.count >= second.count { first } else { second };
        if free.count > 0 {
            self.set(free.first, self.fingerprint(mark));
            self.count += 1;
        }
        free.count > 0
    }

    /// Stores an item whose buckets are full, by moving others along the shortest path to a free
    /// slot. The search is breadth-first, so its cache misses overlap and a failure moves nothing.
    #[inline(always)]
    pub fn displace(&mut self, mark: Mark, stem_bits: u8) -> bool {
        // A tree: after the two roots come the partners of each bucket's four slots, in order.
        let mut tree = ArrayVec::<u64, SEARCH_LIMIT>::new();
        tree.extend(self.homes(mark));
        let (mut expanded, mut checked) = (0, 2);
        while checked < tree.len() || tree.remaining_capacity() >= SLOTS {
            while tree.len() - checked < 2 * SLOTS && tree.remaining_capacity() >= SLOTS {
                for slot in 0..SLOTS {
                    let bucket = tree[expanded];
                    let stem =
                        self.get(self.position(bucket, slot)) as u64 & ((1 << stem_bits) - 1);
                    let partner = self.partner(bucket, partner_hash(stem));
                    self.prefetch_bucket(partner);
                    tree.push(partner);
                }
                expanded += 1;
            }
            for node in checked..tree.len() {
                let free = self.find(tree[node], 0);
                if free.count > 0 {
                    let hole = self.shift_along(&tree, node, free.first);
                    self.set(hole, self.fingerprint(mark));
                    self.count += 1;
                    return true;
                }
            }
            checked = tree.len();
        }
        false
    }

    /// Moves the free slot at `hole` from `node` up to a root, and returns where it ends.
    fn shift_along(&mut self, tree: &[u64], mut node: usize, mut hole: usize) -> usize {
        while let Some(child) = node.checked_sub(2) {
            node = child / SLOTS;
            let from = self.position(tree[node], child % SLOTS);
            self.set(hole, self.get(from));
            hole = from;
        }
        hole
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        let buckets = self.buckets();
        let in_range = (2..=MOST_BUCKETS).contains(&buckets) && buckets.is_multiple_of(2);
        require(in_range, "a table's bucket count is out of range")?;
        require((FEWEST_BITS..=MOST_BITS).contains(&self.bits), "a fingerprint is out of range")?;
        require(self.capacity <= buckets * SLOTS as u64, "a table's capacity exceeds its slots")?;
        sizing::validate_capacity(self.capacity, self.count)
    }

    /// Whether a match in `newer` implies a match in this table.
    pub fn is_refined_by(&self, newer: &Self) -> bool {
        newer.buckets().is_multiple_of(self.buckets()) && newer.bits >= self.bits
    }
}
