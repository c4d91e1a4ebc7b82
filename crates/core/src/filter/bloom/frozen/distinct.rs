//! Collecting the distinct hashes of a list of unknown length, in at most ten bytes each.

use crate::base::budget::Refusal;

const BUCKET_BITS: u32 = 8;
pub const BUCKETS: usize = 1 << BUCKET_BITS;
const MIN_ROOM: usize = 64;

/// Hashes in buckets by their top bits, with some repeats still among them.
///
/// Every bucket gets about as many distinct hashes as any other. So one that outgrows the limit
/// drops its repeats, and what it has left sets the limit for all. A list without repeats thus
/// sorts one bucket each time it grows by a quarter, and not all of them.
pub struct Collector {
    buckets: Box<[Vec<u64>; BUCKETS]>,
    limit: usize,
}

impl Default for Collector {
    fn default() -> Self {
        let buckets = Box::new([const { Vec::new() }; BUCKETS]);
        Self { buckets, limit: MIN_ROOM }
    }
}

impl Collector {
    pub fn extend(&mut self, hashes: &[u64]) -> Result<(), Refusal> {
        for &hash in hashes {
            let index = (hash >> (u64::BITS - BUCKET_BITS)) as usize;
            if self.buckets[index].len() == self.buckets[index].capacity() {
                self.make_room(index)?;
            }
            self.buckets[index].push(hash);
        }
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, index: usize) -> Result<(), Refusal> {
        let bucket = &mut self.buckets[index];
        if bucket.len() >= self.limit {
            // The stable sort merges with what is still in order from the last time.
            bucket.sort();
            bucket.dedup();
            self.limit = self.limit.max(bucket.len() + bucket.len() / 4 + MIN_ROOM);
        }
        Ok(bucket.try_reserve_exact(self.limit - bucket.len())?)
    }

    pub fn into_buckets(self) -> Box<[Vec<u64>]> {
        self.buckets
    }
}
