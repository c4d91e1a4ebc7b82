//! Ending with a message and the usual exit code when memory runs out, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};

/// Only filters ask for more than this at once, and they report a refusal themselves.
const MAX_FATAL_BYTES: usize = 64 << 20;

/// The system's allocator, except that the tool exits if a small allocation fails.
pub struct Allocator;

#[inline]
fn or_exit(memory: *mut u8, bytes: usize) -> *mut u8 {
    const MESSAGE: &str = "bloomline: memory ran out\n";
    if memory.is_null() && bytes <= MAX_FATAL_BYTES {
        // SAFETY: the pointer and the length are those of a constant. Neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    memory
}

// SAFETY: every method passes its arguments to `System`, and returns what that returns.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as in `alloc`.
        or_exit(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as in `alloc`.
        unsafe { System.dealloc(memory, layout) }
    }
}
