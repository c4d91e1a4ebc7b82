//! A filter of which only the header and the first bytes have arrived.
//!
//! In an RDB file it is its family's tag, the first chunk as it was sent, the number of bytes so far,
//! and those bytes as strings of at most 64 KiB.

use std::ptr::NonNull;

use super::catalog;
use super::traits::FilterValue;
use crate::base::blocks::Blocks;
use crate::base::budget::{Budget, Refusal, collected, list};
use crate::base::buffer::Filling;
use crate::codec::chunks::{self, Chunk, ChunkError, HEADER_ITERATOR};
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer};
use crate::codec::regions::{self, NATIVE_ENCODING, check_fit, extents};
use crate::codec::value::{Family, Stored, Value};

pub struct Partial {
    family: Family,
    /// Taken by [`Self::finish`].
    skeleton: Option<Box<dyn FilterValue>>,
    /// The header as it was sent, and the stamp in its seal.
    first_chunk: Box<[u8]>,
    stamp: Option<u32>,
    regions: Vec<Filling>,
    /// The first region that is not full.
    current: usize,
    received: u64,
}

impl Partial {
    /// Starts a load from the first chunk of a dump, in either format.
    pub fn begin(family: Family, first_chunk: &[u8]) -> Result<Self, DecodeError> {
        let kind = catalog::kind_of(family, first_chunk);
        let (header, stamp) = chunks::unseal(kind.tag.is_some(), HEADER_ITERATOR, first_chunk)?;
        let mut skeleton = (kind.from_header)(header)?;
        let mut regions = list(extents(&mut *skeleton).count())?;
        regions.extend(extents(&mut *skeleton).map(Filling::new));
        let (skeleton, first_chunk) = (Some(skeleton), collected(first_chunk.iter().copied())?);
        let mut partial =
            Self { family, skeleton, first_chunk, stamp, regions, current: 0, received: 0 };
        partial.advance(0);
        Ok(partial)
    }

    /// The filter to be, without its regions.
    pub fn skeleton(&self) -> &(dyn FilterValue + 'static) {
        self.skeleton.as_deref().expect("not finished")
    }

    pub fn into_skeleton(self) -> Box<dyn FilterValue> {
        self.skeleton.expect("not finished")
    }

    pub fn is_complete(&self) -> bool {
        self.current == self.regions.len()
    }

    /// Takes the next chunk of the dump, or changes nothing.
    pub fn accept(
        &mut self,
        iterator: i64,
        bytes: &[u8],
        budget: &dyn Budget,
    ) -> Result<(), ChunkError> {
        let skeleton = self.skeleton.as_deref_mut().expect("not finished");
        let placed = chunks::place(skeleton, iterator, bytes)?;
        if placed.stamp != self.stamp {
            return Err(ChunkError::OtherStamp);
        } else if placed.offset != self.received {
            return Err(ChunkError::OutOfOrder { next_offset: self.received });
        }
        let cost = self.regions[self.current].cost(placed.data.len());
        let allowed = budget.allow(skeleton.bytes(), cost);
        allowed.and_then(|()| self.append(placed.data)).map_err(ChunkError::Refused)
    }

    /// The piece must fit the current region.
    fn append(&mut self, piece: &[u8]) -> Result<(), Refusal> {
        self.regions[self.current].append(piece)?;
        self.advance(piece.len());
        Ok(())
    }

    fn advance(&mut self, len: usize) {
        self.received += len as u64;
        self.current +=
            self.regions[self.current..].iter().take_while(|it| it.missing() == 0).count();
    }

    /// Completes the filter with zeros, which is how RedisBloom treats a load at every stage.
    pub fn pad(&mut self) -> Result<(), Refusal> {
        static ZEROS: [u8; 4096] = [0; 4096];
        while let Some(region) = self.regions.get(self.current) {
            self.append(&ZEROS[..region.missing().min(ZEROS.len() as u64) as usize])?;
        }
        Ok(())
    }

    /// The filter, once it is complete. What is left can only be measured and dropped.
    pub fn finish(&mut self) -> Box<dyn FilterValue> {
        let mut filter = self.skeleton.take().expect("not finished");
        let mut buffers = self.regions.drain(..).map(Filling::finish);
        regions::fill(&mut *filter, |_, _| buffers.next().ok_or(())).expect("one for each region");
        filter
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.regions.iter().flat_map(Filling::pieces)
    }

    /// The chunks that lead to this state.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'_>, Refusal>> {
        let rest = self.pieces().scan(HEADER_ITERATOR, |iterator, piece| {
            *iterator += piece.len() as i64;
            Some(Chunk::new(*iterator, piece, self.stamp))
        });
        [Chunk::new(HEADER_ITERATOR, &self.first_chunk, None)].into_iter().chain(rest)
    }
}

impl Value for Partial {
    fn family(&self) -> Family {
        self.family
    }

    fn bytes(&self) -> u64 {
        self.received
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        out.unsigned(self.family.tag.into());
        out.string(&self.first_chunk);
        out.unsigned(self.received);
        self.pieces().for_each(|piece| out.string(piece));
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        if let Some(skeleton) = &mut self.skeleton {
            skeleton.visit_blocks(blocks);
            // SAFETY: it is boxed, and every value has plain alignment.
            unsafe { blocks.pinned(NonNull::from(&mut **skeleton).cast()) };
        }
        blocks.slice(&mut self.first_chunk);
        blocks.list(&mut self.regions);
        self.regions.iter_mut().for_each(|region| region.visit_blocks(blocks));
    }
}

impl Stored for Partial {
    const TYPE_NAME: &'static str = "BLloading";
    const ENCODING: u32 = NATIVE_ENCODING;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        const WRONG_LENGTH: &str = "the length of an unfinished load is wrong";
        if encoding != Self::ENCODING {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        let family = catalog::family_tagged(input.read_unsigned()?).ok_or("unknown family")?;
        let mut partial = Self::begin(family, &input.read_string()?)?;
        let received = input.read_unsigned()?;
        while partial.received < received {
            let piece = input.read_string()?;
            check_fit(partial.regions.get(partial.current).ok_or(WRONG_LENGTH)?, piece.len())?;
            partial.append(&piece)?;
        }
        if partial.received != received || partial.is_complete() {
            return Err(WRONG_LENGTH.into());
        }
        Ok(partial)
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let mut copy = Self::begin(self.family, &self.first_chunk)?;
        self.pieces().try_for_each(|piece| copy.append(piece))?;
        Ok(copy)
    }
}
