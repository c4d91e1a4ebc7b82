//! The contents of a native Bloom filter, and how they grow.
//!
//! A V1 filter is a chain of ever larger layers. A V2 filter has at most V1's first layer, its
//! *base*, and an elastic *tail* that takes every other add.

use super::body::Body;
use crate::base::budget::{Budget, Refusal, Refused, total};
use crate::base::buffer::Extent;
use crate::base::hash::{Hasher, MIN_NARROW_RATE};
use crate::base::pipeline::Items;
use crate::base::sizing::{self, Growth, require};
use crate::codec::stamp::Stamp;
use crate::codec::value::Gauges;
use crate::elastic::{self, Elastic, Precision};
use crate::filter::layered::{LayerReport, Settings};
use crate::filter::layers::layer::{self, Layer};
use crate::filter::layers::probe;
use crate::filter::stack::either;
use crate::filter::tail;
use crate::filter::traits::{AddOptions, Outcome};

/// The lowest rate of a V2 filter. Below it a filter needs the 128-bit hash, which a tail does not
/// use.
pub const MIN_V2_RATE: f64 = MIN_NARROW_RATE;
/// The expansion of a V1 filter that names none. A V2 filter reports it too.
pub const DEFAULT_EXPANSION: u16 = 2;
/// The capacity of a V1 filter that names none.
pub const DEFAULT_CAPACITY: u64 = 100;

#[derive(Default)]
pub struct Chain {
    pub(super) error: f64,
    pub(super) expansion: u16,
    pub(super) seed: u64,
    pub(in crate::filter::bloom) body: Body,
    pub(in crate::filter::bloom) stamp: Stamp,
}

impl Chain {
    /// Returns the skeleton of a V1 filter.
    pub fn skeleton(settings: Settings) -> Result<Self, Refusal> {
        let Settings { error, capacity, expansion, seed } = settings;
        let mut chain =
            Self { error: sizing::clamp_rate(error), expansion, seed, ..Self::default() };
        let layer = Layer::sized(capacity, chain.growth().error_of(0))?;
        chain.body = Body::Single { layer, is_v2: false };
        Ok(chain)
    }

    /// Returns the skeleton of a V2 filter, which has a base unless the capacity is 0. The rate
    /// must be at least [`MIN_V2_RATE`].
    #[inline]
    pub fn v2_skeleton(error: f64, capacity: u64, seed: u64) -> Result<Self, Refusal> {
        assert!(error >= MIN_V2_RATE, "the rate is too low for V2");
        let (error, expansion) = (sizing::clamp_rate(error), DEFAULT_EXPANSION);
        let mut chain = Self { error, expansion, seed, ..Self::default() };
        let base = (capacity > 0).then(|| Layer::sized(capacity, chain.growth().error_of(0)));
        chain.body = Body::v2(base.transpose()?);
        Ok(chain)
    }

    #[inline]
    pub(in crate::filter::bloom) fn hasher(&self) -> Hasher {
        Hasher::new(self.seed, self.error)
    }

    fn growth(&self) -> Growth {
        Growth { error: self.error, expansion: self.expansion }
    }

    /// Returns the part of a V2 filter's rate that its tail gets. A base takes the other half.
    #[inline]
    fn tail_error(&self) -> f64 {
        if self.body.layers().is_empty() { self.error } else { self.error / 2.0 }
    }

    #[inline]
    pub(super) fn precision(&self) -> Precision {
        Precision::for_rate(self.tail_error())
    }

    /// Returns the tail if it counts as a layer, which an empty one beside a base does not.
    #[inline]
    fn tail_in_use(&self) -> Option<&Elastic> {
        self.body.tail().filter(|tail| self.body.layers().is_empty() || !tail.is_empty())
    }

    /// Returns the skeleton of a V1 filter's next layer.
    pub(super) fn next_layer(&self) -> Result<Layer, Refusal> {
        let (layers, growth) = (self.body.layers(), self.growth());
        let capacity =
            layers[layers.len() - 1].capacity.saturating_mul(growth.factor(layers.len())?);
        Layer::sized(capacity, growth.error_of(layers.len()))
    }

    pub fn next_region(&self, new_items: u64) -> Option<Extent> {
        let is_outgrown = !self.body.layers().last()?.has_room_for(new_items);
        let grows = is_outgrown && self.body.tail().is_none();
        Some(grows.then(|| self.next_layer())?.ok()?.geometry.extent())
    }

    #[inline]
    pub fn test(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        let (layers, hasher) = (self.body.layers(), self.hasher().given(is_hashed));
        let Some(tail) = self.tail_in_use() else {
            return probe::test(layers, hasher, items, found);
        };
        let base = |hashes: Items, found: &mut [bool]| {
            probe::test(layers, hasher.given(true), hashes, found)
        };
        tail::test(tail, (!layers.is_empty()).then_some(&base), hasher, items, found);
    }

    /// Adds the items in order. `other_bytes` is the size of everything else that the key holds.
    #[inline]
    pub fn add(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
        &AddOptions { budget, is_hashed, .. }: &AddOptions,
        other_bytes: u64,
    ) -> Result<(), Refused> {
        let hasher = self.hasher().given(is_hashed);
        if self.body.tail().is_none() {
            let grow = |chain: &mut Self| chain.add_layer(budget, other_bytes);
            return probe::add(self, hasher, items, outcomes, |it| it.body.layers_mut(), grow);
        }
        // Once the tail has an item, the base takes no more, or an item could be counted in both.
        let (outgrows_base, mut done) = (self.tail_in_use().is_none(), 0);
        if outgrows_base {
            let Err(full) = probe::fill(self.body.layers_mut(), hasher, items, outcomes) else {
                return Ok(());
            };
            done = full.at;
        }
        let precision = self.precision();
        let (layers, tail) = self.body.base_and_tail().map_err(|why| why.at(done))?;
        let growth =
            elastic::Growth { precision, budget, other_bytes: other_bytes + layer::bytes(layers) };
        let base = |hashes: Items, found: &mut [bool]| {
            probe::test(layers, hasher.given(true), hashes, found)
        };
        let base: tail::Base = (!layers.is_empty()).then_some(&base);
        let added = tail::add(tail, base, hasher, &items[done..], &mut outcomes[done..], &growth);
        if outgrows_base && !tail.is_empty() {
            budget.note_growth();
        }
        added.map_err(|refused| refused.why.at(done + refused.at))
    }

    fn add_layer(&mut self, budget: &dyn Budget, other_bytes: u64) -> Result<(), Refusal> {
        let mut next = self.next_layer()?;
        next.allocate(self.body.bytes() + other_bytes, 0, budget)?;
        self.body.push(next)?;
        budget.note_growth();
        Ok(())
    }

    pub fn reset(&mut self) {
        self.body.shrink();
        if let [first] = self.body.layers_mut() {
            first.bits.clear(std::mem::take(&mut first.count));
        }
        self.stamp.renew();
    }

    pub fn settings(&self) -> Settings {
        let capacity = self.body.layers().first().map_or(0, |layer| layer.capacity);
        Settings { error: self.error, capacity, expansion: self.expansion, seed: self.seed }
    }

    /// Returns the gauges, in which the bytes are those of the layers and the tail alone.
    #[inline(always)]
    pub fn gauges(&self) -> Gauges {
        let (tail, items) = (self.tail_in_use(), self.body.items());
        let of_layers = self.body.layers().iter().map(|layer| layer.capacity);
        let capacity = total(of_layers.chain(tail.map(Elastic::capacity)));
        let layers = self.body.layers().len() as u64 + u64::from(tail.is_some());
        let is_full = self.expansion == 0 && items >= capacity;
        Gauges { bytes: self.body.bytes(), items, layers, capacity, is_full, ..Gauges::default() }
    }

    pub fn error_now(&self) -> f64 {
        let of_tail = self.body.tail().map_or(0.0, |tail| tail.error_now(self.precision()));
        either([layer::error_now(self.body.layers()), of_tail])
    }

    pub fn layer_reports(&self) -> Vec<LayerReport> {
        let report = |(index, layer): (usize, &Layer)| LayerReport {
            bytes: layer.geometry.extent().len,
            hashes: u32::from(layer.geometry.parts) * u32::from(layer.geometry.probes),
            hash_width: self.hasher().width(),
            capacity: layer.capacity,
            count: layer.count,
            error: if self.expansion == 0 { self.error } else { self.growth().error_of(index) },
        };
        let tail = self.tail_in_use().map(|tail| LayerReport::of_tail(tail, self.tail_error()));
        self.body.layers().iter().enumerate().map(report).chain(tail).collect()
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        let layers = self.body.layers();
        if self.body.tail().is_some() {
            require(self.error >= MIN_V2_RATE, "the error rate is too low for V2")?;
            sizing::validate_rate(self.error)?;
        } else {
            self.growth().validate(layers.len())?;
        }
        layers.iter().try_for_each(Layer::validate)
    }
}
