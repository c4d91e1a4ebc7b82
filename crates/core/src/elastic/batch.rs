//! Batches of tests and adds.
//!
//! A lookup reads the directory, then its page's bitmap, and then the slots of its run. Each may miss
//! the caches, so each is prefetched a burst of items before it is read. An add moves most of its page,
//! and prefetches that at once. Prefetches that miss the TLB overlap only if they are issued close
//! together, so each step is a loop of its own over the burst.

use std::ops::Range;

use super::large::{Large, Place};
use super::run::{Landmark, Run};
use super::{Elastic, Form, Growth, key_of};
use crate::base::budget::Refused;
use crate::base::cpu::{Cache, Cpu, accelerated, prefetch};

/// An add prefetches several times as many lines as a lookup, so fewer adds are under way.
const LOOKUP_BURST: usize = 32;
const ADD_BURST: usize = 16;
/// The bursts that are under way. It is a power of two, which makes the ring cheap to index.
const RING: usize = 4;

/// Compiles a batch separately for the slot widths at 1%: those of a filter without a base, of one
/// with a base, and of a window's generation. With the width known, the masks and multipliers of a
/// search are constants.
macro_rules! with_known_width {
    ($large:ident.$batch:ident($($argument:expr),*)) => {
        match $large.only_width() {
            Some(12) => accelerated(#[inline(always)] |cpu| $large.$batch::<12>($($argument,)* cpu)),
            Some(13) => accelerated(#[inline(always)] |cpu| $large.$batch::<13>($($argument,)* cpu)),
            Some(15) => accelerated(#[inline(always)] |cpu| $large.$batch::<15>($($argument,)* cpu)),
            _ => accelerated(#[inline(always)] |cpu| $large.$batch::<ANY_WIDTH>($($argument,)* cpu)),
        }
    };
}
const ANY_WIDTH: usize = 0;

impl Elastic {
    /// Sets `found[i]` if `hashes[i]` tests positive, and leaves it as it is otherwise. That lets
    /// several tables, or a table and another filter, answer together.
    pub fn mark_present(&self, hashes: &[u64], found: &mut [bool]) {
        let found = &mut found[..hashes.len()];
        match &self.0 {
            Form::Large(large) if hashes.len() > 1 => {
                with_known_width!(large.mark_present(hashes, found));
            }
            _ if self.is_empty() => {}
            _ => found
                .iter_mut()
                .zip(hashes)
                .for_each(|(found, &hash)| *found |= self.contains(hash)),
        }
    }

    /// Adds the items in order and sets whether each was new, up to the first that is refused. That
    /// one changes nothing.
    pub fn add_each(
        &mut self,
        hashes: &[u64],
        are_new: &mut [bool],
        growth: &Growth,
    ) -> Result<(), Refused> {
        let mut done = 0;
        while done < hashes.len() {
            let (hashes, are_new) = (&hashes[done..], &mut are_new[done..hashes.len()]);
            done += match &mut self.0 {
                Form::Large(large) if hashes.len() > 1 => {
                    let added = with_known_width!(large.add_each(hashes, are_new, growth));
                    added.map_err(|refused| refused.why.at(done + refused.at))?
                }
                _ => {
                    let is_new = self.add(hashes[0], growth).map_err(|why| why.at(done))?;
                    are_new[0] = is_new;
                    1
                }
            };
        }
        Ok(())
    }
}

/// Returns the indexes of burst number `turn - behind`, or an empty range if there is no such
/// burst.
#[inline(always)]
fn burst<const BURST: usize>(turn: usize, behind: usize, len: usize) -> Range<usize> {
    let start = turn.checked_sub(behind).map_or(len, |burst| (burst * BURST).min(len));
    start..(start + BURST).min(len)
}

impl Place {
    #[inline(always)]
    fn width<const WIDTH: usize>(self) -> usize {
        if WIDTH == ANY_WIDTH { self.width } else { WIDTH }
    }
}

impl Large {
    #[inline(always)]
    fn mark_present<const WIDTH: usize>(&self, hashes: &[u64], found: &mut [bool], cpu: Cpu) {
        let mut places = [[(self.directory.page(0), Place::default()); LOOKUP_BURST]; RING];
        let (mut landmarks, mut runs) =
            ([Landmark::default(); LOOKUP_BURST], [Run::default(); LOOKUP_BURST]);
        let len = hashes.len();
        // The four steps run in reverse order, so that each reads the previous step's results from
        // the last turn before they are overwritten.
        for turn in 0..len.div_ceil(LOOKUP_BURST) + 3 {
            let due = |behind: usize| {
                &places[turn.wrapping_sub(behind) % RING]
                    [..burst::<LOOKUP_BURST>(turn, behind, len).len()]
            };
            for ((found, (page, place)), &run) in
                found[burst::<LOOKUP_BURST>(turn, 3, len)].iter_mut().zip(due(3)).zip(&runs)
            {
                *found |= page.search_run(place.key, place.width::<WIDTH>(), run).found;
            }
            for (((page, place), &landmark), run) in due(2).iter().zip(&landmarks).zip(&mut runs) {
                *run = page.run_from(landmark, place.key, cpu);
                page.prefetch_run(place.width::<WIDTH>(), *run);
            }
            for ((page, place), landmark) in due(1).iter().zip(&mut landmarks) {
                *landmark = page.landmark(place.key);
                page.prefetch_bitmap(*landmark);
            }
            for (item, &hash) in
                places[turn % RING].iter_mut().zip(&hashes[burst::<LOOKUP_BURST>(turn, 0, len)])
            {
                let place = self.place(key_of(hash));
                *item = (self.directory.page(place.index), place);
                prefetch(std::ptr::from_ref(item.0).cast(), Cache::First);
            }
        }
        if self.overflow.len() > 0 {
            for (found, &hash) in found.iter_mut().zip(hashes) {
                *found |= self.overflow.contains(key_of(hash));
            }
        }
    }

    /// Returns how many items it took. It stops early if the pages come to differ from `WIDTH`.
    #[inline(always)]
    fn add_each<const WIDTH: usize>(
        &mut self,
        hashes: &[u64],
        are_new: &mut [bool],
        growth: &Growth,
        cpu: Cpu,
    ) -> Result<usize, Refused> {
        let (mut ring, len) = ([[(0, Place::default()); ADD_BURST]; RING], hashes.len());
        // How many pages the table had when the places of each burst were found.
        let mut pages_then = [0; RING];
        for turn in 0..len.div_ceil(ADD_BURST) + 2 {
            for (item, &hash) in
                ring[turn % RING].iter_mut().zip(&hashes[burst::<ADD_BURST>(turn, 0, len)])
            {
                *item = (key_of(hash), self.place(key_of(hash)));
                prefetch(
                    std::ptr::from_ref(self.directory.page(item.1.index)).cast(),
                    Cache::First,
                );
            }
            pages_then[turn % RING] = self.directory.len();
            for (_, place) in
                &ring[turn.wrapping_sub(1) % RING][..burst::<ADD_BURST>(turn, 1, len).len()]
            {
                let page = self.directory.page(place.index);
                page.prefetch_for_add(place.key, place.width::<WIDTH>());
            }
            let due = turn.wrapping_sub(2) % RING;
            for (at, &(key, mut place)) in burst::<ADD_BURST>(turn, 2, len).zip(&ring[due]) {
                if self.directory.len() != pages_then[due] {
                    if WIDTH != ANY_WIDTH && self.only_width() != Some(WIDTH) {
                        return Ok(at);
                    }
                    place = self.place(key);
                }
                place.width = place.width::<WIDTH>();
                let is_new = self.add_at(key, place, growth, cpu).map_err(|why| why.at(at))?;
                are_new[at] = is_new;
            }
        }
        Ok(len)
    }
}
