//! A native Bloom filter's layers, and how they grow.

use serde::{Deserialize, Serialize};

use super::layer::{self, Layer};
use super::{LayerReport, probe};
use crate::filter::hash::Hasher;
use crate::filter::sizing::{self, Growth};
use crate::filter::{Budget, Items, Outcome, Refusal, Refused, Stamp, Stats};
use crate::filter::{keep_first, push_exact, total};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub error: f64,
    pub capacity: u64,
    /// 0 for a filter that does not grow.
    pub expansion: u16,
    pub seed: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Chain {
    error: f64,
    expansion: u16,
    seed: u64,
    pub(super) layers: Box<[Layer]>,
    #[serde(skip)]
    pub(super) stamp: Stamp,
}

impl Chain {
    pub fn skeleton(settings: Settings) -> Result<Self, Refusal> {
        let Settings { error, capacity, expansion, seed } = settings;
        let error = sizing::clamp_rate(error);
        let mut chain = Self { error, expansion, seed, ..Self::default() };
        chain.layers = Box::new([Layer::sized(capacity, chain.growth().error_of(0))?]);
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
            push_exact(&mut chain.layers, next);
        }
    }

    pub(super) fn hasher(&self) -> Hasher {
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

    pub fn test(&self, items: Items, found: &mut [bool]) {
        probe::test(&self.layers, self.hasher(), items, found);
    }

    /// `other_bytes` tells what else the key holds, should the budget be needed.
    pub fn add(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
        budget: &dyn Budget,
        other_bytes: impl Fn() -> u64,
    ) -> Result<(), Refused> {
        let grow = |chain: &mut Self| {
            let mut next = chain.next_layer()?;
            next.allocate(layer::bytes(&chain.layers) + other_bytes(), 0, budget)?;
            push_exact(&mut chain.layers, next);
            Ok(())
        };
        probe::add(self, self.hasher(), items, outcomes, |chain| &mut chain.layers, grow)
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
