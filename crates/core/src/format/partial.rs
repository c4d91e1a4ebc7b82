//! A filter of which only the header and the first bytes have arrived.

use super::chunk::{self, Chunk, ChunkError, HEADER_ITERATOR};
use super::{Damage, Family, Kind, Stored, native};
use crate::filter::Refusal;
use crate::filter::buffer::{Filling, SEGMENT};

pub struct Partial {
    skeleton: Box<dyn Stored>,
    /// The header as it was sent, and the stamp in its seal.
    first_chunk: Box<[u8]>,
    stamp: Option<u32>,
    regions: Box<[Filling]>,
    /// The first region that is not full.
    current: usize,
    received: u64,
}

impl Partial {
    pub(super) fn of(mut skeleton: Box<dyn Stored>) -> Self {
        let regions = skeleton.vacancies().iter().map(|it| Filling::new(it.extent)).collect();
        Self {
            skeleton,
            first_chunk: Box::default(),
            stamp: None,
            regions,
            current: 0,
            received: 0,
        }
    }

    /// Starts a load from the first chunk of a dump, in either format.
    pub fn begin(family: Family, first_chunk: &[u8]) -> Result<Self, Damage> {
        let classic = family.classic().filter(|_| !first_chunk.starts_with(native::MAGIC));
        let kind = classic.unwrap_or(family.native());
        let (header, stamp) = chunk::unseal(kind, HEADER_ITERATOR, first_chunk)?;
        let partial = Self::of(super::skeleton(kind, header)?);
        Ok(Self { first_chunk: first_chunk.into(), stamp, ..partial })
    }

    pub fn kind(&self) -> Kind {
        self.skeleton.kind()
    }

    /// The filter to be, without its regions.
    pub fn skeleton(&self) -> &dyn Stored {
        &*self.skeleton
    }

    pub(super) fn first_chunk(&self) -> &[u8] {
        &self.first_chunk
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    pub fn is_complete(&self) -> bool {
        self.current == self.regions.len()
    }

    /// Takes the next chunk of the dump, or changes nothing.
    pub fn accept(&mut self, iterator: i64, bytes: &[u8]) -> Result<(), ChunkError> {
        let placed = chunk::place(&mut *self.skeleton, iterator, bytes)?;
        if placed.stamp != self.stamp {
            return Err(ChunkError::OtherStamp);
        } else if placed.offset != self.received {
            return Err(ChunkError::OutOfOrder { next_offset: self.received });
        }
        self.append(placed.data).map_err(|_| ChunkError::OutOfMemory)
    }

    pub(super) fn append(&mut self, piece: &[u8]) -> Result<(), Damage> {
        self.receive(piece.len(), |region| region.append(piece))
    }

    pub(super) fn adopt(&mut self, piece: Box<[u8]>) -> Result<(), Damage> {
        self.receive(piece.len(), |region| region.adopt(piece))
    }

    fn receive(
        &mut self,
        len: usize,
        put: impl FnOnce(&mut Filling) -> Result<(), Refusal>,
    ) -> Result<(), Damage> {
        let fits = |region: &&mut Filling| (1..=region.missing()).contains(&(len as u64));
        let region = self.regions.get_mut(self.current).filter(fits);
        let region = region.ok_or("the data does not fit the header")?;
        put(region)?;
        self.current += usize::from(region.missing() == 0);
        self.received += len as u64;
        Ok(())
    }

    /// Completes the filter with zeros, which is how RedisBloom treats a load at every stage.
    pub fn pad(&mut self) -> Result<(), Damage> {
        let zeros = vec![0; SEGMENT];
        while let Some(region) = self.regions.get(self.current) {
            self.append(&zeros[..region.missing().min(SEGMENT as u64) as usize])?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Box<dyn Stored> {
        for (vacancy, region) in self.skeleton.vacancies().into_iter().zip(self.regions) {
            *vacancy.buffer = region.finish();
        }
        self.skeleton
    }

    /// As [`Self::finish`], for a value that the server still owns and is about to free.
    pub fn take_finished(&mut self) -> Box<dyn Stored> {
        let husk = Self::begin(self.kind().family(), &self.first_chunk).expect("parsed before");
        std::mem::replace(self, husk).finish()
    }

    pub(super) fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.regions.iter().flat_map(Filling::pieces)
    }

    /// The chunks that lead to this state.
    pub(super) fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        let first = Chunk { iterator: HEADER_ITERATOR, bytes: self.first_chunk().into() };
        let rest = self.pieces().scan(HEADER_ITERATOR, |iterator, piece| {
            *iterator += piece.len() as i64;
            Some(Chunk::new(*iterator, piece.into(), self.stamp))
        });
        [first].into_iter().chain(rest)
    }

    pub(super) fn allocations(&self) -> Vec<*const u8> {
        let mut blocks = self.skeleton.bookkeeping();
        blocks.push(std::ptr::from_ref(self.skeleton()).cast());
        blocks.extend([self.first_chunk.as_ptr(), self.regions.as_ptr().cast()]);
        blocks.extend(self.regions.iter().flat_map(Filling::allocations));
        blocks
    }
}
