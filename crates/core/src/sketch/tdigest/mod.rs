//! The t-digest: quantiles of a stream of numbers, most exact at both ends.
//!
//! A digest is a list of nodes (the literature's centroids), each the mean of some neighbouring
//! values. New values wait at the end of the list until it is full or is read. They are then *folded*
//! in: sorted among the others, and joined with their neighbours. The list is allocated as it fills,
//! so a digest of a few values is small.

mod codec;
mod estimate;
mod fold;
pub mod number;
#[cfg(test)]
mod tests;
mod window;

pub use estimate::Estimator;
pub use window::WindowedTDigest;

use crate::base::budget::{self, Budget, Refusal};
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 6, prefix: "TDIGEST", name: "tdigest" };

/// The most values that a digest counts, since replies have signed integers.
const MAX_OBSERVATIONS: u64 = i64::MAX as u64;
/// A double holds every whole number up to this weight.
const MAX_EXACT_WEIGHT: u64 = 1 << f64::MANTISSA_DIGITS;

/// A digest with up to so many merged nodes is folded before each merge into it.
const ALWAYS_FOLDED_NODES: u64 = 1 << 14;

/// How finely a digest divides its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Compression(u32);

impl Compression {
    pub const DEFAULT: Self = Self(100);
    /// The largest compression whose capacity fits 31 bits.
    const MAX: u64 = 357_913_939;

    /// Returns `None` if `compression` is 0 or too large.
    pub fn new(compression: u64) -> Option<Self> {
        (1..=Self::MAX).contains(&compression).then_some(Self(compression as u32))
    }

    pub fn get(self) -> u64 {
        self.0.into()
    }

    /// Returns the length that a list of nodes never reaches unfolded.
    pub fn capacity(self) -> usize {
        6 * self.0 as usize + 10
    }
}

/// The mean of some neighbouring values, and their number. A weight above 2^53 is rounded, but the
/// digest's totals are not.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Node {
    mean: f64,
    weight: f64,
}

#[allow(unsafe_code, reason = "sorting nodes as integers")]
// SAFETY: a node is two doubles with no padding, and any bits are a valid double.
unsafe impl bytemuck::Zeroable for Node {}
#[allow(unsafe_code, reason = "sorting nodes as integers")]
// SAFETY: as above.
unsafe impl bytemuck::Pod for Node {}

/// Why values were not added. None of them was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotAdded {
    TooManyObservations,
    Refused(Refusal),
}

impl From<Refusal> for NotAdded {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The number of some nodes, and their total weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Totals {
    pub nodes: u64,
    pub weight: u64,
}

#[derive(Debug, PartialEq)]
pub struct TDigest {
    /// The merged nodes by rising mean, then the unmerged nodes in order of arrival.
    nodes: Vec<Node>,
    merged_nodes: u32,
    compression: Compression,
    merged_weight: u64,
    unmerged_weight: u64,
    min: f64,
    max: f64,
    folds: u64,
}

impl TDigest {
    pub fn new(compression: Compression) -> Self {
        Self {
            nodes: Vec::new(),
            merged_nodes: 0,
            compression,
            merged_weight: 0,
            unmerged_weight: 0,
            min: f64::MAX,
            max: -f64::MAX,
            folds: 0,
        }
    }

    pub fn compression(&self) -> Compression {
        self.compression
    }

    pub fn observations(&self) -> u64 {
        self.merged_weight + self.unmerged_weight
    }

    /// Returns the totals of the nodes that have been folded in.
    pub fn merged(&self) -> Totals {
        Totals { nodes: self.merged_nodes.into(), weight: self.merged_weight }
    }

    /// Returns the totals of the nodes that wait for the next fold.
    pub fn unmerged(&self) -> Totals {
        Totals {
            nodes: self.nodes.len() as u64 - self.merged().nodes,
            weight: self.unmerged_weight,
        }
    }

    /// Returns how often the digest has been folded.
    pub fn folds(&self) -> u64 {
        self.folds
    }

    /// Returns the least value, or NaN if the digest is empty.
    pub fn min(&self) -> f64 {
        if self.nodes.is_empty() { f64::NAN } else { self.min }
    }

    /// Returns the greatest value, or NaN if the digest is empty.
    pub fn max(&self) -> f64 {
        if self.nodes.is_empty() { f64::NAN } else { self.max }
    }

    /// Adds all the values, or none.
    ///
    /// # Panics
    /// If a value is not finite.
    pub fn add(&mut self, values: &[f64], budget: &dyn Budget) -> Result<(), NotAdded> {
        self.intake(values.len(), budget).map(|mut add| add(values))
    }

    /// Makes room for a number of values, and returns a function that adds them in portions of any
    /// size. Nothing can fail after this call, so a long add is never left half done.
    #[inline(always)]
    pub fn intake(
        &mut self,
        values: usize,
        budget: &dyn Budget,
    ) -> Result<impl FnMut(&[f64]), NotAdded> {
        let scratch = self.prepare(values, values as u64, budget)?;
        Ok(self.appender(scratch))
    }

    /// Returns a function that adds values for which [`Self::prepare`] has made room.
    #[inline(always)]
    fn appender(&mut self, mut scratch: Vec<Node>) -> impl FnMut(&[f64]) {
        move |mut values: &[f64]| {
            assert!(values.iter().fold(true, |all, value| all & value.is_finite()));
            values.iter().for_each(|&value| self.widen(value, value));
            while !values.is_empty() {
                let room = self.make_room(&mut scratch);
                let now = values.split_off(..room.min(values.len())).expect("within the values");
                self.nodes.extend(now.iter().map(|&mean| Node { mean, weight: 1.0 }));
                self.unmerged_weight += now.len() as u64;
            }
        }
    }

    /// Adds all that `input` has seen. Both digests are folded first, as in RedisBloom.
    pub fn merge(&mut self, input: &mut Self, budget: &dyn Budget) -> Result<(), NotAdded> {
        // To fold a huge digest for each of many small inputs would take quadratic time.
        if self.merged().nodes <= ALWAYS_FOLDED_NODES + 16 * self.unmerged().nodes {
            self.fold()?;
        }
        input.fold()?;
        let mut scratch = self.prepare(input.nodes.len(), input.merged_weight, budget)?;
        self.widen(input.min, input.max);
        let total = self.observations() + input.merged_weight;
        let mut nodes = &input.nodes[..];
        while !nodes.is_empty() {
            let room = self.make_room(&mut scratch);
            let now = nodes.split_off(..room.min(nodes.len())).expect("within the nodes");
            self.nodes.extend_from_slice(now);
            // The last nodes take what is left of the exact total, however weights were rounded.
            let left = total - self.observations();
            let weight = || now.iter().map(|node| node.weight).sum::<f64>() as u64;
            self.unmerged_weight += if nodes.is_empty() { left } else { weight().min(left) };
        }
        Ok(())
    }

    /// Returns a copy that has the same unmerged nodes, and no spare room.
    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self { nodes: budget::collected(self.nodes.iter().copied())?.into_vec(), ..*self })
    }

    fn folded_copy(&self) -> Result<Self, Refusal> {
        let mut copy = self.try_clone()?;
        copy.fold()?;
        Ok(copy)
    }

    /// Extends the range of the digest to include `low` and `high`.
    #[inline(always)]
    fn widen(&mut self, low: f64, high: f64) {
        self.min = if low < self.min { low } else { self.min };
        self.max = if high > self.max { high } else { self.max };
    }

    /// Makes room to append `nodes` nodes of this total weight. Returns a scratch list for the folds.
    fn prepare(
        &mut self,
        nodes: usize,
        weight: u64,
        budget: &dyn Budget,
    ) -> Result<Vec<Node>, NotAdded> {
        if weight > MAX_OBSERVATIONS - self.observations() {
            return Err(NotAdded::TooManyObservations);
        }
        let (wanted, full) = (self.nodes.len() + nodes, self.compression.capacity() - 1);
        let held = self.nodes.capacity();
        if wanted.min(full) > held {
            // It grows by a quarter, as the allocator's sizes do. Doubling would bloat small digests.
            let room = wanted.max(held + held / 4).min(full);
            budget.allow(Self::bytes_for(room), Self::bytes_for(room) - Self::bytes_for(held))?;
            self.nodes.try_reserve_exact(room - self.nodes.len()).map_err(Refusal::from)?;
        }
        Ok(budget::list(if wanted > full { self.nodes.capacity() } else { 0 })?)
    }

    /// Folds the list if it is full. Returns how many nodes may then be appended.
    fn make_room(&mut self, scratch: &mut Vec<Node>) -> usize {
        let full = self.compression.capacity() - 1;
        if self.nodes.len() >= full {
            self.fold_with(scratch);
        }
        // At the lowest compressions and the highest counts, even a folded list can be full.
        full.saturating_sub(self.nodes.len()).max(1)
    }

    /// Returns the size of the list of nodes, with its spare room.
    fn node_bytes(&self) -> u64 {
        Self::bytes_for(self.nodes.capacity()) - Self::bytes_for(0)
    }

    fn bytes_for(nodes: usize) -> u64 {
        size_of::<Self>() as u64 + nodes as u64 * size_of::<Node>() as u64
    }
}
