//! A filter of which only the header and the first bytes have arrived.

mod codec;

use super::catalog;
use super::traits::FilterValue;
use crate::base::budget::{Budget, Refusal, collected, list, total};
use crate::base::buffer::Filling;
use crate::codec::chunks::{
    self, Chunk, ChunkError, FIRST_TABLE_ITERATOR, HEADER_ITERATOR, NATIVE_CHUNK, table_iterator,
};
use crate::codec::error::DecodeError;
use crate::codec::regions::{self, extents};
use crate::codec::value::Family;
use crate::elastic::{END, LoadError, Loader, Piece};

pub struct Partial {
    family: Family,
    /// The filter without its contents. [`Self::finish`] takes it.
    skeleton: Option<Box<dyn FilterValue>>,
    /// The header as it was sent, and the stamp in its seal.
    first_chunk: Box<[u8]>,
    stamp: Option<u32>,
    regions: Vec<Filling>,
    /// The first region that is not full.
    current: usize,
    /// The bytes that the regions have received.
    received: u64,
    /// One for each elastic table. They take their pieces after all the regions are full.
    tables: Vec<Loader>,
}

impl Partial {
    /// Starts a load from the first chunk of a dump, in either format.
    pub fn begin(family: Family, first_chunk: &[u8]) -> Result<Self, DecodeError> {
        let kind = catalog::kind_of(family, first_chunk);
        let (header, stamp) = chunks::unseal(kind.tag.is_some(), HEADER_ITERATOR, first_chunk)?;
        let mut skeleton = (kind.from_header)(header)?;
        let mut regions = list(extents(&mut *skeleton).count())?;
        regions.extend(extents(&mut *skeleton).map(Filling::new));
        let mut tables = list(regions::tables(&*skeleton).count())?;
        tables.extend(regions::tables(&*skeleton).map(|(_, precision)| Loader::new(precision)));
        let (skeleton, first_chunk) = (Some(skeleton), collected(first_chunk.iter().copied())?);
        let mut partial =
            Self { family, skeleton, first_chunk, stamp, regions, current: 0, received: 0, tables };
        partial.advance(0);
        Ok(partial)
    }

    /// Returns the filter to be, without its regions.
    pub fn skeleton(&self) -> &(dyn FilterValue + 'static) {
        self.skeleton.as_deref().expect("not finished")
    }

    pub fn into_skeleton(self) -> Box<dyn FilterValue> {
        self.skeleton.expect("not finished")
    }

    pub fn is_complete(&self) -> bool {
        self.current == self.regions.len() && self.current_table().is_none()
    }

    /// Returns the index of the first table that lacks pieces.
    fn current_table(&self) -> Option<usize> {
        self.tables.iter().position(|table| table.next_position() != END)
    }

    fn table_bytes(&self) -> u64 {
        total(self.tables.iter().map(Loader::bytes))
    }

    /// Takes the next chunk of the dump, or changes nothing.
    pub fn accept(
        &mut self,
        iterator: i64,
        bytes: &[u8],
        budget: &dyn Budget,
    ) -> Result<(), ChunkError> {
        if iterator > FIRST_TABLE_ITERATOR && !self.tables.is_empty() {
            return self.accept_piece(iterator, bytes, budget);
        }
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

    fn accept_piece(
        &mut self,
        iterator: i64,
        bytes: &[u8],
        budget: &dyn Budget,
    ) -> Result<(), ChunkError> {
        let (piece, stamp) =
            chunks::unseal(true, iterator, bytes).map_err(|_| ChunkError::BadData)?;
        let (start, next) = Loader::span_of(piece).map_err(|_| ChunkError::BadData)?;
        let is_next = |index: usize| {
            let is_in_place = start == self.tables[index].next_position() && next <= END;
            is_in_place && iterator == table_iterator(index, next)
        };
        if stamp != self.stamp {
            return Err(ChunkError::OtherStamp);
        } else if self.current < self.regions.len() {
            return Err(ChunkError::OutOfOrder { next_offset: self.received });
        } else if !self.current_table().is_some_and(is_next) {
            return Err(ChunkError::PieceOutOfOrder);
        }
        // The header does not announce a table's size, so the limits are asked as it arrives.
        let extra = if Loader::is_of_empty_table(piece) { 0 } else { piece.len() as u64 };
        let bytes = total([self.skeleton().bytes(), self.table_bytes(), extra]);
        budget.allow(bytes, extra).map_err(ChunkError::Refused)?;
        self.append_to_table(piece).map_err(|why| match why {
            LoadError::Invalid(_) => ChunkError::BadData,
            LoadError::OutOfMemory => ChunkError::Refused(Refusal::OutOfMemory),
        })
    }

    /// Gives a piece to the first table that lacks one.
    fn append_to_table(&mut self, piece: &[u8]) -> Result<(), LoadError> {
        let index = self.current_table().ok_or("the filter has no further elastic table")?;
        // The skeleton makes room for the table now, so that finishing cannot fail.
        if !Loader::is_of_empty_table(piece) {
            self.skeleton.as_mut().expect("not finished").table_mut(index)?;
        }
        self.tables[index].accept(piece)
    }

    /// Appends bytes, which must fit the current region.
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

    /// Returns the filter, once it is complete. What is left can only be measured and dropped.
    pub fn finish(&mut self) -> Box<dyn FilterValue> {
        let mut filter = self.skeleton.take().expect("not finished");
        let mut buffers = self.regions.drain(..).map(Filling::finish);
        regions::fill(&mut *filter, |_, _| buffers.next().ok_or(())).expect("one for each region");
        for (index, table) in self.tables.drain(..).enumerate() {
            regions::set_table(&mut *filter, index, table.finish()).expect("room was made");
        }
        filter
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.regions.iter().flat_map(Filling::pieces)
    }

    /// Returns the pieces that the tables have received, each with its table's index.
    fn table_pieces(
        &self,
        max_bytes: usize,
    ) -> impl Iterator<Item = (usize, Result<Piece, Refusal>)> {
        let tables = self.tables.iter().enumerate();
        tables.flat_map(move |(index, table)| {
            table.pieces(max_bytes).map(move |piece| (index, piece))
        })
    }

    /// Returns the chunks that lead to this state.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk<'_>, Refusal>> {
        let rest = self.pieces().scan(HEADER_ITERATOR, |iterator, piece| {
            *iterator += piece.len() as i64;
            Some(Chunk::new(*iterator, piece, self.stamp))
        });
        let tables = self.table_pieces(NATIVE_CHUNK).map(|(index, piece)| {
            Chunk::of_piece(index, piece?, self.stamp.expect("a native filter has a stamp"))
        });
        [Chunk::new(HEADER_ITERATOR, &self.first_chunk, None)].into_iter().chain(rest).chain(tables)
    }
}
