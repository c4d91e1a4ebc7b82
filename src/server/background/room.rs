//! Finds out whether the address space has room for a buffer, before its first segment is allocated.
//!
//! Under `ulimit -v` or strict overcommit, a failed attempt would use up the address space. jemalloc
//! keeps freed addresses for one thread and size of block, so the server's next allocation would abort.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bloomline_core::base::buffer::Extent;

/// The bytes of freed segments whose addresses the allocator has not yet given to new ones.
static REUSABLE: AtomicU64 = AtomicU64::new(0);

pub(super) fn note_freed(extent: Extent) {
    if extent.is_segmented() {
        REUSABLE.fetch_add(extent.len, Relaxed);
    }
}

pub(super) fn note_allocated(extent: Extent) {
    if extent.is_segmented() {
        REUSABLE.update(Relaxed, Relaxed, |reusable| reusable.saturating_sub(extent.len));
    }
}

/// Returns whether segments of `bytes` in all would fit, with an eighth more for their padding.
pub(super) fn is_enough(bytes: u64) -> bool {
    let fresh = bytes.saturating_sub(REUSABLE.load(Relaxed));
    fresh == 0 || kernel_grants(fresh.saturating_add(fresh / 8))
}

/// Returns whether twice `bytes` would fit. A background thread needs that margin, because it cannot
/// reuse what another thread has freed, and must leave room for the main thread.
pub fn is_ample(bytes: u64) -> bool {
    bytes == 0 || kernel_grants(bytes.saturating_mul(2))
}

#[cfg(target_os = "linux")]
fn kernel_grants(bytes: u64) -> bool {
    let Ok(len) = usize::try_from(bytes) else { return false };
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and is removed untouched.
    unsafe {
        let trial = libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0);
        trial != libc::MAP_FAILED && libc::munmap(trial, len) == 0
    }
}

#[cfg(not(target_os = "linux"))]
fn kernel_grants(_bytes: u64) -> bool {
    true
}
