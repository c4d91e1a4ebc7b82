//! What earlier sizings have shown. Working a geometry out takes several times as long as the rest of
//! creating a key, and most keys on a server are made alike. None of this changes any answer.

use std::cell::RefCell;

use libm::pow;

use super::part::PartRate;
use super::{Cells, MAX_PROBES};
use crate::base::hash::{reduce, scatter};

/// Recent answers to one kind of question.
pub struct Memo<Q, A, const SLOTS: usize>(RefCell<[Option<(Q, A)>; SLOTS]>);

impl<Q: Copy + PartialEq, A: Copy, const SLOTS: usize> Memo<Q, A, SLOTS> {
    pub const fn new() -> Self {
        Self(RefCell::new([None; SLOTS]))
    }

    /// Shows `visit` the answer, which `work` gives if it is not known. The two numbers choose its
    /// slot.
    #[inline]
    pub fn with<R>(
        &self,
        (question, number, rate): (Q, u64, f64),
        work: impl FnOnce() -> A,
        visit: impl FnOnce(&mut A) -> R,
    ) -> R {
        let index = reduce(scatter(number ^ scatter(rate.to_bits())), SLOTS as u64) as usize;
        match &mut self.0.borrow_mut()[index] {
            Some((asked, answer)) if *asked == question => visit(answer),
            slot => visit(&mut slot.insert((question, work())).1),
        }
    }
}

/// The most items that fit some lines is their number times a *load* that depends on the rate and the
/// probes alone, plus a few: at most half the probes, since few lines are filled more evenly than
/// many. So each exact answer bounds that load, and soon the bounds answer nearly every question.
const MIN_EXTRA: f64 = -1.0;
const MAX_EXTRA: f64 = 5.0;
/// Beyond these, rounding could come near those margins.
const TRUSTED_ITEMS: std::ops::Range<f64> = 20.0..1e6;
const MIN_TRUSTED_RATE: f64 = 1e-4;

/// The rate that each of `parts` parts must keep to.
#[derive(Clone, Copy)]
pub struct PartLimit {
    cells: Cells,
    error: f64,
    /// For each number of probes, the least and the most that the load can be.
    loads: [(f64, f64); MAX_PROBES as usize],
}

impl PartLimit {
    pub fn with<R>(cells: Cells, error: f64, parts: u8, visit: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static LIMITS: Memo<(Cells, f64, u8), PartLimit, 64> = const { Memo::new() });
        let new = || Self {
            cells,
            error: pow(error, 1.0 / f64::from(parts)),
            loads: [(0.0, f64::INFINITY); _],
        };
        LIMITS.with(|limits| limits.with(((cells, error, parts), parts.into(), error), new, visit))
    }

    #[inline]
    pub fn admits(&mut self, items: f64, lines: u32, probes: u8) -> bool {
        let exactly = || PartRate::of(self.cells, probes).at(items, lines) <= self.error;
        if !TRUSTED_ITEMS.contains(&items) || self.error < MIN_TRUSTED_RATE {
            return exactly();
        }
        let ((least, most), count) = (&mut self.loads[usize::from(probes) - 1], f64::from(lines));
        if items <= *least * count + MIN_EXTRA {
            true
        } else if items > *most * count + MAX_EXTRA {
            false
        } else if exactly() {
            *least = least.max((items - MAX_EXTRA) / count);
            true
        } else {
            *most = most.min((items - MIN_EXTRA) / count);
            false
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With bounds as tight as they can get, and at the very edge of what fits.
    #[test]
    fn bounds_give_the_exact_answers() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..1500 {
            let cells = [Cells::Bits, Cells::Counters][round % 2];
            let (error, probes) =
                (10f64.powf(-4.0 * random.f64()).min(0.7), random.u8(1..=MAX_PROBES));
            let rate = PartRate::of(cells, probes);
            for lines in [30_000, 3000, 300, 40, 9, 4, 3, 2, 1] {
                let fits = |tenths| rate.at(tenths as f64 / 10.0, lines) > error;
                let edge = super::super::first_where(1, 1 << 40, fits) as f64 / 10.0;
                for items in (-70..70).step_by(3).map(|tenths| edge + f64::from(tenths) / 10.0) {
                    let admits =
                        PartLimit::with(cells, error, 1, |it| it.admits(items, lines, probes));
                    assert_eq!(
                        admits,
                        rate.at(items, lines) <= error,
                        "{items} in {lines} at {error}"
                    );
                }
            }
        }
    }
}
