//! Replacing a sketch by a weighted sum of sketches.
//!
//! The sums are taken twice, first to check them and then to store them, so that an overflow
//! changes nothing and no second table is needed.

use super::cells::{truncate, widen};
use super::{CellSize, CountMin, MAX_COUNT};
use crate::base::cpu::accelerated;

/// The number of cells that are summed at a time. Their sums stay in the first-level cache.
const BLOCK: usize = 256;

/// One term of a merge.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// `None` stands for the target itself.
    pub sketch: Option<&'a CountMin>,
    pub weight: i64,
}

/// A product or a running sum left 64 bits, or a final sum is negative or too large for its cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MergeOverflow;

impl CountMin {
    /// Replaces this sketch by the weighted sum of `sources`.
    ///
    /// # Panics
    /// If a source has another shape.
    pub fn merge(&mut self, sources: &[Source]) -> Result<(), MergeOverflow> {
        assert!(sources.iter().all(|it| it.sketch.unwrap_or(self).shape == self.shape));
        let count = self.merged_count(sources)?;
        accelerated(
            #[inline(always)]
            |_| match self.shape.cell_size {
                CellSize::One => self.merge_cells::<1>(sources),
                CellSize::Two => self.merge_cells::<2>(sources),
                CellSize::Four => self.merge_cells::<4>(sources),
                CellSize::Eight => self.merge_cells::<8>(sources),
            },
        )?;
        self.count = count;
        Ok(())
    }

    /// Returns the weighted sum of the sources' counts, which is saturated if it adds one that is.
    fn merged_count(&self, sources: &[Source]) -> Result<u64, MergeOverflow> {
        let mut terms = sources.iter().map(|it| (it.sketch.unwrap_or(self), it.weight));
        let saturated = terms.clone().filter(|(sketch, _)| sketch.is_count_saturated());
        if saturated.map(|(_, weight)| i128::from(weight)).sum::<i128>() > 0 {
            return Ok(MAX_COUNT);
        }
        let sum =
            terms.try_fold(0, |sum, (it, weight)| add_product(sum, it.count as i64, weight))?;
        u64::try_from(sum).map_err(|_| MergeOverflow)
    }

    #[inline(always)]
    fn merge_cells<const SIZE: usize>(&mut self, sources: &[Source]) -> Result<(), MergeOverflow> {
        let top = self.shape.cell_size.top();
        let weights: u128 = sources.iter().map(|it| u128::from(it.weight.unsigned_abs())).sum();
        let may_wrap = weights.saturating_mul(top.into()) > i64::MAX as u128;
        let cells = self.table.len() / SIZE;
        let mut sums = [0i64; BLOCK];
        for storing in [false, true] {
            for start in (0..cells).step_by(BLOCK) {
                let sums = &mut sums[..BLOCK.min(cells - start)];
                sums.fill(0);
                for &Source { sketch, weight } in sources {
                    let block = &sketch.unwrap_or(self).table.as_chunks::<SIZE>().0[start..];
                    let pairs = sums.iter_mut().zip(block.iter().map(|&it| widen(it) as i64));
                    // The loops without a check run on vectors.
                    if may_wrap {
                        for (sum, cell) in pairs {
                            *sum = add_product(*sum, cell, weight)?;
                        }
                    } else if weight == 1 {
                        pairs.for_each(|(sum, cell)| *sum += cell);
                    } else {
                        pairs.for_each(|(sum, cell)| *sum += cell * weight);
                    }
                }
                if storing {
                    let block = &mut self.table.as_chunks_mut::<SIZE>().0[start..];
                    block.iter_mut().zip(sums).for_each(|(it, sum)| *it = truncate(*sum as u64));
                } else if sums.iter().fold(0, |bits, &sum| bits | sum as u64) > top {
                    return Err(MergeOverflow);
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn add_product(sum: i64, value: i64, weight: i64) -> Result<i64, MergeOverflow> {
    value.checked_mul(weight).and_then(|product| sum.checked_add(product)).ok_or(MergeOverflow)
}
