//! A filter in the application's process: its lookups, adds and figures.

use std::fmt;
use std::time::SystemTime;

use arrayvec::ArrayVec;

use super::error::{Cause, Error};
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::lines::BATCH;
use crate::filter::{AddOptions, FilterValue, Outcome, catalog, window};

/// A set that may hold a few items too many, and never one too few.
///
/// It can be of any of the server's families, in any format. Lookups change nothing, so one filter
/// serves any number of threads.
///
/// ```
/// use bloomline_core::Filter;
///
/// let mut filter = Filter::new(0.01)?;
/// assert!(filter.add("a")?);
/// assert_eq!(filter.add_each(&["a", "b"])?, [false, true]);
/// std::thread::scope(|scope| {
///     scope.spawn(|| assert!(filter.contains("a")));
///     scope.spawn(|| assert!(filter.contains(b"b")));
/// });
/// assert_eq!(filter.stats().items, 2);
/// # Ok::<(), bloomline_core::Error>(())
/// ```
pub struct Filter {
    stored: Box<dyn FilterValue>,
    /// Only window filters read the time, and the clock is not free.
    reads_clock: bool,
}

/// A filter's figures, as the server's `STATS` command gives them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The prefix of its commands, such as `BF`.
    pub family: &'static str,
    /// `v2`, `v1` or `redisbloom`.
    pub format: &'static str,
    /// How many items it holds before it grows again, or is full.
    pub capacity: u64,
    /// How many adds it has counted. A Bloom filter does not count an add that was a false positive.
    pub items: u64,
    /// Its size in memory.
    pub bytes: u64,
    /// How many layers or tables a lookup visits.
    pub layers: usize,
    /// The false-positive rate that was asked for.
    pub error_target: f64,
    /// The expected false-positive rate with the items that it has now.
    pub error_now: f64,
}

const fn is_shared<T: Send + Sync>() {}
const _: () = is_shared::<(Filter, Error)>();

impl Filter {
    /// Returns true for every item that was added, and for others at no more than the filter's rate.
    ///
    /// The item's bytes are taken exactly, as by `BF.EXISTS`. A window filter goes on forgetting, by
    /// this machine's clock.
    #[inline]
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        self.stored.test_one(item.as_ref(), self.now())
    }

    /// Returns what [`contains`](Self::contains) says of each item. On a filter that is too large
    /// for the processor's caches this is several times faster, since the items' cache misses
    /// overlap.
    pub fn contains_each(&self, items: &[impl AsRef<[u8]>]) -> Vec<bool> {
        let (mut found, now) = (vec![false; items.len()], self.now());
        for (items, found) in items.chunks(BATCH).zip(found.chunks_mut(BATCH)) {
            let items: ArrayVec<_, BATCH> = items.iter().map(AsRef::as_ref).collect();
            self.stored.test(&items, now, found);
        }
        found
    }

    /// Adds an item as the family's `ADD` command does, and returns whether it tested negative
    /// before.
    ///
    /// # Errors
    ///
    /// If the filter was made not to grow and is full, or if memory runs out. Nothing has changed
    /// then.
    #[inline]
    pub fn add(&mut self, item: impl AsRef<[u8]>) -> Result<bool, Error> {
        let mut outcome = [Outcome::Present];
        self.add_batch(&[item.as_ref()], false, &mut outcome)?;
        Ok(outcome[0] == Outcome::Added)
    }

    /// Adds the items in order, and returns what [`add`](Self::add) says of each. It is faster than
    /// a loop.
    ///
    /// # Errors
    ///
    /// As for [`add`](Self::add). The items before the one that was refused stay in the filter.
    pub fn add_each(&mut self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>, Error> {
        let mut are_new = Vec::with_capacity(items.len());
        for items in items.chunks(BATCH) {
            let items: ArrayVec<_, BATCH> = items.iter().map(AsRef::as_ref).collect();
            let outcomes = &mut [Outcome::Present; BATCH][..items.len()];
            self.add_batch(&items, false, outcomes)?;
            are_new.extend(outcomes.iter().map(|&outcome| outcome == Outcome::Added));
        }
        Ok(are_new)
    }

    /// Returns how the filter hashes the items that are added, or `None` if it takes no hashes.
    pub fn hashing(&self) -> Option<Hashing> {
        self.stored.hashing()
    }

    /// Adds the items that have these hashes, which [`Self::hashing`] has written one after the
    /// other.
    ///
    /// ```
    /// let (mut filter, mut hashes) = (bloomline_core::Filter::new(0.01)?, Vec::new());
    /// filter.hashing().unwrap().write(&[b"a", b"b"], &mut hashes);
    /// filter.add_hashes(&hashes)?;
    /// assert_eq!(filter.contains_each(&["a", "b", "c"]), [true, true, false]);
    /// # Ok::<(), bloomline_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the filter takes no hashes or the bytes end within one, and otherwise as for
    /// [`add_each`](Self::add_each).
    pub fn add_hashes(&mut self, hashes: &[u8]) -> Result<(), Error> {
        let width = self.hashing().ok_or_else(|| Error::of(Cause::TakesNoHashes))?.width().get();
        if !hashes.len().is_multiple_of(width) {
            return Err(Error::of(Cause::HashWidth(width)));
        }
        hashes.chunks(width * BATCH).try_for_each(|batch| {
            let hashes: ArrayVec<_, BATCH> = batch.chunks_exact(width).collect();
            self.add_batch(&hashes, true, &mut [Outcome::Present; BATCH][..hashes.len()])
        })
    }

    #[inline]
    fn add_batch(
        &mut self,
        items: Items,
        is_hashed: bool,
        outcomes: &mut [Outcome],
    ) -> Result<(), Error> {
        let how = AddOptions { now: self.now(), is_hashed, ..AddOptions::PLAIN };
        self.stored.add(items, &how, outcomes).map_err(|refused| Error::of_add(refused.why))
    }

    /// Returns the filter's figures, in time that does not grow with its size.
    pub fn stats(&self) -> Stats {
        let (stored, stats) = (&*self.stored, self.stored.stats(self.now()));
        Stats {
            family: stored.family().prefix,
            format: stored.format().name(),
            capacity: stats.capacity,
            items: stats.items,
            bytes: stored.bytes(),
            layers: stats.layers,
            error_target: stats.error_target,
            error_now: stats.error_now,
        }
    }

    /// Returns a copy of the filter.
    ///
    /// # Errors
    ///
    /// If memory runs out, in which case [`Clone::clone`] would panic.
    pub fn try_clone(&self) -> Result<Self, Error> {
        let stored =
            catalog::duplicate(&*self.stored).map_err(|_| Error::of(Cause::OutOfMemory))?;
        Ok(Self { stored, reads_clock: self.reads_clock })
    }

    #[inline]
    fn now(&self) -> u64 {
        let clock = || SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_millis() as u64);
        if self.reads_clock { clock() } else { 0 }
    }

    #[doc(hidden)]
    pub fn from_stored(stored: Box<dyn FilterValue>) -> Result<Self, Error> {
        if !stored.is_ready() {
            return Err(Error::of(Cause::NotReady));
        }
        Ok(Self { reads_clock: stored.family() == window::FAMILY, stored })
    }

    #[doc(hidden)]
    pub fn stored(&self) -> &dyn FilterValue {
        &*self.stored
    }
}

impl Clone for Filter {
    fn clone(&self) -> Self {
        self.try_clone().expect("memory for a copy of the filter")
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Stats { family, items, error_target, bytes, .. } = self.stats();
        out.debug_struct("Filter")
            .field("family", &family)
            .field("items", &items)
            .field("error", &error_target)
            .field("bytes", &bytes)
            .finish()
    }
}
