//! A view of a buffer as equal parts, from each of which a hash chooses one cache line.

#![allow(unsafe_code, reason = "the innermost loop of a probe cannot afford bounds checks")]

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::segment::{LINE, Segment};
use super::storage::{Buffer, SEGMENT};
use crate::base::hash::reduce;

/// A line that can be changed through a shared reference. A batch keeps references to many lines
/// that it is going to change, and may meet the same line twice.
pub type LineCell = Cell<[u8; LINE]>;

/// The lines of a buffer in `PARTS` equal parts. `T` is a line to read, or a [`LineCell`] to change.
pub struct Lines<'a, T, const PARTS: usize> {
    /// The segments, of which a flat buffer has none.
    segments: &'a [Segment],
    flat: NonNull<u8>,
    /// The size of a part, which is a whole number of lines and not 0.
    part_bytes: u64,
    lines: PhantomData<&'a T>,
}

impl<'a, const PARTS: usize> Lines<'a, [u8; LINE], PARTS> {
    #[inline(always)]
    pub fn to_read(buffer: &'a Buffer) -> Self {
        match buffer {
            Buffer::Flat(bytes) => Self::new(&[], NonNull::from(&**bytes).cast(), buffer.size()),
            Buffer::Segmented(segments) => {
                Self::new(&segments.0, NonNull::dangling(), buffer.size())
            }
        }
    }
}

impl<'a, const PARTS: usize> Lines<'a, LineCell, PARTS> {
    #[inline(always)]
    pub fn to_change(buffer: &'a mut Buffer) -> Self {
        let size = buffer.size();
        match buffer {
            Buffer::Flat(bytes) => Self::new(&[], NonNull::from(&mut **bytes).cast(), size),
            Buffer::Segmented(segments) => Self::new(&segments.0, NonNull::dangling(), size),
        }
    }
}

impl<'a, T, const PARTS: usize> Lines<'a, T, PARTS> {
    #[inline(always)]
    fn new(segments: &'a [Segment], flat: NonNull<u8>, size: usize) -> Self {
        assert!(size > 0 && size.is_multiple_of(PARTS * LINE), "a buffer of whole parts");
        Self { segments, flat, part_bytes: (size / PARTS) as u64, lines: PhantomData }
    }

    /// Returns the line that `hash` chooses in part number `part`.
    #[inline(always)]
    pub fn choose(&self, part: usize, hash: u64) -> &'a T {
        let offset = (part % PARTS) as u64 * self.part_bytes + reduce(hash, self.part_bytes);
        let offset = offset as usize / LINE * LINE;
        // SAFETY: the line lies within the buffer, whose segments are whole but for the last. The
        // buffer is borrowed for as long, and exclusively if `T` allows a change.
        unsafe {
            let line = match self.segments.get(offset / SEGMENT) {
                Some(segment) => segment.start().add(offset % SEGMENT),
                None => self.flat.add(offset),
            };
            line.cast().as_ref()
        }
    }
}
