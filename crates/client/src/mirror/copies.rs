//! What lookups read: the copy of each shard, and the time until which it may answer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::Duration;

use bloomline_core::Filter;

use super::clock;
use super::lock::ReadMostly;
use crate::set::Shards;

/// The lock is held for at most this many items, so that neither side waits long for the other.
const ITEMS_PER_LOCK: usize = 2048;

/// The times are readings of [`clock::now`].
#[derive(Default)]
struct Lease {
    end: AtomicU64,
    /// `max_stale` after the end, or 0 once the server has said that the copy is out of date.
    trusted_until: AtomicU64,
}

/// How old a copy a lookup accepts.
#[derive(Clone, Copy)]
pub enum Tolerance {
    /// The server can be asked, so a copy that is known to be out of date does not answer.
    Trusted,
    /// Nobody else can answer, so any copy within `max_stale` does.
    LastResort,
}

/// Hashes for the copy of one shard.
pub struct Adds<'a> {
    pub shard: usize,
    pub hashes: &'a [u8],
    /// The length of one hash.
    pub width: usize,
}

/// The copies of all shards of a mirror.
pub struct Copies {
    shards: Shards,
    leases: Box<[Lease]>,
    max_stale: u64,
    filters: ReadMostly<Box<[Option<Filter>]>>,
}

impl Copies {
    pub fn new(shards: &Shards, max_stale: Duration) -> Self {
        Self {
            shards: shards.clone(),
            leases: shards.keys().iter().map(|_| Lease::default()).collect(),
            max_stale: clock::nanoseconds(max_stale),
            filters: ReadMostly::new(shards.keys().iter().map(|_| None).collect()),
        }
    }

    /// Tests an item, unless its shard's copy may not answer.
    #[inline(always)]
    pub fn contains(&self, item: &[u8]) -> Option<bool> {
        let shard = self.shards.shard_of(item);
        if !self.may_answer(shard, clock::now(), Tolerance::Trusted) {
            return None;
        }
        self.filters.read(1, |filters| Some(filters[shard].as_ref()?.contains(item)))
    }

    /// Returns an answer for each item, and the positions of those whose copies may not answer.
    pub fn contains_many(
        &self,
        items: &[impl AsRef<[u8]>],
        tolerance: Tolerance,
    ) -> (Vec<bool>, Vec<usize>) {
        let (mut answers, mut unanswered) = (Vec::with_capacity(items.len()), Vec::new());
        for piece in items.chunks(ITEMS_PER_LOCK) {
            // The caller's `as_ref` must not run inside the lock.
            let piece: Vec<&[u8]> = piece.iter().map(AsRef::as_ref).collect();
            let start = answers.len();
            if self.leases.len() == 1
                && let Some(found) = self.test_shard(0, &piece, tolerance)
            {
                answers.extend(found);
                continue;
            }
            answers.resize(start + piece.len(), false);
            for (shard, places) in self.shards.group(&piece) {
                let share: Vec<_> = places.iter().map(|&at| piece[at]).collect();
                let places = places.into_iter().map(|at| start + at);
                match self.test_shard(shard, &share, tolerance) {
                    Some(found) => places.zip(found).for_each(|(at, found)| answers[at] = found),
                    None => unanswered.extend(places),
                }
            }
        }
        (answers, unanswered)
    }

    fn test_shard(&self, shard: usize, items: &[&[u8]], tolerance: Tolerance) -> Option<Vec<bool>> {
        self.may_answer(shard, clock::now(), tolerance).then_some(())?;
        let test = |filter: &Filter| filter.contains_each(items);
        self.filters.read(items.len() as u64, |filters| filters[shard].as_ref().map(test))
    }

    #[inline(always)]
    fn may_answer(&self, shard: usize, now: u64, tolerance: Tolerance) -> bool {
        let lease = &self.leases[shard];
        match tolerance {
            Tolerance::Trusted => now < lease.trusted_until.load(Acquire),
            Tolerance::LastResort => now < lease.end.load(Acquire).saturating_add(self.max_stale),
        }
    }

    /// Returns whether a shard's copy holds a lease.
    pub fn is_current(&self, shard: usize) -> bool {
        clock::now() < self.leases[shard].end.load(Acquire)
    }

    /// Lets a shard's copy answer until `end`.
    pub fn grant(&self, shard: usize, end: u64) {
        self.leases[shard].end.store(end, SeqCst);
        self.leases[shard].trusted_until.store(end.saturating_add(self.max_stale), SeqCst);
    }

    /// Ends a shard's lease now.
    pub fn revoke(&self, shard: usize) {
        let (lease, now) = (&self.leases[shard], clock::now());
        lease.end.fetch_min(now, SeqCst);
        lease.trusted_until.fetch_min(now.saturating_add(self.max_stale), SeqCst);
    }

    /// Notes that a shard's copy is out of date. It is kept only if `max_stale` may still need it.
    pub fn mark_outdated(&self, shard: usize) {
        self.revoke(shard);
        self.leases[shard].trusted_until.store(0, SeqCst);
        if self.max_stale == 0 {
            self.set(shard, None);
        }
    }

    /// Replaces or drops a shard's copy.
    pub fn set(&self, shard: usize, filter: Option<Filter>) {
        if filter.is_some() || self.filters.read(0, |filters| filters[shard].is_some()) {
            let freed_outside_the_lock =
                self.filters.write(|filters| std::mem::replace(&mut filters[shard], filter));
            drop(freed_outside_the_lock);
        }
    }

    /// Drops every copy.
    pub fn clear(&self) {
        let take_all = |filters: &mut Box<[Option<Filter>]>| -> Vec<_> {
            filters.iter_mut().map(Option::take).collect()
        };
        drop(self.filters.write(take_all));
        (0..self.leases.len()).for_each(|shard| self.mark_outdated(shard));
    }

    /// Adds hashes to the copies. Returns the shards whose copies have refused some.
    pub fn add(&self, adds: &[Adds]) -> Vec<usize> {
        let pieces = adds.iter().flat_map(|adds| {
            let pieces = adds.hashes.chunks(ITEMS_PER_LOCK * adds.width);
            pieces.map(|hashes| Adds { hashes, ..*adds })
        });
        let (mut pieces, mut refused) = (pieces.peekable(), Vec::new());
        while pieces.peek().is_some() {
            self.filters.write(|filters| {
                let mut items = 0;
                while let Some(piece) = pieces.next_if(|_| items < ITEMS_PER_LOCK) {
                    items += piece.hashes.len() / piece.width;
                    let filter = filters[piece.shard].as_mut();
                    if filter.is_none_or(|it| super::snapshot::add(it, piece.hashes).is_err()) {
                        refused.push(piece.shard);
                    }
                }
            });
        }
        refused
    }

    /// Returns how many items the copies have answered for.
    pub fn lookups(&self) -> u64 {
        self.filters.count()
    }

    /// Returns the items and the bytes of all copies.
    pub fn items_and_bytes(&self) -> (u64, u64) {
        self.filters.read(0, |filters| {
            let sizes = filters.iter().flatten().map(Filter::stats);
            sizes.fold((0, 0), |sum, size| (sum.0 + size.items, sum.1 + size.bytes))
        })
    }
}
