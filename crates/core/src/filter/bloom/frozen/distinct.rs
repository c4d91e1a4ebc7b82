//! Collecting the distinct hashes of a list of unknown length, in at most ten bytes each.

use crate::base::budget::Refusal;
use crate::base::hash::reduce;

const BUCKET_BITS: u32 = 8;
pub const BUCKETS: usize = 1 << BUCKET_BITS;
const LEAST_ROOM: usize = 64;
/// Runs of about this length are sorted without branches.
const RUN: usize = 20;

/// Hashes in buckets by their top bits, with some repeats still among them.
///
/// Every bucket gets about as many distinct hashes as any other. So one that outgrows the limit
/// drops its repeats, and what it has left sets the limit for all. A list without repeats thus
/// sorts one bucket each time it grows by a quarter, and not all of them.
pub struct Collector {
    buckets: Box<[Vec<u64>; BUCKETS]>,
    limit: usize,
    sorter: Sorter,
}

impl Default for Collector {
    fn default() -> Self {
        let buckets = Box::new([const { Vec::new() }; BUCKETS]);
        Self { buckets, limit: LEAST_ROOM, sorter: Sorter::default() }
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
            self.sorter.sort_distinct(bucket)?;
            self.limit = self.limit.max(bucket.len() + bucket.len() / 4 + LEAST_ROOM);
        }
        Ok(bucket.try_reserve_exact(self.limit - bucket.len())?)
    }

    pub fn into_buckets(self) -> Box<[Vec<u64>]> {
        self.buckets
    }
}

/// Working memory, kept from bucket to bucket.
#[derive(Default)]
pub struct Sorter {
    unsorted: Vec<u64>,
    run_ends: Vec<usize>,
}

impl Sorter {
    /// Sorts a bucket and drops its repeats. Hashes are evenly spread, so dealing them into short
    /// runs by their next bits does most of the work.
    pub fn sort_distinct(&mut self, bucket: &mut Vec<u64>) -> Result<(), Refusal> {
        let runs = bucket.len() / RUN + 1;
        let run_of = |hash: u64| reduce(hash << BUCKET_BITS, runs as u64) as usize;
        let Self { unsorted, run_ends } = self;
        unsorted.clear();
        unsorted.try_reserve_exact(bucket.len())?;
        unsorted.extend_from_slice(bucket);
        run_ends.clear();
        run_ends.try_reserve_exact(runs)?;
        run_ends.resize(runs, 0);

        unsorted.iter().for_each(|&hash| run_ends[run_of(hash)] += 1);
        let mut start = 0;
        run_ends.iter_mut().for_each(|end| start += std::mem::replace(end, start));
        for &hash in &*unsorted {
            let end = &mut run_ends[run_of(hash)];
            bucket[*end] = hash;
            *end += 1;
        }
        let mut start = 0;
        for &end in &*run_ends {
            bucket[start..end].sort_unstable();
            start = end;
        }
        bucket.dedup();
        Ok(())
    }
}
