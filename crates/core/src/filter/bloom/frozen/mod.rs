//! Frozen filters: a list that is known in advance, in a quarter less memory than a Bloom filter.
//! Later adds go to an elastic tail beside it.

mod builder;
mod chained;
mod codec;
mod distinct;
mod lookup;
mod ribbon;
mod solver;
mod table;

#[cfg(test)]
mod tests;

use std::mem::{replace, take};

pub use builder::{BuildError, Builder};
use chained::Chained;
use table::Table;

use super::native::DEFAULT_EXPANSION;
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::{Extent, discard};
use crate::base::hash::Hasher;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::base::sizing::MAX_RATE;
use crate::codec::stamp::Stamp;
use crate::codec::value::Value;
use crate::elastic::{Elastic, Growth, Precision};
use crate::filter::guard::Guard;
use crate::filter::layered::{LayerReport, Layered, Settings};
use crate::filter::layers::layer;
use crate::filter::stack::either;
use crate::filter::tail;
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Stats};

/// What a filter counts for beside its table and its later adds. Replies show it, so it does not
/// follow the struct.
const FIXED_BYTES: u64 = 160;

pub struct Frozen {
    table: Table,
    added: Added,
    stamp: Stamp,
}

/// Where the adds go that came after the list.
enum Added {
    V1(Chained),
    V2 { tail: Elastic, guard: Option<Guard> },
}

impl Frozen {
    fn new(table: Table) -> Self {
        let added = Added::V2 { tail: Elastic::EMPTY, guard: None };
        Self { table, added, stamp: Stamp::default() }
    }

    fn precision(&self) -> Precision {
        Precision::for_rate(self.table.rate_for_adds())
    }

    /// Returns the hasher of the table and the tail, which is narrow at any rate.
    fn hasher(&self, is_hashed: bool) -> Hasher {
        Hasher::new(self.table.seed(), MAX_RATE).given(is_hashed)
    }

    fn bytes_of_list(&self) -> u64 {
        FIXED_BYTES + self.table.bytes()
    }

    /// Tests the list and the later adds.
    fn test_both(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        match &self.added {
            Added::V1(chained) => {
                self.table.test(items, is_hashed, found);
                chained.mark_present(items, is_hashed, found);
            }
            Added::V2 { tail, .. } if tail.is_empty() => self.table.test(items, is_hashed, found),
            Added::V2 { tail, .. } => {
                let list = |hashes: Items, found: &mut [bool]| self.table.test(hashes, true, found);
                tail::test(tail, Some(&list), self.hasher(is_hashed), items, found);
            }
        }
    }
}

impl Query for Frozen {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        self.test_both(items, false, found);
    }

    fn hashing(&self) -> Option<Hashing> {
        Some(match &self.added {
            Added::V1(chained) => chained.hashing(&self.table),
            Added::V2 { .. } => Hashing::Narrow(self.table.seed()),
        })
    }

    fn test_hashed(&self, hashes: Items, _now: u64, found: &mut [bool]) {
        self.test_both(hashes, true, found);
    }

    fn guard(&self) -> Option<Guard> {
        match self.added {
            Added::V1(_) => None,
            Added::V2 { guard, .. } => guard,
        }
    }

    fn is_ready(&self) -> bool {
        !self.guard().is_some_and(Guard::is_in_doubt)
    }

    fn stats(&self, _now: u64) -> Stats {
        let gauges = self.gauges();
        let of_added = match &self.added {
            Added::V1(chained) => chained.chain.as_ref().map_or(0.0, |chain| chain.error_now()),
            Added::V2 { tail, .. } => tail.error_now(self.precision()),
        };
        Stats {
            capacity: gauges.capacity,
            items: gauges.items,
            layers: gauges.layers as usize,
            error_target: self.table.error(),
            error_now: either([self.table.rate(), of_added]),
            details: vec![
                ("expansion", DEFAULT_EXPANSION.into()),
                ("seed", self.table.seed()),
                ("rebuilding", 0),
                ("ready", self.is_ready().into()),
                ("previous_items", 0),
                ("guard", self.guard().is_some().into()),
                ("frozen_items", self.table.items()),
            ],
        }
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }
}

impl Insert for Frozen {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let (other_bytes, hasher) = (self.bytes_of_list(), self.hasher(how.is_hashed));
        let growth = Growth { precision: self.precision(), budget: how.budget, other_bytes };
        match &mut self.added {
            Added::V1(chained) => chained.add(&self.table, items, outcomes, how, other_bytes),
            Added::V2 { tail, .. } => {
                let list = |hashes: Items, found: &mut [bool]| self.table.test(hashes, true, found);
                tail::add(tail, Some(&list), hasher, items, outcomes, &growth)
            }
        }
    }

    fn next_region(&self, new_items: u64, _now: u64) -> Option<Extent> {
        match &self.added {
            Added::V1(chained) => chained.next_region(&self.table, new_items),
            Added::V2 { .. } => None,
        }
    }

    fn recount(&mut self) -> bool {
        match &mut self.added {
            Added::V1(Chained { chain: Some(chain), .. }) => {
                layer::recount(chain.body.layers_mut())
            }
            _ => false,
        }
    }

    fn reset(&mut self) {
        let (bytes, emptied) = (self.bytes(), self.table.emptied());
        let list = replace(&mut self.table, emptied);
        match &mut self.added {
            Added::V1(chained) => {
                // A filter is usually reset to be filled again, so the next chain has room for the
                // list.
                chained.room = chained.room.max(list.items());
                discard((list, chained.chain.take()), bytes);
            }
            Added::V2 { tail, .. } => discard((list, take(tail)), bytes),
        }
        self.stamp.renew();
    }

    fn keeps_a_region_at_reset(&self) -> bool {
        false
    }

    fn set_guard(&mut self, state: Guard) -> Result<(), Refusal> {
        let Added::V2 { guard, .. } = &mut self.added else { return Err(Refusal::CannotGrow) };
        *guard = Some(state);
        Ok(())
    }
}

impl Layered for Frozen {
    fn settings(&self) -> Settings {
        let capacity = match &self.added {
            Added::V1(chained) => self.table.items() + chained.room,
            Added::V2 { .. } => self.table.items(),
        };
        let (error, seed) = (self.table.error(), self.table.seed());
        Settings { error, capacity, expansion: DEFAULT_EXPANSION, seed }
    }

    fn layer_reports(&self) -> Vec<LayerReport> {
        let mut reports = vec![LayerReport {
            bytes: self.table.extent().len,
            hashes: self.table.widest().into(),
            hash_width: u64::BITS,
            capacity: self.table.items(),
            count: self.table.items(),
            error: self.table.rate(),
        }];
        match &self.added {
            Added::V1(Chained { chain: Some(chain), .. }) => reports.extend(chain.layer_reports()),
            Added::V2 { tail, .. } if !tail.is_empty() => {
                reports.push(LayerReport::of_tail(tail, self.table.rate_for_adds()));
            }
            _ => {}
        }
        reports
    }

    fn cardinality(&self) -> u64 {
        self.gauges().items
    }
}
