//! HeavyKeeper's counting: how an add changes an item's cells in a table.

use std::array::from_fn;

use super::decay::{Decay, Dice};
use super::{Cell, Shape};
use crate::base::budget::Refusal;
use crate::sketch::array::Array;
use crate::sketch::grid::{Grid, LANES, Place};

/// Counts items in tables of one shape. It owns no table, since a windowed top-k has several.
pub struct Keeper {
    pub grid: Grid,
    pub decay: Decay,
    /// How many adds were left to chance. It seeds the next add's dice. An add that loses every
    /// trial changes nothing else, so without this the same item would lose for ever.
    pub gambles: u32,
}

impl Keeper {
    /// # Panics
    /// If the decay is not valid.
    pub fn new(shape: Shape, gambles: u32) -> Result<Self, Refusal> {
        assert!(Shape::is_valid_decay(shape.decay));
        let grid = shape.grid().ok_or(Refusal::OutOfMemory)?;
        Ok(Self { grid, decay: Decay::new(shape.decay)?, gambles })
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self { decay: Decay::new(self.decay.base())?, ..*self })
    }

    /// Returns the shape of a top-k that lists `k` items from these tables.
    pub fn shape(&self, k: u32) -> Shape {
        let (width, depth) = (self.grid.width() as u32, self.grid.depth() as u32);
        Shape { k, width, depth, decay: self.decay.base() }
    }

    pub fn table_bytes(&self) -> u64 {
        self.grid.bytes(Cell::BYTES)
    }

    pub fn empty_table(&self) -> Result<Array<u8>, Refusal> {
        Array::zeroed(self.table_bytes())
    }

    /// Adds `amount` to an item, and returns the largest count that it then has in its cells.
    #[inline(always)]
    pub fn add(&mut self, table: &mut [u8], place: Place, amount: u32) -> u32 {
        let (cells, decay) = (table.as_chunks_mut().0, &self.decay);
        let fingerprint = place.fingerprint();
        let mut dice = Dice::new(self.gambles, fingerprint);
        let mut largest = 0;
        match place.side_by_side().filter(|_| amount == 1 && decay.is_tabulated()) {
            Some((indexes, rows)) => {
                let old = from_fn(
                    #[inline(always)]
                    |lane| Cell::from_bytes(cells[indexes[lane]]),
                );
                let (new, counts) = decay.add_one_to_each(old, fingerprint, &mut dice);
                // The first lane is written last, because the unused lanes point at its cell too.
                for lane in (0..LANES).rev() {
                    cells[indexes[lane]] = new[lane].to_bytes();
                    largest = largest.max(if lane < rows { counts[lane] } else { 0 });
                }
            }
            None => place.for_each_cell(
                #[inline(always)]
                |index| {
                    let cell = Cell::from_bytes(cells[index]);
                    let cell = match amount {
                        1 => decay.add_one(cell, fingerprint, &mut dice),
                        _ => decay.add_many(cell, fingerprint, amount, &mut dice),
                    };
                    cells[index] = cell.to_bytes();
                    largest = largest.max(cell.count_of(fingerprint));
                },
            ),
        }
        self.gambles = self.gambles.wrapping_add(dice.mattered().into());
        largest
    }
}

/// Returns the largest count that an item has in its cells of `table`.
#[inline(always)]
pub fn count_in(table: &[u8], place: Place) -> u32 {
    let (cells, mut largest) = (table.as_chunks().0, 0);
    place.for_each_cell(
        #[inline(always)]
        |it| largest = largest.max(Cell::from_bytes(cells[it]).count_of(place.fingerprint())),
    );
    largest
}
