//! Top-k by the HeavyKeeper algorithm: the most frequent items of a stream, by name.
//!
//! Each cell of the table counts one fingerprint, and other items wear its count down. A heap lists
//! the k items whose counts were highest.

mod codec;
mod decay;
mod heap;
mod keeper;
#[cfg(test)]
mod tests;
mod window;

use decay::Decay;
use heap::Heap;
use keeper::{Keeper, count_in};
pub use window::{WindowList, WindowedTopK};

use super::array::Array;
use super::grid::{self, Grid};
use crate::base::budget::{self, Budget, Refusal, Refused};
use crate::base::buffer::Buffer;
use crate::base::pipeline::Items;
use crate::codec::value::{Family, Value};

pub const FAMILY: Family = Family { tag: 5, prefix: "TOPK", name: "topk" };

/// From this k on, the heap's index outgrows the caches. An add then prefetches it so many items ahead.
const PREFETCH_INDEX_FROM_K: u32 = 1 << 16;
const PREFETCH_DISTANCE: usize = 8;

/// The length of a top-k's list, and the dimensions of its table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub k: u32,
    pub width: u32,
    pub depth: u32,
    /// Another item lowers a cell's count with the probability decay^count. It is above 0, and at most 1.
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

    /// Tells whether the table has any cells, and no more than can be addressed.
    pub fn is_addressable(self) -> bool {
        self.grid().is_some()
    }

    fn grid(self) -> Option<Grid> {
        Grid::new(self.width.into(), self.depth.into())
    }
}

/// A counter, and the fingerprint of the item that it counts.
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

    /// Returns the count if it is this fingerprint's, and otherwise 0.
    #[inline(always)]
    fn count_of(self, fingerprint: u32) -> u32 {
        std::hint::select_unpredictable(self.fingerprint == fingerprint, self.count, 0)
    }
}

pub struct TopK {
    keeper: Keeper,
    table: Array<u8>,
    heap: Heap,
    /// The bytes that a budget has allowed the names. To ask at every add would be slow.
    name_allowance: u64,
}

impl TopK {
    /// The size of a top-k beside its table and heap.
    const FIXED_BYTES: u64 = (size_of::<Self>() + Decay::BYTES) as u64;

    /// Returns an empty top-k.
    ///
    /// # Panics
    /// If k is 0, or the decay is not valid.
    pub fn new(shape: Shape, budget: &dyn Budget) -> Result<Self, Refusal> {
        assert!(shape.k > 0);
        let (keeper, heap_bytes) = (Keeper::new(shape, 0)?, Heap::bytes_without_names(shape.k));
        let bytes = budget::total([Self::FIXED_BYTES, keeper.table_bytes(), heap_bytes]);
        budget.allow(bytes, bytes)?;
        let (table, heap) = (keeper.empty_table()?, Heap::vacant(shape.k)?);
        Ok(Self { keeper, table, heap, name_allowance: 0 })
    }

    pub fn shape(&self) -> Shape {
        self.keeper.shape(self.heap.k())
    }

    /// Returns the memory that adds and lookups touch at random.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        [self.table.buffer()].into_iter().chain(self.heap.buffers())
    }

    /// Adds to each item in turn the increment for its index, and calls `expelled` with the name that
    /// this pushed off the list, if any. Call [`Self::allow_names`] first.
    pub fn increment(
        &mut self,
        items: Items,
        increment: impl Fn(usize) -> u32,
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<(), Refused> {
        let (table, mut spare, mut outcome) = (&mut *self.table, Vec::new(), Ok(()));
        let is_index_large = self.heap.k() >= PREFETCH_INDEX_FROM_K;
        self.keeper.grid.walk(
            &raw const *table,
            items,
            #[inline(always)]
            |index, place| {
                if is_index_large && let Some(later) = items.get(index + PREFETCH_DISTANCE) {
                    self.heap.prefetch(grid::fingerprint(later));
                }
                // Room for the name is secured before any cell changes.
                if let Err(why) = Heap::prepare_spare(&mut spare, place.item) {
                    outcome = outcome.and(Err(why.at(index)));
                }
                if outcome.is_ok() {
                    let count = self.keeper.add(table, place, increment(index));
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

    /// Asks `budget` for as much as these items could make the names grow.
    pub fn allow_names(&mut self, items: Items, budget: &dyn Budget) -> Result<(), Refusal> {
        let growth = name_growth(items, self.heap.k());
        if self.heap.name_bytes() + growth > self.name_allowance {
            budget.allow(self.bytes() + growth, growth)?;
            self.name_allowance = self.heap.name_bytes() + growth;
        }
        Ok(())
    }

    /// Returns the total length of the names in the heap.
    pub fn name_bytes(&self) -> u64 {
        self.heap.name_bytes()
    }

    pub fn is_listed(&self, item: &[u8]) -> bool {
        self.heap.listed_count(grid::fingerprint(item), item).is_some()
    }

    /// Calls `answer` with the estimated count of each item in turn.
    pub fn count(&self, items: Items, mut answer: impl FnMut(u32)) {
        self.keeper.grid.walk(
            &raw const *self.table,
            items,
            #[inline(always)]
            |_, place| {
                let count = count_in(&self.table, place);
                // A listed item whose cells were worn down keeps the count that the list shows.
                let is_worn = count < self.heap.threshold().max(1);
                let listed =
                    is_worn.then(|| self.heap.listed_count(place.fingerprint(), place.item));
                answer(listed.flatten().unwrap_or(count));
            },
        );
    }

    /// Returns the listed names and their counts, highest first.
    pub fn list(&self) -> Result<impl ExactSizeIterator<Item = (&[u8], u32)>, Refusal> {
        self.heap.ranked()
    }
}

/// Returns the most bytes by which these items could make the names in a heap of `k` entries grow.
fn name_growth(items: Items, k: u32) -> u64 {
    let lengths = items.iter().map(|item| item.len() as u64);
    let (all, longest) = lengths.fold((0, 0), |(all, most), len| (all + len, len.max(most)));
    all.min(longest.saturating_mul(k.into()))
}
