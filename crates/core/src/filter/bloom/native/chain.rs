//! A native Bloom filter's layers, and how they grow.

use crate::base::budget::{Refusal, Refused, shift, total};
use crate::base::buffer::Extent;
use crate::base::hash::Hasher;
use crate::base::pipeline::Items;
use crate::base::sizing::{self, Growth};
use crate::codec::stamp::Stamp;
use crate::codec::value::Gauges;
use crate::filter::bloom::layered::{LayerReport, Settings};
use crate::filter::layers::layer::{self, Layer};
use crate::filter::layers::probe;
use crate::filter::stack::keep_first;
use crate::filter::traits::{AddOptions, Outcome, Stats};

#[derive(Default)]
pub struct Chain {
    pub(super) error: f64,
    pub(super) expansion: u16,
    pub(super) seed: u64,
    pub(in crate::filter::bloom) layers: Box<[Layer]>,
    pub(in crate::filter::bloom) stamp: Stamp,
}

impl Chain {
    pub fn skeleton(settings: Settings) -> Result<Self, Refusal> {
        let Settings { error, capacity, expansion, seed } = settings;
        let error = sizing::clamp_rate(error);
        let mut chain = Self { error, expansion, seed, ..Self::default() };
        let first = Layer::sized(capacity, chain.growth().error_of(0))?;
        shift(&mut chain.layers, 0, first)?;
        Ok(chain)
    }

    /// The skeleton of the filter as it would be after counting `items`.
    pub fn planned(settings: Settings, mut items: u64) -> Result<Self, Refusal> {
        let mut chain = Self::skeleton(settings)?;
        loop {
            let newest = chain.layers.last_mut().expect("a layer");
            newest.count = items.min(newest.capacity);
            items -= newest.count;
            if items == 0 {
                return Ok(chain);
            }
            let next = chain.next_layer()?;
            shift(&mut chain.layers, 0, next)?;
        }
    }

    pub(in crate::filter::bloom) fn hasher(&self) -> Hasher {
        Hasher::new(self.seed, self.error)
    }

    fn growth(&self) -> Growth {
        Growth { error: self.error, expansion: self.expansion }
    }

    fn next_layer(&self) -> Result<Layer, Refusal> {
        let (index, growth) = (self.layers.len(), self.growth());
        let capacity = self.layers[index - 1].capacity.saturating_mul(growth.factor(index)?);
        Layer::sized(capacity, growth.error_of(index))
    }

    pub fn next_region(&self, new_items: u64) -> Option<Extent> {
        let grows = !self.layers.last()?.has_room_for(new_items);
        Some(grows.then(|| self.next_layer())?.ok()?.geometry.extent())
    }

    pub fn test(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        probe::test(&self.layers, self.hasher().given(is_hashed), items, found);
    }

    /// `other_bytes` tells what else the key holds, should the budget be needed.
    pub fn add(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
        &AddOptions { budget, is_hashed, .. }: &AddOptions,
        other_bytes: impl Fn() -> u64,
    ) -> Result<(), Refused> {
        let grow = |chain: &mut Self| {
            let mut next = chain.next_layer()?;
            next.allocate(layer::bytes(&chain.layers) + other_bytes(), 0, budget)?;
            shift(&mut chain.layers, 0, next)?;
            budget.note_growth();
            Ok(())
        };
        probe::add(
            self,
            self.hasher().given(is_hashed),
            items,
            outcomes,
            |chain| &mut chain.layers,
            grow,
        )
    }

    pub fn reset(&mut self) {
        let bytes = layer::bytes(&self.layers);
        keep_first(&mut self.layers, bytes);
        let first = &mut self.layers[0];
        first.bits.clear(std::mem::take(&mut first.count));
        self.stamp.renew();
    }

    pub fn settings(&self) -> Settings {
        let capacity = self.layers[0].capacity;
        Settings { error: self.error, capacity, expansion: self.expansion, seed: self.seed }
    }

    /// The bytes are those of the layers alone.
    #[inline]
    pub fn gauges(&self) -> Gauges {
        let capacity = total(self.layers.iter().map(|layer| layer.capacity));
        let (bytes, items) = (layer::bytes(&self.layers), layer::count(&self.layers));
        let (layers, is_full) =
            (self.layers.len() as u64, self.expansion == 0 && items >= capacity);
        Gauges { bytes, items, layers, capacity, is_full, is_rebuilding: false }
    }

    pub fn stats(&self) -> Stats {
        Stats {
            capacity: total(self.layers.iter().map(|layer| layer.capacity)),
            items: layer::count(&self.layers),
            layers: self.layers.len(),
            error_target: self.error,
            error_now: layer::error_now(&self.layers),
            details: vec![("expansion", self.expansion.into()), ("seed", self.seed)],
        }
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
        self.layers.iter().enumerate().map(report).collect()
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        self.growth().validate(self.layers.len())?;
        self.layers.iter().try_for_each(Layer::validate)
    }
}
