//! One part of a frozen table: a system of equations over bits, and how it is solved.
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
//!
//! Why not a binary fuse filter? With 10 M items and 7-bit fingerprints, a four-wise one had 7.7%
//! more slots than items where this has 5.5%. Its four scattered reads took twice as long, and it
//! was no quicker to build. Windows that start at any slot save another 0.5%, but take up to twice
//! as long too, because they span twice the bytes.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use crate::base::budget::Refusal;
use crate::base::cpu::accelerated;
use crate::base::hash::{reduce, scatter};

const BLOCK_SLOTS: usize = u16::BITS as usize;
pub const WINDOW_BLOCKS: usize = 4;
pub const WIDEST: u8 = u32::BITS as u8;
/// How many bits of a fingerprint are worked on side by side.
pub const LANES: usize = 8;
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The first attempt fails for up to one part in five, and each later one less often.
const MOST_ATTEMPTS: u8 = 64;
const ITEMS_FOR_A_SPARE_SLOT: usize = 20;

/// All that a header says of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub blocks: u16,
    /// The bits of a fingerprint.
    pub width: u8,
    /// The first at which the equations were independent. It seeds them.
    pub attempt: u8,
}

impl Shape {
    /// Each attempt has a little more room than the one before.
    fn fitting(items: usize, width: u8, attempt: u8) -> Option<Self> {
        let blocks = (items + items / ITEMS_FOR_A_SPARE_SLOT).div_ceil(BLOCK_SLOTS);
        let more = usize::from(attempt) * (1 + blocks / 512);
        let blocks = (blocks.max(WINDOW_BLOCKS) + more).try_into().ok()?;
        Some(Self { blocks, width, attempt })
    }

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

    /// The first block of an item's window, and its coefficients.
    #[inline(always)]
    pub fn window(self, hash: u64) -> (usize, u64) {
        let mixed = scatter(hash.wrapping_add(self.attempt.into()));
        let starts = u64::from(self.blocks) - (WINDOW_BLOCKS as u64 - 1);
        (reduce(mixed, starts) as usize, mixed.wrapping_mul(SPREAD))
    }
}

/// Says that the slots `first + i`, for each bit `i` of the coefficients, xor to the fingerprint.
#[derive(Clone, Copy, Default)]
struct Equation {
    coefficients: u64,
    fingerprint: u32,
    first: u32,
}

/// Working memory, kept from part to part.
#[derive(Default)]
pub struct Solver {
    unplaced: Vec<Equation>,
    /// For each slot, the equation that begins there, or zeros.
    placed: Vec<Equation>,
}

impl Solver {
    /// Appends the part that holds these distinct hashes to `out`, unless every attempt fails.
    ///
    /// Their order does not matter: slots that no equation begins at are the same for any order,
    /// and once those are zero there is only one solution.
    pub fn solve(
        &mut self,
        hashes: &[u64],
        width: u8,
        out: &mut Vec<u8>,
    ) -> Result<Option<Shape>, Refusal> {
        for shape in (0..MOST_ATTEMPTS).map_while(|it| Shape::fitting(hashes.len(), width, it)) {
            self.set_up(hashes, shape)?;
            let (unplaced, placed) = (&mut self.unplaced[..], &mut self.placed[..]);
            if accelerated(
                #[inline(always)]
                |_| eliminate(unplaced, placed),
            ) {
                let (start, len) = (out.len(), shape.words() * size_of::<u64>());
                out.try_reserve(len)?;
                out.resize(start + len, 0);
                accelerated(
                    #[inline(always)]
                    |_| substitute(placed, shape, &mut out[start..]),
                );
                return Ok(Some(shape));
            }
        }
        Ok(None)
    }

    fn set_up(&mut self, hashes: &[u64], shape: Shape) -> Result<(), Refusal> {
        self.placed.clear();
        self.placed.try_reserve(shape.slots())?;
        self.placed.resize(shape.slots(), Equation::default());
        self.unplaced.clear();
        self.unplaced.try_reserve(hashes.len())?;
        self.unplaced.extend(hashes.iter().map(|&hash| {
            let (block, coefficients) = shape.window(hash);
            Equation { coefficients, fingerprint: hash as u32, first: (block * BLOCK_SLOTS) as u32 }
        }));
        Ok(())
    }
}

/// Gives each equation a first slot of its own. False if one of them depends on the others.
///
/// An equation takes its slot, and if that was held, the xor of the two goes on to a later one. All
/// take one step in each round, so that steps overlap and no branch depends on the data.
#[inline(always)]
fn eliminate(mut unplaced: &mut [Equation], placed: &mut [Equation]) -> bool {
    while !unplaced.is_empty() {
        let mut left = 0;
        for next in 0..unplaced.len() {
            let mut equation = unplaced[next];
            if equation.coefficients == 0 {
                return false;
            }
            let skipped = equation.coefficients.trailing_zeros();
            equation.coefficients >>= skipped;
            equation.first += skipped;
            let held = std::mem::replace(&mut placed[equation.first as usize], equation);
            equation.coefficients ^= held.coefficients;
            equation.fingerprint ^= held.fingerprint;
            unplaced[left] = equation;
            left += usize::from(held.coefficients != 0);
        }
        unplaced = &mut unplaced[..left];
    }
    true
}

/// Works out the slots from the last to the first, and writes their blocks.
#[inline(always)]
fn substitute(placed: &[Equation], shape: Shape, part: &mut [u8]) {
    for first_bit in (0..usize::from(shape.width)).step_by(LANES) {
        // For each bit of the fingerprint, that bit of the 64 slots that were worked out last.
        let mut solved = [0_u64; LANES];
        let blocks = part.chunks_exact_mut(shape.block_bytes());
        for (block, equations) in blocks.zip(placed.chunks_exact(BLOCK_SLOTS)).rev() {
            for equation in equations.iter().rev() {
                solved = from_fn(|lane| {
                    let later = solved[lane] << 1;
                    let wanted = equation.fingerprint >> (first_bit + lane);
                    later | u64::from((wanted ^ (later & equation.coefficients).count_ones()) & 1)
                });
            }
            for (bytes, bits) in block.as_chunks_mut().0[first_bit..].iter_mut().zip(solved) {
                *bytes = (bits as u16).to_le_bytes();
            }
        }
    }
}
