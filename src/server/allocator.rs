//! Allocation through the server, so that `used_memory` and `maxmemory` see it.

use std::alloc::{GlobalAlloc, Layout, System};

use bloomline_core::filter::buffer::SEGMENT;

/// Returns null rather than aborting wherever the server can, so that a filter too large for the
/// machine is an error. Without a server (tests, benchmarks, fuzzers) it is the system allocator;
/// nothing is allocated in a server before its functions are known.
pub struct ServerAllocator;

/// What the server's allocator guarantees for a size that is a multiple of it.
const MOST_ALIGNMENT: usize = 16;

// SAFETY: blocks come from one allocator and go back to it, and are sized and aligned as asked.
unsafe impl GlobalAlloc for ServerAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match newer_api!(RedisModule_TryAlloc).or(newer_api!(RedisModule_Alloc)) {
            Some(_) if layout.align() > MOST_ALIGNMENT => std::ptr::null_mut(),
            // SAFETY: any size may be asked for.
            Some(alloc) => unsafe { alloc(layout.pad_to_align().size()).cast() },
            // SAFETY: the caller's contract.
            None => unsafe { System.alloc(layout) },
        }
    }

    /// Uses `calloc`, which leaves fresh pages untouched.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let fallible = newer_api!(RedisModule_TryCalloc);
        let Some(calloc) = fallible.or(newer_api!(RedisModule_Calloc)) else {
            // SAFETY: the caller's contract.
            return unsafe { System.alloc_zeroed(layout) };
        };
        // Where `calloc` would abort, find out first whether a large block can be had.
        if (fallible.is_none() && layout.size() >= SEGMENT) || layout.align() > MOST_ALIGNMENT {
            // SAFETY: the caller's contract; the block is freed at once.
            unsafe {
                match self.alloc(layout) {
                    trial if trial.is_null() => return trial,
                    trial => self.dealloc(trial, layout),
                }
            }
        }
        // SAFETY: any size may be asked for.
        unsafe { calloc(1, layout.pad_to_align().size()).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match newer_api!(RedisModule_Free) {
            // SAFETY: the block came from the server.
            Some(free) => unsafe { free(block.cast()) },
            // SAFETY: the block came from the system.
            None => unsafe { System.dealloc(block, layout) },
        }
    }
}
