//! Loading a buffer piece by piece.

use super::{Buffer, Extent, SEGMENT, Segment, Segments};
use crate::base::budget::Refusal;
use crate::base::cpu::fault_in;

/// A buffer whose contents arrive in order. It holds little more than what has arrived, whatever
/// length was announced.
pub struct Filling {
    extent: Extent,
    filled: usize,
    flat: Vec<u8>,
    segments: Segments,
}

impl Filling {
    pub fn new(extent: Extent) -> Self {
        Self { extent, filled: 0, flat: Vec::new(), segments: Segments(Vec::new()) }
    }

    pub fn missing(&self) -> u64 {
        self.extent.len - self.filled as u64
    }

    /// Appends at most [`Self::missing`] bytes, or nothing if memory runs out.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let end = self.filled + bytes.len();
        assert!(end as u64 <= self.extent.len, "more bytes than were announced");
        if self.extent.segmented {
            while self.segments.0.len() * SEGMENT < end {
                let left = self.extent.len - (self.segments.0.len() * SEGMENT) as u64;
                let mut segment = Segment::zeroed(left.min(SEGMENT as u64) as usize)?;
                fault_in(segment.bytes_mut());
                self.segments.0.push(segment);
            }
            while self.filled < end {
                let segment = self.segments.0[self.filled / SEGMENT].bytes_mut();
                let room = &mut segment[self.filled % SEGMENT..];
                let rest = &bytes[bytes.len() - (end - self.filled)..];
                let len = room.len().min(rest.len());
                room[..len].copy_from_slice(&rest[..len]);
                self.filled += len;
            }
        } else {
            // Eightfold steps that end on the full length keep the copying, and its peak, small.
            let mut capacity = self.extent.len;
            while capacity / 8 >= end.max(1) as u64 {
                capacity /= 8;
            }
            let more = capacity as usize - self.filled;
            self.flat.try_reserve_exact(more).map_err(|_| Refusal::OutOfMemory)?;
            self.flat.extend_from_slice(bytes);
            self.filled = end;
        }
        Ok(())
    }

    /// As [`Self::append`], but keeps the block itself if it is the whole of a flat buffer.
    pub fn adopt(&mut self, block: Box<[u8]>) -> Result<(), Refusal> {
        if self.extent.segmented || block.len() as u64 != self.extent.len {
            return self.append(&block);
        }
        (self.filled, self.flat) = (block.len(), block.into_vec());
        Ok(())
    }

    /// What has arrived, in the pieces that the finished buffer will have.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let starts = (0..self.filled).step_by(SEGMENT);
        let segments = self.segments.0.iter().zip(starts);
        let arrived = segments.map(|(it, start)| &it.bytes()[..SEGMENT.min(self.filled - start)]);
        self.flat.chunks(SEGMENT).chain(arrived)
    }

    pub fn allocations(&self) -> Vec<*const u8> {
        let mut blocks = self.segments.allocations();
        blocks.extend((self.flat.capacity() > 0).then_some(self.flat.as_ptr()));
        blocks
    }

    pub fn finish(mut self) -> Buffer {
        assert_eq!(self.missing(), 0, "an unfinished buffer");
        if self.extent.segmented {
            self.segments.0.shrink_to_fit();
            Buffer::Segmented(Box::new(self.segments))
        } else {
            Buffer::Flat(self.flat.into_boxed_slice())
        }
    }
}
