//! One slice of time in a windowed top-k, and what several slices say together.

use arrayvec::ArrayVec;

use crate::base::budget::Refusal;
use crate::base::pipeline::Items;
use crate::sketch::array::Array;
use crate::sketch::grid::{Grid, Place};
use crate::sketch::topk::heap::Heap;
use crate::sketch::topk::keeper::{Keeper, count_in};
use crate::sketch::window::SLICES;

/// Names are hashed so many at a time.
const BATCH: usize = 256;

pub struct Slice {
    pub table: Array<u8>,
    /// The items with the highest counts in this slice alone.
    pub leaders: Heap,
    /// The number of adds, whatever their increments.
    pub adds: u64,
}

impl Slice {
    pub fn new(keeper: &Keeper, leaders: u32) -> Result<Self, Refusal> {
        Ok(Self { table: keeper.empty_table()?, leaders: Heap::vacant(leaders)?, adds: 0 })
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        let table = self.table.try_clone()?;
        Ok(Self { table, leaders: self.leaders.try_clone()?, adds: self.adds })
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

/// The tables of consecutive slices.
pub struct Tables<'a> {
    oldest: Option<&'a [u8]>,
    later: ArrayVec<&'a [u8], SLICES>,
}

impl<'a> Tables<'a> {
    /// Takes the slices from the one that will expire next.
    pub fn of(slices: &'a [Option<Slice>]) -> Self {
        let mut tables = slices.iter().map(|slice| slice.as_ref().map(|it| &*it.table));
        Self { oldest: tables.next().flatten(), later: tables.flatten().collect() }
    }

    /// Returns an item's count in these tables, plus `recent`, its count in a later one.
    #[inline(always)]
    pub fn estimate(&self, place: Place, recent: u32) -> Estimate {
        let mut lasting = recent;
        for table in &self.later {
            lasting = lasting.saturating_add(count_in(table, place));
        }
        let expiring = match self.oldest {
            Some(table) => count_in(table, place),
            None => 0,
        };
        Estimate { total: lasting.saturating_add(expiring), lasting }
    }

    pub fn is_empty(&self) -> bool {
        self.oldest.is_none() && self.later.is_empty()
    }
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
