//! Creating, clearing and freeing buffers, with the help of the embedding program if it offers any.

use std::sync::OnceLock;

use super::storage::{Buffer, Extent, SEGMENT};
use crate::base::budget::Refusal;
use crate::base::cpu::zero_uncached;

/// The size from which clearing or freeing a buffer takes long enough to delay other work.
pub const LARGE: u64 = 8 << 20;

/// A program's own management of buffers that are larger than one segment.
///
/// Like a global allocator, it is chosen once for the process. The server module has one, which uses
/// threads. Without one, everything is done at once on the calling thread.
pub trait Host: Sync {
    /// Returns a zeroed buffer, which it makes with [`Buffer::allocate`] or has made beforehand.
    fn provide(&self, extent: Extent) -> Result<Buffer, Refusal>;

    /// Is told of a buffer that was made by loading or copying, and not by [`Self::provide`].
    fn note_loaded(&self, buffer: &Buffer);

    /// Is told of a buffer just before its memory is freed. This can happen on any thread.
    fn note_dropping(&self, buffer: &Buffer);

    /// Returns whether [`Buffer::clear`] may take a new buffer while the old one is being freed.
    fn may_replace(&self) -> bool;

    /// Drops a value that holds at least [`LARGE`] bytes, now or later.
    fn discard(&self, garbage: Box<dyn Send>);
}

static HOST: OnceLock<&'static dyn Host> = OnceLock::new();

/// Installs the host, which must happen before any buffer is made. Later calls have no effect.
pub fn set_host(host: &'static dyn Host) {
    HOST.get_or_init(|| host);
}

#[inline]
pub(super) fn host_for(extent: Extent) -> Option<&'static dyn Host> {
    if extent.len > SEGMENT as u64 { HOST.get().copied() } else { None }
}

/// Drops a value that holds about `bytes` bytes. A host may drop a large one in the background.
pub fn discard(garbage: impl Send + 'static, bytes: u64) {
    if let Some(host) = HOST.get().filter(|_| bytes >= LARGE) {
        host.discard(Box::new(garbage));
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Some(host) = host_for(self.extent()) {
            host.note_dropping(self);
        }
    }
}

impl Buffer {
    /// Returns a buffer of zeros.
    #[inline]
    pub fn zeroed(extent: Extent) -> Result<Self, Refusal> {
        match host_for(extent) {
            Some(host) => host.provide(extent),
            None => Self::allocate(extent, |_| {}),
        }
    }

    /// Sets every byte to zero. `items` is about how many items the buffer holds.
    pub fn clear(&mut self, items: u64) {
        let extent = self.extent();
        // Most pages of a sparse buffer may never have been touched, and writing would map them all.
        let is_sparse = extent.is_worth_mapping() && items < extent.pages();
        let may_replace = extent.len >= LARGE && host_for(extent).is_some_and(Host::may_replace);
        match (is_sparse || may_replace).then(|| Self::zeroed(extent)) {
            Some(Ok(fresh)) if may_replace => discard(std::mem::replace(self, fresh), extent.len),
            Some(Ok(fresh)) => *self = fresh,
            _ if extent.len < LARGE => self.pieces_mut().for_each(|piece| piece.fill(0)),
            _ => self.pieces_mut().for_each(zero_uncached),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{Sender, channel};
    use std::thread::{self, ThreadId};

    use super::*;

    struct Witness(Sender<ThreadId>);

    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.send(thread::current().id()).unwrap();
        }
    }

    #[test]
    fn without_a_host_large_garbage_is_dropped_at_once_on_the_calling_thread() {
        let (sender, dropped_on) = channel();
        discard(Witness(sender), 100 * LARGE);
        assert_eq!(dropped_on.try_recv(), Ok(thread::current().id()));
    }
}
