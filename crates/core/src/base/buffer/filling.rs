//! Loading a buffer piece by piece.

use super::host::host_for;
use super::pages::{Advice, addresses, advise};
use super::segment::Segment;
use super::storage::{Buffer, Extent, SEGMENT, Segments};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed};

/// A buffer whose contents arrive in order. It holds little more than what has arrived, whatever
/// length was announced.
pub struct Filling {
    extent: Extent,
    filled: usize,
    flat: Vec<u8>,
    segments: Option<Box<Segments>>,
}

/// Returns the capacity to allocate for `needed` elements out of `full`. Capacities grow eightfold and
/// end exactly on the full length, which keeps both the copying and the peak of memory small.
fn step_towards(full: u64, needed: usize) -> usize {
    let mut capacity = full;
    while capacity / 8 >= needed.max(1) as u64 {
        capacity /= 8;
    }
    capacity as usize
}

impl Filling {
    pub fn new(extent: Extent) -> Self {
        Self { extent, filled: 0, flat: Vec::new(), segments: None }
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    pub fn missing(&self) -> u64 {
        self.extent.len - self.filled as u64
    }

    /// Returns about how much memory appending `len` bytes would allocate.
    pub fn cost(&self, len: usize) -> u64 {
        match self.extent.segmented {
            true => len as u64,
            false => {
                let capacity = step_towards(self.extent.len, self.filled + len);
                capacity.saturating_sub(self.flat.capacity()) as u64
            }
        }
    }

    /// Appends at most [`Self::missing`] bytes, or nothing if memory runs out.
    pub fn append(&mut self, mut bytes: &[u8]) -> Result<(), Refusal> {
        let (full, end) = (self.extent.len, self.filled + bytes.len());
        assert!(end as u64 <= full, "more bytes than were announced");
        if !self.extent.segmented {
            self.flat.try_reserve_exact(step_towards(full, end) - self.filled)?;
            self.flat.extend_from_slice(bytes);
            self.filled = end;
            return Ok(());
        }
        let segments = match &mut self.segments {
            Some(segments) => &mut segments.0,
            none => &mut none.insert(boxed(Segments::default())?).0,
        };
        let table = step_towards(full.div_ceil(SEGMENT as u64), end.div_ceil(SEGMENT));
        segments.try_reserve_exact(table.saturating_sub(segments.len()))?;
        while segments.len() * SEGMENT < end {
            let left = full - (segments.len() * SEGMENT) as u64;
            let segment = Segment::zeroed(left.min(SEGMENT as u64) as usize)?;
            // The writes below fault the pages in anyway if the kernel refuses this.
            let _ = advise(addresses(segment.bytes()), Advice::Map);
            segments.push(segment);
        }
        while !bytes.is_empty() {
            let room = &mut segments[self.filled / SEGMENT].bytes_mut()[self.filled % SEGMENT..];
            let (piece, rest) = bytes.split_at(room.len().min(bytes.len()));
            room[..piece.len()].copy_from_slice(piece);
            (self.filled, bytes) = (self.filled + piece.len(), rest);
        }
        Ok(())
    }

    /// Appends like [`Self::append`], but without a copy if `block` is the whole of a flat buffer.
    pub fn adopt(&mut self, block: Box<[u8]>) -> Result<(), Refusal> {
        if self.extent.segmented || block.len() as u64 != self.extent.len {
            return self.append(&block);
        }
        (self.filled, self.flat) = (block.len(), block.into_vec());
        Ok(())
    }

    /// Returns what has arrived, in the pieces that the finished buffer will have.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let starts = (0..self.filled).step_by(SEGMENT);
        let segments = self.segments.iter().flat_map(|segments| &segments.0).zip(starts);
        let arrived = segments.map(|(it, start)| &it.bytes()[..SEGMENT.min(self.filled - start)]);
        self.flat.chunks(SEGMENT).chain(arrived)
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.flat);
        self.segments.iter_mut().for_each(|segments| Segments::visit_blocks(segments, blocks));
    }

    pub fn finish(self) -> Buffer {
        assert_eq!(self.missing(), 0, "an unfinished buffer");
        let flat = || Buffer::Flat(self.flat.into_boxed_slice());
        let buffer = self.segments.map_or_else(flat, Buffer::Segmented);
        if let Some(host) = host_for(self.extent) {
            host.note_loaded(&buffer);
        }
        buffer
    }
}
