//! The native Bloom filter, in format V1 or V2.

mod body;
mod chain;
mod codec;
mod parallel;
mod plan;
mod previous;
mod rebuild;

use body::Body;
pub use chain::{Chain, DEFAULT_CAPACITY, DEFAULT_EXPANSION, MIN_V2_RATE};
pub use plan::Plan;
use previous::Previous;

use crate::base::budget::{Refusal, Refused, boxed};
use crate::base::buffer::Extent;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::filter::guard::Guard;
use crate::filter::layered::{
    LayerReport, Layered, MergeError, Mergeable, Part, PartMut, Settings, Shape,
};
use crate::filter::layers::{layer, probe};
use crate::filter::stack::either;
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Stats, test_as_batch};

/// The bytes that a filter reports in addition to its contents. Replies show the size, so this is a
/// constant and must not change with the struct.
const FIXED_BYTES: u64 = 48;

pub struct Bloom {
    chain: Chain,
    extras: Option<Box<Extras>>,
}

/// The state of a rebuild or a guard. Few filters have any, so it is boxed to keep the others
/// small.
#[derive(Default)]
struct Extras {
    /// The old contents, during a rebuild.
    previous: Option<Previous>,
    guard: Option<Guard>,
}

impl Bloom {
    /// Returns the skeleton of a V1 filter.
    pub fn skeleton(settings: Settings) -> Result<Self, Refusal> {
        Ok(Self { chain: Chain::skeleton(settings)?, extras: None })
    }

    /// Returns the skeleton of a V2 filter, which has a base unless the capacity is 0. The rate
    /// must be at least [`MIN_V2_RATE`].
    #[inline]
    pub fn v2_skeleton(error: f64, capacity: u64, seed: u64) -> Result<Self, Refusal> {
        Ok(Self { chain: Chain::v2_skeleton(error, capacity, seed)?, extras: None })
    }

    #[inline]
    fn previous(&self) -> Option<&Previous> {
        self.extras.as_ref()?.previous.as_ref()
    }

    fn previous_mut(&mut self) -> Option<&mut Previous> {
        self.extras.as_mut()?.previous.as_mut()
    }

    /// Returns the extras, after allocating them if there are none yet.
    fn extras_mut(&mut self) -> Result<&mut Extras, Refusal> {
        let extras = self.extras.take().map_or_else(|| boxed(Extras::default()), Ok)?;
        Ok(self.extras.insert(extras))
    }

    /// Tests the fresh contents and, during a rebuild, the old ones.
    #[inline(always)]
    fn test_both(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        self.chain.test(items, is_hashed, found);
        if let Some(previous) = self.previous() {
            let test_older =
                |items: Items, found: &mut [bool]| previous.test(items, is_hashed, found);
            probe::with_older(items, found, test_older, |found| *found = true);
        }
    }

    #[inline]
    fn bytes_beside_chain(&self) -> u64 {
        self.previous().map_or(0, Previous::bytes).saturating_add(FIXED_BYTES)
    }
}

impl Query for Bloom {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        self.test_both(items, false, found);
    }

    /// A mirror's lookups come this way, and most of their time would go to setting up a batch.
    fn test_one(&self, item: &[u8], now: u64) -> bool {
        let hasher = self.chain.hasher();
        match (&self.chain.body, self.previous()) {
            (Body::Single { layer, .. }, None) => probe::test_one(layer, hasher, item),
            (Body::Tail(tail), None) => tail.contains(hasher.hash_narrow(item).low),
            _ => test_as_batch(self, item, now),
        }
    }

    fn hashing(&self) -> Option<Hashing> {
        Some(self.chain.hasher().into())
    }

    fn can_test_hashed(&self) -> bool {
        self.previous().is_none_or(|previous| previous.takes(self.chain.hasher().into()))
    }

    fn test_hashed(&self, hashes: Items, _now: u64, found: &mut [bool]) {
        self.test_both(hashes, true, found);
    }

    fn guard(&self) -> Option<Guard> {
        self.extras.as_ref()?.guard
    }

    fn stats(&self, _now: u64) -> Stats {
        let (gauges, chain) = (self.chain.gauges(), &self.chain);
        Stats {
            capacity: gauges.capacity,
            items: gauges.items,
            layers: gauges.layers as usize,
            error_target: chain.error,
            error_now: either([
                chain.error_now(),
                self.previous().map_or(0.0, Previous::error_now),
            ]),
            details: vec![
                ("expansion", chain.expansion.into()),
                ("seed", chain.seed),
                ("rebuilding", self.is_rebuilding().into()),
                ("ready", self.is_ready().into()),
                ("previous_items", self.previous_items()),
                ("guard", self.guard().is_some().into()),
            ],
        }
    }

    fn is_ready(&self) -> bool {
        self.previous().is_none_or(Previous::is_known)
            && !self.guard().is_some_and(Guard::is_in_doubt)
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }
}

impl Insert for Bloom {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let other_bytes = self.bytes_beside_chain();
        let added = self.chain.add(items, outcomes, how, other_bytes);
        if let Some(previous) = self.previous().filter(|_| !how.is_hashed || self.can_test_hashed())
        {
            let done = added.map_or_else(|refused| refused.at, |()| items.len());
            probe::note_repeats(&items[..done], outcomes, |items, found| {
                previous.test(items, how.is_hashed, found)
            });
        }
        added
    }

    fn next_region(&self, new_items: u64, _now: u64) -> Option<Extent> {
        self.chain.next_region(new_items)
    }

    fn recount(&mut self) -> bool {
        layer::recount(self.chain.body.layers_mut())
    }

    fn reset(&mut self) {
        self.chain.reset();
        self.clear_previous();
    }

    fn keeps_a_region_at_reset(&self) -> bool {
        !self.chain.body.layers().is_empty()
    }

    fn set_guard(&mut self, guard: Guard) -> Result<(), Refusal> {
        self.extras_mut()?.guard = Some(guard);
        Ok(())
    }

    fn mergeable(&mut self) -> Option<&mut dyn Mergeable> {
        Some(self)
    }
}

impl Layered for Bloom {
    fn settings(&self) -> Settings {
        self.chain.settings()
    }

    fn layer_reports(&self) -> Vec<LayerReport> {
        self.chain.layer_reports()
    }

    fn cardinality(&self) -> u64 {
        self.chain.body.items()
    }
}

impl Mergeable for Bloom {
    fn sole_part(&self) -> Result<Part<'_>, MergeError> {
        let chain = &self.chain;
        match (chain.body.layers(), chain.body.tail()) {
            _ if self.is_rebuilding() => Err(MergeError::Rebuilding),
            ([], Some(table)) => {
                Ok(Part::Tail { seed: chain.seed, precision: chain.precision(), table })
            }
            ([layer], tail) if tail.is_none_or(|tail| tail.is_empty()) => {
                let shape = Shape::Native { hasher: chain.hasher(), geometry: layer.geometry };
                Ok(Part::Layer(shape, &layer.bits))
            }
            _ => Err(MergeError::SeveralLayers),
        }
    }

    fn sole_part_mut(&mut self) -> PartMut<'_> {
        match &mut self.chain.body {
            Body::Tail(tail) => PartMut::Tail(tail),
            body => {
                let layer = &mut body.layers_mut()[0];
                PartMut::Layer { bits: &mut layer.bits, count: &mut layer.count }
            }
        }
    }

    fn forget_source(&mut self) {
        self.chain.body.layers_mut().iter_mut().for_each(|layer| layer.count = 0);
        self.extras = None;
    }
}
