//! The t-digest: quantiles of a stream of numbers, most exact at both ends.
//!
//! It is a list of nodes, each the mean of some neighbouring values. New values wait at its end
//! until it is full or is read, and are then folded in. The list is allocated as it fills, so a
//! digest of a few values is small.

mod codec;
mod estimate;
mod fold;
pub mod number;
#[cfg(test)]
mod tests;

pub use estimate::Estimator;

use crate::base::budget::{self, Budget, Refusal};
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 6, prefix: "TDIGEST", name: "tdigest" };

/// Counts are replied as signed integers.
const MAX_OBSERVATIONS: u64 = i64::MAX as u64;

/// How finely a digest divides its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Compression(u32);

impl Compression {
    pub const DEFAULT: Self = Self(100);
    /// The largest whose capacity fits 31 bits.
    const MOST: u64 = 357_913_939;

    pub fn new(compression: u64) -> Option<Self> {
        (1..=Self::MOST).contains(&compression).then_some(Self(compression as u32))
    }

    pub fn get(self) -> u64 {
        self.0.into()
    }

    /// A list is folded when one more node would make it this long.
    pub fn capacity(self) -> usize {
        6 * self.0 as usize + 10
    }
}

/// A weight is a whole number. Above 2^53 it is rounded, but the digest's totals are not.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Node {
    mean: f64,
    weight: f64,
}

// SAFETY: two doubles with no padding, for which any bits will do.
unsafe impl bytemuck::Zeroable for Node {}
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

/// Of the folded nodes, or of those that wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gauges {
    pub nodes: u64,
    pub weight: u64,
}

#[derive(Debug, PartialEq)]
pub struct TDigest {
    /// The merged nodes by rising mean, then the unmerged as they came.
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

    pub fn merged(&self) -> Gauges {
        Gauges { nodes: self.merged_nodes.into(), weight: self.merged_weight }
    }

    pub fn unmerged(&self) -> Gauges {
        Gauges {
            nodes: self.nodes.len() as u64 - self.merged().nodes,
            weight: self.unmerged_weight,
        }
    }

    pub fn folds(&self) -> u64 {
        self.folds
    }

    /// NaN if the digest is empty.
    pub fn min(&self) -> f64 {
        if self.nodes.is_empty() { f64::NAN } else { self.min }
    }

    /// NaN if the digest is empty.
    pub fn max(&self) -> f64 {
        if self.nodes.is_empty() { f64::NAN } else { self.max }
    }

    /// # Panics
    /// If a value is not finite.
    pub fn add(&mut self, values: &[f64], budget: &dyn Budget) -> Result<(), NotAdded> {
        self.intake(values.len(), budget).map(|mut add| add(values))
    }

    /// Does all that can fail in adding so many values, and gives what takes them, in any portions.
    #[inline(always)]
    pub fn intake(
        &mut self,
        values: usize,
        budget: &dyn Budget,
    ) -> Result<impl FnMut(&[f64]), NotAdded> {
        let mut scratch = self.prepare(values, values as u64, budget)?;
        Ok(move |mut values: &[f64]| {
            assert!(values.iter().fold(true, |all, value| all & value.is_finite()));
            values.iter().for_each(|&value| self.widen(value, value));
            while !values.is_empty() {
                let room = self.make_room(&mut scratch);
                let now = values.split_off(..room.min(values.len())).expect("within the values");
                self.nodes.extend(now.iter().map(|&mean| Node { mean, weight: 1.0 }));
                self.unmerged_weight += now.len() as u64;
            }
        })
    }

    /// Adds all that `input` has seen. Both digests are folded first.
    pub fn merge(&mut self, input: &mut Self, budget: &dyn Budget) -> Result<(), NotAdded> {
        self.fold()?;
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

    /// A copy with its unmerged nodes as they are, and no spare room.
    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self { nodes: budget::collected(self.nodes.iter().copied())?.into_vec(), ..*self })
    }

    #[inline(always)]
    fn widen(&mut self, low: f64, high: f64) {
        self.min = if low < self.min { low } else { self.min };
        self.max = if high > self.max { high } else { self.max };
    }

    /// Does all that can fail in appending so many nodes. Gives the scratch list for its folds.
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
            // By a quarter, as the allocator's sizes go: doubling would weigh on small digests.
            let room = wanted.max(held + held / 4).min(full);
            budget.allow(Self::bytes_for(room), Self::bytes_for(room) - Self::bytes_for(held))?;
            self.nodes.try_reserve_exact(room - self.nodes.len()).map_err(Refusal::from)?;
        }
        Ok(budget::list(if wanted > full { self.nodes.capacity() } else { 0 })?)
    }

    /// Folds a full list. Gives how many nodes may then be appended.
    fn make_room(&mut self, scratch: &mut Vec<Node>) -> usize {
        let full = self.compression.capacity() - 1;
        if self.nodes.len() >= full {
            self.fold_with(scratch);
        }
        // At the lowest compressions and the highest counts, even a folded list can be full.
        full.saturating_sub(self.nodes.len()).max(1)
    }

    fn bytes_for(nodes: usize) -> u64 {
        size_of::<Self>() as u64 + nodes as u64 * size_of::<Node>() as u64
    }
}
