//! The count-min sketch: how often each item was counted, never too low.

mod cells;
mod codec;
mod merge;
#[cfg(test)]
mod tests;

pub use cells::CellSize;
pub use merge::{MergeOverflow, Source};

use super::grid::{Grid, Place};
use crate::base::budget::{self, Budget, Refusal};
use crate::base::pipeline::Items;
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 4, prefix: "CMS", name: "cms" };

/// Sketches can be merged if these are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    grid: Grid,
    cell_size: CellSize,
}

impl Shape {
    /// `None` unless there are from 1 to 2^63 - 1 cells.
    pub fn new(width: u64, depth: u64, cell_size: CellSize) -> Option<Self> {
        Grid::new(width, depth).map(|grid| Self { grid, cell_size })
    }

    /// For estimates that exceed the truth by more than `error` × the count with at most this
    /// probability. The depth is worked out in single precision, as RedisBloom's is.
    pub fn for_error(error: f64, probability: f64, cell_size: CellSize) -> Option<Self> {
        let depth = (libm::log10f(probability as f32) / libm::log10f(0.5)).ceil();
        Self::new((2.0 / error).ceil() as u64, depth as u64, cell_size)
    }

    pub fn width(self) -> u64 {
        self.grid.width()
    }

    pub fn depth(self) -> u64 {
        self.grid.depth()
    }

    pub fn cell_size(self) -> CellSize {
        self.cell_size
    }

    fn table_bytes(self) -> u64 {
        self.grid.bytes(self.cell_size as usize)
    }

    fn sketch_bytes(self) -> u64 {
        self.table_bytes().saturating_add(size_of::<CountMin>() as u64)
    }
}

/// Why an increment has no estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutOfRange {
    /// It was counted, but all the item's four-byte cells are at their top.
    Saturated,
    /// It would pass the top of a cell of another size, or of the count, and changed nothing.
    Overflow,
    /// It would take a cell or the count below zero, and changed nothing.
    Underflow,
}

#[derive(Debug, PartialEq, Eq)]
pub struct CountMin {
    shape: Shape,
    /// The sum of all increments. With four-byte cells it wraps.
    count: u64,
    table: Box<[u8]>,
}

impl CountMin {
    pub fn new(shape: Shape, budget: &dyn Budget) -> Result<Self, Refusal> {
        let len = isize::try_from(shape.table_bytes()).map_err(|_| Refusal::OutOfMemory)?;
        budget.allow(shape.sketch_bytes(), shape.sketch_bytes())?;
        Ok(Self { shape, count: 0, table: budget::zeroed(len as usize)? })
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Shows `answer` the estimate of each item in turn.
    pub fn query(&self, items: Items, mut answer: impl FnMut(u64)) {
        self.shape.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |_, place| answer(self.estimate(place)),
        );
    }

    /// Adds to each item in turn the increment for its index, and shows `answer` its new estimate.
    pub fn increment(
        &mut self,
        items: Items,
        increment: impl Fn(usize) -> i64,
        mut answer: impl FnMut(Result<u64, OutOfRange>),
    ) {
        self.shape.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |index, place| {
                answer(match (self.shape.cell_size, increment(index)) {
                    (CellSize::Four, amount @ 0..) => self.raise_saturating(place, amount as u64),
                    (_, amount) => self.change_exactly(place, amount),
                })
            },
        );
    }

    /// Counts each item once. The error is the index of the first that would overflow, from which on
    /// none was counted.
    pub fn add(&mut self, items: Items) -> Result<(), usize> {
        let mut outcome = Ok(());
        self.shape.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |index, place| {
                if self.shape.cell_size == CellSize::Four {
                    let _may_saturate = self.raise_saturating(place, 1);
                } else if outcome.is_ok() && self.change_exactly(place, 1).is_err() {
                    outcome = Err(index);
                }
            },
        );
        outcome
    }

    #[inline(always)]
    fn estimate(&self, place: Place) -> u64 {
        let (size, table, mut least) = (self.shape.cell_size, &*self.table, u64::MAX);
        place.for_each_cell(
            #[inline(always)]
            |cell| least = least.min(size.read(table, cell)),
        );
        least
    }

    #[inline(always)]
    fn raise_saturating(&mut self, place: Place, amount: u64) -> Result<u64, OutOfRange> {
        self.count = self.count.wrapping_add(amount);
        let amount = u32::try_from(amount).unwrap_or(u32::MAX);
        let (cells, mut least) = (self.table.as_chunks_mut().0, u32::MAX);
        place.for_each_cell(
            #[inline(always)]
            |cell| {
                let raised = u32::from_le_bytes(cells[cell]).saturating_add(amount);
                cells[cell] = raised.to_le_bytes();
                least = least.min(raised);
            },
        );
        if least == u32::MAX { Err(OutOfRange::Saturated) } else { Ok(least.into()) }
    }

    /// All the item's cells change, or none does.
    fn change_exactly(&mut self, place: Place, amount: i64) -> Result<u64, OutOfRange> {
        let size = self.shape.cell_size;
        // Such a cell has lost track of its sum, so lowering it could make an estimate too low.
        let is_saturated = |value| size == CellSize::Four && value == size.top();
        let changed = |value: u64, top| match value.checked_add_signed(amount) {
            Some(sum) if amount < 0 || sum <= top => Ok(sum),
            _ if amount < 0 => Err(OutOfRange::Underflow),
            _ => Err(OutOfRange::Overflow),
        };
        let mut count = changed(self.count, i64::MAX as u64);
        place.for_each_cell(|cell| {
            let value = size.read(&self.table, cell);
            if !is_saturated(value) {
                count = changed(value, size.top()).and(count);
            }
        });
        self.count = count?;
        let mut least = u64::MAX;
        place.for_each_cell(|cell| {
            let mut value = size.read(&self.table, cell);
            if !is_saturated(value) {
                value = value.wrapping_add_signed(amount);
                size.write(&mut self.table, cell, value);
            }
            least = least.min(value);
        });
        if is_saturated(least) { Err(OutOfRange::Saturated) } else { Ok(least) }
    }
}
