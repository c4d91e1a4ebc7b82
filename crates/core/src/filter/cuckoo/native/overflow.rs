//! The overflow table, which counts the copies of an item that its buckets cannot take.
//!
//! All copies of an item share two buckets, so many copies would force the filter to add table after
//! table. They are counted here instead, under a 128-bit key. Different items do not share a key in
//! practice, so these counts are exact and add nothing to the error rate.
//!
//! The table uses open addressing with linear probing. Its layout depends only on the adds and
//! deletes so far, so a replica ends with the same bytes.

use crate::base::budget::Refusal;
use crate::base::buffer::{Buffer, Extent, LINE};
use crate::base::hash::reduce;
use crate::base::sizing::require;

const KEY_BYTES: usize = size_of::<u128>();
/// A slot is a key and then a u64 count. A slot whose count is 0 is free.
const SLOT_BYTES: usize = KEY_BYTES + size_of::<u64>();
/// The fewest slots that fill whole cache lines.
const MIN_SLOTS: u64 = 8;
const MAX_SLOTS: u64 = 1 << 50;

pub struct Overflow {
    /// A power of two.
    pub slots: u64,
    /// The number of slots in use.
    pub entries: u64,
    /// The sum of their counts.
    pub copies: u64,
    pub buffer: Buffer,
}

impl Overflow {
    /// Returns the table that follows `previous`, or the first one, with no buffer yet.
    pub fn skeleton_after(previous: Option<&Self>) -> Result<Self, Refusal> {
        let slots = previous.map_or(MIN_SLOTS, |previous| 2 * previous.slots);
        let next = Self { slots, entries: 0, copies: 0, buffer: Buffer::default() };
        next.validate().map(|()| next).map_err(|_| Refusal::CannotGrow)
    }

    pub fn extent(&self) -> Extent {
        Extent::lines(self.slots * SLOT_BYTES as u64 / LINE as u64)
    }

    /// Returns the number of copies that are counted under `key`.
    pub fn count(&self, key: u128) -> u64 {
        self.find(key).map_or(0, |slot| self.count_at(slot))
    }

    /// Counts one more copy if `key` has an entry, and tells whether it has.
    pub fn increment(&mut self, key: u128) -> bool {
        let Ok(slot) = self.find(key) else { return false };
        self.set(slot, key, self.count_at(slot).saturating_add(1));
        self.copies = self.copies.saturating_add(1);
        true
    }

    /// Gives `key`, which has no entry, its first copy. Returns false, and changes nothing, if the
    /// table is three quarters full and must grow first.
    pub fn insert(&mut self, key: u128) -> bool {
        self.entries < self.slots / 4 * 3 && self.place(key, 1)
    }

    /// Takes one copy from `key`, and tells whether it had one.
    pub fn decrement(&mut self, key: u128) -> bool {
        let Ok(slot) = self.find(key) else { return false };
        match self.count_at(slot) {
            1 => self.free(slot),
            count => self.set(slot, key, count - 1),
        }
        self.copies = self.copies.saturating_sub(1);
        true
    }

    /// Copies every entry of a smaller table into this one.
    pub fn take_entries_of(&mut self, smaller: &Self) {
        for slot in (0..smaller.slots).filter(|&slot| smaller.count_at(slot) > 0) {
            self.place(smaller.key_at(slot), smaller.count_at(slot));
        }
    }

    /// Sets the totals from the slots, and tells whether they were wrong.
    pub fn recount(&mut self) -> bool {
        let before = (self.entries, self.copies);
        (self.entries, self.copies) = (0, 0);
        for slot in 0..self.slots {
            self.entries += u64::from(self.count_at(slot) > 0);
            self.copies = self.copies.saturating_add(self.count_at(slot));
        }
        (self.entries, self.copies) != before
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        let is_sized =
            self.slots.is_power_of_two() && (MIN_SLOTS..=MAX_SLOTS).contains(&self.slots);
        require(is_sized, "the size of the overflow table is out of range")?;
        require(self.entries <= self.slots, "the overflow table has more entries than slots")
    }

    /// Returns the slot of `key`, or else the free slot where it would go. Stored bytes can say that
    /// every slot is taken, and then there is no such slot.
    fn find(&self, key: u128) -> Result<u64, Option<u64>> {
        for slot in self.slots_from(self.home(key)) {
            if self.count_at(slot) == 0 {
                return Err(Some(slot));
            } else if self.key_at(slot) == key {
                return Ok(slot);
            }
        }
        Err(None)
    }

    fn place(&mut self, key: u128, count: u64) -> bool {
        let Err(Some(slot)) = self.find(key) else { return false };
        self.set(slot, key, count);
        self.entries += 1;
        self.copies = self.copies.saturating_add(count);
        true
    }

    /// Frees a slot, and moves back each later entry whose search would otherwise stop at the gap.
    fn free(&mut self, mut gap: u64) {
        let mask = self.slots - 1;
        for slot in self.slots_from(gap).skip(1) {
            let (key, count) = (self.key_at(slot), self.count_at(slot));
            if count == 0 {
                break;
            }
            let distance_from = |start: u64| slot.wrapping_sub(start) & mask;
            if distance_from(self.home(key)) >= distance_from(gap) {
                self.set(gap, key, count);
                gap = slot;
            }
        }
        self.set(gap, 0, 0);
        self.entries = self.entries.saturating_sub(1);
    }

    /// Returns the slot where the search for `key` starts. It follows the order of the hashes, so
    /// growing the table reads and writes memory in sequence.
    fn home(&self, key: u128) -> u64 {
        reduce(key as u64, self.slots)
    }

    /// Returns every slot once, from `first` on and around the end.
    fn slots_from(&self, first: u64) -> impl Iterator<Item = u64> + use<> {
        let mask = self.slots - 1;
        (first..first + self.slots).map(move |slot| slot & mask)
    }

    fn key_at(&self, slot: u64) -> u128 {
        self.buffer.word(slot as usize * SLOT_BYTES)
    }

    fn count_at(&self, slot: u64) -> u64 {
        let bytes = self.buffer.tail(slot as usize * SLOT_BYTES + KEY_BYTES);
        u64::from_le_bytes(
            *bytes.first_chunk().expect("a count is aligned, so no segment splits it"),
        )
    }

    fn set(&mut self, slot: u64, key: u128, count: u64) {
        let offset = slot as usize * SLOT_BYTES;
        self.buffer.set_word(offset, key);
        self.buffer.write(offset + KEY_BYTES, &count.to_le_bytes());
    }
}
