//! Whether a buffer of many segments can be had, asked before the first one is allocated.
//!
//! Under `ulimit -v` or strict overcommit, trying would use up the address space. jemalloc keeps that
//! for one thread and size of block even once it is freed, so the server's next allocation would abort.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Freed segments whose addresses the allocator has not yet given to new ones.
static REUSABLE: AtomicU64 = AtomicU64::new(0);

pub(super) fn note_freed(bytes: u64) {
    REUSABLE.fetch_add(bytes, Relaxed);
}

pub(super) fn note_allocated(bytes: u64) {
    let _never_fails = REUSABLE.fetch_update(Relaxed, Relaxed, |it| Some(it.saturating_sub(bytes)));
}

/// With an eighth more, for the allocator's padding.
pub(super) fn is_enough(bytes: u64) -> bool {
    let fresh = bytes.saturating_sub(REUSABLE.load(Relaxed));
    fresh == 0 || kernel_grants(fresh.saturating_add(fresh / 8))
}

/// For a thread that cannot count on what another has freed, and must leave the others room.
pub fn is_ample(bytes: u64) -> bool {
    kernel_grants(bytes.saturating_mul(2))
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
