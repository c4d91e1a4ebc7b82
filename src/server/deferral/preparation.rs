//! The memory that a command needs, and the choice between waiting for it and going ahead.

use std::sync::Arc;

use bloomline_core::base::buffer::{Buffer, Extent, LARGE, PAGE};

use super::checks;
use super::jobs::{self, Work};
use crate::server::background::Supply;
use crate::server::background::mapping::{self, Mapping};
use crate::server::call::Call;
use crate::server::error::Result;

/// The page faults of this many items would hold other clients up for some milliseconds.
const BLOCK_CLIENT_MIN_ITEMS: u64 = 1024;
/// Mapping this many pages in one call costs as much as the page faults of one item.
const PAGES_PER_ITEM: u64 = 4;

/// The large buffers that a command is about to touch or allocate.
///
/// A method that returns an error has blocked the client. The command must pass the error on, and
/// must have changed nothing.
pub struct Preparation {
    unmapped: Vec<Arc<Mapping>>,
    /// The buffers that the command is going to allocate.
    pub new: Vec<Extent>,
}

impl Preparation {
    /// Returns whether any buffer in the server is not fully mapped. This is one atomic load.
    #[inline(always)]
    pub fn any_unmapped() -> bool {
        mapping::any_unmapped()
    }

    /// Returns whether the command could be deferred. One that has waited already cannot.
    pub fn can_wait(call: &Call) -> bool {
        call.rerun.is_some_and(|rerun| checks::may_wait(call, rerun))
    }

    pub fn of<'a>(existing: impl IntoIterator<Item = &'a Buffer>) -> Self {
        let existing = existing.into_iter().take_while(|_| mapping::any_unmapped());
        Self { unmapped: existing.filter_map(mapping::of).collect(), new: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.unmapped.is_empty() && self.new.is_empty()
    }

    /// Gets the memory ready for a command of `items` items, until [`Self::end`] is called.
    ///
    /// The client waits if the work is long and it can. Otherwise the buffers that so many items
    /// would touch all over are mapped at once, and the others are left to the background.
    pub fn begin(self, call: &Call, items: u64) -> Result {
        let unmapped = self.unmapped.iter().map(|mapping| mapping.bytes_left());
        let bytes = unmapped.chain(self.new.iter().map(|it| it.len)).fold(0, u64::saturating_add);
        if bytes >= LARGE && items >= BLOCK_CLIENT_MIN_ITEMS {
            jobs::defer(call, Work { mappings: &self.unmapped, spares: &self.new, maps: true })?;
        }
        let map_up_to = items.saturating_mul(PAGES_PER_ITEM * PAGE as u64);
        for mapping in &self.unmapped {
            if mapping.bytes_left() <= map_up_to { mapping.finish() } else { mapping.start() }
        }
        Supply::with(|supply| supply.map_up_to = map_up_to);
        Ok(())
    }

    /// Lets `Buffer::clear` swap a buffer of this extent for a new one, until [`Self::end`] is called.
    ///
    /// The client waits for the new buffer, because the allocator must zero any memory that it reuses.
    pub fn begin_replacing(call: &Call, extent: Extent) -> Result {
        jobs::defer(call, Work { spares: &[extent], ..Work::default() })?;
        Supply::with(|supply| supply.may_replace = true);
        Ok(())
    }

    pub fn end() {
        Supply::with(|supply| (supply.map_up_to, supply.may_replace) = (0, false));
    }

    /// Defers the command if others are waiting for its key, so that it does not allocate a second
    /// copy of the buffer that is being prepared for them.
    pub fn wait_with_others(call: &Call) -> Result {
        if jobs::has_job_for(call) { jobs::defer(call, Work::default()) } else { Ok(()) }
    }
}
