//! The two heaps that rank items by their counts over several slices.

use super::slice::{Slice, estimate, for_each_place};
use crate::base::budget::Refusal;
use crate::sketch::grid::Grid;
use crate::sketch::topk::heap::Heap;

pub struct Ranking {
    /// The top k of the whole window.
    pub list: Heap,
    /// The top of the window without its oldest slice.
    pub contenders: Heap,
}

/// Returns the number of contenders, and of each slice's leaders, for a list of `k` items.
pub fn candidates_for(k: u32) -> u32 {
    k.saturating_mul(2).saturating_add(8)
}

impl Ranking {
    pub fn vacant(k: u32) -> Result<Self, Refusal> {
        Ok(Self { list: Heap::vacant(k)?, contenders: Heap::vacant(candidates_for(k))? })
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self { list: self.list.try_clone()?, contenders: self.contenders.try_clone()? })
    }

    pub fn bytes(&self) -> u64 {
        self.list.bytes() + self.contenders.bytes()
    }

    /// Returns a ranking of this one's names and the slices' leaders, by their counts in `slices`.
    pub fn renewed(&self, grid: Grid, slices: &[Option<Slice>]) -> Result<Self, Refusal> {
        let leaders = slices.iter().flatten().map(|slice| &slice.leaders);
        let names = [&self.list, &self.contenders].into_iter().chain(leaders).flat_map(Heap::names);
        let Self { mut list, mut contenders } = Self::vacant(self.list.k())?;
        let (mut spare, mut outcome) = (Vec::new(), Ok(()));
        for_each_place(grid, names, &mut |place| {
            // Most names lead in many slices, and one estimate is enough.
            if contenders.listed_count(place.fingerprint(), place.item).is_some() {
                return;
            }
            let estimate = estimate(slices, place, 0);
            for (heap, count) in [(&mut list, estimate.total), (&mut contenders, estimate.lasting)]
            {
                if count > heap.threshold() {
                    outcome = outcome.and(Heap::prepare_spare(&mut spare, place.item));
                    if outcome.is_ok() {
                        heap.offer(place.fingerprint(), place.item, count, &mut spare);
                    }
                }
            }
        });
        outcome.map(|()| Self { list, contenders })
    }
}
