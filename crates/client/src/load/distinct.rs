//! Counting a list's distinct items in a fixed amount of memory.
//!
//! A Bloom filter cannot do that, since it takes a false positive for a repeat. This keeps the
//! smallest hashes (the *k minimum values* method): how close together they lie tells how many there
//! are in all.

use bloomline_core::base::hashing::Hashing;

use super::hashes::SetHasher;
use super::min_items::Length;
use crate::error::Result;
use crate::set::{Piece, Pieces, Shards};

/// The count is exact below this, and its standard error is 1 / √KEPT, or 0.4%, above.
const KEPT: usize = 1 << 16;

/// Counts the items of a list, and its distinct items, from their hashes.
pub(super) struct DistinctCounter {
    items: u64,
    /// The smallest hashes so far, with some repeats and some larger ones among them.
    smallest: Vec<u64>,
    /// No hash above this is among the smallest.
    ceiling: u64,
}

impl DistinctCounter {
    /// A count below this is exact.
    pub const EXACT_BELOW: u64 = KEPT as u64;

    pub fn new() -> Self {
        Self { items: 0, smallest: Vec::new(), ceiling: u64::MAX }
    }

    pub fn add(&mut self, hashes: &[u8], hashing: Hashing) {
        for hash in hashes.chunks_exact(hashing.width().get()) {
            let word = u64::from_le_bytes(*hash.first_chunk().expect("at least one word"));
            if word <= self.ceiling {
                self.smallest.push(word);
                if self.smallest.len() == 2 * KEPT {
                    self.trim();
                }
            }
        }
        self.items += (hashes.len() / hashing.width()) as u64;
    }

    fn trim(&mut self) {
        // The stable sort merges with what is still in order from the last time.
        self.smallest.sort();
        self.smallest.dedup();
        self.smallest.truncate(KEPT);
        self.ceiling = self.smallest.get(KEPT - 1).copied().unwrap_or(u64::MAX);
    }

    /// Returns the list's length. An estimate is raised by five standard errors, so that a list
    /// which is long enough is not refused.
    pub fn finish(mut self) -> Length {
        self.trim();
        let kept = self.smallest.len();
        let estimate = kept as f64 * (u64::MAX as f64 / self.ceiling as f64);
        let margin = if kept < KEPT { 0.0 } else { 5.0 / (KEPT as f64).sqrt() };
        Length { items: self.items, distinct: self.items.min((estimate * (1.0 + margin)) as u64) }
    }
}

/// Checks the whole input and returns its length, leaving it to be read again. Its distinct items
/// are counted only if that can decide whether there are `needed` of them.
pub(super) fn measure(input: &mut impl Pieces, needed: u64) -> Result<Length> {
    let items = input.count()?;
    if needed <= 1 || items < needed {
        return Ok(Length { items, distinct: items });
    }
    let (hashing, mut counter) = (Hashing::Narrow(0), DistinctCounter::new());
    let hasher = SetHasher { shards: Shards::new(b"", None), hashing };
    input.read(
        move |piece| hasher.hash(&piece.data()),
        |_, hashes| {
            counter.add(&hashes[0], hashing);
            Ok(())
        },
    )?;
    Ok(counter.finish())
}

#[test]
fn the_count_is_exact_for_short_lists_and_slightly_high_for_long_ones() {
    let hashing = Hashing::Narrow(7);
    for (distinct, most) in [(0, 0), (750, 750), (65_535, 65_535), (300_000, 312_000)] {
        let (mut counter, mut hashes) = (DistinctCounter::new(), Vec::new());
        (0..distinct).for_each(|item: u64| hashing.write(&[&item.to_le_bytes()], &mut hashes));
        (0..2).for_each(|_| counter.add(&hashes, hashing));
        let length = counter.finish();
        assert_eq!(length.items, 2 * distinct);
        assert!((distinct..=most).contains(&length.distinct), "{length:?}");
    }
}
