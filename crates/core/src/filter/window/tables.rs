//! The generations of a window filter in format V2. Each is an elastic table, so the memory follows the
//! items in the window, and nothing has to be sized.

use arrayvec::ArrayVec;

use super::{Frame, GENERATIONS};
use crate::base::budget::{Refusal, Refused, total};
use crate::base::buffer::discard;
use crate::base::hash::Hasher;
use crate::base::pipeline::Items;
use crate::elastic::{Elastic, Growth, Precision};
use crate::filter::layers::probe;
use crate::filter::stack::either;
use crate::filter::tail;
use crate::filter::traits::{AddOptions, Outcome};

/// Below this rate, the 64-bit hash would limit a generation to under a hundred million items.
pub const MIN_V2_RATE: f64 = 1e-9;
/// What a filter counts for beside the heap blocks of its tables.
const FIXED_BYTES: u64 = 192;

/// One table for each generation, oldest first.
#[derive(Default)]
pub struct Tables(pub [Elastic; GENERATIONS]);

impl Frame {
    pub(super) fn precision(&self) -> Precision {
        Precision::for_rate(self.generation_error())
    }

    /// Returns about what one generation takes if the window gets as many adds as its capacity says.
    pub(super) fn expected_table_bytes(&self) -> u64 {
        let items = self.capacity / (GENERATIONS as u64 - 1);
        items.saturating_mul(u64::from(self.precision().slot_width(0)) + 2) / 8
    }
}

fn bytes_of(tables: &[Elastic]) -> u64 {
    total(tables.iter().map(Elastic::bytes))
}

impl Tables {
    pub fn bytes(&self) -> u64 {
        FIXED_BYTES + bytes_of(&self.0)
    }

    pub fn test(&self, frame: &Frame, hasher: Hasher, items: Items, now: u64, found: &mut [bool]) {
        test_all(frame.timeline.live(&self.0, now), hasher, items, found);
    }

    /// Returns the items, the tables in use and the error rate of what is still in the window.
    pub fn live_totals(&self, frame: &Frame, now: u64) -> (u64, usize, f64) {
        let live = || frame.timeline.live(&self.0, now).iter().filter(|table| !table.is_empty());
        let error = either(live().map(|table| table.error_now(frame.precision())));
        (total(live().map(Elastic::items)), live().count(), error)
    }

    /// Adds items, of which there is at least one. With `only_new`, a first item that opens a
    /// generation must test negative.
    pub fn add(
        &mut self,
        frame: &mut Frame,
        hasher: Hasher,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        let mut first = 0;
        if frame.timeline.expired_at(how.now) > 0 {
            self.turn(frame, hasher.hash_narrow(items[0]).low, how).map_err(|why| why.at(0))?;
            (outcomes[0], first) = (Outcome::Added, 1);
        }
        let [older @ .., newest] = &mut self.0;
        let (older, precision) = (&*older, frame.precision());
        let growth =
            Growth { precision, budget: how.budget, other_bytes: FIXED_BYTES + bytes_of(older) };
        let test_older =
            |hashes: Items, found: &mut [bool]| test_all(older, hasher.given(true), hashes, found);
        // Without `only_new`, an item in an older generation is stored again, to last from now on.
        let base: tail::Base = if how.only_new { Some(&test_older) } else { None };
        let added =
            tail::add(newest, base, hasher, &items[first..], &mut outcomes[first..], &growth);
        let added = added.map_err(|refused| refused.why.at(first + refused.at));
        if !how.only_new && older.iter().any(|table| !table.is_empty()) {
            let done = added.map_or_else(|refused| refused.at, |()| items.len());
            let test_older =
                |items: Items, found: &mut [bool]| test_all(older, hasher, items, found);
            probe::note_repeats(&items[..done], outcomes, test_older);
        }
        added
    }

    /// Opens a generation with its first item, and drops those that have expired. The item goes in
    /// first, so that a refusal changes nothing.
    #[cold]
    fn turn(&mut self, frame: &mut Frame, hash: u64, how: &AddOptions) -> Result<(), Refusal> {
        let other_bytes = FIXED_BYTES + bytes_of(frame.timeline.live(&self.0, how.now));
        let mut newest = Elastic::default();
        newest
            .add(hash, &Growth { precision: frame.precision(), budget: how.budget, other_bytes })?;
        let expired = frame.timeline.turn(&mut self.0, how.now, Elastic::default);
        self.0[GENERATIONS - 1] = newest;
        let freed = bytes_of(&expired);
        discard(expired, freed);
        frame.stamp.note_move();
        Ok(())
    }
}

/// Sets `found[i]` to whether any of the tables holds `items[i]`.
fn test_all(tables: &[Elastic], hasher: Hasher, items: Items, found: &mut [bool]) {
    const BATCH: usize = 1024;
    if let [item] = items {
        let hash = hasher.hash_narrow(item).low;
        return found[0] = tables.iter().any(|table| !table.is_empty() && table.contains(hash));
    }
    // These are the items that no table has held so far, and their places in the batch.
    let (mut hashes, mut places) = (ArrayVec::<u64, BATCH>::new(), ArrayVec::<u16, BATCH>::new());
    for (items, found) in items.chunks(BATCH).zip(found[..items.len()].chunks_mut(BATCH)) {
        hashes.clear();
        hashes.extend(items.iter().map(|item| hasher.hash_narrow(item).low));
        places.clear();
        places.extend(0..items.len() as u16);
        let (mut hashes, mut places) = (&mut hashes[..], &mut places[..]);
        for table in tables.iter().rev().filter(|table| !table.is_empty()) {
            let (is_held, mut left) = (&mut found[..hashes.len()], 0);
            is_held.fill(false);
            table.mark_present(hashes, is_held);
            // This has no branch, since it would be mispredicted where some items are held.
            for (at, &is_held) in is_held.iter().enumerate() {
                (hashes[left], places[left]) = (hashes[at], places[at]);
                left += usize::from(!is_held);
            }
            (hashes, places) = (&mut hashes[..left], &mut places[..left]);
        }
        found.fill(true);
        places.iter().for_each(|&place| found[usize::from(place)] = false);
    }
}
