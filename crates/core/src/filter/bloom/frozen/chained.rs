//! The later adds of a frozen filter in format V1, which go to a chain of Bloom layers.
//!
//! New frozen filters have an elastic tail instead. Stored ones keep their chain, because their AOF
//! leaves out the adds that were false positives of that chain.

use arrayvec::ArrayVec;

use super::table::Table;
use crate::base::budget::{Refusal, Refused, boxed};
use crate::base::buffer::Extent;
use crate::base::hash::Hasher;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::value::Gauges;
use crate::filter::bloom::native::{Chain, DEFAULT_EXPANSION};
use crate::filter::layered::Settings;
use crate::filter::layers::probe;
use crate::filter::traits::{AddOptions, Outcome};

const SIFTED_AT_ONCE: usize = 256;

pub struct Chained {
    /// The capacity of the chain's first layer.
    pub room: u64,
    /// It is made by the first add that the table does not hold.
    pub chain: Option<Box<Chain>>,
}

impl Chained {
    fn chain_skeleton(&self, table: &Table) -> Result<Chain, Refusal> {
        let (error, seed) = (table.rate_for_adds(), table.seed());
        Chain::skeleton(Settings { error, capacity: self.room, expansion: DEFAULT_EXPANSION, seed })
    }

    pub fn hashing(&self, table: &Table) -> Hashing {
        let unmade = Hasher::new(table.seed(), table.rate_for_adds());
        match self.chain.as_ref().map_or(unmade, |chain| chain.hasher()).width() {
            u64::BITS => Hashing::Narrow(table.seed()),
            _ => Hashing::Both(table.seed()),
        }
    }

    /// The room for adds counts as capacity before it is allocated.
    pub fn gauges(&self) -> Gauges {
        let unmade = Gauges { capacity: self.room, ..Gauges::default() };
        self.chain.as_deref().map_or(unmade, Chain::gauges)
    }

    /// Sets the answers of the items that the chain holds, and leaves the others.
    pub fn mark_present(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        if let Some(chain) = &self.chain {
            let test_added = |items: Items, found: &mut [bool]| chain.test(items, is_hashed, found);
            probe::with_older(items, found, test_added, |found| *found = true);
        }
    }

    pub fn next_region(&self, table: &Table, new_items: u64) -> Option<Extent> {
        match &self.chain {
            Some(chain) => chain.next_region(new_items),
            None if new_items == 0 => None,
            None => Some(self.chain_skeleton(table).ok()?.body.layers()[0].geometry.extent()),
        }
    }

    /// Adds the items that `table` does not hold. `other_bytes` is the filter's size without the
    /// chain.
    pub fn add(
        &mut self,
        table: &Table,
        items: Items,
        outcomes: &mut [Outcome],
        how: &AddOptions,
        other_bytes: u64,
    ) -> Result<(), Refused> {
        let batches = items.chunks(SIFTED_AT_ONCE).zip(outcomes.chunks_mut(SIFTED_AT_ONCE));
        for (batch, (items, outcomes)) in batches.enumerate() {
            let listed = &mut [false; SIFTED_AT_ONCE][..items.len()];
            table.test(items, how.is_hashed, listed);
            outcomes[..items.len()].fill(Outcome::Present);
            let places = || (0..items.len()).filter(|&place| !listed[place]);
            let unlisted: ArrayVec<_, SIFTED_AT_ONCE> = places().map(|at| items[at]).collect();
            if unlisted.is_empty() {
                continue;
            }
            let theirs = &mut [Outcome::Present; SIFTED_AT_ONCE][..unlisted.len()];
            let chain = self.made_chain(table, how, other_bytes).map_err(|why| why.at(0));
            let added = chain.and_then(|chain| chain.add(&unlisted, theirs, how, other_bytes));
            places().zip(theirs).for_each(|(place, outcome)| outcomes[place] = *outcome);
            added.map_err(|refused| {
                refused.why.at(batch * SIFTED_AT_ONCE + places().nth(refused.at).expect("an item"))
            })?;
        }
        Ok(())
    }

    /// Returns the chain, after allocating it if there is none yet.
    fn made_chain(
        &mut self,
        table: &Table,
        how: &AddOptions,
        other_bytes: u64,
    ) -> Result<&mut Chain, Refusal> {
        if self.chain.is_none() {
            let mut chain = boxed(self.chain_skeleton(table)?)?;
            chain.body.layers_mut()[0].allocate(other_bytes, 0, how.budget)?;
            self.chain = Some(chain);
        }
        Ok(self.chain.as_mut().expect("just made"))
    }
}
