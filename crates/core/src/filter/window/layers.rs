//! The generations of a window filter in format V1. Each has Bloom layers of its own, allocated when
//! it is first written to.

use super::{Frame, GENERATIONS};
use crate::base::budget::{Budget, Refusal, Refused, shift};
use crate::base::buffer::{Extent, discard};
use crate::base::hash::Hasher;
use crate::base::pipeline::Items;
use crate::base::sizing;
use crate::filter::layers::layer::{self, Layer};
use crate::filter::layers::probe;
use crate::filter::traits::{AddOptions, Outcome};

pub const MAX_LAYERS_PER_GENERATION: u8 = 48;
/// The part of a generation's error that its first layer gets. The rest is for bursts.
const FIRST_SHARE: f64 = 0.8;
/// What a filter counts for beside its layers. Replies show it, so it does not follow the struct.
const FIXED_BYTES: u64 = 64;

/// The layers of all generations, oldest first. One list keeps small keys small.
#[derive(Default)]
pub struct Layers(pub Box<[Layer]>);

impl Frame {
    /// Returns how many layers, from the oldest on, have expired at `now`.
    fn expired_layers(&self, now: u64) -> usize {
        self.layer_counts[..self.timeline.expired_at(now)].iter().map(|&n| usize::from(n)).sum()
    }

    /// Returns how many layers the generation of `now` has.
    fn own_layers(&self, now: u64) -> u8 {
        if self.timeline.expired_at(now) == 0 { self.layer_counts[GENERATIONS - 1] } else { 0 }
    }

    /// Returns the skeleton of a generation's layer `index`.
    pub(super) fn layer(&self, index: u8) -> Result<Layer, Refusal> {
        // It has a tenth to spare. If it were sized exactly, half of all generations would overflow.
        let expected = (self.capacity * 11).div_ceil(40);
        let (capacity, share) = match index {
            0 => (expected, FIRST_SHARE),
            MAX_LAYERS_PER_GENERATION => return Err(Refusal::CannotGrow),
            _ => (
                expected.saturating_mul(1 << (index - 1)),
                (1.0 - FIRST_SHARE) * sizing::error_share(usize::from(index) - 1),
            ),
        };
        let error = self.generation_error() * share;
        let mut layer = Layer::sized(capacity, error)?;
        layer.capacity = layer.geometry.most_items(capacity, error);
        Ok(layer)
    }
}

impl Layers {
    pub fn bytes(&self) -> u64 {
        FIXED_BYTES + layer::bytes(&self.0)
    }

    pub fn test(&self, frame: &Frame, hasher: Hasher, items: Items, now: u64, found: &mut [bool]) {
        probe::test(&self.0[frame.expired_layers(now)..], hasher, items, found);
    }

    /// Returns the items, the layers and the error rate of what is still in the window.
    pub fn live_totals(&self, frame: &Frame, now: u64) -> (u64, usize, f64) {
        let live = &self.0[frame.expired_layers(now)..];
        (layer::count(live), live.len(), layer::error_now(live))
    }

    pub fn add(
        &mut self,
        frame: &mut Frame,
        hasher: Hasher,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        if frame.own_layers(how.now) == 0 {
            self.grow(frame, how.now, how.budget).map_err(|why| why.at(0))?;
        }
        // An item in an older generation is stored again, so that it lasts from now on.
        let older = self.0.len() - usize::from(frame.own_layers(how.now));
        let ignored = if how.only_new { 0 } else { older };
        let added = probe::add(
            &mut (&mut *self, frame),
            hasher,
            items,
            outcomes,
            |(layers, _)| &mut layers.0[ignored..],
            |(layers, frame)| layers.grow(frame, how.now, how.budget),
        );
        if ignored > 0 {
            let done = added.map_or_else(|refused| refused.at, |()| items.len());
            probe::note_repeats(&items[..done], outcomes, |items, found| {
                probe::test(&self.0[..ignored], hasher, items, found);
            });
        }
        added
    }

    /// Gives the generation of `now` one more layer, and drops the generations that have expired.
    fn grow(&mut self, frame: &mut Frame, now: u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let (index, expired) = (frame.own_layers(now), frame.expired_layers(now));
        let (mut next, freed) = (frame.layer(index)?, layer::bytes(&self.0[..expired]));
        next.allocate(self.bytes() - freed, freed, budget)?;
        discard(shift(&mut self.0, expired, next)?, freed);
        if index > 0 {
            budget.note_growth();
        }
        frame.timeline.turn(&mut frame.layer_counts, now, || 0);
        frame.layer_counts[GENERATIONS - 1] += 1;
        if expired > 0 {
            frame.stamp.note_move();
        }
        Ok(())
    }

    pub fn next_region(&self, frame: &Frame, new_items: u64, now: u64) -> Option<Extent> {
        let own = frame.own_layers(now);
        let grows = own == 0 || !self.0.last()?.has_room_for(new_items);
        Some(grows.then(|| frame.layer(own))?.ok()?.geometry.extent())
    }

    pub fn recount(&mut self) -> bool {
        layer::recount(&mut self.0)
    }
}
