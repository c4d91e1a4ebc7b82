//! The windowed t-digest: quantiles of the values of the last so many seconds.
//!
//! Each slice of time has a digest of its own. A read combines the live ones into a temporary digest,
//! so it changes nothing, and a replica keeps exactly the bytes of its primary.

mod codec;
#[cfg(test)]
mod tests;

use super::{Compression, MAX_OBSERVATIONS, NotAdded, TDigest};
use crate::base::budget::{self, Budget, Refusal};
use crate::base::buffer::discard;
use crate::sketch::window::{SLICES, Timeline};

/// Combining digests blurs them, so slices are up to so many times finer than the digest that is read.
const SLICE_REFINEMENT: u32 = 3;
/// From this compression on, finer slices would cost much memory and gain little.
const FINE_ENOUGH: u32 = 300;

#[derive(Debug, PartialEq)]
pub struct WindowedTDigest {
    timeline: Timeline,
    compression: Compression,
    /// Oldest first. All but the last are folded, and have no spare room.
    slices: [TDigest; SLICES],
}

impl WindowedTDigest {
    /// Returns an empty digest for a window of `seconds`, which must not be 0.
    pub fn new(compression: Compression, seconds: u32) -> Self {
        let slices = std::array::from_fn(|_| empty_slice(compression));
        Self { timeline: Timeline::new(seconds), compression, slices }
    }

    pub fn compression(&self) -> Compression {
        self.compression
    }

    pub fn timeline(&self) -> Timeline {
        self.timeline
    }

    /// Returns the digests of the slices that are in the window at `now`, in Unix milliseconds.
    pub fn live_slices(&self, now: u64) -> &[TDigest] {
        self.timeline.live(&self.slices, now)
    }

    /// Returns a plain digest, not yet folded, of the values that are in the window at `now`.
    pub fn snapshot(&self, now: u64) -> Result<TDigest, Refusal> {
        let slices = self.live_slices(now);
        let mut snapshot = TDigest::new(self.compression);
        snapshot.nodes = budget::list(slices.iter().map(|slice| slice.nodes.len()).sum())?;
        for slice in slices {
            snapshot.nodes.extend_from_slice(&slice.nodes);
            snapshot.unmerged_weight += slice.observations();
            snapshot.widen(slice.min, slice.max);
        }
        Ok(snapshot)
    }

    /// Adds all the values at the time `now`, or changes nothing.
    ///
    /// # Panics
    /// If a value is not finite.
    pub fn add(&mut self, now: u64, values: &[f64], budget: &dyn Budget) -> Result<(), NotAdded> {
        self.intake(now, values.len(), budget).map(|mut add| add(values))
    }

    /// Moves on to the slice of `now`, and then does what [`TDigest::intake`] does.
    #[inline]
    pub fn intake(
        &mut self,
        now: u64,
        values: usize,
        budget: &dyn Budget,
    ) -> Result<impl FnMut(&[f64]), NotAdded> {
        const LAST: usize = SLICES - 1;
        let (expired, live) = self.slices.split_at(self.timeline.expired_at(now));
        if values as u64 > MAX_OBSERVATIONS - live.iter().map(TDigest::observations).sum::<u64>() {
            return Err(NotAdded::TooManyObservations);
        }
        let scratch = if expired.is_empty() {
            let budget = Beside { budget, bytes: bytes_beside_a_slice(&live[..LAST]) };
            self.slices[LAST].prepare(values, values as u64, &budget)?
        } else {
            // All that can fail comes before the turn.
            let compression = self.compression;
            let (closed, older) = match live.split_last() {
                Some((last, older)) => (last.folded_copy()?.try_clone()?, older),
                None => (empty_slice(compression), live),
            };
            let mut open = empty_slice(compression);
            let budget =
                Beside { budget, bytes: bytes_beside_a_slice(older) + closed.node_bytes() };
            let scratch = open.prepare(values, values as u64, &budget)?;
            let freed = expired.iter().map(TDigest::node_bytes).sum();
            self.slices[LAST] = closed;
            discard(self.timeline.turn(&mut self.slices, now, || empty_slice(compression)), freed);
            self.slices[LAST] = open;
            scratch
        };
        Ok(self.slices[LAST].appender(scratch))
    }
}

fn empty_slice(Compression(compression): Compression) -> TDigest {
    let refined = compression.saturating_mul(SLICE_REFINEMENT).min(FINE_ENOUGH);
    TDigest::new(Compression(compression.max(refined)))
}

/// Returns the size of a windowed digest with these other slices, less that of the slice being written.
fn bytes_beside_a_slice(others: &[TDigest]) -> u64 {
    let fixed = size_of::<WindowedTDigest>() - size_of::<TDigest>();
    fixed as u64 + others.iter().map(TDigest::node_bytes).sum::<u64>()
}

/// The budget of one slice, which counts the rest of the digest towards the limit.
struct Beside<'a> {
    budget: &'a dyn Budget,
    bytes: u64,
}

impl Budget for Beside<'_> {
    fn allow(&self, total: u64, extra: u64) -> Result<(), Refusal> {
        self.budget.allow(self.bytes + total, extra)
    }
}
