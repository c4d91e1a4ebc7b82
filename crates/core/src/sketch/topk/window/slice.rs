//! One slice of time in a windowed top-k, and what several slices say together.

use arrayvec::ArrayVec;

use crate::base::budget::Refusal;
use crate::base::pipeline::Items;
use crate::sketch::array::Array;
use crate::sketch::grid::{Grid, Place};
use crate::sketch::topk::Cell;
use crate::sketch::topk::heap::Heap;
use crate::sketch::topk::keeper::Keeper;
use crate::sketch::window::SLICES;

/// Names are hashed so many at a time.
const BATCH: usize = 256;

pub struct Slice {
    pub table: Array<u8>,
    /// The items with the highest counts in this slice alone.
    pub leaders: Heap,
    /// How many adds have been ranked without waiting for their counts to rise by a step.
    pub ranked_adds: u64,
}

impl Slice {
    pub fn new(keeper: &Keeper, leaders: u32) -> Result<Self, Refusal> {
        Ok(Self { table: keeper.empty_table()?, leaders: Heap::vacant(leaders)?, ranked_adds: 0 })
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        let table = self.table.try_clone()?;
        Ok(Self { table, leaders: self.leaders.try_clone()?, ranked_adds: self.ranked_adds })
    }

    pub fn bytes(&self) -> u64 {
        self.table.len() as u64 + self.leaders.bytes()
    }
}

/// An item's count over several slices.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub total: u32,
    /// The part of the total that will outlast the next turn.
    pub lasting: u32,
}

/// Returns an item's count in `slices`, plus `recent`, its count in a later one. The slices start with
/// the one that will expire next.
pub fn estimate(slices: &[Option<Slice>], place: Place, recent: u32) -> Estimate {
    let mut counts = [0; SLICES];
    // The inner loop is kept short, so that its cache misses overlap.
    place.for_each_cell(|index| {
        for (count, slice) in counts.iter_mut().zip(slices) {
            if let Some(slice) = slice {
                let cell = Cell::from_bytes(slice.table.as_chunks().0[index]);
                *count = cell.count_of(place.fingerprint()).max(*count);
            }
        }
    });
    let [expiring, later @ ..] = counts;
    let lasting = later.into_iter().fold(recent, u32::saturating_add);
    Estimate { total: lasting.saturating_add(expiring), lasting }
}

/// Calls `visit` with the place of each item in turn.
pub fn for_each_place<'a>(
    grid: Grid,
    mut items: impl Iterator<Item = &'a [u8]>,
    visit: &mut dyn FnMut(Place),
) {
    loop {
        let batch: ArrayVec<_, BATCH> = items.by_ref().take(BATCH).collect();
        if batch.is_empty() {
            return;
        }
        visit_batch(grid, &batch, visit);
    }
}

/// This is not generic, so that the long loop of a walk is compiled only once.
fn visit_batch(grid: Grid, items: Items, visit: &mut dyn FnMut(Place)) {
    let no_prefetch: &[u8] = &[];
    grid.walk(
        no_prefetch,
        items,
        #[inline(always)]
        |_, place| visit(place),
    );
}
