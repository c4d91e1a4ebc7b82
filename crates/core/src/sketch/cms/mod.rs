//! The count-min sketch, which estimates how often each item was counted and is never too low.

mod cells;
mod codec;
mod merge;
#[cfg(test)]
mod tests;

pub use cells::CellSize;
pub use merge::{MergeOverflow, Source};

use super::array::Array;
use super::grid::{Grid, Place};
use crate::base::budget::{Budget, Refusal};
use crate::base::buffer::Buffer;
use crate::base::pipeline::Items;
use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 4, prefix: "CMS", name: "cms" };

/// The largest total count, since replies have signed integers.
const MAX_COUNT: u64 = i64::MAX as u64;

/// The dimensions of a sketch's table. Only sketches of one shape can be merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    grid: Grid,
    cell_size: CellSize,
}

impl Shape {
    /// Returns `None` unless the table has from 1 to 2^63 - 1 cells.
    pub fn new(width: u64, depth: u64, cell_size: CellSize) -> Option<Self> {
        Grid::new(width, depth).map(|grid| Self { grid, cell_size })
    }

    /// Returns a shape whose estimates exceed the truth by more than `error` × the total count with at
    /// most this probability. The depth is worked out in single precision, as RedisBloom's is.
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

#[derive(Debug, PartialEq)]
pub struct CountMin {
    shape: Shape,
    /// The sum of all increments. With four-byte cells it saturates at [`MAX_COUNT`], as they do at
    /// their top.
    count: u64,
    table: Array<u8>,
}

impl CountMin {
    pub fn new(shape: Shape, budget: &dyn Budget) -> Result<Self, Refusal> {
        isize::try_from(shape.table_bytes()).map_err(|_| Refusal::OutOfMemory)?;
        budget.allow(shape.sketch_bytes(), shape.sketch_bytes())?;
        Ok(Self { shape, count: 0, table: Array::zeroed(shape.table_bytes())? })
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Returns the memory that adds and lookups touch at random.
    pub fn buffer(&self) -> &Buffer {
        self.table.buffer()
    }

    /// Returns the sum of all increments.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Calls `answer` with the estimate of each item in turn.
    pub fn query(&self, items: Items, mut answer: impl FnMut(u64)) {
        self.shape.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |_, place| answer(self.estimate(place)),
        );
    }

    /// Adds to each item in turn the increment for its index, and calls `answer` with its new estimate.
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

    /// Counts each item once. If one would overflow, the error is its index, and neither it nor any
    /// later item was counted.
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

    /// Tells whether the count has lost track of its sum, in which case it is never lowered.
    fn is_count_saturated(&self) -> bool {
        self.shape.cell_size == CellSize::Four && self.count == MAX_COUNT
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
        self.count = MAX_COUNT.min(self.count + amount);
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

    /// Adds `amount` to all the item's cells, or to none if one would leave its range.
    fn change_exactly(&mut self, place: Place, amount: i64) -> Result<u64, OutOfRange> {
        let size = self.shape.cell_size;
        // A saturated cell has lost track of its sum, so lowering it could make an estimate too low.
        let is_saturated = |value| size == CellSize::Four && value == size.top();
        let changed = |value: u64, top| match value.checked_add_signed(amount) {
            Some(sum) if amount < 0 || sum <= top => Ok(sum),
            _ if amount < 0 => Err(OutOfRange::Underflow),
            _ => Err(OutOfRange::Overflow),
        };
        let mut count =
            if self.is_count_saturated() { Ok(MAX_COUNT) } else { changed(self.count, MAX_COUNT) };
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
