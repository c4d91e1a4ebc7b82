//! The work that the module does on threads of its own: allocating, mapping and freeing large buffers.
//!
//! A thread never changes a live value, because a fork would save it half done. Mapping changes no
//! contents, and what a thread allocates or frees belongs to no key. No thread calls the module API,
//! apart from the allocator and the log.

pub mod mapping;
mod pages;
pub mod room;
mod spare;
mod thread;

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::buffer::{Buffer, Extent, Host, set_host};
pub use spare::{Reserved, Spare, Supply};
pub use thread::spawn;

/// Makes the module responsible for the core's large buffers.
pub fn install() {
    set_host(&ServerHost);
}

struct ServerHost;

impl Host for ServerHost {
    fn provide(&self, extent: Extent) -> Result<Buffer, Refusal> {
        let (spare, map_up_to) = Supply::with(|supply| (supply.take(extent), supply.map_up_to));
        let buffer = spare.map_or_else(|| spare::allocate(extent, |_| {}), Ok)?;
        if extent.len <= map_up_to {
            mapping::of(&buffer).iter().for_each(|mapping| mapping.finish());
        }
        Ok(buffer)
    }

    fn note_loaded(&self, buffer: &Buffer) {
        room::note_allocated(buffer.extent());
        // Its pages are mapped already, but they are small ones.
        if mapping::uses_huge_pages() {
            mapping::note_unmapped(buffer);
            mapping::of(buffer).iter().for_each(|mapping| mapping.start());
        }
    }

    fn note_dropping(&self, buffer: &Buffer) {
        mapping::forget(buffer);
        room::note_freed(buffer.extent());
    }

    fn may_replace(&self) -> bool {
        Supply::with(|supply| supply.may_replace)
    }

    fn discard(&self, garbage: Box<dyn Send>) {
        // If no thread can be started, the closure and its garbage are dropped here.
        spawn(move || drop(garbage));
    }
}
