//! The native Bloom filter: a chain of layers and, during a rebuild, the contents set aside.

mod chain;
mod codec;
mod parallel;

pub use chain::Chain;

use super::classic::ClassicBloom;
use super::layered::{LayerReport, Layered, Settings};
use crate::base::budget::{Refusal, Refused, boxed};
use crate::base::buffer::{Extent, discard};
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::value::Value;
use crate::filter::layers::{layer, probe};
use crate::filter::stack::either;
use crate::filter::traits::{AddOptions, FilterValue, Insert, Outcome, Query, Stats};

/// What a filter counts for beside its layers. Replies show it, so it does not follow the struct.
const FIXED_BYTES: u64 = 48;

pub struct Bloom {
    pub(super) chain: Chain,
    previous: Option<Box<Previous>>,
}

/// What a key held when its rebuild began. Reads still test it; adds no longer reach it.
pub enum Previous {
    /// The key did not exist, so the filter knows nothing until the rebuild is committed.
    Missing,
    /// The filter was reset since.
    Cleared,
    Native(Chain),
    Classic(ClassicBloom),
    /// As `Missing`, where the key was made to stand in for a list that is being loaded.
    Placeholder,
}

impl Previous {
    fn test(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => found.fill(false),
            Self::Native(chain) => chain.test(items, is_hashed, found),
            Self::Classic(classic) if is_hashed => classic.test_hashed(items, 0, found),
            Self::Classic(classic) => classic.test(items, 0, found),
        }
    }

    fn takes(&self, hashing: Hashing) -> bool {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => true,
            Self::Native(chain) => Hashing::from(chain.hasher()) == hashing,
            Self::Classic(classic) => classic.hashing() == Some(hashing),
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => 0,
            Self::Native(chain) => layer::bytes(&chain.layers),
            Self::Classic(classic) => classic.bytes(),
        }
    }

    fn items(&self) -> u64 {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => 0,
            Self::Native(chain) => layer::count(&chain.layers),
            Self::Classic(classic) => classic.cardinality(),
        }
    }

    fn error_now(&self) -> f64 {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => 0.0,
            Self::Native(chain) => layer::error_now(&chain.layers),
            Self::Classic(classic) => classic.stats(0).error_now,
        }
    }
}

impl From<Chain> for Bloom {
    fn from(chain: Chain) -> Self {
        Self { chain, previous: None }
    }
}

impl Bloom {
    pub fn skeleton(settings: Settings) -> Result<Self, Refusal> {
        Chain::skeleton(settings).map(Self::from)
    }

    pub fn is_rebuilding(&self) -> bool {
        self.previous.is_some()
    }

    /// Makes this filter, which is fresh, the start of a rebuild of what a key holds. If that is a
    /// filter, its contents are taken, and it can only be replaced; a failure leaves it as it was.
    pub fn begin_rebuild(
        &mut self,
        old: Option<&mut (dyn FilterValue + 'static)>,
    ) -> Result<(), Refusal> {
        let previous = self.previous.insert(boxed(Previous::Missing)?);
        if let Some(old) = old {
            **previous = match old.downcast_mut::<Self>() {
                Some(native) => Previous::Native(std::mem::take(&mut native.chain)),
                None => Previous::Classic(std::mem::take(old.downcast_mut().expect("Bloom"))),
            };
        }
        Ok(())
    }

    /// Marks this fresh filter as standing in for a list that is being loaded. It is not ready, and
    /// behaves as the rebuild of a missing key.
    pub fn make_placeholder(&mut self) -> Result<(), Refusal> {
        self.previous = Some(boxed(Previous::Placeholder)?);
        Ok(())
    }

    pub fn is_placeholder(&self) -> bool {
        matches!(self.previous.as_deref(), Some(Previous::Placeholder))
    }

    /// Returns the count of the contents that a rebuild has set aside.
    pub fn previous_items(&self) -> u64 {
        self.previous.as_deref().map_or(0, Previous::items)
    }

    /// Drops the old contents. False if there is no rebuild.
    pub fn commit_rebuild(&mut self) -> bool {
        let Some(previous) = self.previous.take() else { return false };
        let bytes = previous.bytes();
        discard(previous, bytes);
        self.chain.stamp.renew();
        true
    }

    /// Tests the fresh contents and, during a rebuild, the old ones.
    #[inline(always)]
    fn test_both(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        self.chain.test(items, is_hashed, found);
        if let Some(previous) = &self.previous {
            let test_older =
                |items: Items, found: &mut [bool]| previous.test(items, is_hashed, found);
            probe::with_older(items, found, test_older, |found| *found = true);
        }
    }

    fn bytes_beside_layers(previous: Option<&Previous>) -> u64 {
        previous.map_or(0, Previous::bytes).saturating_add(FIXED_BYTES)
    }
}

impl Query for Bloom {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        self.test_both(items, false, found);
    }

    fn hashing(&self) -> Option<Hashing> {
        Some(self.chain.hasher().into())
    }

    fn can_test_hashed(&self) -> bool {
        self.previous.as_ref().is_none_or(|previous| previous.takes(self.chain.hasher().into()))
    }

    fn test_hashed(&self, hashes: Items, _now: u64, found: &mut [bool]) {
        self.test_both(hashes, true, found);
    }

    fn stats(&self, _now: u64) -> Stats {
        let mut stats = self.chain.stats();
        let before = self.previous.as_deref().map_or(0.0, Previous::error_now);
        stats.error_now = either([stats.error_now, before]);
        stats.details.push(("rebuilding", self.is_rebuilding().into()));
        stats.details.push(("ready", self.is_ready().into()));
        stats.details.push(("previous_items", self.previous_items()));
        stats
    }

    fn is_ready(&self) -> bool {
        !matches!(self.previous.as_deref(), Some(Previous::Missing | Previous::Placeholder))
    }
}

impl Insert for Bloom {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let previous = self.previous.as_deref();
        let added = self.chain.add(items, outcomes, how, || Self::bytes_beside_layers(previous));
        if let Some(previous) = previous.filter(|_| !how.is_hashed || self.can_test_hashed()) {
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
        layer::recount(&mut self.chain.layers)
    }

    fn reset(&mut self) {
        self.chain.reset();
        if let Some(previous) = self.previous.as_deref_mut()
            && !matches!(previous, Previous::Missing | Previous::Placeholder)
        {
            let bytes = previous.bytes();
            discard(std::mem::replace(previous, Previous::Cleared), bytes);
        }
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
        layer::count(&self.chain.layers)
    }
}
