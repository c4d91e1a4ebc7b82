//! Going through all the entries of a page: to check it, to split it, or to give it another layout.
//!
//! Here an entry is a `u64` that holds, from its highest bit down, a prefix of a key, a 1, and
//! zeros. As a number it is the middle of the range of keys that start with that prefix.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::bits::{READ_BITS, Word, low_mask, read};
use super::page::{Layout, QUOTIENT_BITS, allocate, lanes};
use super::run::Landmark;
use crate::base::budget::Refusal;

/// A page takes no more adds once it has so many entries. Ordinary pages stay below 500.
pub const FULL_AT_ENTRIES: usize = 768;
/// Splits can add one entry without a fingerprint for each quotient.
pub const MAX_ENTRIES: usize = FULL_AT_ENTRIES + (1 << QUOTIENT_BITS);

/// Returns the entry for the first `bits` of `key`.
#[inline(always)]
pub fn entry_of(key: u64, bits: u32) -> u64 {
    (key >> (63 - bits) | 1) << (63 - bits)
}

#[inline(always)]
fn lowest_bit(entry: u64) -> u64 {
    entry & entry.wrapping_neg()
}

/// Some of a page's entries, in ascending order.
pub struct Entries<'a> {
    layout: Layout,
    words: &'a [Word],
    indexes: Range<usize>,
    /// The ones that are still to come in the word of the bitmap that starts at bit `word_start`.
    ones: u64,
    word_start: usize,
    /// How far a quotient and its slot are moved up to make an entry.
    shift: usize,
}

impl Entries<'_> {
    /// Leaves out the bit of each entry that chooses a half of the page.
    #[inline(always)]
    pub fn without_first_bit(self) -> Self {
        Self { shift: self.shift + 1, ..self }
    }
}

impl Iterator for Entries<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        let index = self.indexes.next()?;
        while self.ones == 0 {
            self.word_start += 64;
            self.ones = u64::from_le_bytes(self.words[self.word_start / 64]);
        }
        let quotient = self.word_start + self.ones.trailing_zeros() as usize - index;
        self.ones &= self.ones - 1;
        let slot = read(self.words, self.layout.slot_position(index)) & low_mask(self.layout.width);
        Some(((quotient as u64) << self.layout.width | slot) << self.shift)
    }
}

impl Layout {
    /// Returns the entries from a landmark up to the one at index `end`.
    #[inline(always)]
    pub fn entries(self, words: &[Word], from: Landmark, end: usize) -> Entries<'_> {
        let start = from.position();
        Entries {
            layout: self,
            words,
            indexes: from.entries_before..end,
            ones: u64::from_le_bytes(words[start / 64]) & !low_mask(start % 64),
            word_start: start / 64 * 64,
            shift: 64 - self.quotient_bits as usize - self.width,
        }
    }

    /// Returns whether stored words are a page that adds and splits could have made.
    #[inline(always)]
    pub fn is_valid(self, words: &[Word]) -> bool {
        let (bitmap, slots) = words.split_at(self.bitmap_words());
        let ones: u32 = bitmap.iter().map(|word| u64::from_le_bytes(*word).count_ones()).sum();
        let is_zero_from = |words: &[Word], at: usize| {
            words.get(at / 64).is_none_or(|last| u64::from_le_bytes(*last) >> (at % 64) == 0)
        };
        let has_fingerprint = |entry: &u64| entry << self.quotient_bits << 1 != 0;
        let fingerprints =
            || self.entries(words, Landmark::default(), self.count).filter(has_fingerprint).count();
        ones as usize == self.count
            && is_zero_from(bitmap, self.bitmap_bits() - 1)
            && is_zero_from(slots, self.count * self.width)
            && self.has_no_empty_slot(words)
            && self.has_ascending_runs(words)
            && (self.count <= FULL_AT_ENTRIES || fingerprints() <= FULL_AT_ENTRIES)
    }

    #[inline(always)]
    fn has_no_empty_slot(self, words: &[Word]) -> bool {
        let ((lanes, lowest), mut borrowed, mut index) = (lanes(self.width), 0, 0);
        while index < self.count {
            let slots = read(words, self.slot_position(index));
            let in_page = low_mask((self.count - index).min(lanes) * self.width);
            borrowed |= slots.wrapping_sub(lowest) & !slots & in_page;
            index += lanes;
        }
        borrowed & lowest << (self.width - 1) == 0
    }

    /// Returns whether the range of keys of each entry lies after that of the one before it in its
    /// run.
    #[inline(always)]
    fn has_ascending_runs(self, words: &[Word]) -> bool {
        let slot = |index| read(words, self.slot_position(index)) & low_mask(self.width);
        let (mut ascend, mut entries_before, mut carry) = (true, 0, 0);
        for word in &words[..self.bitmap_words()] {
            let ones = u64::from_le_bytes(*word);
            let mut followers = ones & (ones << 1 | carry);
            while followers != 0 {
                let below = (followers - 1) & !followers;
                let index = entries_before + (ones & below).count_ones() as usize;
                let (first, second) = (slot(index - 1), slot(index));
                ascend &= first + lowest_bit(first) + lowest_bit(second) <= second;
                followers &= followers - 1;
            }
            (entries_before, carry) = (entries_before + ones.count_ones() as usize, ones >> 63);
        }
        ascend
    }
}

/// Makes a page of ascending entries. One that is a bit too short to name a quotient goes to both
/// of the quotients that it could mean.
#[inline(always)]
pub fn build(
    quotient_bits: u32,
    width: usize,
    entries: impl Iterator<Item = u64>,
) -> Result<(Box<[Word]>, Layout), Refusal> {
    let mut layout = Layout { quotient_bits, width, count: 0 };
    let mut bitmap = [0u64; (MAX_ENTRIES + (1 << QUOTIENT_BITS)) / 64];
    let mut slots = [Word::default(); MAX_ENTRIES * READ_BITS / 64 + 1];
    // The slot bits of the word that is being filled.
    let mut pending = 0;
    for entry in entries {
        let is_short = entry << quotient_bits == 0;
        let (mut entry, mut left) = (entry, 1);
        if is_short {
            std::hint::cold_path();
            (entry, left) = (entry - lowest_bit(entry) / 2, 2);
        }
        while left > 0 {
            let (position, at) = (layout.quotient(entry) + layout.count, layout.count * width);
            let slot = (entry << quotient_bits) >> (64 - width);
            bitmap[position / 64] |= 1 << (position % 64);
            pending |= slot << (at % 64);
            slots[at / 64] = pending.to_le_bytes();
            let carried = slot >> 1 >> (63 - at % 64);
            pending = select_unpredictable(at % 64 + width >= 64, carried, pending);
            layout.count += 1;
            (entry, left) = (entry.wrapping_add(1 << (64 - quotient_bits)), left - 1);
        }
    }
    slots[layout.count * width / 64] = pending.to_le_bytes();
    let bitmap = &bitmap.map(u64::to_le_bytes)[..layout.bitmap_words()];
    let slots = &slots[..layout.used_words() - bitmap.len()];
    Ok((allocate(layout.capacity(), &[bitmap, slots])?, layout))
}
