//! A Bloom filter in RedisBloom's format: the same hashing, sizing and growth, bit for bit.
//!
//! A layer is one bit array, and an item's positions in it are `(a + i·b) mod bits` for two
//! MurmurHash values. Each layer has half the error of the one before.

mod layer;
mod probe;

use serde::{Deserialize, Serialize};

pub use layer::ClassicLayer;

use super::{LayerReport, Layered, Settings};
use crate::filter::buffer::{Buffer, Extent};
use crate::filter::storage::require;
use crate::filter::{Adding, Budget, Filter, Items, Outcome, Refusal, Refused, Stamp, Stats};
use crate::filter::{Storage, Vacancy, either, keep_first, push_exact, total};

const EXACT_SIZING: u32 = 1;
const WIDE_HASH: u32 = 4;
const NON_SCALING: u32 = 8;

/// Halving takes any rate to zero within 1,075 layers.
const MOST_LAYERS: usize = 2048;

#[derive(Default, Serialize, Deserialize)]
pub struct ClassicBloom {
    pub flags: u32,
    pub expansion: u32,
    pub layers: Box<[ClassicLayer]>,
    #[serde(skip)]
    stamp: Stamp,
}

impl ClassicBloom {
    /// `expansion` is stored even where the filter does not scale.
    pub fn skeleton(
        error: f64,
        capacity: u64,
        expansion: u16,
        scales: bool,
    ) -> Result<Self, Refusal> {
        let flags = EXACT_SIZING | WIDE_HASH | if scales { 0 } else { NON_SCALING };
        let first = ClassicLayer::sized(capacity, if scales { error / 2.0 } else { error }, flags)?;
        Ok(Self::from_parts(flags, expansion.into(), vec![first]))
    }

    pub fn from_parts(flags: u32, expansion: u32, layers: Vec<ClassicLayer>) -> Self {
        Self { flags, expansion, layers: layers.into(), stamp: Stamp::default() }
    }

    pub(super) fn has_wide_hash(&self) -> bool {
        self.flags & WIDE_HASH != 0
    }

    fn scales(&self) -> bool {
        self.flags & NON_SCALING == 0
    }

    fn grow(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        if !self.scales() {
            return Err(Refusal::Full);
        } else if self.layers.len() == MOST_LAYERS {
            return Err(Refusal::CannotGrow);
        }
        let newest = self.layers.last().expect("a layer");
        let capacity = newest.capacity.saturating_mul(self.expansion.into());
        let mut next = ClassicLayer::sized(capacity, newest.error / 2.0, self.flags)?;
        next.validate(self.flags).map_err(|_| Refusal::CannotGrow)?;
        next.array = self.allocate_more(Extent::flat(next.bytes), budget)?;
        push_exact(&mut self.layers, next);
        Ok(())
    }
}

impl Filter for ClassicBloom {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        probe::test(&self.layers, self.has_wide_hash(), items, found);
    }

    fn add(&mut self, items: Items, how: &Adding, outcomes: &mut [Outcome]) -> Result<(), Refused> {
        let (wide, mut done) = (self.has_wide_hash(), 0);
        while let Err(full) =
            probe::fill(&mut self.layers, wide, &items[done..], &mut outcomes[done..])
        {
            done += full.at;
            self.grow(how.budget).map_err(|why| why.at(done))?;
        }
        Ok(())
    }

    fn stats(&self, _now: u64) -> Stats {
        let settings = self.settings();
        Stats {
            capacity: total(self.layers.iter().map(|layer| layer.capacity)),
            items: self.cardinality(),
            layers: self.layers.len(),
            error_target: settings.error,
            error_now: either(self.layers.iter().map(ClassicLayer::error_now)),
            details: vec![
                ("expansion", settings.expansion.into()),
                ("rebuilding", 0),
                ("ready", 1),
            ],
        }
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.layers, bytes);
        let first = &mut self.layers[0];
        first.array.clear(std::mem::take(&mut first.count));
        self.stamp.renew();
    }
}

impl Layered for ClassicBloom {
    fn settings(&self) -> Settings {
        let ClassicLayer { error, capacity, .. } = self.layers[0];
        // Filters from before exact sizing gave their first layer the whole rate.
        let halved = self.scales() && self.flags & EXACT_SIZING != 0;
        let error = if halved { (error * 2.0).min(1.0) } else { error };
        let expansion = if self.scales() { self.expansion.min(u16::MAX.into()) as u16 } else { 0 };
        Settings { error, capacity, expansion, seed: 0 }
    }

    fn layer_reports(&self) -> Vec<LayerReport> {
        let hash_width = if self.has_wide_hash() { 64 } else { 32 };
        let report = |&ClassicLayer { bytes, hashes, capacity, count, error, .. }| LayerReport {
            bytes,
            hashes,
            hash_width,
            capacity,
            count,
            error,
        };
        self.layers.iter().map(report).collect()
    }

    fn cardinality(&self) -> u64 {
        total(self.layers.iter().map(|layer| layer.count))
    }
}

impl Storage for ClassicBloom {
    fn regions(&self) -> Vec<&Buffer> {
        self.layers.iter().map(|layer| &layer.array).collect()
    }

    fn vacancies(&mut self) -> Vec<Vacancy<'_>> {
        let layers = self.layers.iter_mut();
        layers.map(|it| Vacancy { extent: Extent::flat(it.bytes), buffer: &mut it.array }).collect()
    }

    /// As RedisBloom's `BF.INFO` counts it.
    fn bytes(&self) -> u64 {
        total(self.layers.iter().map(|layer| layer.bytes + 64)).saturating_add(32)
    }

    fn validate(&self) -> Result<(), &'static str> {
        require(self.flags < 2 * NON_SCALING, "unknown flags")?;
        let layers = self.layers.len();
        require((1..=MOST_LAYERS).contains(&layers), "the number of layers is out of range")?;
        self.layers.iter().try_for_each(|layer| layer.validate(self.flags))
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    fn bookkeeping(&self) -> Vec<*const u8> {
        vec![self.layers.as_ptr().cast()]
    }
}
