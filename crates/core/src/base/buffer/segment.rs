//! One block of a large buffer, aligned to a cache line.

#![allow(unsafe_code, reason = "it owns a block through a pointer into that block")]

use std::ptr::NonNull;

use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, zeroed};

/// The size of a cache line in bytes.
pub const LINE: usize = 64;

/// A heap block that is used from its first cache line boundary on. It is padded only if the
/// allocator did not align it. The aligned address is the one stored, because every probe needs it.
pub struct Segment {
    start: NonNull<u8>,
    /// The usable length in bytes, which is a whole number of lines.
    len: u32,
    /// The padding before `start`, and after the last line.
    before: u8,
    after: u8,
}

// SAFETY: a segment owns its block, as a box does.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

fn gap_to_line(block: &[u8]) -> usize {
    block.as_ptr().addr().wrapping_neg() % LINE
}

impl Segment {
    pub fn zeroed(len: usize) -> Result<Self, Refusal> {
        let mut block = zeroed::<u8>(len)?;
        if gap_to_line(&block) != 0 {
            drop(block);
            block = zeroed::<u8>(len + LINE - 1)?;
        }
        Ok(Self::within(block))
    }

    fn within(block: Box<[u8]>) -> Self {
        let before = gap_to_line(&block);
        let rest = block[before..].len();
        let len = u32::try_from(rest / LINE * LINE).expect("at most a segment");
        let start = NonNull::from(Box::leak(block)).cast::<u8>();
        // SAFETY: the block has at least `before` bytes, or the slicing above had panicked.
        let start = unsafe { start.add(before) };
        Self { start, len, before: before as u8, after: (rest % LINE) as u8 }
    }

    pub fn visit_block(&self, blocks: &mut Blocks) {
        // SAFETY: this is the start of a live block of bytes.
        unsafe { blocks.pinned(self.block().cast()) };
    }

    fn block(&self) -> NonNull<[u8]> {
        let (before, after) = (usize::from(self.before), usize::from(self.after));
        // SAFETY: `start` lies `before` bytes into the block.
        let start = unsafe { self.start.sub(before) };
        NonNull::slice_from_raw_parts(start, before + self.len as usize + after)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the lines lie within the block, which this segment owns.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len as usize) }
    }

    #[inline(always)]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the box that `within` leaked.
        drop(unsafe { Box::from_raw(self.block().as_ptr()) });
    }
}
