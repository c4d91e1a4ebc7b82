//! What the caller of an operation has arranged for the large buffers that it may ask for.

use std::cell::RefCell;

use super::storage::{Buffer, Extent};
use crate::base::budget::Refusal;
use crate::base::cpu::zero_uncached;

/// From this size, clearing or freeing takes long enough to matter.
pub const LARGE: u64 = 8 << 20;

#[derive(Default)]
pub struct Supply {
    /// A zeroed buffer that was made beforehand, on another thread.
    pub spare: Option<Buffer>,
    /// New buffers of up to so many bytes are about to be touched all over, so they are mapped at once.
    pub mapped_up_to: u64,
    /// Whether there is memory for a new buffer while the one that it replaces is being freed.
    pub may_replace: bool,
}

thread_local!(static SUPPLY: RefCell<Supply> = RefCell::default());

impl Supply {
    /// That of this thread. Whoever changes it must put it back to the default.
    pub fn with<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        SUPPLY.with_borrow_mut(change)
    }
}

/// Drops something that holds so many bytes, in the background if that would hold the server up.
pub fn discard(garbage: impl Send + 'static, bytes: u64) {
    if bytes >= LARGE {
        // If there is no thread to be had, the closure and its garbage are dropped here.
        let _detached = std::thread::Builder::new().spawn(move || drop(garbage));
    }
}

impl Buffer {
    #[inline]
    pub fn zeroed(extent: Extent) -> Result<Self, Refusal> {
        if !extent.is_worth_mapping() {
            return Self::allocate(extent);
        }
        let (spare, mapped_up_to) = Supply::with(|it| {
            (it.spare.take_if(|spare| spare.extent() == extent), it.mapped_up_to)
        });
        let buffer = spare.map_or_else(|| Self::allocate(extent), Ok)?;
        if extent.len <= mapped_up_to {
            buffer.mapping().iter().for_each(|mapping| mapping.finish());
        }
        Ok(buffer)
    }

    /// Zeroes a buffer that holds about so many items.
    pub fn clear(&mut self, items: u64) {
        let extent = self.extent();
        // Most pages of a sparse buffer may never have been touched, and writing would map them all.
        let is_sparse = extent.is_worth_mapping() && items < extent.pages();
        let may_replace = extent.len >= LARGE && Supply::with(|supply| supply.may_replace);
        match (is_sparse || may_replace).then(|| Self::zeroed(extent)) {
            Some(Ok(fresh)) if may_replace => discard(std::mem::replace(self, fresh), extent.len),
            Some(Ok(fresh)) => *self = fresh,
            _ if extent.len < LARGE => self.pieces_mut().for_each(|piece| piece.fill(0)),
            _ => self.pieces_mut().for_each(zero_uncached),
        }
    }
}
