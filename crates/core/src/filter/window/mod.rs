//! The window filter: "was this added in the last N seconds?"
//!
//! Time is cut into generations of a quarter window, counted from the Unix epoch. Each generation
//! that has been written to has Bloom layers of its own, and the latest five are read, so an item
//! lasts between four and five quarters. Time never runs back past the latest write.

mod codec;

use super::layers::layer::{self, Layer};
use super::layers::probe;
use super::traits::{AddOptions, Insert, Outcome, Query, Stats};
use crate::base::budget::{Budget, Refusal, Refused, shift};
use crate::base::buffer::{Extent, discard};
use crate::base::hash::Hasher;
use crate::base::pipeline::Items;
use crate::base::sizing;
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Value};

pub const FAMILY: Family = Family { tag: 3, prefix: "WBF", name: "window" };

/// Far beyond any clock, yet low enough that the end of a window never overflows.
pub const LATEST_TIME: u64 = 1 << 56;

const GENERATIONS: usize = 5;
const MAX_LAYERS_PER_GENERATION: u8 = 48;
/// The part of a generation's error that its first layer gets. The rest is for bursts.
const FIRST_SHARE: f64 = 0.8;

pub struct Window {
    error: f64,
    seed: u64,
    /// The adds expected in a window.
    capacity: u64,
    seconds: u32,
    /// The generation of the latest write.
    latest: u64,
    /// How many layers each of the five generations up to `latest` has, oldest first.
    layer_counts: [u8; GENERATIONS],
    /// All generations in one list, which keeps small keys small.
    layers: Box<[Layer]>,
    stamp: Stamp,
}

impl Window {
    pub fn skeleton(error: f64, capacity: u64, seconds: u32, seed: u64) -> Self {
        let error = sizing::clamp_rate(error);
        let (latest, layer_counts, layers, stamp) = Default::default();
        Self { error, seed, capacity, seconds, latest, layer_counts, layers, stamp }
    }

    /// When everything added so far will have been forgotten, in Unix milliseconds.
    pub fn forgets_all_at(&self, now: u64) -> u64 {
        let generation = if self.layers.is_empty() { self.generation(now) } else { self.latest };
        (generation + GENERATIONS as u64) * self.quarter()
    }

    fn hasher(&self) -> Hasher {
        Hasher::new(self.seed, self.error)
    }

    fn quarter(&self) -> u64 {
        u64::from(self.seconds) * 250
    }

    fn generation(&self, now: u64) -> u64 {
        (now.min(LATEST_TIME) / self.quarter()).max(self.latest)
    }

    /// How many generations have ended since the latest write, up to all of them.
    fn elapsed(&self, generation: u64) -> usize {
        (generation - self.latest).min(GENERATIONS as u64) as usize
    }

    fn stale_layers(&self, generation: u64) -> usize {
        self.layer_counts[..self.elapsed(generation)].iter().map(|&n| usize::from(n)).sum()
    }

    fn live(&self, generation: u64) -> &[Layer] {
        &self.layers[self.stale_layers(generation)..]
    }

    fn own_layers(&self, generation: u64) -> u8 {
        if generation == self.latest { self.layer_counts[GENERATIONS - 1] } else { 0 }
    }

    /// The skeleton of a generation's layer `index`.
    fn layer(&self, index: u8) -> Result<Layer, Refusal> {
        // A tenth to spare: sized exactly, half of all generations would overflow.
        let expected = (self.capacity * 11).div_ceil(40);
        let generation_error = self.error / GENERATIONS as f64;
        let (capacity, share) = match index {
            0 => (expected, FIRST_SHARE),
            MAX_LAYERS_PER_GENERATION => return Err(Refusal::CannotGrow),
            _ => (
                expected.saturating_mul(1 << (index - 1)),
                (1.0 - FIRST_SHARE) * sizing::error_share(usize::from(index) - 1),
            ),
        };
        let mut layer = Layer::sized(capacity, generation_error * share)?;
        layer.capacity = layer.geometry.most_items(capacity, generation_error * share);
        Ok(layer)
    }

    /// Gives `generation` one more layer, and drops the generations that it has outlived.
    fn grow(&mut self, generation: u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let index = self.own_layers(generation);
        let mut next = self.layer(index)?;
        let stale = self.stale_layers(generation);
        let freed = layer::bytes(&self.layers[..stale]);
        next.allocate(self.bytes() - freed, freed, budget)?;
        discard(shift(&mut self.layers, stale, next)?, freed);
        if index > 0 {
            budget.note_growth();
        }

        let elapsed = self.elapsed(generation);
        self.layer_counts.rotate_left(elapsed);
        self.layer_counts[GENERATIONS - elapsed..].fill(0);
        self.layer_counts[GENERATIONS - 1] += 1;
        self.latest = generation;
        if stale > 0 {
            self.stamp.note_move();
        }
        Ok(())
    }

    /// How many of `items`, from the first, test positive.
    fn leading_positives(&self, items: Items, now: u64) -> usize {
        let is_positive = |item: &&&[u8]| {
            let mut found = [false];
            self.test(&[item], now, &mut found);
            found[0]
        };
        items.iter().take_while(is_positive).count()
    }
}

impl Query for Window {
    fn test(&self, items: Items, now: u64, found: &mut [bool]) {
        probe::test(self.live(self.generation(now)), self.hasher(), items, found);
    }

    fn stats(&self, now: u64) -> Stats {
        let live = self.live(self.generation(now));
        Stats {
            capacity: self.capacity,
            items: layer::count(live),
            layers: live.len(),
            error_target: self.error,
            error_now: layer::error_now(live),
            details: vec![("window", self.seconds.into()), ("seed", self.seed)],
        }
    }
}

impl Insert for Window {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let generation = self.generation(how.now);
        let mut skipped = 0;
        if self.own_layers(generation) == 0 {
            // An add that stores nothing is not replicated, so it must not open a generation.
            skipped = if how.only_new { self.leading_positives(items, how.now) } else { 0 };
            outcomes[..skipped].fill(Outcome::Present);
            if skipped == items.len() {
                return Ok(());
            }
            self.grow(generation, how.budget).map_err(|why| why.at(skipped))?;
        }
        let (items, outcomes) = (&items[skipped..], &mut outcomes[skipped..]);

        // An item in an older generation is stored again, to last from now on.
        let older = self.layers.len() - usize::from(self.own_layers(generation));
        let ignored = if how.only_new { 0 } else { older };
        let added = probe::add(
            self,
            self.hasher(),
            items,
            outcomes,
            |window| &mut window.layers[ignored..],
            |window| window.grow(generation, how.budget),
        );
        if ignored > 0 {
            let done = added.map_or_else(|refused| refused.at, |()| items.len());
            probe::note_repeats(&items[..done], outcomes, |items, found| {
                probe::test(&self.layers[..ignored], self.hasher(), items, found);
            });
        }
        added.map_err(|refused| refused.why.at(skipped + refused.at))
    }

    fn next_region(&self, new_items: u64, now: u64) -> Option<Extent> {
        let own = self.own_layers(self.generation(now));
        let grows = own == 0 || !self.layers.last()?.has_room_for(new_items);
        Some(grows.then(|| self.layer(own))?.ok()?.geometry.extent())
    }

    fn recount(&mut self) -> bool {
        layer::recount(&mut self.layers)
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        discard(std::mem::take(&mut self.layers), bytes);
        (self.latest, self.layer_counts) = Default::default();
        self.stamp.renew();
    }
}
