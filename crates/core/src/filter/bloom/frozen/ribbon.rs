//! One part of a frozen table: its bytes, and the equation that an item makes of them.
//!
//! A part is a row of *slots*, each holding a value as wide as a fingerprint. An item's hash picks
//! a window of 64 slots and a subset of them, and the values are chosen so that for every member
//! those slots xor to its fingerprint. For any other item they do so by chance, once in 2^width.
//! This is Dillinger and Walzer's ribbon filter, except that windows start on a block of 16 slots.
//!
//! ```text
//! mixed        = scatter(hash + attempt)
//! first block  = reduce(mixed, blocks - 3)
//! coefficients = mixed × SPREAD      bit i: whether the window's slot i counts
//! fingerprint  = the low `width` bits of hash
//! block        = width × u16         bit i of u16 j: bit j of the block's slot i
//! ```
//!
//! A lookup thus reads 8 × width adjacent bytes: one or two cache lines at a rate of 1%.
//! Windows that start at any slot would save 0.5% of the memory, but take up to twice as long,
//! because they span twice the bytes.

use serde::{Deserialize, Serialize};

use crate::base::hash::{reduce, scatter};

pub const BLOCK_SLOTS: usize = u16::BITS as usize;
pub const WINDOW_BLOCKS: usize = 4;
pub const WIDEST: u8 = u32::BITS as u8;
/// How many bits of a fingerprint are worked on side by side.
pub const LANES: usize = 8;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// All that a header says of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub blocks: u16,
    /// The bits of a fingerprint.
    pub width: u8,
    /// The first attempt at which the equations were independent. It seeds them.
    pub attempt: u8,
}

impl Shape {
    pub fn is_valid(self) -> bool {
        usize::from(self.blocks) >= WINDOW_BLOCKS && (1..=WIDEST).contains(&self.width)
    }

    pub fn slots(self) -> usize {
        usize::from(self.blocks) * BLOCK_SLOTS
    }

    #[inline(always)]
    pub fn block_bytes(self) -> usize {
        usize::from(self.width) * size_of::<u16>()
    }

    /// A part is padded to whole 64-bit words.
    pub fn words(self) -> usize {
        (usize::from(self.blocks) * self.block_bytes()).div_ceil(size_of::<u64>())
    }

    /// Returns the first block of an item's window, and its coefficients.
    #[inline(always)]
    pub fn window(self, hash: u64) -> (usize, u64) {
        let mixed = scatter(hash.wrapping_add(self.attempt.into()));
        let starts = u64::from(self.blocks) - (WINDOW_BLOCKS as u64 - 1);
        (reduce(mixed, starts) as usize, mixed.wrapping_mul(SPREAD))
    }
}
