//! Dumps as `SCANDUMP` gives them and `LOADCHUNK` takes them.
//!
//! Iterator 0 yields the header. The regions then count as one run of bytes: iterator `i` yields
//! the data from offset `i - 1`, never past the end of a region, with `i + its length`.
//!
//! A native header or chunk is *sealed*: followed by the filter's u32 stamp and a u64 XXH3 of both,
//! seeded with the iterator that comes with it. RedisBloom's have no room for that.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::DecodeError;
use super::format::Format;
use super::regions::{Regions, extents, regions};
use crate::base::budget::{Refusal, list};

pub const HEADER_ITERATOR: i64 = 1;

const REDISBLOOM_CHUNK: usize = 16 << 20;
/// Native chunks are copied and checksummed, which should not hold the server up.
pub const NATIVE_CHUNK: usize = 2 << 20;
const SEAL_LEN: usize = 12;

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
    /// The filter changed between the header and this chunk.
    OtherStamp,
    AlreadyComplete,
    Refused(Refusal),
}

impl<'a> Chunk<'a> {
    /// Sealed if there is a stamp.
    pub fn new(iterator: i64, data: &'a [u8], stamp: Option<u32>) -> Result<Self, Refusal> {
        let Some(stamp) = stamp else { return Ok(Self { iterator, bytes: data.into() }) };
        let mut bytes = list(data.len() + SEAL_LEN)?;
        bytes.extend_from_slice(data);
        Self::sealed(iterator, bytes, stamp)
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

/// The region that holds `offset`, the offset in it, and the bytes from there to its end.
fn locate(sizes: impl Iterator<Item = u64>, mut offset: u64) -> Option<(usize, usize, u64)> {
    for (region, size) in sizes.enumerate() {
        if offset < size {
            return Some((region, offset as usize, size - offset));
        }
        offset -= size;
    }
    None
}

/// What follows `iterator` in a filter's dump, or `None` at the end.
pub fn scan(filter: &dyn Regions, iterator: i64) -> Result<Option<Chunk<'_>>, Refusal> {
    let stamp = filter.stamp().value();
    if iterator == 0 {
        return Ok(Some(match is_sealed(filter.format()) {
            true => Chunk::sealed(HEADER_ITERATOR, filter.header()?, stamp)?,
            false => Chunk { iterator: HEADER_ITERATOR, bytes: filter.header()?.into() },
        }));
    }
    let sizes = regions(filter).map(|region| region.size() as u64);
    let place = u64::try_from(iterator).ok().and_then(|iterator| locate(sizes, iterator - 1));
    let Some((index, start, left)) = place else { return Ok(None) };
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

/// A filter's whole dump, which ends at the first failure.
pub fn dump(filter: &dyn Regions) -> impl Iterator<Item = Result<Chunk<'_>, Refusal>> {
    let next =
        move |last: &Result<Chunk, _>| scan(filter, last.as_ref().ok()?.iterator).transpose();
    std::iter::successors(scan(filter, 0).transpose(), next)
}

/// A data chunk that fits somewhere in its filter.
pub struct Placed<'a> {
    pub data: &'a [u8],
    pub stamp: Option<u32>,
    /// In the whole run of bytes.
    pub offset: u64,
    region: usize,
    start: usize,
}

/// Judges a data chunk against a filter or its skeleton, as RedisBloom does.
pub fn place<'a>(
    filter: &mut dyn Regions,
    iterator: i64,
    bytes: &'a [u8],
) -> Result<Placed<'a>, ChunkError> {
    let (data, stamp) =
        unseal(is_sealed(filter.format()), iterator, bytes).map_err(|_| ChunkError::BadData)?;
    if iterator <= 0 || iterator < data.len() as i64 {
        return Err(ChunkError::BadData);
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
