//! Refusing a list that is too short, since an export that was cut looks like a whole one.

use bloomline_core::Filter;
use bloomline_core::filter::bloom::Bloom;

use crate::error::{Result, fail};
use crate::text::counted;

/// The fewest items that a load's input may have.
#[derive(Clone, Copy, Debug)]
pub struct MinItems {
    /// Without a count, a new list needs nine tenths of the old one's items, and at least one.
    pub count: Option<u64>,
    /// What the caller's users call this setting, for messages.
    pub name: &'static str,
}

/// The length of a list.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Length {
    /// Counts repeats.
    pub items: u64,
    /// Exact for a short list, and otherwise an estimate that errs upwards.
    pub distinct: u64,
}

impl MinItems {
    /// Returns the distinct items that a list needs to take the place of one with `old_items`.
    pub(super) fn bound(self, old_items: u64) -> u64 {
        self.count.unwrap_or((old_items - old_items / 10).max(1))
    }

    /// Fails if a list is too short to take the place of one with `old_items`.
    pub(super) fn require(self, length: Length, old_items: u64) -> Result<()> {
        let bound = self.bound(old_items);
        let found = match length {
            Length { items, .. } if items < bound => counted(items, "item"),
            Length { distinct, .. } if distinct < bound => counted(distinct, "distinct item"),
            _ => return Ok(()),
        };
        let (found, name) = (format!("the input has {found}"), self.name);
        match (self.count, old_items) {
            (_, 0) | (None, 1) => fail!(TooFew, "{found}, and {name} is {bound}"),
            (Some(_), _) => {
                fail!(TooFew, "{found}, and {name} is {bound}; the old list has {old_items}")
            }
            (None, _) => fail!(
                TooFew,
                "{found}, under nine tenths of the {old_items} in the old list; give {name} if \
                 the list is meant to shrink"
            ),
        }
    }
}

/// Returns the most distinct items that a Bloom filter with this count and rate can have been given.
/// It does not count those that were false positives when they were added.
pub(super) fn with_false_positives(count: u64, error: f64) -> u64 {
    let expected = count as f64 * error / (1.0 - error);
    count.saturating_add((expected + 4.0 * expected.sqrt()).round() as u64)
}

/// Returns the length of the list that a filter answers for. During a rebuild, that is the longer of
/// the old and the fresh one.
pub fn list_length(filter: &Filter) -> u64 {
    filter.stored().downcast().map_or(0, Bloom::previous_items).max(filter.stats().items)
}
