//! Getting memory ready before a command touches it, so that no other client waits for its pages.

use std::sync::Arc;

use bloomline_core::base::budget::Budget;
use bloomline_core::base::buffer::mapping::{Mapping, any_unmapped};
use bloomline_core::base::buffer::{Buffer, Extent, LARGE, PAGE, Supply};
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::lines::{BATCH, Data};
use bloomline_core::codec::regions::regions;
use bloomline_core::filter::FilterValue;

use crate::server::{Call, Limits, Preparation, Result, any_waiting};

/// Fewer items than this are left to fault their pages in, which keeps a sparse filter sparse.
const PREFAULT_MIN_ITEMS: u64 = 256;
/// The faults of so many would hold other clients up for some milliseconds.
const BLOCK_CLIENT_MIN_ITEMS: u64 = 1024;
/// Mapping so many pages costs what one item's faults do.
const PAGES_PER_ITEM: u64 = 4;

/// The items of a command.
pub trait Incoming {
    /// A bound that costs nothing to find.
    fn at_most(&self) -> u64;

    fn visit(&self, visit: &mut dyn FnMut(Items));

    fn count(&self) -> u64 {
        let mut count = 0;
        self.visit(&mut |items| count += items.len() as u64);
        count
    }

    fn absent_from(&self, filter: &dyn FilterValue, now: u64) -> u64 {
        let (mut absent, mut found) = (0, [false; BATCH]);
        self.visit(&mut |items| {
            filter.test(items, now, &mut found[..items.len()]);
            absent += found[..items.len()].iter().filter(|&&found| !found).count() as u64;
        });
        absent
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

/// Holds this thread's [`Supply`] for the rest of a command.
pub struct Ready(());

impl Drop for Ready {
    fn drop(&mut self) {
        Supply::with(|supply| (supply.mapped_up_to, supply.may_replace) = (0, false));
    }
}

fn unmapped<'a>(filters: impl IntoIterator<Item = &'a dyn FilterValue>) -> Vec<Arc<Mapping>> {
    let filters = filters.into_iter().filter(|_| any_unmapped());
    filters.flat_map(regions).filter_map(Buffer::mapping).collect()
}

/// Has the client wait for the work if it is long and that is possible. Otherwise it maps at once what
/// so many items are sure to need, and leaves the rest to the background.
fn prepare(call: &Call, mut work: Preparation, items: u64) -> Result<Ready> {
    let existing: u64 = work.mappings.iter().map(|mapping| mapping.bytes_left()).sum();
    let is_long = existing + work.spare.map_or(0, |(extent, _)| extent.len) >= LARGE;
    if is_long && items >= BLOCK_CLIENT_MIN_ITEMS {
        work = call.defer(work)?;
    }
    let mapped_up_to = items.saturating_mul(PAGES_PER_ITEM * PAGE as u64);
    for mapping in &work.mappings {
        if mapping.bytes_left() <= mapped_up_to { mapping.finish() } else { mapping.start() }
    }
    Supply::with(|supply| supply.mapped_up_to = mapped_up_to);
    Ok(Ready(()))
}

/// A spare buffer for a region that is to come, unless the command would be refused it.
fn spare(
    call: &Call,
    extent: Option<Extent>,
    total: impl Fn(u64) -> u64,
) -> Option<(Extent, bool)> {
    let is_allowed =
        |extent: &Extent| Limits::of(call).allow(total(extent.len), extent.len).is_ok();
    extent.filter(is_allowed).map(|extent| (extent, true))
}

#[inline]
pub fn for_lookups(call: &Call, filter: &dyn FilterValue, incoming: &dyn Incoming) -> Result {
    if any_unmapped() && incoming.at_most() >= PREFAULT_MIN_ITEMS {
        let mappings = unmapped([filter]);
        if let Some(items) =
            (!mappings.is_empty()).then(|| incoming.count()).filter(|&it| it >= PREFAULT_MIN_ITEMS)
        {
            prepare(call, Preparation { mappings, spare: None }, items)?;
        }
    }
    Ok(())
}

#[inline(always)]
pub fn is_worth_preparing(incoming: &impl Incoming) -> bool {
    incoming.at_most() >= PREFAULT_MIN_ITEMS || any_waiting()
}

pub fn for_adds(
    call: &Call,
    filter: &dyn FilterValue,
    incoming: &dyn Incoming,
    now: u64,
) -> Result<Option<Ready>> {
    let next = |items| filter.next_region(items, now).filter(|extent| extent.is_worth_mapping());
    let mappings = unmapped([filter]);
    if next(incoming.at_most()).is_some() {
        call.wait_with_others()?;
    } else if mappings.is_empty() {
        return Ok(None);
    }
    let items = incoming.count();
    if items < PREFAULT_MIN_ITEMS {
        return Ok(None);
    }
    // A full filter that is sent its own items again does not grow.
    let is_in_doubt = mappings.is_empty() && next(items).is_some() && next(0).is_none();
    let new_items = if is_in_doubt { incoming.absent_from(filter, now) } else { items };
    let spare = spare(call, next(new_items), |len| filter.bytes().saturating_add(len));
    prepare(call, Preparation { mappings, spare }, items).map(Some)
}

/// For a filter that the adds are about to create.
pub fn for_first_adds(
    call: &Call,
    skeleton: &mut dyn FilterValue,
    incoming: &dyn Incoming,
    now: u64,
) -> Result<Option<Ready>> {
    call.wait_with_others()?;
    let first = skeleton.region_mut(0).map(|it| it.extent).or_else(|| skeleton.next_region(0, now));
    let first = first.filter(|extent| extent.is_worth_mapping());
    let spare = spare(call, first, |len| skeleton.bytes().max(len));
    let work = spare.map(|_| Preparation { mappings: Vec::new(), spare });
    work.map(|work| prepare(call, work, incoming.count())).transpose()
}

/// For a command that reads or writes all of these filters, and may make a new one of this extent.
pub fn for_whole_filters<'a>(
    call: &Call,
    filters: impl IntoIterator<Item = &'a dyn FilterValue>,
    new: Option<Extent>,
) -> Result<Ready> {
    let spare = spare(call, new.filter(|extent| extent.is_worth_mapping()), |len| len);
    prepare(call, Preparation { mappings: unmapped(filters), spare }, u64::MAX)
}

/// Lets a large filter swap its first region for a fresh one, and free the old one in the background.
pub fn for_reset(
    call: &Call,
    filter: &dyn FilterValue,
    keeps_a_region: bool,
) -> Result<Option<Ready>> {
    let first = filter.region(0).map(Buffer::extent).filter(|it| keeps_a_region && it.len >= LARGE);
    let Some(first) = first.filter(|first| Limits::of(call).has_headroom(first.len)) else {
        return Ok(None);
    };
    // Even zeroed memory takes time to get, where the allocator has it from earlier frees.
    call.defer(Preparation { mappings: Vec::new(), spare: Some((first, false)) })?;
    Supply::with(|supply| supply.may_replace = true);
    Ok(Some(Ready(())))
}
