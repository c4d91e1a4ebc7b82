//! The native Bloom filter: a chain of layers and, during a rebuild, the contents set aside.

use serde::{Deserialize, Serialize};

use super::{Chain, ClassicBloom, LayerReport, Layered, Settings, layer, probe};
use crate::filter::buffer::{Buffer, discard};
use crate::filter::storage::require;
use crate::filter::{Adding, Filter, Items, Outcome, Refusal, Refused, Stamp, Stats};
use crate::filter::{Storage, Vacancy, either};

#[derive(Serialize, Deserialize)]
pub struct Bloom {
    pub(super) chain: Chain,
    previous: Option<Box<Previous>>,
}

/// What a key held when its rebuild began. Reads still test it; adds no longer reach it.
#[derive(Serialize, Deserialize)]
pub enum Previous {
    /// The key did not exist, so the filter knows nothing until the rebuild is committed.
    Missing,
    /// The filter was reset since.
    Cleared,
    Native(Chain),
    Classic(ClassicBloom),
}

impl Previous {
    fn test(&self, items: Items, found: &mut [bool]) {
        match self {
            Self::Missing | Self::Cleared => found.fill(false),
            Self::Native(chain) => chain.test(items, found),
            Self::Classic(classic) => classic.test(items, 0, found),
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Missing | Self::Cleared => 0,
            Self::Native(chain) => layer::bytes(&chain.layers),
            Self::Classic(classic) => classic.bytes(),
        }
    }

    fn error_now(&self) -> f64 {
        match self {
            Self::Missing | Self::Cleared => 0.0,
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

    /// Makes this filter, which is fresh, the start of a rebuild.
    pub fn begin_rebuild(&mut self, previous: Previous) {
        self.previous = Some(Box::new(previous));
    }

    /// Takes the contents of a filter that is about to be replaced by its rebuild.
    pub fn take_chain(&mut self) -> Chain {
        std::mem::take(&mut self.chain)
    }

    /// Drops the old contents. False if there is no rebuild.
    pub fn commit_rebuild(&mut self) -> bool {
        let Some(previous) = self.previous.take() else { return false };
        let bytes = previous.bytes();
        discard(previous, bytes);
        self.chain.stamp.renew();
        true
    }

    fn bytes_beside_layers(previous: Option<&Previous>) -> u64 {
        previous.map_or(0, Previous::bytes).saturating_add(size_of::<Self>() as u64)
    }
}

impl Filter for Bloom {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        self.chain.test(items, found);
        if let Some(previous) = &self.previous {
            let mut before = vec![false; items.len()];
            previous.test(items, &mut before);
            found.iter_mut().zip(before).for_each(|(found, before)| *found |= before);
        }
    }

    fn add(&mut self, items: Items, how: &Adding, outcomes: &mut [Outcome]) -> Result<(), Refused> {
        let previous = self.previous.as_deref();
        let added =
            self.chain.add(items, outcomes, how.budget, || Self::bytes_beside_layers(previous));
        if let Some(previous) = previous {
            let done = added.map_or_else(|refused| refused.at, |()| items.len());
            probe::note_repeats(&items[..done], outcomes, |items, found| {
                previous.test(items, found)
            });
        }
        added
    }

    fn stats(&self, _now: u64) -> Stats {
        let mut stats = self.chain.stats();
        let before = self.previous.as_deref().map_or(0.0, Previous::error_now);
        stats.error_now = either([stats.error_now, before]);
        stats.details.push(("rebuilding", self.is_rebuilding().into()));
        stats.details.push(("ready", self.is_ready().into()));
        stats
    }

    fn reset(&mut self) {
        self.chain.reset();
        if self.is_ready() && self.commit_rebuild() {
            self.begin_rebuild(Previous::Cleared);
        }
    }

    fn is_ready(&self) -> bool {
        !matches!(self.previous.as_deref(), Some(Previous::Missing))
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

/// The old contents come first, so that growth only ever appends to a dump in progress.
impl Storage for Bloom {
    fn regions(&self) -> Vec<&Buffer> {
        let mut regions = match self.previous.as_deref() {
            Some(Previous::Native(old)) => old.layers.iter().map(|layer| &layer.bits).collect(),
            Some(Previous::Classic(old)) => old.regions(),
            _ => Vec::new(),
        };
        regions.extend(self.chain.layers.iter().map(|layer| &layer.bits));
        regions
    }

    fn vacancies(&mut self) -> Vec<Vacancy<'_>> {
        let mut vacancies = match self.previous.as_deref_mut() {
            Some(Previous::Native(old)) => old.layers.iter_mut().map(|it| it.vacancy()).collect(),
            Some(Previous::Classic(old)) => old.vacancies(),
            _ => Vec::new(),
        };
        vacancies.extend(self.chain.layers.iter_mut().map(|layer| layer.vacancy()));
        vacancies
    }

    fn bytes(&self) -> u64 {
        let beside = Self::bytes_beside_layers(self.previous.as_deref());
        beside.saturating_add(layer::bytes(&self.chain.layers))
    }

    fn validate(&self) -> Result<(), &'static str> {
        self.chain.validate()?;
        let grows = self.settings().expansion > 0;
        require(grows || !self.is_rebuilding(), "a rebuild's filter does not grow")?;
        match self.previous.as_deref() {
            Some(Previous::Native(old)) => old.validate(),
            Some(Previous::Classic(old)) => old.validate(),
            _ => Ok(()),
        }
    }

    fn stamp(&self) -> &Stamp {
        &self.chain.stamp
    }

    fn bookkeeping(&self) -> Vec<*const u8> {
        let mut blocks = match self.previous.as_deref() {
            Some(Previous::Native(old)) => vec![old.layers.as_ptr().cast()],
            Some(Previous::Classic(old)) => old.bookkeeping(),
            _ => Vec::new(),
        };
        blocks.extend(self.previous.as_deref().map(|it| std::ptr::from_ref(it).cast::<u8>()));
        blocks.push(self.chain.layers.as_ptr().cast());
        blocks
    }
}
