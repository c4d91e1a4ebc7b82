//! A Bloom filter in RedisBloom's format: the same hashing, sizing and growth, bit for bit.
//!
//! A layer is one bit array, and an item's positions in it are `(a + i·b) mod bits` for two
//! MurmurHash values. Each layer has half the error of the one before.

mod codec;
mod layer;
mod probe;

use layer::{ClassicLayer, EXACT_SIZING, NON_SCALING, WIDE_HASH};

use crate::base::budget::{Budget, Refusal, Refused, collected, shift, total};
use crate::base::buffer::Extent;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::regions::allocate_more;
use crate::codec::stamp::Stamp;
use crate::codec::value::Value;
use crate::filter::layered::{LayerReport, Layered, Mergeable, Settings};
use crate::filter::stack::{either, keep_first};
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Stats};

/// Halving takes any rate to zero within 1,075 layers.
const MAX_LAYERS: usize = 2048;

#[derive(Default)]
pub struct ClassicBloom {
    flags: u32,
    expansion: u32,
    pub(super) layers: Box<[ClassicLayer]>,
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
        let layers = collected([first].into_iter())?;
        Ok(Self { flags, expansion: expansion.into(), layers, stamp: Stamp::default() })
    }

    pub(super) fn has_wide_hash(&self) -> bool {
        self.flags & WIDE_HASH != 0
    }

    fn hasher(&self, is_given: bool) -> probe::Murmur {
        probe::Murmur { is_64_bit: self.has_wide_hash(), is_given }
    }

    fn scales(&self) -> bool {
        self.flags & NON_SCALING == 0
    }

    /// Clears the expansion of a filter that cannot grow, so that two such filters can be compared. It
    /// is stored but never used, and a RedisBloom replica may have stored another than its primary.
    pub fn clear_unused_expansion(&mut self) {
        if !self.scales() {
            self.expansion = 0;
        }
    }

    /// Stores an item in a filter that is full, at the cost of its rate.
    pub fn overfill(&mut self, item: &[u8]) -> Result<Outcome, Refusal> {
        let (newest, hasher, mut outcome) =
            (self.layers.len() - 1, self.hasher(false), [Outcome::Present]);
        let capacity = std::mem::replace(&mut self.layers[newest].capacity, u64::MAX);
        let stored = probe::fill(&mut self.layers, hasher, &[item], &mut outcome);
        self.layers[newest].capacity = capacity;
        stored.map(|()| outcome[0]).map_err(|refused| refused.why)
    }

    fn next_layer(&self) -> Result<ClassicLayer, Refusal> {
        if !self.scales() {
            return Err(Refusal::Full);
        } else if self.layers.len() == MAX_LAYERS {
            return Err(Refusal::CannotGrow);
        }
        let newest = self.layers.last().expect("a layer");
        let capacity = newest.capacity.saturating_mul(self.expansion.into());
        let next = ClassicLayer::sized(capacity, newest.error / 2.0, self.flags)?;
        next.validate(self.flags).map_err(|_| Refusal::CannotGrow)?;
        Ok(next)
    }

    fn grow(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        let mut next = self.next_layer()?;
        next.array = allocate_more(self, Extent::flat(next.bytes), budget)?;
        shift(&mut self.layers, 0, next)?;
        budget.note_growth();
        Ok(())
    }
}

impl Query for ClassicBloom {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        probe::test(&self.layers, self.hasher(false), items, found);
    }

    fn hashing(&self) -> Option<Hashing> {
        Some(if self.has_wide_hash() { Hashing::Murmur64 } else { Hashing::Murmur32 })
    }

    fn test_hashed(&self, hashes: Items, _now: u64, found: &mut [bool]) {
        probe::test(&self.layers, self.hasher(true), hashes, found);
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
                ("previous_items", 0),
                ("guard", 0),
            ],
        }
    }

    fn layered(&self) -> Option<&dyn Layered> {
        Some(self)
    }
}

impl Insert for ClassicBloom {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let (hasher, mut done) = (self.hasher(how.is_hashed), 0);
        while let Err(full) =
            probe::fill(&mut self.layers, hasher, &items[done..], &mut outcomes[done..])
        {
            done += full.at;
            match full.why {
                Refusal::Full => self.grow(how.budget).map_err(|why| why.at(done))?,
                why => return Err(why.at(done)),
            }
        }
        Ok(())
    }

    fn next_region(&self, new_items: u64, _now: u64) -> Option<Extent> {
        let newest = self.layers.last()?;
        let grows = newest.count.saturating_add(new_items) > newest.capacity;
        Some(Extent::flat(grows.then(|| self.next_layer())?.ok()?.bytes))
    }

    fn recount(&mut self) -> bool {
        let newest = self.layers.last_mut().expect("a layer");
        let fuller = newest.occupancy().fuller_count(&newest.array, newest.count, newest.capacity);
        newest.count = fuller.unwrap_or(newest.count);
        fuller.is_some()
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.layers, bytes);
        let first = &mut self.layers[0];
        first.array.clear(std::mem::take(&mut first.count));
        self.stamp.renew();
    }

    fn mergeable(&mut self) -> Option<&mut dyn Mergeable> {
        Some(self)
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
