//! Runs batches of lookups, adds and deletes for the filters in which every add stores a copy,
//! which are the counting and cuckoo filters.

use super::traits::{AddOptions, Outcome, Remove};
use crate::base::budget::{Refusal, Refused};
use crate::base::cpu::{Cpu, accelerated};
use crate::base::pipeline::{Items, Lookup, rolling, try_rolling};

/// What such a filter does with one item. Every method must be `#[inline(always)]`.
pub trait Copies: Lookup + Sized {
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

pub fn test(filter: &impl Copies, items: Items, found: &mut [bool]) {
    rolling(
        filter,
        items,
        found,
        #[inline(always)]
        |filter, item, cpu| filter.contains(item, cpu),
    );
}

pub fn add(
    filter: &mut impl Copies,
    items: Items,
    how: &AddOptions,
    outcomes: &mut [Outcome],
) -> Result<(), Refused> {
    try_rolling(
        filter,
        items,
        outcomes,
        #[inline(always)]
        |filter, item, cpu| filter.insert(item, how, cpu),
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
