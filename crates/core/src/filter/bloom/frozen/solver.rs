//! Finding the slots of one part, by Gaussian elimination along the band of its equations.
//!
//! The order of the items does not matter: the slots that no equation leads are the same for any
//! order, and once those are zero there is only one solution.

use std::array::from_fn;

use super::ribbon::{BLOCK_SLOTS, LANES, Shape, WINDOW_BLOCKS};
use crate::base::budget::Refusal;
use crate::base::cpu::accelerated;

/// The first attempt fails for up to one part in five, and each later one less often.
const MAX_ATTEMPTS: u8 = 64;
const ITEMS_FOR_A_SPARE_SLOT: usize = 20;
const WINDOW_SLOTS: usize = WINDOW_BLOCKS * BLOCK_SLOTS;
const END_OF_LIST: u32 = u32::MAX;

/// Says that the slots which the coefficients choose, counted from some slot, xor to the fingerprint.
#[derive(Clone, Copy, Default)]
struct Equation {
    coefficients: u64,
    fingerprint: u32,
}

/// Working memory, kept from part to part.
#[derive(Default)]
pub struct Solver {
    /// For each block, a list of the items whose windows start there, linked through `next_item`.
    first_item: Vec<u32>,
    next_item: Vec<u32>,
    /// For each slot, the equation that it leads, or zeros.
    led: Vec<Equation>,
}

impl Solver {
    /// Appends the part that holds these distinct hashes to `out`, unless every attempt fails.
    pub fn solve(
        &mut self,
        hashes: &[u64],
        width: u8,
        out: &mut Vec<u8>,
    ) -> Result<Option<Shape>, Refusal> {
        accelerated(
            #[inline(always)]
            |_| {
                for shape in (0..MAX_ATTEMPTS).map_while(|it| shape(hashes.len(), width, it)) {
                    if self.eliminate(hashes, shape)? {
                        let start = out.len();
                        extend(out, shape.words() * size_of::<u64>(), 0)?;
                        self.substitute(shape, &mut out[start..]);
                        return Ok(Some(shape));
                    }
                }
                Ok(None)
            },
        )
    }

    /// Gives each equation a slot of its own to lead. Returns false if one of them depends on the
    /// others.
    #[inline(always)]
    fn eliminate(&mut self, hashes: &[u64], shape: Shape) -> Result<bool, Refusal> {
        let Self { first_item, next_item, led } = self;
        first_item.clear();
        next_item.clear();
        led.clear();
        extend(first_item, shape.blocks.into(), END_OF_LIST)?;
        extend(next_item, hashes.len(), END_OF_LIST)?;
        extend(led, shape.slots(), Equation::default())?;
        for ((item, next), &hash) in (0..).zip(&mut *next_item).zip(hashes) {
            *next = std::mem::replace(&mut first_item[shape.window(hash).0], item);
        }

        let mut waiting = Waiting::default();
        for (&first, block) in first_item.iter().zip(led.chunks_exact_mut(BLOCK_SLOTS)) {
            let mut item = first;
            while item != END_OF_LIST {
                // A window has too few slots for more.
                if waiting.len == WINDOW_SLOTS {
                    return Ok(false);
                }
                let hash = hashes[item as usize];
                waiting.push(shape.window(hash).1, hash as u32);
                item = next_item[item as usize];
            }
            for (slot, led) in block.iter_mut().enumerate() {
                *led = waiting.take_leader(slot).unwrap_or_default();
            }
            waiting.move_to_next_block();
        }
        Ok(waiting.len == 0)
    }

    /// Works out the slots from the last to the first, and writes their blocks.
    #[inline(always)]
    fn substitute(&self, shape: Shape, part: &mut [u8]) {
        for first_bit in (0..usize::from(shape.width)).step_by(LANES) {
            // For each bit of the fingerprint, that bit of the 64 slots that were worked out last.
            let mut solved = [0_u64; LANES];
            let blocks = part.chunks_exact_mut(shape.block_bytes());
            for (block, equations) in blocks.zip(self.led.chunks_exact(BLOCK_SLOTS)).rev() {
                for equation in equations.iter().rev() {
                    let wanted = equation.fingerprint >> first_bit;
                    solved = from_fn(|lane| {
                        let later = solved[lane] << 1;
                        let parity = (later & equation.coefficients).count_ones();
                        later | u64::from((wanted >> lane ^ parity) & 1)
                    });
                }
                for (bytes, bits) in block.as_chunks_mut().0[first_bit..].iter_mut().zip(solved) {
                    *bytes = (bits as u16).to_le_bytes();
                }
            }
        }
    }
}

/// Each attempt has a little more room than the one before.
fn shape(items: usize, width: u8, attempt: u8) -> Option<Shape> {
    let blocks = (items + items / ITEMS_FOR_A_SPARE_SLOT).div_ceil(BLOCK_SLOTS);
    let more = usize::from(attempt) * (1 + blocks / 512);
    let blocks = (blocks.max(WINDOW_BLOCKS) + more).try_into().ok()?;
    Some(Shape { blocks, width, attempt })
}

fn extend<T: Clone>(list: &mut Vec<T>, more: usize, value: T) -> Result<(), Refusal> {
    list.try_reserve(more)?;
    list.resize(list.len() + more, value);
    Ok(())
}

/// The equations that lead no slot yet, all counted from the current block. They are kept in
/// columns, so that one is added to the others in vector registers.
struct Waiting {
    coefficients: [u64; WINDOW_SLOTS],
    fingerprints: [u64; WINDOW_SLOTS],
    len: usize,
}

impl Default for Waiting {
    fn default() -> Self {
        Self { coefficients: [0; WINDOW_SLOTS], fingerprints: [0; WINDOW_SLOTS], len: 0 }
    }
}

impl Waiting {
    #[inline(always)]
    fn push(&mut self, coefficients: u64, fingerprint: u32) {
        self.coefficients[self.len] = coefficients;
        self.fingerprints[self.len] = fingerprint.into();
        self.len += 1;
    }

    /// Takes out an equation that chooses the block's `slot`, and rids the others of that slot.
    #[inline(always)]
    fn take_leader(&mut self, slot: usize) -> Option<Equation> {
        let leader = self.coefficients[..self.len].iter().position(|it| it >> slot & 1 == 1)?;
        self.len -= 1;
        let last = self.len;
        let take = |column: &mut [u64]| {
            column.swap(leader, last);
            column[last]
        };
        let (coefficients, fingerprint) =
            (take(&mut self.coefficients), take(&mut self.fingerprints));
        let vectors = self.coefficients.as_chunks_mut::<LANES>().0.iter_mut();
        let vectors = vectors.zip(self.fingerprints.as_chunks_mut::<LANES>().0);
        for (others, their_fingerprints) in vectors.take(self.len.div_ceil(LANES)) {
            for (other, its_fingerprint) in others.iter_mut().zip(their_fingerprints) {
                let if_chosen = (*other >> slot & 1).wrapping_neg();
                *other ^= coefficients & if_chosen;
                *its_fingerprint ^= fingerprint & if_chosen;
            }
        }
        Some(Equation { coefficients: coefficients >> slot, fingerprint: fingerprint as u32 })
    }

    #[inline(always)]
    fn move_to_next_block(&mut self) {
        self.coefficients[..self.len].iter_mut().for_each(|it| *it >>= BLOCK_SLOTS);
    }
}
