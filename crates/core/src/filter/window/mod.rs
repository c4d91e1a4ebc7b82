//! The window filter, which tells whether an item was added in the last N seconds.
//!
//! Time is cut into *generations* of a quarter window. An add goes to the current generation, and a
//! lookup reads the latest five, so an item lasts between four and five quarters. Each generation has
//! a fifth of the error rate. It is a stack of Bloom layers in format V1, and an elastic table in V2.

mod codec;
mod layers;
mod tables;
#[cfg(test)]
mod tests;

use layers::Layers;
pub use tables::MIN_V2_RATE;
use tables::Tables;

use super::traits::{AddOptions, Insert, Outcome, Query, Stats};
use crate::base::budget::{Refusal, Refused, boxed};
use crate::base::buffer::{Extent, discard};
use crate::base::hash::Hasher;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::base::{sizing, slices};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Value};

pub const FAMILY: Family = Family { tag: 3, prefix: "WBF", name: "window" };

const GENERATIONS: usize = 5;

type Timeline = slices::Timeline<GENERATIONS>;

pub struct Window {
    frame: Frame,
    generations: Generations,
}

/// What a window filter has in either format.
struct Frame {
    error: f64,
    seed: u64,
    /// The adds expected in a window. It sizes nothing in V2.
    capacity: u64,
    timeline: Timeline,
    stamp: Stamp,
    /// How many layers each generation has in V1, oldest first. It is here, in the padding, so that a
    /// key takes no more memory in V2 than it must.
    layer_counts: [u8; GENERATIONS],
}

enum Generations {
    V1(Layers),
    V2(Box<Tables>),
}

impl Frame {
    fn new(error: f64, capacity: u64, timeline: Timeline, seed: u64) -> Self {
        let (stamp, layer_counts) = Default::default();
        Self { error, seed, capacity, timeline, stamp, layer_counts }
    }

    fn generation_error(&self) -> f64 {
        self.error / GENERATIONS as f64
    }
}

impl Window {
    /// Returns an empty filter in format V1.
    pub fn skeleton(error: f64, capacity: u64, seconds: u32, seed: u64) -> Self {
        let frame = Frame::new(sizing::clamp_rate(error), capacity, Timeline::new(seconds), seed);
        Self { frame, generations: Generations::V1(Layers::default()) }
    }

    /// Returns an empty filter in format V2, whose rate is at least [`MIN_V2_RATE`].
    pub fn v2(error: f64, capacity: u64, seconds: u32, seed: u64) -> Result<Self, Refusal> {
        let generations = Generations::V2(boxed(Tables::default())?);
        Ok(Self { generations, ..Self::skeleton(error.max(MIN_V2_RATE), capacity, seconds, seed) })
    }

    /// Returns when everything added so far will have been forgotten, in Unix milliseconds.
    pub fn forgets_all_at(&self, now: u64) -> u64 {
        let timeline = self.frame.timeline;
        timeline.expiry_of(if self.has_newest() {
            timeline.latest()
        } else {
            timeline.slice_at(now)
        })
    }

    /// Tells whether the generation of the latest write holds anything, which it does after any add.
    fn has_newest(&self) -> bool {
        match &self.generations {
            Generations::V1(_) => self.frame.layer_counts[GENERATIONS - 1] > 0,
            Generations::V2(tables) => !tables.0[GENERATIONS - 1].is_empty(),
        }
    }

    fn hasher(&self) -> Hasher {
        match self.generations {
            Generations::V1(_) => Hasher::new(self.frame.seed, self.frame.error),
            Generations::V2(_) => Hasher::new(self.frame.seed, sizing::MAX_RATE),
        }
    }

    fn test_with(&self, hasher: Hasher, items: Items, now: u64, found: &mut [bool]) {
        match &self.generations {
            Generations::V1(layers) => layers.test(&self.frame, hasher, items, now, found),
            Generations::V2(tables) => tables.test(&self.frame, hasher, items, now, found),
        }
    }

    /// Returns how many of `items`, from the first on, test positive.
    fn leading_positives(&self, hasher: Hasher, items: Items, now: u64) -> usize {
        let is_positive = |item: &&&[u8]| {
            let mut found = [false];
            self.test_with(hasher, &[item], now, &mut found);
            found[0]
        };
        items.iter().take_while(is_positive).count()
    }
}

impl Query for Window {
    fn test(&self, items: Items, now: u64, found: &mut [bool]) {
        self.test_with(self.hasher(), items, now, found);
    }

    fn hashing(&self) -> Option<Hashing> {
        Some(self.hasher().into())
    }

    fn test_hashed(&self, hashes: Items, now: u64, found: &mut [bool]) {
        self.test_with(self.hasher().given(true), hashes, now, found);
    }

    fn stats(&self, now: u64) -> Stats {
        let frame = &self.frame;
        let (items, layers, error_now) = match &self.generations {
            Generations::V1(layers) => layers.live_totals(frame, now),
            Generations::V2(tables) => tables.live_totals(frame, now),
        };
        let capacity = match self.generations {
            Generations::V1(_) => frame.capacity,
            Generations::V2(_) => frame.capacity.max(items),
        };
        let details = vec![("window", frame.timeline.seconds().into()), ("seed", frame.seed)];
        Stats { capacity, items, layers, error_target: frame.error, error_now, details }
    }
}

impl Insert for Window {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let hasher = self.hasher().given(how.is_hashed);
        let opens_generation = self.frame.timeline.expired_at(how.now) > 0 || !self.has_newest();
        // An add that stores nothing is not replicated, so it must not open a generation.
        let skipped = match opens_generation && how.only_new {
            true => self.leading_positives(hasher, items, how.now),
            false => 0,
        };
        outcomes[..skipped].fill(Outcome::Present);
        let (items, outcomes) = (&items[skipped..], &mut outcomes[skipped..]);
        if items.is_empty() {
            return Ok(());
        }
        let added = match &mut self.generations {
            Generations::V1(layers) => layers.add(&mut self.frame, hasher, items, how, outcomes),
            Generations::V2(tables) => tables.add(&mut self.frame, hasher, items, how, outcomes),
        };
        added.map_err(|refused| refused.why.at(skipped + refused.at))
    }

    fn next_region(&self, new_items: u64, now: u64) -> Option<Extent> {
        match &self.generations {
            Generations::V1(layers) => layers.next_region(&self.frame, new_items, now),
            Generations::V2(_) => None,
        }
    }

    fn recount(&mut self) -> bool {
        match &mut self.generations {
            Generations::V1(layers) => layers.recount(),
            Generations::V2(_) => false,
        }
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        match &mut self.generations {
            Generations::V1(layers) => discard(std::mem::take(layers), bytes),
            Generations::V2(tables) => discard(std::mem::take(&mut **tables), bytes),
        }
        let Frame { error, capacity, timeline, seed, .. } = self.frame;
        self.frame = Frame::new(error, capacity, Timeline::new(timeline.seconds()), seed);
    }
}
