//! The two layouts of a buffer, flat and segmented, and how to read and write them.

use super::pages::PAGE;
use super::segment::{LINE, Segment};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed, list, zeroed};
use crate::base::cpu::{Cache, prefetch};

/// The size of each block of a segmented buffer, except that the last may be shorter.
pub const SEGMENT: usize = 64 << 10;
/// The size from which a buffer's pages are worth mapping in advance. A smaller one faults all its
/// pages in within a few milliseconds.
const WORTH_MAPPING: u64 = 1 << 20;

/// The length and layout of a buffer that may not exist yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub len: u64,
    pub(super) segmented: bool,
}

impl Extent {
    /// Describes one block of `len` bytes.
    pub fn flat(len: u64) -> Self {
        Self { len, segmented: false }
    }

    /// Describes a number of cache lines, which are held in segments if they exceed one.
    pub fn lines(lines: u64) -> Self {
        let len = lines.saturating_mul(LINE as u64);
        Self { len, segmented: len > SEGMENT as u64 }
    }

    pub fn is_segmented(self) -> bool {
        self.segmented
    }

    pub fn pages(self) -> u64 {
        self.len / PAGE as u64
    }

    #[inline(always)]
    pub fn is_worth_mapping(self) -> bool {
        self.len >= WORTH_MAPPING
    }
}

/// An array of bytes with a fixed length.
pub enum Buffer {
    Flat(Box<[u8]>),
    // The box keeps the enum at two words, which matters because most keys are small.
    Segmented(Box<Segments>),
}

#[derive(Default)]
pub struct Segments(pub(super) Vec<Segment>);

impl Default for Buffer {
    fn default() -> Self {
        Self::Flat(Box::default())
    }
}

impl Buffer {
    /// Allocates zeros without touching their pages, and without asking the host. `progress` is
    /// given the size of each block once it has been allocated.
    #[inline]
    pub fn allocate(extent: Extent, mut progress: impl FnMut(u64)) -> Result<Self, Refusal> {
        let len = usize::try_from(extent.len).map_err(|_| Refusal::OutOfMemory)?;
        if !extent.segmented {
            return zeroed(len).map(Self::Flat).inspect(|_| progress(extent.len));
        }
        let mut segments = list(len.div_ceil(SEGMENT))?;
        for start in (0..len).step_by(SEGMENT) {
            let size = SEGMENT.min(len - start);
            segments.push(Segment::zeroed(size)?);
            progress(size as u64);
        }
        Ok(Self::Segmented(boxed(Segments(segments))?))
    }

    #[inline]
    pub fn extent(&self) -> Extent {
        Extent { len: self.size() as u64, segmented: matches!(self, Self::Segmented(_)) }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Flat(bytes) => bytes.len(),
            Self::Segmented(segments) => match segments.0.split_last() {
                Some((last, whole)) => whole.len() * SEGMENT + last.bytes().len(),
                None => 0,
            },
        }
    }

    /// Returns the contents in order, at most a segment at a time.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let (flat, segments): (&[u8], &[Segment]) = match self {
            Self::Flat(bytes) => (bytes, &[]),
            Self::Segmented(segments) => (&[], &segments.0),
        };
        flat.chunks(SEGMENT).chain(segments.iter().map(Segment::bytes))
    }

    pub fn pieces_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let (flat, segments): (&mut [u8], &mut [Segment]) = match self {
            Self::Flat(bytes) => (bytes, &mut []),
            Self::Segmented(segments) => (&mut [], &mut segments.0),
        };
        flat.chunks_mut(SEGMENT).chain(segments.iter_mut().map(Segment::bytes_mut))
    }

    /// Returns the bytes from `offset` to the end of its segment, or to the end of a flat buffer.
    #[inline(always)]
    pub fn tail(&self, offset: usize) -> &[u8] {
        let (block, start) = self.locate(offset);
        &block[start..]
    }

    #[inline(always)]
    pub fn tail_mut(&mut self, offset: usize) -> &mut [u8] {
        let (block, start) = self.locate_mut(offset);
        &mut block[start..]
    }

    /// Returns the block that holds `offset`, and the offset within it.
    #[inline(always)]
    fn locate(&self, offset: usize) -> (&[u8], usize) {
        match self {
            Self::Flat(bytes) => (bytes, offset),
            Self::Segmented(segments) => (segments.0[offset / SEGMENT].bytes(), offset % SEGMENT),
        }
    }

    #[inline(always)]
    fn locate_mut(&mut self, offset: usize) -> (&mut [u8], usize) {
        match self {
            Self::Flat(bytes) => (bytes, offset),
            Self::Segmented(segments) => {
                (segments.0[offset / SEGMENT].bytes_mut(), offset % SEGMENT)
            }
        }
    }

    #[inline(always)]
    pub fn line(&self, offset: usize) -> &[u8; LINE] {
        let (block, start) = self.locate(offset);
        block[start..start + LINE].try_into().expect("a line")
    }

    #[inline(always)]
    pub fn line_mut(&mut self, offset: usize) -> &mut [u8; LINE] {
        let (block, start) = self.locate_mut(offset);
        (&mut block[start..start + LINE]).try_into().expect("a line")
    }

    #[inline(always)]
    pub fn prefetch(&self, offset: usize, cache: Cache) {
        let (block, start) = self.locate(offset);
        prefetch(block.as_ptr().wrapping_add(start), cache);
    }

    /// Prefetches the sixteen bytes at `offset`, which may lie across two cache lines.
    #[inline(always)]
    pub fn prefetch_word(&self, offset: usize, cache: Cache) {
        let (block, start) = self.locate(offset);
        prefetch(block.as_ptr().wrapping_add(start), cache);
        prefetch(block.as_ptr().wrapping_add(start + size_of::<u128>() - 1), cache);
    }

    /// Returns the sixteen bytes at `offset`, unless they lie across two segments.
    #[inline(always)]
    pub fn unsplit_word(&self, offset: usize) -> Option<&[u8; 16]> {
        let (block, start) = self.locate(offset);
        block.get(start..start + 16)?.try_into().ok()
    }

    /// Returns the sixteen bytes at `offset` as a little-endian number.
    #[inline(always)]
    pub fn word(&self, offset: usize) -> u128 {
        match self.unsplit_word(offset) {
            Some(bytes) => u128::from_le_bytes(*bytes),
            None => self.split_word(offset),
        }
    }

    #[cold]
    fn split_word(&self, offset: usize) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|i| self.tail(offset + i)[0]))
    }

    #[inline(always)]
    pub fn set_word(&mut self, offset: usize, word: u128) {
        match self.tail_mut(offset).first_chunk_mut() {
            Some(bytes) => *bytes = word.to_le_bytes(),
            None => self.write(offset, &word.to_le_bytes()),
        }
    }

    pub fn write(&mut self, mut offset: usize, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let tail = self.tail_mut(offset);
            let len = tail.len().min(bytes.len());
            assert!(len > 0, "a write past the end of a buffer");
            tail[..len].copy_from_slice(&bytes[..len]);
            (offset, bytes) = (offset + len, &bytes[len..]);
        }
    }

    /// Shows the buffer's heap blocks to `blocks`. The contents of a buffer that is larger than a
    /// segment never move, so a host can know it by their address.
    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        match self {
            Self::Flat(bytes) if bytes.len() > SEGMENT => blocks.pinned_box(bytes),
            Self::Flat(bytes) => blocks.slice(bytes),
            Self::Segmented(segments) => Segments::visit_blocks(segments, blocks),
        }
    }
}

impl Segments {
    /// Lets the list of segments move. The segments themselves stay, because they are too large to
    /// cause fragmentation and must keep their alignment.
    pub(super) fn visit_blocks(segments: &mut Box<Self>, blocks: &mut Blocks) {
        blocks.boxed(segments);
        blocks.list(&mut segments.0);
        segments.0.iter().for_each(|segment| segment.visit_block(blocks));
    }
}
