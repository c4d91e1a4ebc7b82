//! Dumps as `SCANDUMP` gives them and `LOADCHUNK` takes them.
//!
//! Iterator 0 yields the header. The regions then count as one run of bytes: iterator `i` yields
//! the data from offset `i - 1`, never past the end of a region, with `i + its length`.
//!
//! The pieces of the elastic tables come last. The iterator of a piece is 2^50, plus 2^40 times the
//! index of its table, plus its position.
//!
//! A native header or chunk is *sealed*: followed by the filter's u32 stamp and a u64 XXH3 of both,
//! seeded with the iterator that comes with it. RedisBloom's have no room for that.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::DecodeError;
use super::format::Format;
use super::regions::{Regions, extents, regions};
use crate::base::budget::{Refusal, list, total};
use crate::elastic::{END, Piece};

pub const HEADER_ITERATOR: i64 = 1;

const REDISBLOOM_CHUNK: usize = 16 << 20;
/// Native chunks are copied and checksummed, which should not hold the server up.
pub const NATIVE_CHUNK: usize = 2 << 20;
const SEAL_LEN: usize = 12;
/// The iterator of the first piece of the first table. Clients that hold numbers as doubles can
/// hold it.
pub const FIRST_TABLE_ITERATOR: i64 = 1 << 50;

/// Returns the iterator of a position in a table. The end of one table is the start of the next.
pub fn table_iterator(table: usize, position: u64) -> i64 {
    FIRST_TABLE_ITERATOR + (table as u64 * (END + 1) + position + u64::from(position == END)) as i64
}

pub struct Chunk<'a> {
    pub iterator: i64,
    pub bytes: Cow<'a, [u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkError {
    /// The iterator cannot belong to this data, or the seal is broken.
    BadData,
    OutsideRegions,
    PastItsRegion,
    Empty,
    OutOfOrder {
        next_offset: u64,
    },
    /// It is not the piece of an elastic table that must come next.
    PieceOutOfOrder,
    /// The filter changed between the header and this chunk.
    OtherStamp,
    AlreadyComplete,
    Refused(Refusal),
}

impl<'a> Chunk<'a> {
    /// Returns a chunk of `data`, which is sealed if there is a stamp.
    pub fn new(iterator: i64, data: &'a [u8], stamp: Option<u32>) -> Result<Self, Refusal> {
        let Some(stamp) = stamp else { return Ok(Self { iterator, bytes: data.into() }) };
        let mut bytes = list(data.len() + SEAL_LEN)?;
        bytes.extend_from_slice(data);
        Self::sealed(iterator, bytes, stamp)
    }

    /// Returns the chunk that carries a piece of the table at `index`.
    pub fn of_piece(index: usize, piece: Piece, stamp: u32) -> Result<Self, Refusal> {
        Self::sealed(table_iterator(index, piece.next), piece.bytes, stamp)
    }

    fn sealed(iterator: i64, mut bytes: Vec<u8>, stamp: u32) -> Result<Self, Refusal> {
        bytes.try_reserve_exact(SEAL_LEN)?;
        bytes.extend(stamp.to_le_bytes());
        bytes.extend(xxh3_64_with_seed(&bytes, iterator as u64).to_le_bytes());
        Ok(Self { iterator, bytes: bytes.into() })
    }
}

/// Tells whether the chunks of this format carry a stamp and a checksum.
pub fn is_sealed(format: Format) -> bool {
    match format {
        Format::RedisBloom => false,
        Format::V1 | Format::V2 => true,
    }
}

/// Returns the data of a chunk and, if it is sealed, its stamp.
pub fn unseal(
    is_sealed: bool,
    iterator: i64,
    bytes: &[u8],
) -> Result<(&[u8], Option<u32>), DecodeError> {
    if !is_sealed {
        return Ok((bytes, None));
    }
    let (checked, checksum) = bytes.split_last_chunk().ok_or(DecodeError::Malformed)?;
    let (data, stamp) = checked.split_last_chunk().ok_or(DecodeError::Malformed)?;
    if xxh3_64_with_seed(checked, iterator as u64) != u64::from_le_bytes(*checksum) {
        return Err(DecodeError::Checksum);
    }
    Ok((data, Some(u32::from_le_bytes(*stamp))))
}

/// Returns the region that holds `offset`, the offset in it, and the bytes from there to its end.
fn locate(sizes: impl Iterator<Item = u64>, mut offset: u64) -> Option<(usize, usize, u64)> {
    for (region, size) in sizes.enumerate() {
        if offset < size {
            return Some((region, offset as usize, size - offset));
        }
        offset -= size;
    }
    None
}

/// Returns what follows `iterator` in a filter's dump, or `None` at the end.
pub fn scan(filter: &dyn Regions, iterator: i64) -> Result<Option<Chunk<'_>>, Refusal> {
    let stamp = filter.stamp().value();
    if iterator == 0 {
        return Ok(Some(match is_sealed(filter.format()) {
            true => Chunk::sealed(HEADER_ITERATOR, filter.header()?, stamp)?,
            false => Chunk { iterator: HEADER_ITERATOR, bytes: filter.header()?.into() },
        }));
    }
    let sizes = || regions(filter).map(|region| region.size() as u64);
    let Ok(offset) = u64::try_from(iterator).map(|iterator| iterator - 1) else { return Ok(None) };
    let Some((index, start, left)) = locate(sizes(), offset) else {
        let iterator = if offset == total(sizes()) { FIRST_TABLE_ITERATOR } else { iterator };
        return scan_tables(filter, iterator, stamp);
    };
    let region = filter.region(index).expect("located");
    if !is_sealed(filter.format()) {
        let data = &region.tail(start)[..REDISBLOOM_CHUNK.min(left as usize)];
        return Chunk::new(iterator + data.len() as i64, data, None).map(Some);
    }
    let len = NATIVE_CHUNK.min(left as usize);
    let mut data = list(len + SEAL_LEN)?;
    while data.len() < len {
        let tail = region.tail(start + data.len());
        data.extend_from_slice(&tail[..tail.len().min(len - data.len())]);
    }
    Chunk::sealed(iterator + len as i64, data, stamp).map(Some)
}

fn scan_tables(
    filter: &dyn Regions,
    iterator: i64,
    stamp: u32,
) -> Result<Option<Chunk<'static>>, Refusal> {
    let Ok(place) = u64::try_from(iterator - FIRST_TABLE_ITERATOR) else { return Ok(None) };
    let (index, position) = ((place / (END + 1)) as usize, place % (END + 1));
    let Some((table, precision)) = filter.table(index) else { return Ok(None) };
    Chunk::of_piece(index, table.piece(position, NATIVE_CHUNK, precision)?, stamp).map(Some)
}

/// Returns a filter's whole dump, which ends at the first failure.
pub fn dump(filter: &dyn Regions) -> impl Iterator<Item = Result<Chunk<'_>, Refusal>> {
    let next =
        move |last: &Result<Chunk, _>| scan(filter, last.as_ref().ok()?.iterator).transpose();
    std::iter::successors(scan(filter, 0).transpose(), next)
}

/// A data chunk that fits somewhere in its filter.
pub struct Placed<'a> {
    pub data: &'a [u8],
    pub stamp: Option<u32>,
    /// The offset of the data when all regions count as one run of bytes.
    pub offset: u64,
    region: usize,
    start: usize,
}

/// Finds the place of a data chunk in the regions of a filter or its skeleton, as RedisBloom does.
/// A piece of an elastic table has no such place.
pub fn place<'a>(
    filter: &mut dyn Regions,
    iterator: i64,
    bytes: &'a [u8],
) -> Result<Placed<'a>, ChunkError> {
    let (data, stamp) =
        unseal(is_sealed(filter.format()), iterator, bytes).map_err(|_| ChunkError::BadData)?;
    if iterator <= 0 || iterator < data.len() as i64 {
        return Err(ChunkError::BadData);
    } else if iterator > FIRST_TABLE_ITERATOR && filter.table(0).is_some() {
        return Err(ChunkError::AlreadyComplete);
    }
    let offset = (iterator - data.len() as i64 - 1) as u64;
    let sizes = extents(filter).map(|extent| extent.len);
    let (region, start, left) = locate(sizes, offset).ok_or(ChunkError::OutsideRegions)?;
    if data.len() as u64 > left {
        return Err(ChunkError::PastItsRegion);
    } else if data.is_empty() {
        return Err(ChunkError::Empty);
    }
    Ok(Placed { data, stamp, offset, region, start })
}

impl Placed<'_> {
    /// Writes over a complete filter, as RedisBloom does with any chunk at any time.
    pub fn overwrite(&self, filter: &mut dyn Regions) {
        filter.region_mut(self.region).expect("placed").buffer.write(self.start, self.data);
    }
}
