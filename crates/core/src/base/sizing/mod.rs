//! Format V1's error arithmetic: how large a layer of cache lines must be. Stored filters depend on
//! it, so it can never change.
//!
//! A layer is `parts` equal arrays of lines. An item takes one line in each part and sets `probes`
//! cells there. The parts are independent, so the layer's rate is one part's to the power of
//! `parts`, and one part's has a closed form that holds at every size (see [`PartRate`]).
//!
//! All of it uses `libm`, so that every platform arrives at the same bytes.

mod memory;
mod part;

use std::f64::consts::LN_2;

use libm::{ceil, log, pow};
use memory::{Memo, PartLimit};
use part::PartRate;

use super::budget::Refusal;
use super::buffer::{Buffer, Extent, LINE};
use super::cpu::Cache;
use super::hash::{Hash, reduce};

const MIN_RATE: f64 = 1e-24;
pub const MAX_RATE: f64 = 0.25;
/// The false-positive rate of a filter that is given none.
pub const DEFAULT_RATE: f64 = 0.01;
pub const MAX_LAYERS: usize = 96;
pub const MAX_STORED_CAPACITY: u64 = 1 << 48;
/// A hundred years, in seconds.
pub const MAX_WINDOW: u64 = 3_155_760_000;

/// Seven 9-bit fields fill a 64-bit hash.
const MAX_PROBES: u8 = 7;
const MAX_PARTS: u8 = 32;
/// Each part costs a cache miss, so a layer has as few as keep it this close to the textbook size.
const TOLERATED_OVERHEAD: f64 = 1.05;
const LAYERS_BEFORE_DOUBLING: usize = 32;

/// What the lines are divided into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cells {
    Bits = 512,
    Counters = 128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub lines_per_part: u32,
    pub parts: u8,
    pub probes: u8,
}

/// Returns the share of a growing filter's error that its layer `index` gets. The shares add up to
/// less than 1, and tighten slowly where halving would add a probe with every layer.
pub fn error_share(index: usize) -> f64 {
    1.0 / ((index + 1) * (index + 2)) as f64
}

/// How the layers of a Bloom filter, or the tables of a cuckoo filter, share its rate and grow.
#[derive(Clone, Copy)]
pub struct Growth {
    pub error: f64,
    /// How much larger each layer is than the last, or 0 for a filter that does not grow.
    pub expansion: u16,
}

impl Growth {
    pub fn error_of(self, index: usize) -> f64 {
        match self.expansion {
            0 => with_margin(self.error),
            _ => self.error * error_share(index),
        }
    }

    /// Returns how much larger layer `index` is than the one before. Doubling in the end bounds the
    /// layers that a lookup must visit.
    pub fn factor(self, index: usize) -> Result<u64, Refusal> {
        match (self.expansion, index) {
            (0, _) => Err(Refusal::Full),
            (_, MAX_LAYERS..) => Err(Refusal::CannotGrow),
            (expansion, LAYERS_BEFORE_DOUBLING..) => Ok(expansion.max(2).into()),
            (expansion, _) => Ok(expansion.into()),
        }
    }

    pub fn validate(self, layers: usize) -> Result<(), &'static str> {
        validate_rate(self.error)?;
        let most = if self.expansion == 0 { 1 } else { MAX_LAYERS };
        require((1..=most).contains(&layers), "the number of layers is out of range")
    }
}

pub fn clamp_rate(error: f64) -> f64 {
    error.clamp(MIN_RATE, MAX_RATE)
}

/// Returns the rate to size a fixed filter for. 0.8% more bits keep a *measured* rate below the
/// promise, which a filter sized exactly would exceed half of the time.
pub fn with_margin(error: f64) -> f64 {
    pow(error, 1.008)
}

/// Returns how many distinct items a Bloom layer has been offered when it has counted `counted` and
/// errs at `rate`: the false positives among them went uncounted.
pub fn offered(counted: u64, rate: f64) -> f64 {
    let mean_rate_while_filling = rate / (1.0 - log(rate));
    counted as f64 / (1.0 - mean_rate_while_filling.min(0.5))
}

pub fn validate_rate(error: f64) -> Result<(), &'static str> {
    require((MIN_RATE..=MAX_RATE).contains(&error), "the error rate is out of range")
}

pub fn validate_capacity(capacity: u64, count: u64) -> Result<(), &'static str> {
    require((1..=MAX_STORED_CAPACITY).contains(&capacity), "a capacity is out of range")?;
    require(count <= capacity, "a count exceeds its capacity")
}

impl Geometry {
    /// Returns the geometry that holds `items` distinct items within `error`, if the format has one.
    pub fn fit(cells: Cells, items: f64, error: f64) -> Option<Self> {
        thread_local!(static FITS: Memo<(Cells, f64, f64), Option<Geometry>, 128> = const { Memo::new() });
        let question = ((cells, items, error), items.to_bits(), error);
        FITS.with(|fits| fits.with(question, || Self::search(cells, items, error), |fit| *fit))
    }

    fn search(cells: Cells, items: f64, error: f64) -> Option<Self> {
        let textbook_lines = items * -log(error) / (LN_2 * LN_2) / f64::from(cells as u16);
        let most_parts = (ceil(-log(error) / LN_2 / 3.0) as u8).clamp(1, MAX_PARTS);
        let mut allowed_lines = ceil(textbook_lines * TOLERATED_OVERHEAD);
        while allowed_lines <= f64::from(u32::MAX) {
            for parts in 1..=most_parts {
                let mut best = None;
                let mut most = allowed_lines as u32 / u32::from(parts);
                PartLimit::with(cells, error, parts, |limit| {
                    for probes in 1..=MAX_PROBES {
                        let mut fits = |lines: u64| limit.admits(items, lines as u32, probes);
                        if most > 0 && fits(most.into()) {
                            let lines_per_part = first_where(1, most.into(), fits) as u32;
                            best = Some(Self { lines_per_part, parts, probes });
                            most = lines_per_part - 1;
                        }
                    }
                });
                if best.is_some() {
                    return best;
                }
            }
            // Whole lines, or whole probes at a high rate, can put the tolerance out of reach.
            allowed_lines = ceil(allowed_lines * 1.02);
        }
        None
    }

    /// Returns the false-positive rate with `items` distinct items, as a mean over filters.
    pub fn rate(self, cells: Cells, items: f64) -> f64 {
        if items == 0.0 {
            return 0.0;
        }
        pow(PartRate::of(cells, self.probes).at(items, self.lines_per_part), self.parts.into())
    }

    /// Returns the most items, from `at_least` up, that these lines of bits can count within `error`.
    pub fn most_items(self, at_least: u64, error: f64) -> u64 {
        thread_local!(static MOST: Memo<(Geometry, u64, f64), u64, 64> = const { Memo::new() });
        let question = ((self, at_least, error), at_least, error);
        MOST.with(|most| most.with(question, || self.search_most_items(at_least, error), |it| *it))
    }

    fn search_most_items(self, at_least: u64, error: f64) -> u64 {
        let rate = PartRate::of(Cells::Bits, self.probes);
        let part_error = pow(error, 1.0 / f64::from(self.parts));
        let overflows = |count| rate.at(offered(count, error), self.lines_per_part) > part_error;
        first_where(at_least + 1, self.extent().len * 8, overflows) - 1
    }

    /// Returns the chance that an item takes a given cell of its line.
    pub fn share_of_a_line(self, cells: Cells) -> f64 {
        1.0 - pow(1.0 - 1.0 / f64::from(cells as u16), self.probes.into())
    }

    pub fn lines(self) -> u64 {
        u64::from(self.lines_per_part) * u64::from(self.parts)
    }

    pub fn extent(self) -> Extent {
        Extent::lines(self.lines())
    }

    /// Returns the byte offset of an item's line in `part`, and the hash that chooses its cells
    /// there.
    #[inline(always)]
    pub fn locate(self, hash: Hash, part: u8) -> (usize, u64) {
        let (line_hash, cell_hash) = hash.for_part(part);
        let part_bytes = u64::from(self.lines_per_part) * LINE as u64;
        let offset = u64::from(part) * part_bytes + reduce(line_hash, part_bytes);
        (offset as usize / LINE * LINE, cell_hash)
    }

    #[inline(always)]
    pub fn prefetch(self, lines: &Buffer, hash: Hash, cache: Cache) {
        for part in 0..self.parts {
            lines.prefetch(self.locate(hash, part).0, cache);
        }
    }

    pub fn validate(self) -> Result<(), &'static str> {
        let parts = (1..=MAX_PARTS).contains(&self.parts);
        let probes = (1..=MAX_PROBES).contains(&self.probes);
        require(self.lines_per_part > 0 && parts && probes, "a layer's geometry is out of range")
    }
}

/// Returns the first number in `low..=high` for which `holds`, or `high`. It must hold from there on.
fn first_where(mut low: u64, mut high: u64, mut holds: impl FnMut(u64) -> bool) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}

/// Returns the error `otherwise` unless the condition holds.
pub fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
