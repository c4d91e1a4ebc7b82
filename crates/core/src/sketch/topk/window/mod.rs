//! The windowed top-k: the most frequent items of the last so many seconds.
//!
//! Each slice of time has a HeavyKeeper table of its own, and an item's count is the sum over the
//! live ones. Tables hold no names, so three kinds of heap keep the names that may be wanted:
//!
//! | Heap | Ranks items by their count in | So that |
//! |---|---|---|
//! | The list | The whole window | A steady item is found though it leads in no slice |
//! | The contenders | The window without its oldest slice | The list is right as soon as that expires |
//! | Each slice's leaders | That slice | It stays right when more expire with no add between |
//!
//! A turn ranks all these names afresh. A read that finds expired slices does the same in a heap
//! that is never stored, so it changes nothing.

mod add;
mod codec;
mod ranking;
mod read;
mod slice;
#[cfg(test)]
mod tests;

use ranking::{Ranking, candidates_for};
pub use read::WindowList;
use slice::Slice;

use super::decay::Decay;
use super::heap::Heap;
use super::keeper::Keeper;
use super::{Shape, name_growth};
use crate::base::budget::{self, Budget, Refusal};
use crate::base::buffer::{Buffer, Extent, discard};
use crate::base::pipeline::Items;
use crate::sketch::window::{SLICES, Timeline};

/// The number of heaps into which one add can copy a name.
const HEAPS_PER_ADD: usize = 3;
/// The size of a windowed top-k beside its tables and heaps.
const FIXED_BYTES: u64 = (size_of::<WindowedTopK>() + Decay::BYTES) as u64;

pub struct WindowedTopK {
    timeline: Timeline,
    keeper: Keeper,
    /// Oldest first. A slice is `None` if nothing was added in its time.
    slices: [Option<Slice>; SLICES],
    /// The size of all slices but the last, which only a turn changes.
    closed_bytes: u64,
    ranking: Ranking,
    /// A cached list that leaves out expired slices, with the number of those slices. A read
    /// computes it, and the next add drops it.
    renewed_list: Option<(usize, Heap)>,
    /// Room for a name in each heap, kept between adds because allocating it would slow them down.
    spares: [Vec<u8>; HEAPS_PER_ADD],
    /// The size up to which a budget has let the names grow. To ask at every add would be slow.
    allowed_bytes: u64,
}

impl WindowedTopK {
    /// Returns the default shape. For a small k it is wider than a plain one, because an item must
    /// hold a cell in every slice against all that leads there.
    pub fn auto_shape(k: u32) -> Shape {
        let plain = Shape::auto(k);
        Shape { width: plain.width.max(4096), ..plain }
    }

    /// Returns an empty top-k. Slices are allocated when they are first written to, but one that
    /// could never hold them all is refused now, and not a window later.
    ///
    /// # Panics
    /// If k or `seconds` is 0, or the decay is not valid.
    pub fn new(shape: Shape, seconds: u32, budget: &dyn Budget) -> Result<Self, Refusal> {
        assert!(shape.k > 0);
        let keeper = Keeper::new(shape, 0)?;
        let [list, candidates] = [shape.k, candidates_for(shape.k)].map(Heap::bytes_without_names);
        let empty = FIXED_BYTES + list + candidates;
        let slice = keeper.table_bytes().saturating_add(candidates);
        let bytes_with = |slices: usize| slice.saturating_mul(slices as u64).saturating_add(empty);
        budget.allow(bytes_with(SLICES), bytes_with(1))?;
        Ok(Self {
            timeline: Timeline::new(seconds),
            keeper,
            slices: Default::default(),
            closed_bytes: 0,
            spares: Default::default(),
            ranking: Ranking::vacant(shape.k)?,
            renewed_list: None,
            allowed_bytes: 0,
        })
    }

    pub fn shape(&self) -> Shape {
        self.keeper.shape(self.ranking.list.k())
    }

    pub fn timeline(&self) -> Timeline {
        self.timeline
    }

    /// Returns the memory that adds at `now` touch at random: that which exists, and the table that
    /// they would allocate.
    pub fn buffers_at(&self, now: u64) -> (impl Iterator<Item = &Buffer>, Option<Extent>) {
        let open = self.open_slice(now);
        let existing = open.into_iter().flat_map(|slice| {
            let heaps = [&slice.leaders, &self.ranking.list, &self.ranking.contenders];
            heaps.into_iter().flat_map(Heap::buffers).chain([slice.table.buffer()])
        });
        (existing, open.is_none().then(|| Extent::flat(self.keeper.table_bytes())))
    }

    /// Returns the slice into which an add at `now` falls, if it exists yet.
    fn open_slice(&self, now: u64) -> Option<&Slice> {
        self.slices[SLICES - 1].as_ref().filter(|_| self.timeline.expired_at(now) == 0)
    }

    fn total_bytes(&self) -> u64 {
        FIXED_BYTES
            + self.ranking.bytes()
            + self.closed_bytes
            + bytes_of(&self.slices[SLICES - 1..])
    }

    /// Moves on to the slice of `now`, and asks `budget` for as much as these items could make the
    /// names grow. A refusal changes nothing.
    pub fn prepare(&mut self, now: u64, items: Items, budget: &dyn Budget) -> Result<(), Refusal> {
        self.renewed_list = None;
        let growth = HEAPS_PER_ADD as u64 * name_growth(items, self.ranking.contenders.k());
        if self.open_slice(now).is_none() {
            return self.turn(now, growth, budget);
        }
        let bytes = self.total_bytes() + growth;
        if bytes > self.allowed_bytes {
            budget.allow(bytes, growth)?;
            self.allowed_bytes = bytes;
        }
        Ok(())
    }

    #[cold]
    fn turn(&mut self, now: u64, name_growth: u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let (ranking, leaders) = (self.ranking_at(now)?, self.ranking.contenders.k());
        let freed = bytes_of(&self.slices[..self.timeline.expired_at(now)]) + self.ranking.bytes();
        let heaps = ranking.bytes() + Heap::bytes_without_names(leaders);
        let added = budget::total([self.keeper.table_bytes(), heaps, name_growth]);
        let bytes = added.saturating_add(self.total_bytes() - freed);
        budget.allow(bytes, added.saturating_sub(freed))?;
        let slice = Slice::new(&self.keeper, leaders)?;

        let expired = self.timeline.turn(&mut self.slices, now, || None);
        discard((expired, std::mem::replace(&mut self.ranking, ranking)), freed);
        (self.slices[SLICES - 1], self.allowed_bytes) = (Some(slice), bytes);
        self.closed_bytes = bytes_of(&self.slices[..SLICES - 1]);
        Ok(())
    }

    /// Ranks every name that is known by its counts in the slices that are live at `now`.
    fn ranking_at(&self, now: u64) -> Result<Ranking, Refusal> {
        self.ranking.renewed(self.keeper.grid, self.timeline.live(&self.slices, now))
    }
}

fn bytes_of(slices: &[Option<Slice>]) -> u64 {
    slices.iter().flatten().map(Slice::bytes).sum()
}
