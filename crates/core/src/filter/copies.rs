//! Runs batches of lookups, adds and deletes for the filters in which every add stores a copy,
//! which are the counting and cuckoo filters.

use std::ops::Deref;

use super::traits::{AddOptions, Outcome, Remove};
use crate::base::budget::{Refusal, Refused};
use crate::base::cpu::{Cpu, accelerated};
use crate::base::pipeline::{Items, Lookup, rolling, try_rolling};

/// What such a filter does with one item. Every method must be `#[inline(always)]`.
pub trait Copies: Lookup + Sized {
    /// Takes the place of [`Lookup::hash`] for an item that a client has hashed.
    fn read_hash(&self, _hash: &[u8]) -> Self::Hashed {
        unreachable!("the filter takes no hashes");
    }

    /// Returns a number that is never below the live copies of the item.
    fn copies(&self, item: Self::Hashed, cpu: Cpu) -> u64;

    #[inline(always)]
    fn contains(&self, item: Self::Hashed, cpu: Cpu) -> bool {
        self.copies(item, cpu) > 0
    }

    fn insert(
        &mut self,
        item: Self::Hashed,
        how: &AddOptions,
        cpu: Cpu,
    ) -> Result<Outcome, Refusal>;

    /// Removes one copy of the item, and tells whether there was one.
    fn delete(&mut self, item: Self::Hashed, cpu: Cpu) -> bool;
}

/// A reference to a filter, for a batch whose items may be hashes already.
struct Batch<R> {
    filter: R,
    is_hashed: bool,
}

impl<F: Copies, R: Deref<Target = F>> Lookup for Batch<R> {
    type Hashed = F::Hashed;
    const RING: usize = F::RING;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> F::Hashed {
        if self.is_hashed { self.filter.read_hash(item) } else { F::hash(&self.filter, item) }
    }

    #[inline(always)]
    fn prefetch(&self, item: F::Hashed) {
        F::prefetch(&self.filter, item);
    }

    #[inline(always)]
    fn promote(&self, item: F::Hashed, cpu: Cpu) {
        F::promote(&self.filter, item, cpu);
    }
}

pub fn test(filter: &impl Copies, items: Items, is_hashed: bool, found: &mut [bool]) {
    rolling(
        Batch { filter, is_hashed },
        items,
        found,
        #[inline(always)]
        |batch, item, cpu| batch.filter.contains(item, cpu),
    );
}

pub fn add(
    filter: &mut impl Copies,
    items: Items,
    how: &AddOptions,
    outcomes: &mut [Outcome],
) -> Result<(), Refused> {
    try_rolling(
        Batch { filter, is_hashed: how.is_hashed },
        items,
        outcomes,
        #[inline(always)]
        |batch, item, cpu| batch.filter.insert(item, how, cpu),
    )
}

impl<T: Copies> Remove for T {
    fn remove(&mut self, items: Items, removed: &mut [bool]) {
        rolling(
            self,
            items,
            removed,
            #[inline(always)]
            |filter, item, cpu| filter.delete(item, cpu),
        );
    }

    fn count(&self, item: &[u8]) -> u64 {
        accelerated(
            #[inline(always)]
            |cpu| self.copies(self.hash(item), cpu),
        )
    }
}
