//! Byte arrays of any size, allocated without aborting.
//!
//! jemalloc rounds a large block up by as much as a quarter, and `maxmemory` counts that. So a large
//! array is held in 64 KiB segments, which waste nothing and let a load allocate as data arrives.
//! Only RedisBloom's formats need one flat block, because they are saved as one string.

mod filling;
mod segment;

pub use filling::Filling;
use segment::Segment;

use super::blocks::Blocks;
use super::budget::{Refusal, boxed, list, zeroed};
use super::cpu::{Cache, PAGE, prefetch, zero_uncached};

/// A cache line.
pub const LINE: usize = 64;
pub const SEGMENT: usize = 64 << 10;
/// From this size, clearing or freeing takes long enough to matter.
const LARGE: u64 = 8 << 20;

/// Drops something that holds so many bytes, in the background if that would hold the server up.
pub fn discard(garbage: impl Send + 'static, bytes: u64) {
    if bytes >= LARGE {
        // If there is no thread to be had, the closure and its garbage are dropped here.
        let _detached = std::thread::Builder::new().spawn(move || drop(garbage));
    }
}

/// The length and layout of a buffer that may not exist yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub len: u64,
    segmented: bool,
}

impl Extent {
    pub fn flat(len: u64) -> Self {
        Self { len, segmented: false }
    }

    pub fn lines(lines: u64) -> Self {
        let len = lines.saturating_mul(LINE as u64);
        Self { len, segmented: len > SEGMENT as u64 }
    }
}

pub enum Buffer {
    Flat(Box<[u8]>),
    // Boxed to keep the enum at two words: most keys are small.
    Segmented(Box<Segments>),
}

#[derive(Default)]
pub struct Segments(Vec<Segment>);

impl Default for Buffer {
    fn default() -> Self {
        Self::Flat(Box::default())
    }
}

impl Buffer {
    pub fn zeroed(extent: Extent) -> Result<Self, Refusal> {
        let len = usize::try_from(extent.len).map_err(|_| Refusal::OutOfMemory)?;
        if !extent.segmented {
            return zeroed(len).map(Self::Flat);
        }
        let mut segments = list(len.div_ceil(SEGMENT))?;
        for start in (0..len).step_by(SEGMENT) {
            segments.push(Segment::zeroed(SEGMENT.min(len - start))?);
        }
        Ok(Self::Segmented(boxed(Segments(segments))?))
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

    /// Zeroes a buffer that holds about so many items.
    pub fn clear(&mut self, items: u64) {
        let len = self.size() as u64;
        if len < LARGE {
            return self.pieces_mut().for_each(|piece| piece.fill(0));
        }
        // Most of its pages may never have been touched, and writing would fault them all in.
        let extent = Extent { len, segmented: matches!(self, Self::Segmented(_)) };
        match (items < len / PAGE as u64).then(|| Self::zeroed(extent)) {
            Some(Ok(fresh)) => *self = fresh,
            _ => self.pieces_mut().for_each(zero_uncached),
        }
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        match self {
            Self::Flat(bytes) => blocks.slice(bytes),
            Self::Segmented(segments) => Segments::visit_blocks(segments, blocks),
        }
    }
}

impl Segments {
    /// The segments themselves stay: they are too large to fragment, and must keep their alignment.
    fn visit_blocks(segments: &mut Box<Self>, blocks: &mut Blocks) {
        blocks.boxed(segments);
        blocks.list(&mut segments.0);
        // SAFETY: each is the start of a live block of bytes.
        segments.0.iter().for_each(|segment| unsafe { blocks.pinned(segment.block().cast()) });
    }
}
