//! Frozen filters: a list that is known in advance, in a quarter less memory than a Bloom filter.
//! Later adds go to a Bloom chain beside it.

mod builder;
mod codec;
mod distinct;
mod lookup;
mod ribbon;
mod solver;
mod table;

#[cfg(test)]
mod tests;

use arrayvec::ArrayVec;
pub use builder::{BuildError, Builder};
use table::Table;

use super::layered::{LayerReport, Layered, Settings};
use super::native::Chain;
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::{Extent, discard};
use crate::base::hash::Hasher;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::stamp::Stamp;
use crate::codec::value::Value;
use crate::filter::layers::{layer, probe};
use crate::filter::stack::either;
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Stats};

/// What a filter counts for beside its table and layers. Replies show it, so it does not follow
/// the struct.
const FIXED_BYTES: u64 = 160;
/// The chain starts with room for one item in so many of the list, or for the least.
const LISTED_FOR_AN_ADD: u64 = 100;
const MIN_ROOM: u64 = 100;
const EXPANSION: u16 = 2;
const SIFTED_AT_ONCE: usize = 256;

pub struct Frozen {
    table: Table,
    /// The capacity of the chain's first layer.
    room: u64,
    /// Made by the first add that the table does not hold.
    chain: Option<Chain>,
    stamp: Stamp,
}

impl Frozen {
    fn new(table: Table) -> Self {
        let room = (table.items() / LISTED_FOR_AN_ADD).max(MIN_ROOM);
        Self { table, room, chain: None, stamp: Stamp::default() }
    }

    /// It takes half of the rate that the table leaves. The other half keeps a *measured* rate below
    /// the promise however far the chain grows.
    fn chain_error(&self) -> f64 {
        (self.table.error() - self.table.rate()) / 2.0
    }

    fn chain_skeleton(&self) -> Result<Chain, Refusal> {
        Chain::skeleton(Settings {
            error: self.chain_error(),
            capacity: self.room,
            ..self.settings()
        })
    }

    /// Tests the list and the later adds.
    fn test_both(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        self.table.test(items, is_hashed, found);
        if let Some(chain) = &self.chain {
            let test_added = |items: Items, found: &mut [bool]| chain.test(items, is_hashed, found);
            probe::with_older(items, found, test_added, |found| *found = true);
        }
    }

    fn bytes_beside_chain(&self) -> u64 {
        FIXED_BYTES + self.table.bytes()
    }

    /// Adds items that the table does not hold.
    fn add_unlisted(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
        how: &AddOptions,
    ) -> Result<(), Refused> {
        let beside = self.bytes_beside_chain();
        let chain = match &mut self.chain {
            Some(chain) => chain,
            None => {
                let mut chain = self.chain_skeleton().map_err(|why| why.at(0))?;
                chain.layers[0].allocate(beside, 0, how.budget).map_err(|why| why.at(0))?;
                self.chain.insert(chain)
            }
        };
        chain.add(items, outcomes, how, || beside)
    }

    /// Adds at most [`SIFTED_AT_ONCE`] items.
    fn sift(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
        how: &AddOptions,
    ) -> Result<(), Refused> {
        let listed = &mut [false; SIFTED_AT_ONCE][..items.len()];
        self.table.test(items, how.is_hashed, listed);
        outcomes[..items.len()].fill(Outcome::Present);
        let places = || (0..items.len()).filter(|&place| !listed[place]);
        let unlisted: ArrayVec<_, SIFTED_AT_ONCE> = places().map(|place| items[place]).collect();
        if unlisted.is_empty() {
            return Ok(());
        }
        let theirs = &mut [Outcome::Present; SIFTED_AT_ONCE][..unlisted.len()];
        let added = self.add_unlisted(&unlisted, theirs, how);
        places().zip(theirs).for_each(|(place, outcome)| outcomes[place] = *outcome);
        added.map_err(|refused| refused.why.at(places().nth(refused.at).expect("an item")))
    }
}

impl Query for Frozen {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        self.test_both(items, false, found);
    }

    fn hashing(&self) -> Option<Hashing> {
        let seed = self.table.seed();
        let of_chain = self.chain.as_ref().map(Chain::hasher);
        Some(match of_chain.unwrap_or(Hasher::new(seed, self.chain_error())).width() {
            u64::BITS => Hashing::Narrow(seed),
            _ => Hashing::Both(seed),
        })
    }

    fn test_hashed(&self, hashes: Items, _now: u64, found: &mut [bool]) {
        self.test_both(hashes, true, found);
    }

    fn stats(&self, _now: u64) -> Stats {
        let gauges = self.gauges();
        let of_chain = self.chain.as_ref().map(|chain| layer::error_now(&chain.layers));
        Stats {
            capacity: gauges.capacity,
            items: gauges.items,
            layers: gauges.layers as usize,
            error_target: self.table.error(),
            error_now: either([self.table.rate()].into_iter().chain(of_chain)),
            details: vec![
                ("expansion", EXPANSION.into()),
                ("seed", self.table.seed()),
                ("rebuilding", 0),
                ("ready", 1),
                ("previous_items", 0),
                ("frozen_items", self.table.items()),
            ],
        }
    }
}

impl Insert for Frozen {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let batches = items.chunks(SIFTED_AT_ONCE).zip(outcomes.chunks_mut(SIFTED_AT_ONCE));
        batches.enumerate().try_for_each(|(batch, (items, outcomes))| {
            let sifted = self.sift(items, outcomes, how);
            sifted.map_err(|refused| refused.why.at(batch * SIFTED_AT_ONCE + refused.at))
        })
    }

    fn next_region(&self, new_items: u64, _now: u64) -> Option<Extent> {
        match &self.chain {
            Some(chain) => chain.next_region(new_items),
            None if new_items == 0 => None,
            None => Some(self.chain_skeleton().ok()?.layers[0].geometry.extent()),
        }
    }

    fn recount(&mut self) -> bool {
        self.chain.as_mut().is_some_and(|chain| layer::recount(&mut chain.layers))
    }

    /// A filter is usually reset to be filled again, so the next chain has room for the whole list.
    fn reset(&mut self) {
        let (bytes, emptied) = (self.bytes(), self.table.emptied());
        self.room = self.room.max(self.table.items());
        discard((std::mem::replace(&mut self.table, emptied), self.chain.take()), bytes);
        self.stamp.renew();
    }

    fn keeps_a_region_at_reset(&self) -> bool {
        false
    }
}

impl Layered for Frozen {
    fn settings(&self) -> Settings {
        let (error, seed) = (self.table.error(), self.table.seed());
        Settings { error, capacity: self.table.items() + self.room, expansion: EXPANSION, seed }
    }

    fn layer_reports(&self) -> Vec<LayerReport> {
        let table = LayerReport {
            bytes: self.table.extent().len,
            hashes: self.table.widest().into(),
            hash_width: u64::BITS,
            capacity: self.table.items(),
            count: self.table.items(),
            error: self.table.rate(),
        };
        [table].into_iter().chain(self.chain.iter().flat_map(Chain::layer_reports)).collect()
    }

    fn cardinality(&self) -> u64 {
        self.gauges().items
    }
}
