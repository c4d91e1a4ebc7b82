//! How long fingerprints are, and the error rate that follows.
//!
//! Rates here are counted in *units* of 2^-F, where F is the length of a new fingerprint. An entry
//! makes a fixed share of all keys test positive, and splits do not change that share. The first
//! 128 entries take 2 units and the rest of the first page takes 0.54. Each doubling of the table
//! then adds 0.75, because twice as many items arrive and their entries are one bit longer. After
//! 19 doublings, fingerprints get one more bit with every fourth doubling, so all later ones add up
//! to 3 units. The total stays below 20 units for ever.

use std::f64::consts::LN_2;

use super::page::QUOTIENT_BITS;

/// The most items of a table without a directory.
pub const MAX_SMALL_ITEMS: usize = 128;
/// The mean number of entries in a page. Pages then split at about 360 entries.
pub const ENTRIES_PER_PAGE: u64 = 265;

/// The lowest rate that a table can be made for. The 64-bit hash limits such a table to a million
/// items. At 1e-10 the limit is 139 million, and at 1e-6 it is 142 billion.
pub const MIN_RATE: f64 = 1e-12;

/// The bound on the rate, in units.
const MAX_UNITS: f64 = 20.0;
/// Pages up to this depth, which hold 139 million items, have the shortest fingerprints.
const WIDEN_AFTER_DEPTH: u8 = 19;
const DEPTHS_PER_EXTRA_BIT: u32 = 4;
/// The depth at which the format ends, whatever the rate.
pub(super) const MAX_DEPTH: u32 = 38;
/// How many bits of a key tell items apart. The curve in `key_of` costs part of one.
const USEFUL_KEY_BITS: u32 = 63;

/// What one doubling adds to the rate. Keys are uneven, which makes two of them 4% more likely to
/// share a page.
const UNITS_PER_DOUBLING: f64 = 1.04 * LN_2 * UNITS_PER_PAGE;
const UNITS_PER_PAGE: f64 = ENTRIES_PER_PAGE as f64 / (1 << QUOTIENT_BITS) as f64;

/// The length of a table's fingerprints, which follows from its error rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    fingerprint_bits: u8,
    /// Only tests change this, to reach wider slots with few items.
    widen_after_depth: u8,
}

impl Precision {
    /// Returns the lowest precision that keeps a table of any size within `rate`. The rate is taken
    /// to be between [`MIN_RATE`] and 0.25.
    #[inline]
    pub fn for_rate(rate: f64) -> Self {
        // The exponent of the float is its logarithm rounded down, exactly and on every machine.
        let unit = rate.clamp(MIN_RATE, 0.25) / MAX_UNITS;
        let fingerprint_bits = (1023 - (unit.to_bits() >> 52)) as u8;
        Self { fingerprint_bits, widen_after_depth: WIDEN_AFTER_DEPTH }
    }

    #[cfg(test)]
    pub(super) fn widening_after(self, depth: u8) -> Self {
        Self { widen_after_depth: depth, ..self }
    }

    /// Returns the length of an entry in a table of up to 128 items. It is two bits less than in the
    /// first page, because small keys are many and this costs little of the rate.
    #[inline(always)]
    pub(super) fn small_entry_bits(self) -> u32 {
        u32::from(self.fingerprint_bits) + QUOTIENT_BITS - 2
    }

    /// Returns the bits in a slot of a page at `depth`: a fingerprint and the 1 that ends it.
    #[inline(always)]
    pub fn slot_width(self, depth: u32) -> u32 {
        let extra =
            depth.saturating_sub(self.widen_after_depth.into()).div_ceil(DEPTHS_PER_EXTRA_BIT);
        u32::from(self.fingerprint_bits) + extra + 1
    }

    /// Returns whether pages may split to `depth`. At very low rates the keys run out of bits, and a
    /// table that grew further would exceed its rate.
    pub(super) fn allows_depth(self, depth: u32) -> bool {
        depth <= MAX_DEPTH && self.units_at(ENTRIES_PER_PAGE << depth) <= MAX_UNITS
    }

    /// Returns the expected false-positive rate of a table that has stored `items`.
    pub fn error_at(self, items: u64) -> f64 {
        self.units_at(items) / (1u64 << self.fingerprint_bits) as f64
    }

    fn units_at(self, items: u64) -> f64 {
        let in_small = items.min(MAX_SMALL_ITEMS as u64);
        let in_first_page = items.min(ENTRIES_PER_PAGE) - in_small;
        let mut units = (4 * in_small + in_first_page) as f64 / f64::from(1 << QUOTIENT_BITS);
        for depth in (1..=MAX_DEPTH).take_while(|depth| items > ENTRIES_PER_PAGE << (depth - 1)) {
            let doublings = match items >= ENTRIES_PER_PAGE << depth {
                true => 1.0,
                false => libm::log2(items as f64 / (ENTRIES_PER_PAGE << (depth - 1)) as f64),
            };
            let bits = (self.slot_width(depth) - 1).min(USEFUL_KEY_BITS - QUOTIENT_BITS - depth);
            let scale = (1u64 << self.fingerprint_bits) as f64 / (1u64 << bits) as f64;
            units += doublings * UNITS_PER_DOUBLING * scale;
        }
        units
    }
}
