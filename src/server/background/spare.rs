//! Spare buffers, which a thread allocates for a command while that command's client waits.

use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::buffer::{Buffer, Extent, discard};

use super::{mapping, room};

/// The bytes of all spares, and the part of them that has not been allocated yet.
static RESERVED: AtomicU64 = AtomicU64::new(0);
static UNALLOCATED: AtomicU64 = AtomicU64::new(0);

/// Allocates a buffer on this thread, and notes that its pages are not mapped yet.
pub(super) fn allocate(extent: Extent, progress: impl FnMut(u64)) -> Result<Buffer, Refusal> {
    if extent.is_segmented() && extent.is_worth_mapping() && !room::is_enough(extent.len) {
        return Err(Refusal::OutOfMemory);
    }
    let buffer = Buffer::allocate(extent, progress)?;
    room::note_allocated(extent);
    mapping::note_unmapped(&buffer);
    Ok(buffer)
}

/// A buffer for a waiting command. It counts towards `maxmemory` from the moment it is reserved.
pub struct Spare {
    extent: Extent,
    unallocated: u64,
    buffer: Option<Buffer>,
}

impl Spare {
    pub fn reserve(extent: Extent) -> Self {
        RESERVED.fetch_add(extent.len, SeqCst);
        UNALLOCATED.fetch_add(extent.len, SeqCst);
        Self { extent, unallocated: extent.len, buffer: None }
    }

    /// Allocates the buffer. If that fails, the command is left to try for itself.
    pub fn allocate(mut self) -> Option<Self> {
        // Without the lock, two threads could both count on the same room in the address space.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let progress = |bytes| {
            self.unallocated -= bytes;
            UNALLOCATED.fetch_sub(bytes, SeqCst);
        };
        let buffer = room::is_ample(self.extent.len).then(|| allocate(self.extent, progress))?;
        self.buffer = Some(buffer.ok()?);
        Some(self)
    }

    /// Maps all the pages of the buffer on this thread.
    pub fn map(&self) {
        self.buffer.iter().filter_map(mapping::of).for_each(|mapping| mapping.run());
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.extent.len, SeqCst);
        UNALLOCATED.fetch_sub(self.unallocated, SeqCst);
        if let Some(unused) = self.buffer.take() {
            discard(unused, self.extent.len);
        }
    }
}

/// The bytes that spares take or are about to take.
pub struct Reserved {
    /// The spares of the running command. They are allocated, and it is about to ask for them.
    pub own: u64,
    /// The spares of all other commands.
    pub others: u64,
    /// The part of `others` that the server's `used_memory` does not show yet.
    pub unallocated: u64,
}

impl Reserved {
    /// Call this before reading `used_memory`, so that an allocation in between is not missed.
    pub fn now() -> Self {
        let own = Supply::with(|supply| supply.spares.iter().map(|it| it.extent.len).sum());
        Self { own, others: RESERVED.load(SeqCst) - own, unallocated: UNALLOCATED.load(SeqCst) }
    }
}

/// What has been arranged for the large buffers that the running command may ask for.
#[derive(Default)]
pub struct Supply {
    pub spares: Vec<Spare>,
    /// New buffers up to this size are about to be touched all over, so they are mapped at once.
    pub map_up_to: u64,
    /// Whether there is memory for a new buffer while the one that it replaces is being freed.
    pub may_replace: bool,
}

thread_local!(static SUPPLY: RefCell<Supply> = RefCell::default());

impl Supply {
    /// Gives access to this thread's supply. Whoever changes it must restore the default afterwards.
    pub fn with<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        SUPPLY.with_borrow_mut(change)
    }

    pub(super) fn take(&mut self, extent: Extent) -> Option<Buffer> {
        let index = self.spares.iter().position(|spare| spare.extent == extent)?;
        self.spares.swap_remove(index).buffer.take()
    }
}
