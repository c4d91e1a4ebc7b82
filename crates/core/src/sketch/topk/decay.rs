//! How an item wears down a cell that counts another: each unit of its increment is a trial, which
//! lowers the count with probability decay^count.
//!
//! Replicas and the AOF repeat the trials, so everything here must give the same bits on every
//! machine and in every release: the dice are seeded from stored state, and the maths is `libm`'s.

use std::hint::select_unpredictable;

use bytemuck::cast;
use libm::{exp, expm1, log, log1p, sqrt};
use wide::i32x8;

use super::Cell;
use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::base::hash::scatter;
use crate::sketch::grid::LANES;

/// Odds are a number of chances out of this many. Less than one chance counts as none.
const CERTAIN: u32 = 1 << 31;
/// The odds of lower counts are tabulated. At the default decay no higher count has any.
const TABULATED: usize = 256;
/// Up to so many trials are quicker to run one by one than to skip.
const RUN_UP_TO: u32 = 16;
/// From so many successes on, the trials that they take are drawn as one sum.
const STRIDE_FROM: f64 = 16.0;

/// The constants of the dice's generator.
const FACTOR: u64 = 0x5851_f42d_4c95_7f2d;
const TERM: u64 = 0x1405_7b7e_f767_814f;

/// The random numbers of one add.
pub struct Dice {
    state: u64,
    mattered: bool,
}

impl Dice {
    #[inline(always)]
    pub fn new(gambles: u32, fingerprint: u32) -> Self {
        let state = scatter(u64::from(gambles) << 32 | u64::from(fingerprint));
        Self { state, mattered: false }
    }

    /// Tells whether any outcome was neither certain nor impossible.
    #[inline(always)]
    pub fn mattered(&self) -> bool {
        self.mattered
    }

    /// Returns the high half of the next state of Knuth's 64-bit linear congruential generator.
    #[inline(always)]
    fn roll(&mut self) -> u32 {
        self.state = self.state.wrapping_mul(FACTOR).wrapping_add(TERM);
        (self.state >> 32) as u32
    }

    /// Returns the next rolls, each worked out from the present state so that none waits for another.
    #[inline(always)]
    fn peek(&self) -> i32x8 {
        let (mut factor, mut term, mut rolls) = (1_u64, 0_u64, [0_u32; LANES]);
        for roll in &mut rolls {
            (factor, term) =
                (factor.wrapping_mul(FACTOR), term.wrapping_mul(FACTOR).wrapping_add(TERM));
            *roll = (self.state.wrapping_mul(factor).wrapping_add(term) >> 32) as u32;
        }
        cast(rolls)
    }

    #[inline(always)]
    fn wins(&mut self, odds: u32) -> bool {
        self.mattered |= !odds.is_multiple_of(CERTAIN);
        self.roll() >> 1 < odds
    }

    /// Returns a number strictly between 0 and 1.
    fn uniform(&mut self) -> f64 {
        self.mattered = true;
        (f64::from(self.roll()) + 0.5) / (1u64 << 32) as f64
    }

    /// Returns a nearly normal number, with mean 0 and variance 1.
    fn normal(&mut self) -> f64 {
        2.0 * (self.uniform() + self.uniform() + self.uniform()) - 3.0
    }
}

/// The probabilities with which trials succeed.
pub struct Decay {
    base: f64,
    /// The negative logarithm of the base.
    rate: f64,
    odds: Box<[u32; TABULATED]>,
}

impl Decay {
    pub const BYTES: usize = size_of::<[u32; TABULATED]>();

    pub fn new(base: f64) -> Result<Self, Refusal> {
        let mut odds = budget::boxed([0; TABULATED])?;
        let mut chance = f64::from(CERTAIN);
        for odds in odds.iter_mut() {
            if chance < 1.0 {
                break;
            }
            *odds = chance as u32;
            chance *= base;
        }
        Ok(Self { base, rate: -log(base), odds })
    }

    pub fn base(&self) -> f64 {
        self.base
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.boxed(&mut self.odds);
    }

    #[inline(always)]
    fn odds(&self, count: u32) -> u32 {
        let last = TABULATED - 1;
        // The first test never changes, and so spares the usual decays a branch on the count.
        if self.odds[last] > 0 && count as usize > last {
            return (self.chance(count) * f64::from(CERTAIN)) as u32;
        }
        self.odds[last.min(count as usize)]
    }

    #[inline(never)]
    fn chance(&self, count: u32) -> f64 {
        exp(-self.rate * f64::from(count))
    }

    /// Returns the cell after an add of 1. This has no branch on the cell, because in a narrow table
    /// each case is too common to predict.
    #[inline(always)]
    pub fn add_one(&self, cell: Cell, fingerprint: u32, dice: &mut Dice) -> Cell {
        let own = (cell.fingerprint == fingerprint) | (cell.count == 0);
        let won = dice.wins(select_unpredictable(own, 0, self.odds(cell.count)));
        let count =
            select_unpredictable(own, cell.count.saturating_add(1), cell.count - u32::from(won));
        let fingerprint = select_unpredictable(own | (count == 0), fingerprint, cell.fingerprint);
        Cell { fingerprint, count: count.max(1) }
    }

    /// Tells whether [`Self::add_one_to_each`] can be used.
    #[inline(always)]
    pub fn is_tabulated(&self) -> bool {
        self.odds[TABULATED - 1] == 0
    }

    /// Does what [`Self::add_one`] would do to each cell in turn, in vector registers. Also returns
    /// the item's count in each. The dice must not be used again.
    #[inline(always)]
    pub fn add_one_to_each(
        &self,
        cells: [Cell; LANES],
        fingerprint: u32,
        dice: &mut Dice,
    ) -> ([Cell; LANES], [u32; LANES]) {
        let (mut theirs, mut counts, mut odds) = ([0; LANES], [0; LANES], [0; LANES]);
        for (lane, cell) in cells.into_iter().enumerate() {
            (theirs[lane], counts[lane]) = (cell.fingerprint, cell.count);
            odds[lane] = self.odds[(TABULATED - 1).min(cell.count as usize)];
        }
        let [theirs, counts, odds, ours]: [i32x8; 4] =
            cast([theirs, counts, odds, [fingerprint; LANES]]);
        // A comparison gives -1 where it holds. Only an empty cell's odds would not fit 31 bits.
        let own: i32x8 = theirs.simd_eq(ours) | counts.simd_eq(i32x8::ZERO);
        let odds = odds & !own;
        dice.mattered |= odds.simd_gt(i32x8::ZERO).any();
        let won = odds.simd_gt(dice.peek() >> 1 & i32x8::splat(i32::MAX));
        let counts: i32x8 = counts + won - (own & !counts.simd_eq(-i32x8::ONE));
        let emptied: i32x8 = counts.simd_eq(i32x8::ZERO);
        let (taken, counts) = (own | emptied, counts - emptied);
        let [fingerprints, all]: [[u32; LANES]; 2] =
            cast([theirs ^ (taken & (theirs ^ ours)), counts]);
        (
            std::array::from_fn(
                #[inline(always)]
                |lane| Cell { fingerprint: fingerprints[lane], count: all[lane] },
            ),
            cast(counts & taken),
        )
    }

    /// Returns the cell after an add of `amount`, in a time that hardly depends on it.
    pub fn add_many(&self, cell: Cell, fingerprint: u32, amount: u32, dice: &mut Dice) -> Cell {
        if cell.fingerprint == fingerprint || cell.count == 0 {
            return Cell { fingerprint, count: cell.count.saturating_add(amount) };
        }
        let (mut count, mut trials) = (cell.count, amount);
        while count > 0 && trials > 0 {
            let (used, successes) = match self.odds(count) {
                0 => (trials, 0),
                _ if self.base == 1.0 => (trials.min(count), trials.min(count)),
                odds if trials <= RUN_UP_TO => (1, dice.wins(odds).into()),
                _ => self.skip(count, trials, dice),
            };
            (count, trials) = (count - successes, trials - used);
        }
        // The trial that emptied the cell counts for its new owner.
        if count == 0 { Cell { fingerprint, count: trials + 1 } } else { Cell { count, ..cell } }
    }

    /// Runs some of the trials in a draw or two. Returns how many ran, and how many succeeded.
    fn skip(&self, count: u32, trials: u32, dice: &mut Dice) -> (u32, u32) {
        let (chance, rate, left) = (self.chance(count), self.rate, f64::from(trials));
        // The successes that half of the trials can be expected to bring, short of the last.
        let share = (left / 2.0 * chance * (1.0 - self.base)).min(1.0);
        let stride = (-log1p(-share) / rate).min(f64::from(count - 1)).floor();
        if stride >= STRIDE_FROM {
            // Each success takes a geometric number of trials, with mean 1/p and variance 1/p² - 1/p.
            let series = |rate: f64| expm1(-rate * stride) / expm1(-rate);
            let mean = series(rate) / chance;
            let variance = (series(2.0 * rate) / (chance * chance) - mean).max(0.0);
            let used = (mean + sqrt(variance) * dice.normal()).round().max(stride).min(left);
            return (used as u32, stride as u32);
        }
        let gap = (log(dice.uniform()) / log1p(-chance)).floor() + 1.0;
        if gap <= left { (gap as u32, 1) } else { (trials, 0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_side_by_side_change_as_they_do_in_turn() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..20_000 {
            let decay = Decay::new([0.9, 0.5, 1e-9][round % 3]).unwrap();
            assert!(decay.is_tabulated());
            let counts = [0, 1, 1, 2, 9, 200, 255, 256, 1 << 31, u32::MAX - 1, u32::MAX];
            let cells = std::array::from_fn(|_| Cell {
                fingerprint: [7, u32::MAX, 0][random.usize(..3)],
                count: counts[random.usize(..counts.len())],
            });
            let [mut dice, mut same] = [(); 2].map(|()| Dice::new(round as u32, 7));
            let in_turn = cells.map(|cell| decay.add_one(cell, 7, &mut dice));
            let (at_once, own) = decay.add_one_to_each(cells, 7, &mut same);
            assert_eq!(at_once.map(Cell::to_bytes), in_turn.map(Cell::to_bytes));
            assert_eq!(own, in_turn.map(|cell| cell.count_of(7)));
            assert_eq!(same.mattered(), dice.mattered());
        }
    }
}
