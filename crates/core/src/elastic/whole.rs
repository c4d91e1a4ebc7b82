//! What is asked of whole tables: the union of small ones, and the size that one will have.

use super::large::FIXED_BYTES;
use super::large_page::PAGE_OVERHEAD;
use super::page::{Layout, QUOTIENT_BITS};
use super::precision::{ENTRIES_PER_PAGE, MAX_SMALL_ITEMS};
use super::small::{Small, Tiny};
use super::{Elastic, Form, Precision};
use crate::base::budget::{Refusal, list};

/// Why tables have no union.
pub enum UnionError {
    /// One of them has more than [`MAX_SMALL_ITEMS`].
    Large,
    /// Together they have so many distinct entries, which is more than [`MAX_SMALL_ITEMS`].
    TooMany(u64),
    Refused(Refusal),
}

impl Elastic {
    /// Returns the union of small tables of one precision.
    ///
    /// Each large table has used up its own share of the rate, so a union of those would exceed it.
    pub fn union(tables: &[&Self], precision: Precision) -> Result<Self, UnionError> {
        let mut entries = list(tables.len() * MAX_SMALL_ITEMS).map_err(UnionError::Refused)?;
        for table in tables {
            match &table.0 {
                Form::Tiny(tiny) => entries.extend(tiny.entries()),
                Form::Small(small) => entries.extend(small.entries()),
                Form::Large(_) => return Err(UnionError::Large),
            }
        }
        entries.sort_unstable();
        entries.dedup();
        if entries.len() > MAX_SMALL_ITEMS {
            return Err(UnionError::TooMany(entries.len() as u64));
        }
        let small = Small::of_entries(entries.into_iter(), precision);
        Ok(Self::of_small(small.map_err(UnionError::Refused)?, precision))
    }

    /// Returns the table that adds would have made of these entries.
    pub(super) fn of_small(small: Small, precision: Precision) -> Self {
        Self(Tiny::from_small(&small, precision).map_or(Form::Small(small), Form::Tiny))
    }

    /// Returns the expected size of a table that has stored `items`.
    pub fn expected_bytes(items: u64, precision: Precision) -> Result<u64, Refusal> {
        const SAMPLES: u64 = 1024;
        if items <= Tiny::capacity(precision) as u64 {
            return Ok(0);
        } else if items <= MAX_SMALL_ITEMS as u64 {
            return Ok(8 * Small::layout(precision, items as usize).capacity() as u64);
        }
        let pages = items.div_ceil(ENTRIES_PER_PAGE);
        if !precision.allows_depth(pages.next_power_of_two().ilog2()) {
            return Err(Refusal::CannotGrow);
        }
        let bytes_of = |node: u64| {
            // This is about the share of all keys that the curve in `key_of` gives the node.
            let count = (items as f64 * libm::log2(1.0 + 1.0 / node as f64)) as usize;
            let width = precision.slot_width(node.ilog2()) as usize;
            let words = Layout { quotient_bits: QUOTIENT_BITS, width, count }.capacity();
            PAGE_OVERHEAD + 8 * words as u64
        };
        let samples = pages.min(SAMPLES);
        let sampled: u64 =
            (0..samples).map(|index| bytes_of(pages + index * pages / samples)).sum();
        Ok(FIXED_BYTES + sampled * pages / samples)
    }
}
