//! Top-k by HeavyKeeper: the most frequent items of a stream, by name.
//!
//! Each cell of the table counts one fingerprint, and other items wear its count down. A heap lists
//! the k items whose counts were highest.

mod codec;
mod decay;
mod heap;
#[cfg(test)]
mod tests;

use std::array::from_fn;

use decay::{Decay, Dice};
use heap::Heap;

use super::grid::{Grid, LANES, Place};
use crate::base::budget::{self, Budget, Refusal, Refused};
use crate::base::pipeline::Items;
use crate::codec::value::{Family, Value};

pub const FAMILY: Family = Family { tag: 5, prefix: "TOPK", name: "topk" };

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub k: u32,
    pub width: u32,
    pub depth: u32,
    /// Above 0, and at most 1.
    pub decay: f64,
}

impl Shape {
    /// Returns RedisBloom's default shape, which is too narrow for a k above 10 or so.
    pub fn with_defaults(k: u32) -> Self {
        Self { k, width: 8, depth: 7, decay: 0.9 }
    }

    /// Returns a shape whose table is wide enough for k.
    pub fn auto(k: u32) -> Self {
        Self { k, width: k.saturating_mul(64), depth: 2, decay: 0.9 }
    }

    pub fn is_valid_decay(decay: f64) -> bool {
        decay > 0.0 && decay <= 1.0
    }

    fn grid(self) -> Option<Grid> {
        Grid::new(self.width.into(), self.depth.into())
    }
}

#[derive(Clone, Copy)]
struct Cell {
    fingerprint: u32,
    count: u32,
}

impl Cell {
    const BYTES: usize = 8;

    #[inline(always)]
    fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let word = u64::from_le_bytes(bytes);
        Self { fingerprint: word as u32, count: (word >> 32) as u32 }
    }

    #[inline(always)]
    fn to_bytes(self) -> [u8; Self::BYTES] {
        (u64::from(self.fingerprint) | u64::from(self.count) << 32).to_le_bytes()
    }

    #[inline(always)]
    fn count_of(self, fingerprint: u32) -> u32 {
        std::hint::select_unpredictable(self.fingerprint == fingerprint, self.count, 0)
    }
}

pub struct TopK {
    grid: Grid,
    table: Box<[u8]>,
    heap: Heap,
    decay: Decay,
    /// How many adds were left to chance. It seeds the next one's dice: an add that loses every
    /// trial changes nothing else, and the same item would then lose for ever.
    gambles: u32,
    /// What a budget has allowed the names. Asking at every add would be slow.
    name_allowance: u64,
}

impl TopK {
    /// # Panics
    /// If k is 0, or the decay is not valid.
    pub fn new(shape: Shape, budget: &dyn Budget) -> Result<Self, Refusal> {
        assert!(shape.k > 0 && Shape::is_valid_decay(shape.decay));
        let grid = shape.grid().ok_or(Refusal::OutOfMemory)?;
        let len = isize::try_from(grid.bytes(Cell::BYTES)).map_err(|_| Refusal::OutOfMemory)?;
        let bytes = Self::bytes_without_names(len as usize, shape.k);
        budget.allow(bytes, bytes)?;
        let (table, heap) = (budget::zeroed(len as usize)?, Heap::vacant(shape.k)?);
        Ok(Self {
            grid,
            table,
            heap,
            decay: Decay::new(shape.decay)?,
            gambles: 0,
            name_allowance: 0,
        })
    }

    fn bytes_without_names(table_bytes: usize, k: u32) -> u64 {
        (size_of::<Self>() + table_bytes + Decay::BYTES) as u64 + Heap::bytes_without_names(k)
    }

    pub fn shape(&self) -> Shape {
        let (width, depth) = (self.grid.width() as u32, self.grid.depth() as u32);
        Shape { k: self.heap.k(), width, depth, decay: self.decay.base() }
    }

    /// Adds to each item in turn the increment for its index, and shows `expelled` the name that
    /// this pushed off the list, if any. [`Self::allow_names`] comes first.
    pub fn increment(
        &mut self,
        items: Items,
        increment: impl Fn(usize) -> u32,
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<(), Refused> {
        let mut outcome = Ok(());
        // Room for a name is secured before any cell changes. It is the last expelled name's block.
        let mut spare = Vec::new();
        self.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |index, place| {
                spare.clear();
                if outcome.is_ok() && spare.try_reserve_exact(place.item.len()).is_err() {
                    outcome = Err(Refusal::OutOfMemory.at(index));
                }
                if outcome.is_ok() {
                    let count = self.count_in(place, increment(index));
                    let replaced = count >= self.heap.threshold()
                        && self.heap.offer(place.fingerprint(), place.item, count, &mut spare);
                    expelled(replaced.then_some(&spare));
                }
            },
        );
        outcome
    }

    /// Counts each item once.
    pub fn add(&mut self, items: Items, budget: &dyn Budget) -> Result<(), Refused> {
        self.allow_names(items, budget).map_err(|why| why.at(0))?;
        self.increment(items, |_| 1, |_| ())
    }

    /// Asks for as much as the names could grow by.
    pub fn allow_names(&mut self, items: Items, budget: &dyn Budget) -> Result<(), Refusal> {
        let lengths = items.iter().map(|item| item.len() as u64);
        let (all, longest) = lengths.fold((0, 0), |(all, most), len| (all + len, len.max(most)));
        let growth = all.min(longest.saturating_mul(self.heap.k().into()));
        if self.name_bytes() + growth > self.name_allowance {
            budget.allow(self.bytes() + growth, growth)?;
            self.name_allowance = self.name_bytes() + growth;
        }
        Ok(())
    }

    pub fn name_bytes(&self) -> u64 {
        self.heap.name_bytes()
    }

    /// Gives the largest count that the item then has.
    #[inline(always)]
    fn count_in(&mut self, place: Place, amount: u32) -> u32 {
        let (cells, decay) = (self.table.as_chunks_mut().0, &self.decay);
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
                // The first lane goes last, over what its stand-ins wrote.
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

    pub fn is_listed(&self, item: &[u8]) -> bool {
        self.heap.listed_count(super::grid::fingerprint(item), item).is_some()
    }

    /// Shows `answer` the estimated count of each item in turn.
    pub fn count(&self, items: Items, mut answer: impl FnMut(u32)) {
        let cells = self.table.as_chunks().0;
        self.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |_, place| {
                let (fingerprint, mut largest) = (place.fingerprint(), 0);
                place.for_each_cell(
                    #[inline(always)]
                    |it| largest = largest.max(Cell::from_bytes(cells[it]).count_of(fingerprint)),
                );
                // A listed item whose cells were worn down keeps the count that the list shows.
                let worn = largest < self.heap.threshold().max(1);
                let listed = worn.then(|| self.heap.listed_count(fingerprint, place.item));
                answer(listed.flatten().unwrap_or(largest));
            },
        );
    }

    /// The listed names and their counts, highest first.
    pub fn list(&self) -> Result<impl ExactSizeIterator<Item = (&[u8], u32)>, Refusal> {
        self.heap.ranked()
    }
}
