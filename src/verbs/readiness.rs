//! Getting memory ready before a command touches it, so that no other client waits for its pages.
//!
//! A command calls one of the `for_` functions before it changes anything, and passes an error on.
//! That error means that the client is blocked, and that the command will run again from its start.

use bloomline_core::base::budget::{Budget, total};
use bloomline_core::base::buffer::{Buffer, Extent, LARGE};
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::lines::{BATCH, Data};
use bloomline_core::codec::regions::{extents, regions};
use bloomline_core::filter::FilterValue;

use crate::server::{Call, Limits, Preparation, Result, any_waiting};

/// Fewer items than this are left to fault their pages in, which keeps a sparse filter sparse.
const PREFAULT_MIN_ITEMS: u64 = 256;
/// A sample takes one item in this many.
const SAMPLE_STEP: usize = 16;

/// The items of a command.
pub trait Incoming {
    /// Returns an upper bound on the number of items, without reading them.
    fn at_most(&self) -> u64;

    /// Passes the items to `visit` in batches of at most [`BATCH`].
    fn visit(&self, visit: &mut dyn FnMut(Items));

    fn count(&self) -> u64 {
        let mut count = 0;
        self.visit(&mut |items| count += items.len() as u64);
        count
    }
}

impl Incoming for Items<'_> {
    fn at_most(&self) -> u64 {
        self.len() as u64
    }

    fn visit(&self, visit: &mut dyn FnMut(Items)) {
        self.chunks(BATCH).for_each(visit);
    }
}

impl Incoming for Data<'_> {
    fn at_most(&self) -> u64 {
        self.size() as u64
    }

    fn visit(&self, visit: &mut dyn FnMut(Items)) {
        self.for_each_batch(|batch| visit(batch.items));
    }
}

/// A guard that the command keeps until it has made its allocations.
#[must_use]
pub struct Ready(());

impl Drop for Ready {
    fn drop(&mut self) {
        Preparation::end();
    }
}

/// Returns whether any buffer in the server is not fully mapped. This is one atomic load.
#[inline(always)]
pub fn any_unmapped() -> bool {
    Preparation::any_unmapped()
}

/// Prepares for a command on any kind of value that has large buffers.
///
/// The command is going to touch the `existing` buffers, and to allocate the `new` ones with
/// `Buffer::zeroed`. `items` is the number of its items, or `u64::MAX` if it touches everything.
pub fn for_buffers<'a>(
    call: &Call,
    existing: impl IntoIterator<Item = &'a Buffer>,
    new: &[Extent],
    items: u64,
) -> Result<Option<Ready>> {
    if new.iter().any(|extent| extent.is_worth_mapping()) {
        Preparation::wait_with_others(call)?;
    }
    if items < PREFAULT_MIN_ITEMS {
        return Ok(None);
    }
    let mut work = Preparation::of(existing);
    work.new = affordable(call, 0, new.iter().copied());
    begin(call, work, items)
}

fn begin(call: &Call, work: Preparation, items: u64) -> Result<Option<Ready>> {
    if work.is_empty() { Ok(None) } else { work.begin(call, items).map(|()| Some(Ready(()))) }
}

/// Returns the large ones among the `new` buffers of a value that has `bytes` without them. Returns
/// none if a limit refuses them, so that the command meets that refusal itself.
fn affordable(call: &Call, bytes: u64, new: impl IntoIterator<Item = Extent>) -> Vec<Extent> {
    let mut large: Vec<_> = new.into_iter().filter(|extent| extent.is_worth_mapping()).collect();
    let extra = total(large.iter().map(|extent| extent.len));
    if extra > 0 && Limits::of(call).allow(bytes.saturating_add(extra), extra).is_err() {
        large.clear();
    }
    large
}

/// Prepares for lookups in a filter.
#[inline]
pub fn for_lookups(call: &Call, filter: &dyn FilterValue, incoming: &dyn Incoming) -> Result {
    if any_unmapped() && incoming.at_most() >= PREFAULT_MIN_ITEMS {
        let work = Preparation::of(regions(filter));
        let items = if work.is_empty() { 0 } else { incoming.count() };
        if items >= PREFAULT_MIN_ITEMS {
            begin(call, work, items)?;
        }
    }
    Ok(())
}

#[inline(always)]
fn is_worth_preparing(incoming: &(impl Incoming + ?Sized)) -> bool {
    incoming.at_most() >= PREFAULT_MIN_ITEMS || any_waiting()
}

/// Prepares for adds at the time `now`. The filter is a key's value, or the skeleton of one that the
/// adds are about to create.
#[inline(always)]
pub fn for_adds(
    call: &Call,
    filter: &mut dyn FilterValue,
    incoming: &impl Incoming,
    now: u64,
) -> Result<Option<Ready>> {
    if is_worth_preparing(incoming) { for_many_adds(call, filter, incoming, now) } else { Ok(None) }
}

#[inline(never)]
fn for_many_adds(
    call: &Call,
    filter: &mut dyn FilterValue,
    incoming: &dyn Incoming,
    now: u64,
) -> Result<Option<Ready>> {
    let is_skeleton = filter.region_mut(0).is_some_and(|it| it.buffer.extent() != it.extent);
    if is_skeleton {
        Preparation::wait_with_others(call)?;
        let new: Vec<_> = extents(filter).filter(|extent| extent.is_worth_mapping()).collect();
        let items = if new.is_empty() { 0 } else { incoming.count() };
        return for_buffers(call, [], &new, items);
    }

    let next = |items| filter.next_region(items, now).filter(|extent| extent.is_worth_mapping());
    let mut work = Preparation::of(regions(filter));
    if next(incoming.at_most()).is_some() {
        Preparation::wait_with_others(call)?;
    } else if work.is_empty() {
        return Ok(None);
    }
    let items = incoming.count();
    if items < PREFAULT_MIN_ITEMS {
        return Ok(None);
    }
    // A nearly full filter that is sent its own items again does not grow, so it needs no spare.
    let is_in_doubt = work.is_empty() && next(items).is_some() && next(0).is_none();
    let mut new_items = items;
    if is_in_doubt && Preparation::can_wait(call) {
        // A sample is enough to show that it grows. Only all the items can show that it does not.
        new_items = count_absent(filter, incoming, now, SAMPLE_STEP) * SAMPLE_STEP as u64;
        if next(new_items).is_none() {
            new_items = count_absent(filter, incoming, now, 1);
        }
    }
    work.new = affordable(call, filter.bytes(), next(new_items));
    begin(call, work, items)
}

/// Counts the items that the filter lacks, looking only at the first `1 / step` of each batch.
fn count_absent(filter: &dyn FilterValue, incoming: &dyn Incoming, now: u64, step: usize) -> u64 {
    let (mut absent, mut found) = (0, [false; BATCH]);
    incoming.visit(&mut |items| {
        let found = &mut found[..items.len() / step];
        filter.test(&items[..found.len()], now, found);
        absent += found.iter().filter(|&&found| !found).count() as u64;
    });
    absent
}

/// Prepares for a command that reads or writes the whole of these filters, and may allocate `new`.
pub fn for_whole_filters<'a>(
    call: &Call,
    filters: impl IntoIterator<Item = &'a dyn FilterValue>,
    new: Option<Extent>,
) -> Result<Option<Ready>> {
    for_buffers(call, filters.into_iter().flat_map(regions), new.as_slice(), u64::MAX)
}

/// Lets a large filter swap its first region for a fresh one, and free the old one in the background.
pub fn for_reset(
    call: &Call,
    filter: &dyn FilterValue,
    keeps_a_region: bool,
) -> Result<Option<Ready>> {
    let first = filter.region(0).map(Buffer::extent).filter(|it| keeps_a_region && it.len >= LARGE);
    let first = first.filter(|first| Limits::of(call).has_headroom(first.len));
    first.map(|first| Preparation::begin_replacing(call, first).map(|()| Ready(()))).transpose()
}
