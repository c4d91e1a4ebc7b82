//! Finding the run of a quotient in a page's bitmap. `page.rs` describes the layout.

use std::hint::select_unpredictable;

use super::bits::{READ_BITS, Word, bytes_at, low_mask, read, select, word_at};
use crate::base::cpu::Cpu;

/// The number of bytes that [`Run::find_near`] reads, starting at the landmark.
pub const NEAR_BYTES: usize = 14;

/// A place between two runs, from which a search can start.
#[derive(Clone, Copy, Default)]
pub struct Landmark {
    pub quotient: usize,
    pub entries_before: usize,
}

impl Landmark {
    /// Returns its position in the bitmap.
    #[inline(always)]
    pub fn position(self) -> usize {
        self.quotient + self.entries_before
    }
}

/// The entries of one quotient.
#[derive(Clone, Copy, Default)]
pub struct Run {
    /// The index of its first slot.
    pub first: usize,
    pub len: usize,
}

impl Run {
    /// Finds the run of `quotient`. The landmark must not lie after it.
    #[inline(always)]
    pub fn find(words: &[Word], quotient: usize, from: Landmark, cpu: Cpu) -> Self {
        let (start, mut len) = (run_position(words, quotient, from, cpu), 0);
        loop {
            let ones = (read(words, start + len).trailing_ones() as usize).min(READ_BITS);
            len += ones;
            if ones < READ_BITS {
                return Self { first: start - quotient, len };
            }
        }
    }

    /// A faster form of [`Self::find`] that has no loop. It returns `None` unless the run is short
    /// and starts within 96 bits of the landmark, as nearly all runs in a large table do.
    #[inline(always)]
    pub fn find_near(words: &[Word], quotient: usize, from: Landmark, cpu: Cpu) -> Option<Self> {
        const STRIDE: usize = 48;
        let (at, to_skip) = (from.position(), quotient - from.quotient);
        let bytes: &[u8; NEAR_BYTES] = bytes_at(words, at)?;
        let (near, far) = (word_at(bytes, 0) >> (at % 8), word_at(bytes, STRIDE / 8) >> (at % 8));
        // A run starts at the landmark and after each 0.
        let passed = 1 + (!near & low_mask(STRIDE)).count_ones() as usize;
        let is_far = to_skip >= passed;
        let bits = select_unpredictable(is_far, far, near);
        let starts = (!bits & low_mask(STRIDE)) << 1 | u64::from(!is_far);
        let rank = select_unpredictable(is_far, to_skip.wrapping_sub(passed), to_skip);
        if rank >= starts.count_ones() as usize {
            return None;
        }
        let offset = select(starts, rank, cpu);
        let len = (bits >> offset).trailing_ones() as usize;
        let first = from.entries_before + usize::from(is_far) * STRIDE + offset - to_skip;
        (len < READ_BITS - STRIDE).then_some(Self { first, len })
    }
}

/// Returns the position in the bitmap at which the run of `quotient` starts.
#[inline(always)]
pub fn run_position(words: &[Word], quotient: usize, from: Landmark, cpu: Cpu) -> usize {
    const STRIDE: usize = READ_BITS - 1;
    // A run starts at the landmark and after each 0. This marks the starts in one stride.
    let starts_at = |at: usize| !read(words, at - 1) & low_mask(STRIDE);
    let (mut at, mut to_skip) = (from.position(), quotient - from.quotient);
    let mut starts = (!read(words, at) << 1 | 1) & low_mask(STRIDE);

    // The run is often in the second stride and rarely further, so that step has no branch.
    let passed = starts.count_ones() as usize;
    let is_further = to_skip >= passed;
    starts = select_unpredictable(is_further, starts_at(at + STRIDE), starts);
    to_skip -= select_unpredictable(is_further, passed, 0);
    at += select_unpredictable(is_further, STRIDE, 0);
    while to_skip >= starts.count_ones() as usize {
        to_skip -= starts.count_ones() as usize;
        at += STRIDE;
        starts = starts_at(at);
    }
    at + select(starts, to_skip, cpu)
}
