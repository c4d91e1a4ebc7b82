//! One table in RedisBloom's format: buckets of one-byte fingerprints, where 0 is a free slot.

use std::ops::Range;

use smallvec::SmallVec;

use crate::base::budget::Refusal;
use crate::base::buffer::{Buffer, Extent};
use crate::base::modulus::Modulus;

/// A table has fewer buckets than this.
pub const BUCKETS_BELOW: u64 = 1 << 56;

pub struct Table {
    pub buckets: Modulus,
    pub bucket_size: usize,
    pub slots: Buffer,
}

/// A fingerprint, and a number whose remainder is its first bucket in any table.
#[derive(Clone, Copy, Default)]
pub struct ItemHash {
    pub bucket_hash: u64,
    pub fingerprint: u8,
}

impl Table {
    pub fn skeleton(buckets: u64, bucket_size: usize) -> Self {
        Self { buckets: buckets.into(), bucket_size, slots: Buffer::default() }
    }

    /// Returns the table after this one, or `None` if the format cannot describe it.
    pub fn next(&self, expansion: u16) -> Option<Self> {
        let buckets = self.buckets.get().checked_mul(expansion.into())?;
        (1..BUCKETS_BELOW).contains(&buckets).then(|| Self::skeleton(buckets, self.bucket_size))
    }

    pub fn extent(&self) -> Extent {
        Extent::flat(self.buckets.get() * self.bucket_size as u64)
    }

    pub fn taken_slots(&self) -> u64 {
        // The compiler vectorises a sum of bytes, but not a wider one.
        let taken = |slots: &[u8]| slots.iter().map(|&slot| u8::from(slot != 0)).sum::<u8>();
        self.slots.tail(0).chunks(128).map(taken).map(u64::from).sum()
    }

    #[inline(always)]
    fn partner(&self, bucket: u64, fingerprint: u8) -> u64 {
        self.buckets.remainder(bucket ^ (u64::from(fingerprint) * 0x5bd1_e995))
    }

    #[inline(always)]
    pub fn buckets_of(&self, hash: ItemHash) -> [u64; 2] {
        let first = self.buckets.remainder(hash.bucket_hash);
        [first, self.partner(first, hash.fingerprint)]
    }

    #[inline(always)]
    pub fn span(&self, bucket: u64) -> Range<usize> {
        let start = bucket as usize * self.bucket_size;
        start..start + self.bucket_size
    }

    #[inline(always)]
    fn count_in(&self, bucket: u64, value: u8) -> u64 {
        match self.slots.tail(0)[self.span(bucket)] {
            // The default bucket size needs no loop.
            [a, b] => u64::from(a == value) + u64::from(b == value),
            ref slots => slots.iter().filter(|&&slot| slot == value).count() as u64,
        }
    }

    #[inline(always)]
    pub fn copies(&self, hash: ItemHash) -> u64 {
        let [first, second] = self.buckets_of(hash);
        self.count_in(first, hash.fingerprint) + self.count_in(second, hash.fingerprint)
    }

    /// Turns the bucket's first `from` into `to`, and tells whether it had one.
    #[inline(always)]
    fn replace_in(&mut self, bucket: u64, from: u8, to: u8) -> bool {
        let span = self.span(bucket);
        let slot = self.slots.tail_mut(0)[span].iter_mut().find(|slot| **slot == from);
        slot.map(|slot| *slot = to).is_some()
    }

    #[inline(always)]
    pub fn replace(&mut self, hash: ItemHash, from: u8, to: u8) -> bool {
        let [first, second] = self.buckets_of(hash);
        self.replace_in(first, from, to) || self.replace_in(second, from, to)
    }

    #[inline(always)]
    pub fn place(&mut self, hash: ItemHash) -> bool {
        self.replace(hash, 0, hash.fingerprint)
    }

    /// Makes room by a chain of evictions, which is undone if it finds no free slot in time.
    pub fn displace(&mut self, hash: ItemHash, rounds: u16) -> Result<bool, Refusal> {
        let (mut bucket, mut carried) = (self.buckets_of(hash)[0], hash.fingerprint);
        let mut path = SmallVec::<[usize; 32]>::new();
        for slot in (0..self.bucket_size).cycle().take(rounds.into()) {
            if path.try_reserve(1).is_err() {
                self.undo(&path, carried);
                return Err(Refusal::OutOfMemory);
            }
            let position = self.span(bucket).start + slot;
            std::mem::swap(&mut self.slots.tail_mut(0)[position], &mut carried);
            path.push(position);
            bucket = self.partner(bucket, carried);
            if self.replace_in(bucket, 0, carried) {
                return Ok(true);
            }
        }
        self.undo(&path, carried);
        Ok(false)
    }

    fn undo(&mut self, path: &[usize], mut carried: u8) {
        for &position in path.iter().rev() {
            std::mem::swap(&mut self.slots.tail_mut(0)[position], &mut carried);
        }
    }

    /// Moves what it can into free slots of `older`, and tells whether that was everything.
    pub fn drain_into(&mut self, older: &mut [Self]) -> bool {
        let mut emptied = true;
        for (bucket, slots) in self.slots.tail_mut(0).chunks_mut(self.bucket_size).enumerate() {
            for slot in slots.iter_mut().filter(|slot| **slot != 0) {
                let hash = ItemHash { bucket_hash: bucket as u64, fingerprint: *slot };
                if older.iter_mut().any(|table| table.place(hash)) {
                    *slot = 0;
                } else {
                    emptied = false;
                }
            }
        }
        emptied
    }
}
