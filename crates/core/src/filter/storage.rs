//! A filter seen as a header and byte regions, which is all that persistence needs to know.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use super::buffer::{Buffer, Extent};
use super::{Budget, Refusal, total};

/// A filter starts as a *skeleton*: its header, with every region still empty. Constructors and
/// header parsers return skeletons, so the size is known before anything is allocated.
pub trait Storage {
    /// The byte regions, in stored order.
    fn regions(&self) -> Vec<&Buffer>;

    /// The same regions, each with the extent that the header gives it.
    fn vacancies(&mut self) -> Vec<Vacancy<'_>>;

    /// The size of the filter, before the allocator's rounding. Also true of a skeleton.
    fn bytes(&self) -> u64;

    /// Checks a header from outside, so that no later operation can overflow, loop or misindex.
    fn validate(&self) -> Result<(), &'static str>;

    fn stamp(&self) -> &Stamp;

    /// The heap blocks that the filter owns besides its regions.
    fn bookkeeping(&self) -> Vec<*const u8>;

    /// Turns a skeleton into an empty filter.
    fn allocate(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        budget.allow(self.bytes(), total(self.vacancies().iter().map(|v| v.extent.len)))?;
        for vacancy in self.vacancies() {
            *vacancy.buffer = Buffer::zeroed(vacancy.extent)?;
        }
        Ok(())
    }

    /// Allocates a region that is about to be added to the filter.
    fn allocate_more(&self, extent: Extent, budget: &dyn Budget) -> Result<Buffer, Refusal> {
        budget.allow(self.bytes().saturating_add(extent.len), extent.len)?;
        Buffer::zeroed(extent)
    }
}

pub struct Vacancy<'a> {
    pub extent: Extent,
    pub buffer: &'a mut Buffer,
}

/// Changes whenever data moves or is cleared, so that a dump in progress can tell that its chunks
/// no longer belong together. It is not saved, and starts at random to tell keys apart.
#[derive(Debug)]
pub struct Stamp {
    /// Unaligned, to fit in the padding of a small key.
    value: [u8; 4],
    /// Whether a dump has begun since the value last changed; `None` if none ever has.
    dump_is_current: Cell<Option<bool>>,
}

impl Stamp {
    pub fn value(&self) -> u32 {
        u32::from_ne_bytes(self.value)
    }

    pub fn renew(&mut self) {
        self.value = self.value().wrapping_add(1).to_ne_bytes();
        self.dump_is_current.set(self.dump_is_current.get().map(|_| false));
    }

    /// For formats whose chunks have no room to carry the stamp.
    pub fn note_dump(&self) {
        self.dump_is_current.set(Some(true));
    }

    pub fn dump_is_current(&self) -> Option<bool> {
        self.dump_is_current.get()
    }
}

impl Default for Stamp {
    fn default() -> Self {
        Self {
            value: (RandomState::new().hash_one(()) as u32).to_ne_bytes(),
            dump_is_current: Cell::new(None),
        }
    }
}

pub(super) use crate::base::sizing::require;
