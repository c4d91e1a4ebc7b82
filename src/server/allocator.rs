//! Allocation through the server, so that `used_memory` and `maxmemory` see it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;

use bloomline_core::base::blocks::PLAIN_ALIGNMENT;
use bloomline_core::base::buffer::SEGMENT;

/// The module's global allocator, which passes every request on to the server.
///
/// It returns null instead of aborting wherever the server allows, so that a filter too large for the
/// machine is an error. Without a server, as in tests and fuzzers, it uses the system's allocator. In
/// a server, nothing is allocated before the server's functions are known.
///
/// A server that stores a length before each block aligns only to 8 bytes. A value that needs more is
/// placed within a larger block, after a word that holds its offset in that block.
pub struct ServerAllocator;

fn is_plain(layout: Layout) -> bool {
    layout.align() <= PLAIN_ALIGNMENT
}

fn block_size(layout: Layout) -> usize {
    layout.pad_to_align().size() + if is_plain(layout) { 0 } else { layout.align() }
}

/// Returns the aligned address for a value within `block`.
///
/// # Safety
/// `block` must be null, or have [`block_size`] bytes and plain alignment.
unsafe fn place(block: *mut c_void, layout: Layout) -> *mut u8 {
    let block = block.cast::<u8>();
    if is_plain(layout) || block.is_null() {
        return block;
    }
    let offset = layout.align() - block.addr() % layout.align();
    // SAFETY: the offset is at least a word, and at most the block's extra bytes.
    unsafe {
        block.add(offset).cast::<usize>().sub(1).write(offset);
        block.add(offset)
    }
}

/// Returns the start of the block that holds `value`.
///
/// # Safety
/// `value` must have come from [`place`], with this layout.
unsafe fn block_of(value: *mut u8, layout: Layout) -> *mut c_void {
    // SAFETY: the caller's contract.
    unsafe {
        value.sub(if is_plain(layout) { 0 } else { value.cast::<usize>().sub(1).read() }).cast()
    }
}

// SAFETY: blocks come from one allocator and go back to it, and are sized and aligned as asked.
unsafe impl GlobalAlloc for ServerAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match newer_api!(RedisModule_TryAlloc).or(newer_api!(RedisModule_Alloc)) {
            // SAFETY: any size may be asked for.
            Some(alloc) => unsafe { place(alloc(block_size(layout)), layout) },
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
        if fallible.is_none() && layout.size() >= SEGMENT && !has_room(block_size(layout)) {
            return std::ptr::null_mut();
        }
        // SAFETY: any size may be asked for.
        unsafe { place(calloc(1, block_size(layout)), layout) }
    }

    unsafe fn dealloc(&self, value: *mut u8, layout: Layout) {
        match newer_api!(RedisModule_Free) {
            // SAFETY: the block came from the server.
            Some(free) => unsafe { free(block_of(value, layout)) },
            // SAFETY: the block came from the system.
            None => unsafe { System.dealloc(value, layout) },
        }
    }
}

/// Returns whether the server could allocate `bytes` now. Its own allocations abort when they fail.
pub fn has_room(bytes: usize) -> bool {
    let Some(try_alloc) = newer_api!(RedisModule_TryAlloc) else { return true };
    // SAFETY: any size may be asked for, and null may be freed.
    unsafe {
        let trial = try_alloc(bytes);
        api!(RedisModule_Free)(trial);
        !trial.is_null()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_is_honoured_within_a_block_aligned_to_eight() {
        let mut arena = [0u64; 1024];
        for align in (0..12).map(|log| 1 << log) {
            let layout = Layout::from_size_align(24, align).unwrap();
            for start in 0..256 {
                let block: *mut c_void = arena[start..].as_mut_ptr().cast();
                // SAFETY: the arena has room for the largest block, from the last start.
                let (value, found) = unsafe {
                    let value = place(block, layout);
                    (value, block_of(value, layout))
                };
                assert!(value.addr().is_multiple_of(align) && found == block);
                assert!(value.addr() + layout.size() <= block.addr() + block_size(layout));
            }
        }
    }
}
