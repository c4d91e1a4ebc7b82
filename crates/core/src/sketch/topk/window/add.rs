//! Adding to a windowed top-k.

use super::WindowedTopK;
use super::ranking::Ranking;
use super::slice::{Estimate, estimate};
use crate::base::budget::{Budget, Refused};
use crate::base::pipeline::Items;
use crate::sketch::topk::heap::Heap;
use crate::sketch::window::SLICES;

/// To read every slice for every add would be slow. So after this many adds a slice is *busy*, and an
/// item is only ranked again when its count there has risen by a step.
const BUSY_FROM_ADDS: u64 = 4096;
/// A step is at least 2, and otherwise at most the count of a heap's last place divided by one of
/// these. That bounds how far the heap lags behind.
const STEPS_PER_LIST_THRESHOLD: u32 = 32;
const STEPS_PER_CONTENDER_THRESHOLD: u32 = 16;
/// A spare block for a name is kept for the next add if it has up to so many bytes.
const MAX_KEPT_SPARE: usize = 128;
/// Leaders and contenders need no exact counts. An item's place among them is only updated when its
/// count in the slice changes within about so many leading bits.
const SIGNIFICANT_BITS: u32 = 5;

impl WindowedTopK {
    /// Counts each item once at the time `now`, in Unix milliseconds.
    pub fn add(&mut self, now: u64, items: Items, budget: &dyn Budget) -> Result<(), Refused> {
        self.prepare(now, items, budget).map_err(|why| why.at(0))?;
        self.increment(items, |_| 1, |_| ())
    }

    /// Adds to each item in turn the increment for its index, and calls `expelled` with the name that
    /// this pushed off the list, if any.
    ///
    /// # Panics
    /// If [`Self::prepare`] has not been called first.
    pub fn increment(
        &mut self,
        items: Items,
        increment: impl Fn(usize) -> u32,
        mut expelled: impl FnMut(Option<&[u8]>),
    ) -> Result<(), Refused> {
        let Self { keeper, slices: [past @ .., slice], ranking, spares, closed_bytes, .. } = self;
        let (has_past, slice) = (*closed_bytes > 0, slice.as_mut().expect("a prepared slice"));
        let Ranking { list, contenders } = ranking;
        let (grid, table, mut outcome) = (keeper.grid, &mut *slice.table, Ok(()));
        // With more distinct items than this, the table itself loses those that come once.
        let most_ranked = BUSY_FROM_ADDS + grid.width();
        grid.walk(
            &raw const *table,
            items,
            #[inline(always)]
            |index, place| {
                let (fingerprint, name) = (place.fingerprint(), place.item);
                // Each heap's room for the name is secured before any cell changes.
                for spare in &mut *spares {
                    if let Err(why) = Heap::prepare_spare(spare, name) {
                        outcome = outcome.and(Err(why.at(index)));
                    }
                }
                if outcome.is_err() {
                    return;
                }
                let amount = increment(index);
                let count = keeper.add(table, place, amount);
                let is_new_here = (count > 0) & (count <= amount);
                let is_ranked = (slice.ranked_adds < BUSY_FROM_ADDS)
                    | (is_new_here & (slice.ranked_adds < most_ranked) & is_step_coarse(list));
                slice.ranked_adds += u64::from(is_ranked);

                let changed_bits = count ^ count.saturating_sub(amount);
                let is_notable = changed_bits > (count >> SIGNIFICANT_BITS);
                let [may_rise, may_contend] = match (has_past, is_ranked) {
                    (false, _) => [count > list.threshold(), count > contenders.threshold()],
                    (true, true) => [count > 0; 2],
                    (true, false) => [
                        is_notable & (changed_bits >= step(list, STEPS_PER_LIST_THRESHOLD)),
                        changed_bits >= step(contenders, STEPS_PER_CONTENDER_THRESHOLD),
                    ],
                };
                let is_leader = is_notable & (count > slice.leaders.threshold());
                // One branch for all three, since none of them can be predicted.
                if !(is_leader | (is_notable & may_contend) | may_rise) {
                    return expelled(None);
                }
                let [for_list, for_contenders, for_leaders] = &mut *spares;
                let estimate = match has_past {
                    true => estimate(past, place, count),
                    false => Estimate { total: count, lasting: count },
                };
                if is_leader {
                    slice.leaders.offer(fingerprint, name, count, for_leaders);
                }
                if is_notable & (estimate.lasting > contenders.threshold()) {
                    contenders.offer(fingerprint, name, estimate.lasting, for_contenders);
                }
                let replaced = estimate.total > list.threshold()
                    && list.offer(fingerprint, name, estimate.total, for_list);
                expelled(replaced.then_some(for_list));
            },
        );
        spares
            .iter_mut()
            .filter(|it| it.capacity() > MAX_KEPT_SPARE)
            .for_each(|it| *it = Vec::new());
        outcome
    }
}

/// Returns whether an item that stays below the step in every slice could still belong in the list.
/// Its first add in a slice is then ranked too.
#[inline(always)]
fn is_step_coarse(list: &Heap) -> bool {
    list.threshold() < SLICES as u32
}

/// Returns the step for a heap. It is a power of two, so a count has passed a multiple of it if a bit
/// of that weight or more has changed.
#[inline(always)]
fn step(heap: &Heap, steps_per_threshold: u32) -> u32 {
    1 << (heap.threshold() / steps_per_threshold).max(2).ilog2()
}
