//! A fixed-size Bloom filter of cache lines. Growing filters and window filters are stacks of these.

use crate::base::budget::{Budget, Refusal, total};
use crate::base::buffer::Buffer;
use crate::base::sizing::{self, Cells, Geometry, MAX_STORED_CAPACITY};
use crate::filter::occupancy::Occupancy;
use crate::filter::stack::either;

/// What a layer counts for beside its bits. Replies show it, so it does not follow the struct.
const FIXED_BYTES: u64 = 40;

pub struct Layer {
    pub geometry: Geometry,
    pub capacity: u64,
    pub count: u64,
    pub bits: Buffer,
}

impl Layer {
    /// Returns the skeleton of a layer that stays within `error` until it has counted `capacity`
    /// items.
    pub fn sized(capacity: u64, error: f64) -> Result<Self, Refusal> {
        let geometry = (capacity <= MAX_STORED_CAPACITY)
            .then(|| Geometry::fit(Cells::Bits, sizing::offered(capacity, error), error))
            .flatten()
            .ok_or(Refusal::CannotGrow)?;
        Ok(Self { geometry, capacity, count: 0, bits: Buffer::default() })
    }

    /// Gives a skeleton its bits, for a filter that keeps `kept` bytes and is about to free `freed`.
    pub fn allocate(&mut self, kept: u64, freed: u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let extent = self.geometry.extent();
        budget.allow(kept + bytes(std::slice::from_ref(self)), extent.len.saturating_sub(freed))?;
        self.bits = Buffer::zeroed(extent)?;
        Ok(())
    }

    fn error_now(&self) -> f64 {
        let uncorrected = self.geometry.rate(Cells::Bits, self.count as f64);
        self.geometry.rate(Cells::Bits, sizing::offered(self.count, uncorrected))
    }

    pub fn has_room_for(&self, new_items: u64) -> bool {
        self.count.saturating_add(new_items) <= self.capacity
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        self.geometry.validate()?;
        sizing::validate_capacity(self.capacity, self.count)
    }
}

pub fn bytes(layers: &[Layer]) -> u64 {
    total(layers.iter().map(|layer| FIXED_BYTES + layer.geometry.extent().len))
}

pub fn count(layers: &[Layer]) -> u64 {
    total(layers.iter().map(|layer| layer.count))
}

pub fn error_now(layers: &[Layer]) -> f64 {
    either(layers.iter().map(Layer::error_now))
}

pub fn recount(layers: &mut [Layer]) -> bool {
    layers.iter_mut().fold(false, |changed, layer| {
        let occupancy = Occupancy::Lines(layer.geometry, Cells::Bits);
        let fuller = occupancy.fuller_count(&layer.bits, layer.count, layer.capacity);
        layer.count = fuller.unwrap_or(layer.count);
        changed || fuller.is_some()
    })
}
