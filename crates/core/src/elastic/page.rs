//! One page: a small quotient filter in a heap block that is just large enough.
//!
//! ```text
//! page:   bitmap, padded with zeros to a word | slots, padded likewise
//! bitmap: for each quotient in turn, a 1 for each of its entries and then a 0
//! slot:   from its highest bit down: the fingerprint, a 1, and zeros
//! ```
//!
//! The entries of one quotient are its *run*. Slots are in the order of the bitmap, and ascend
//! within a run. No entry is a prefix of another, because a key that tests positive is not added.
//!
//! Keys here are relative to the page: the bits that chose the page have been shifted out.

use super::bits::{self, READ_BITS, Word, low_mask, read};
use super::run::Run;
use crate::base::budget::{Refusal, list};

/// The bits of a quotient in a page of a large table.
pub const QUOTIENT_BITS: u32 = 8;

/// The numbers that tell where everything in a page is.
#[derive(Clone, Copy)]
pub struct Layout {
    pub quotient_bits: u32,
    /// The bits in a slot.
    pub width: usize,
    pub count: usize,
}

/// What a search found out about a key.
#[derive(Clone, Copy, Default)]
pub struct Search {
    pub found: bool,
    /// The position of the key's run in the bitmap.
    run: usize,
    /// The index and the contents of the slot that the key would get.
    index: usize,
    slot: u64,
}

/// Returns how many slots of `width` one read gives, and a word with the lowest bit of each set.
#[inline(always)]
pub fn lanes(width: usize) -> (usize, u64) {
    let table = &const {
        let (mut table, mut width) = ([(0, 0); 64], 1);
        while width <= READ_BITS {
            let count = READ_BITS / width;
            table[width] = (count, low_mask(count * width) / low_mask(width));
            width += 1;
        }
        table
    };
    table[width % 64]
}

/// Rounds a number of words up to one of jemalloc's size classes, since the rest of a block would be
/// wasted otherwise.
#[inline(always)]
pub fn size_class(words: usize) -> usize {
    let spare = low_mask((words | 8).ilog2() as usize - 2) as usize;
    (words + spare) & !spare
}

/// Returns a heap block of `capacity` words that starts with `parts`.
pub fn allocate(capacity: usize, parts: &[&[Word]]) -> Result<Box<[Word]>, Refusal> {
    let mut words = list(capacity)?;
    parts.iter().for_each(|part| words.extend_from_slice(part));
    words.resize(capacity, Word::default());
    Ok(words.into_boxed_slice())
}

impl Layout {
    #[inline(always)]
    pub fn bitmap_bits(self) -> usize {
        (1 << self.quotient_bits) + self.count
    }

    #[inline(always)]
    pub fn bitmap_words(self) -> usize {
        (self.bitmap_bits() + 63) >> 6
    }

    #[inline(always)]
    pub fn used_words(self) -> usize {
        self.bitmap_words() + ((self.count * self.width + 63) >> 6)
    }

    /// Returns the length of the page's heap block, in words.
    #[inline(always)]
    pub fn capacity(self) -> usize {
        size_class(self.used_words())
    }

    #[inline(always)]
    pub fn with_one_more(self) -> Self {
        Self { count: self.count + 1, ..self }
    }

    #[inline(always)]
    pub fn quotient(self, key: u64) -> usize {
        (key >> (64 - self.quotient_bits)) as usize
    }

    /// Returns the position of a slot, in bits from the start of the page.
    #[inline(always)]
    pub fn slot_position(self, index: usize) -> usize {
        64 * self.bitmap_words() + index * self.width
    }

    /// Looks for an entry that is a prefix of `key`, given the run of the key's quotient.
    #[inline(always)]
    pub fn search(self, words: &[Word], key: u64, run: Run) -> Search {
        let width = self.width;
        let slot = (key << self.quotient_bits) >> (64 - width) | 1;

        // Several slots are compared at once, each in its own lane of a word.
        let (lanes, lowest) = lanes(width);
        let (highest, wanted) = (lowest << (width - 1), slot * lowest);
        let mut search =
            Search { found: false, run: run.first + self.quotient(key), index: run.first, slot };
        let Run { mut first, len: mut left } = run;
        loop {
            let in_run = highest & low_mask(left.min(lanes) * width);
            let slots = read(words, self.slot_position(first));
            // Subtracting 1 flips a slot's ending 1 and the zeros below it, which are not compared.
            let differing = (slots ^ wanted) & !(slots ^ slots.wrapping_sub(lowest));
            search.found |= differing.wrapping_sub(lowest) & !differing & in_run != 0;
            let rest_is_less = !((slots | highest) - (wanted & !highest));
            let less = (!slots & wanted) | (!(slots ^ wanted) & rest_is_less);
            search.index += (less & in_run).count_ones() as usize;
            if left <= lanes {
                return search;
            }
            (first, left) = (first + lanes, left - lanes);
        }
    }

    /// Stores the key that `search` did not find. `words` must have room for one more entry.
    #[inline(always)]
    pub fn insert(self, words: &mut [Word], search: Search) {
        let grown = self.with_one_more();
        if grown.bitmap_words() > self.bitmap_words() {
            words.copy_within(self.bitmap_words()..self.used_words(), grown.bitmap_words());
            words[self.bitmap_words()] = Word::default();
        }
        bits::insert_one(words, grown.bitmap_words(), search.run);
        let at = grown.slot_position(search.index);
        bits::insert(&mut words[..grown.used_words()], at, self.width, search.slot);
    }
}
