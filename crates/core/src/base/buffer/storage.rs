//! The two layouts of a buffer, and reading and writing them.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use super::mapping::{self, Mapping};
use super::pages::{PAGE, addresses};
use super::room;
use super::segment::{LINE, Segment};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed, list, zeroed};
use crate::base::cpu::{Cache, prefetch};

pub const SEGMENT: usize = 64 << 10;
/// A smaller buffer faults all its pages in within a few milliseconds.
const WORTH_MAPPING: u64 = 1 << 20;

/// The length and layout of a buffer that may not exist yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub len: u64,
    pub(super) segmented: bool,
}

impl Extent {
    pub fn flat(len: u64) -> Self {
        Self { len, segmented: false }
    }

    pub fn lines(lines: u64) -> Self {
        let len = lines.saturating_mul(LINE as u64);
        Self { len, segmented: len > SEGMENT as u64 }
    }

    pub fn pages(self) -> u64 {
        self.len / PAGE as u64
    }

    #[inline(always)]
    pub fn is_worth_mapping(self) -> bool {
        self.len >= WORTH_MAPPING
    }
}

pub enum Buffer {
    Flat(Box<[u8]>),
    // Boxed to keep the enum at two words: most keys are small.
    Segmented(Box<Segments>),
}

#[derive(Default)]
pub struct Segments(pub(super) Vec<Segment>);

impl Default for Buffer {
    fn default() -> Self {
        Self::Flat(Box::default())
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if self.extent().is_worth_mapping() {
            mapping::forget(self.address(), self.blocks());
        }
    }
}

impl Buffer {
    /// Zeroed, with its pages untouched.
    pub fn allocate(extent: Extent) -> Result<Self, Refusal> {
        let len = usize::try_from(extent.len).map_err(|_| Refusal::OutOfMemory)?;
        let buffer = if extent.segmented {
            if extent.is_worth_mapping() && !room::is_enough(extent.len) {
                return Err(Refusal::OutOfMemory);
            }
            let mut segments = list(len.div_ceil(SEGMENT))?;
            for start in (0..len).step_by(SEGMENT) {
                segments.push(Segment::zeroed(SEGMENT.min(len - start))?);
            }
            Self::Segmented(boxed(Segments(segments))?)
        } else {
            Self::Flat(zeroed(len)?)
        };
        buffer.note_unmapped();
        Ok(buffer)
    }

    pub(super) fn note_unmapped(&self) {
        if self.extent().is_worth_mapping() {
            mapping::note_unmapped(self.address());
        }
    }

    /// The work of mapping its pages, unless that is done or not worth it.
    pub fn mapping(&self) -> Option<Arc<Mapping>> {
        self.extent().is_worth_mapping().then(|| mapping::of(self.address(), self.blocks()))?
    }

    /// It stays the same in a large buffer, whose blocks defragmentation does not move.
    fn address(&self) -> usize {
        self.tail(0).as_ptr().addr()
    }

    fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.pieces().map(addresses)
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

    /// The contents in order, at most a segment at a time.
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

    /// The bytes from `offset` to the end of its segment: all the rest, in a flat buffer.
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

    /// The block that holds `offset`, and the offset within it.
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

    /// For a word, which may straddle two lines.
    #[inline(always)]
    pub fn prefetch_word(&self, offset: usize, cache: Cache) {
        let (block, start) = self.locate(offset);
        prefetch(block.as_ptr().wrapping_add(start), cache);
        prefetch(block.as_ptr().wrapping_add(start + size_of::<u128>() - 1), cache);
    }

    /// The sixteen bytes at `offset`, unless they lie across two segments.
    #[inline(always)]
    pub fn unsplit_word(&self, offset: usize) -> Option<&[u8; 16]> {
        let (block, start) = self.locate(offset);
        block.get(start..start + 16)?.try_into().ok()
    }

    /// The sixteen bytes at `offset`, little-endian.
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

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        match self {
            // SAFETY: it is the start of a live block of bytes.
            Self::Flat(bytes) if bytes.len() > SEGMENT => unsafe {
                blocks.pinned(NonNull::from(&mut **bytes).cast())
            },
            Self::Flat(bytes) => blocks.slice(bytes),
            Self::Segmented(segments) => Segments::visit_blocks(segments, blocks),
        }
    }
}

impl Segments {
    /// The segments themselves stay: they are too large to fragment, and must keep their alignment.
    pub(super) fn visit_blocks(segments: &mut Box<Self>, blocks: &mut Blocks) {
        blocks.boxed(segments);
        blocks.list(&mut segments.0);
        // SAFETY: each is the start of a live block of bytes.
        segments.0.iter().for_each(|segment| unsafe { blocks.pinned(segment.block().cast()) });
    }
}
