//! Building a table from a list: collect its distinct hashes, then solve the parts on all cores.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;

use super::Frozen;
use super::distinct::{BUCKETS, Collector};
use super::ribbon::{Shape, WIDEST};
use super::solver::Solver;
use super::table::{self, MAX_ITEMS, MIN_RATE, RATE_SHARE, Table};
use crate::base::budget::{Refusal, list};
use crate::base::buffer::Buffer;
use crate::base::hash::reduce;
use crate::base::pipeline::Items;
use crate::base::sizing::MAX_RATE;

/// Parts have from half this many items to this many. Larger ones need more spare slots or more
/// attempts, and smaller ones a longer directory.
const PART_ITEMS: u64 = 4096;
const HASHED_AT_ONCE: usize = 1024;
const UNPOISONED: &str = "no thread of the build has panicked";

/// Why a frozen filter was not built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("a frozen filter's error rate must be from {MIN_RATE:e} to {MAX_RATE}")]
    Rate,
    #[error("a frozen filter holds at most {MAX_ITEMS} distinct items; split the list")]
    TooManyItems,
    #[error("the items' hashes are too close together to be frozen; use another seed")]
    Unsolvable,
    #[error("memory ran out; freezing a list takes up to 12 bytes for each distinct item")]
    OutOfMemory,
}

/// A build applies no limit, so it is refused memory for one reason only.
impl From<Refusal> for BuildError {
    fn from(_: Refusal) -> Self {
        Self::OutOfMemory
    }
}

/// Takes items from any number of threads. The table depends only on the set of items, the rate and
/// the seed: not on their order, their repeats or the threads.
pub struct Builder {
    error: f64,
    seed: u64,
    collector: Mutex<Collector>,
}

impl Builder {
    /// `error` is the rate of the whole filter, later adds included.
    pub fn new(error: f64, seed: u64) -> Result<Self, BuildError> {
        if !(MIN_RATE..=MAX_RATE).contains(&error) {
            return Err(BuildError::Rate);
        }
        Ok(Self { error, seed, collector: Mutex::default() })
    }

    pub fn add(&self, items: Items) -> Result<(), BuildError> {
        let mut hashes = list(items.len().min(HASHED_AT_ONCE))?;
        items.chunks(HASHED_AT_ONCE).try_for_each(|items| {
            hashes.clear();
            hashes.extend(items.iter().map(|item| table::hash(item, self.seed)));
            self.add_hashes(&hashes)
        })
    }

    /// Adds the items whose XXH3-64 with the seed these are.
    pub fn add_hashes(&self, hashes: &[u64]) -> Result<(), BuildError> {
        Ok(self.collector.lock().expect(UNPOISONED).extend(hashes)?)
    }

    pub fn finish(self, threads: NonZeroUsize) -> Result<Frozen, BuildError> {
        let mut buckets = self.collector.into_inner().expect(UNPOISONED).into_buckets();
        in_parallel(threads, buckets.iter_mut(), |(), bucket| {
            bucket.sort_unstable();
            bucket.dedup();
            Ok(())
        })?;
        let items = buckets.iter().map(|bucket| bucket.len() as u64).sum();
        let widths = widths(items, self.error)?;

        // Both are powers of two, so each group is whole buckets and whole parts.
        let count = widths.len().min(BUCKETS);
        let mut groups: Vec<_> = (0..count).map(|_| Group::default()).collect();
        let hashes = buckets.chunks_mut(BUCKETS / count.max(1));
        let jobs = groups.iter_mut().zip(hashes).enumerate();
        in_parallel(threads, jobs, |solver, (index, (group, buckets))| {
            let parts = widths.len() / count;
            group.solve(&joined(buckets)?, index * parts..(index + 1) * parts, &widths, solver)
        })?;

        let shapes: Vec<_> = groups.iter().flat_map(|group| &group.shapes).copied().collect();
        let mut table = Table::skeleton(self.error, self.seed, items, &shapes)
            .map_err(|_the_shapes_are_valid| BuildError::OutOfMemory)?;
        table.slots = Buffer::zeroed(table.extent())?;
        let mut offset = 0;
        for group in groups {
            table.slots.write(offset, &group.slots);
            offset += group.slots.len();
        }
        Ok(Frozen::new(table))
    }
}

/// Returns the width of each part's fingerprints: the fewest bits that keep the table within its
/// share.
fn widths(items: u64, error: f64) -> Result<Vec<u8>, BuildError> {
    if items > MAX_ITEMS {
        return Err(BuildError::TooManyItems);
    }
    let parts =
        if items == 0 { 0 } else { items.div_ceil(PART_ITEMS).next_power_of_two() as usize };
    let sharing = |bits: usize| (0..parts).map(move |part| ((bits + part) / parts) as u8);
    let (mut too_few, mut enough) = (0, parts * usize::from(WIDEST));
    while too_few + 1 < enough {
        let bits = too_few.midpoint(enough);
        if table::rate(items, sharing(bits)) <= error * RATE_SHARE {
            enough = bits;
        } else {
            too_few = bits;
        }
    }
    Ok(sharing(enough).collect())
}

/// Consecutive parts, solved by one thread.
#[derive(Default)]
struct Group {
    shapes: Vec<Shape>,
    slots: Vec<u8>,
}

impl Group {
    fn solve(
        &mut self,
        mut sorted: &[u64],
        parts: Range<usize>,
        widths: &[u8],
        solver: &mut Solver,
    ) -> Result<(), BuildError> {
        for part in parts {
            let is_in_part = |&hash: &u64| reduce(hash, widths.len() as u64) == part as u64;
            let (hashes, later) = sorted.split_at(sorted.partition_point(is_in_part));
            let shape = solver.solve(hashes, widths[part], &mut self.slots)?;
            self.shapes.push(shape.ok_or(BuildError::Unsolvable)?);
            sorted = later;
        }
        self.slots.shrink_to_fit();
        Ok(())
    }
}

/// Takes the buckets' hashes, so that their memory is free for the table once they are solved.
fn joined(buckets: &mut [Vec<u64>]) -> Result<Vec<u64>, Refusal> {
    let mut hashes = std::mem::take(&mut buckets[0]);
    for bucket in &mut buckets[1..] {
        hashes.try_reserve(bucket.len())?;
        hashes.extend(std::mem::take(bucket));
    }
    Ok(hashes)
}

/// Shares jobs among threads, each with working memory `W` of its own.
fn in_parallel<Job, W: Default>(
    threads: NonZeroUsize,
    jobs: impl ExactSizeIterator<Item = Job> + Send,
    work: impl Fn(&mut W, Job) -> Result<(), BuildError> + Sync,
) -> Result<(), BuildError> {
    let threads = threads.get().min(jobs.len());
    let jobs = Mutex::new(jobs);
    let worker = || {
        let mut memory = W::default();
        std::iter::from_fn(|| jobs.lock().expect(UNPOISONED).next())
            .try_for_each(|job| work(&mut memory, job))
    };
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let others: Vec<_> = (1..threads)
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        worker()?;
        others.into_iter().try_for_each(|thread| thread.join().expect(UNPOISONED))
    })
}
