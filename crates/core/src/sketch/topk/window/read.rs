//! Reading a windowed top-k. No read changes what is stored.

use std::cmp::Reverse;

use super::WindowedTopK;
use super::slice::{estimate, for_each_place};
use crate::base::budget::{self, Refusal};
use crate::base::pipeline::Items;
use crate::sketch::grid::Place;
use crate::sketch::topk::heap::Heap;

impl WindowedTopK {
    /// Calls `answer` with each item's estimated count in the window at `now`.
    pub fn count(&self, now: u64, items: Items, mut answer: impl FnMut(u32)) {
        let items = items.iter().copied();
        for_each_place(self.keeper.grid, items, &mut |place| answer(self.count_at(now, place)));
    }

    /// Returns the list as it stands at `now`.
    pub fn list_at(&mut self, now: u64) -> Result<WindowList<'_>, Refusal> {
        let expired = self.slices[..self.timeline.expired_at(now)].iter().flatten().count();
        if expired == 0 {
            self.renewed_list = None;
        } else if self.renewed_list.as_ref().is_none_or(|(without, _)| *without != expired) {
            self.renewed_list = Some((expired, self.ranking_at(now)?.list));
        }
        Ok(WindowList { sketch: self, now })
    }

    fn count_at(&self, now: u64, place: Place) -> u32 {
        estimate(self.timeline.live(&self.slices, now), place, 0).total
    }
}

/// The list of a windowed top-k at one moment.
///
/// Its counts come from the tables, because those in the heap may lag behind. An item whose cells
/// have all been taken by others is left out.
pub struct WindowList<'a> {
    sketch: &'a WindowedTopK,
    now: u64,
}

impl WindowList<'_> {
    /// Calls `answer` with whether each item is listed.
    pub fn query(&self, items: Items, mut answer: impl FnMut(bool)) {
        for_each_place(self.sketch.keeper.grid, items.iter().copied(), &mut |place| {
            let is_in_heap = self.heap().listed_count(place.fingerprint(), place.item).is_some();
            answer(is_in_heap && self.sketch.count_at(self.now, place) > 0);
        });
    }

    /// Returns the listed names and their counts, highest first, and ties in the order of their names.
    pub fn ranked(&self) -> Result<Vec<(&[u8], u32)>, Refusal> {
        let (mut ranked, mut names) =
            (budget::list(self.heap().names().count())?, self.heap().names());
        for_each_place(self.sketch.keeper.grid, self.heap().names(), &mut |place| {
            let count = self.sketch.count_at(self.now, place);
            ranked.extend(names.next().filter(|_| count > 0).map(|name| (name, count)));
        });
        ranked.sort_unstable_by_key(|&(name, count)| (Reverse(count), name));
        Ok(ranked)
    }

    fn heap(&self) -> &Heap {
        self.sketch.renewed_list.as_ref().map_or(&self.sketch.ranking.list, |(_, list)| list)
    }
}
