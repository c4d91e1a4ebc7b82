//! Dumps as `SCANDUMP` gives them and `LOADCHUNK` takes them.
//!
//! Iterator 0 yields the header. The regions then count as one run of bytes: iterator `i` yields
//! the data from offset `i - 1`, never past the end of a region, with `i + its length`.
//!
//! A native header or chunk is *sealed*: followed by the filter's u32 stamp and a u64 XXH3 of both,
//! seeded with the iterator that comes with it. RedisBloom's have no room for that.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Damage, Kind, Stored};

pub const HEADER_ITERATOR: i64 = 1;

const REDISBLOOM_CHUNK: usize = 16 << 20;
/// Native chunks are copied and checksummed, which should not hold the server up.
const NATIVE_CHUNK: usize = 2 << 20;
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
    OutOfMemory,
}

impl<'a> Chunk<'a> {
    /// Sealed if there is a stamp.
    pub(super) fn new(iterator: i64, data: Cow<'a, [u8]>, stamp: Option<u32>) -> Self {
        let Some(stamp) = stamp else { return Self { iterator, bytes: data } };
        let mut bytes = data.into_owned();
        bytes.extend(stamp.to_le_bytes());
        bytes.extend(xxh3_64_with_seed(&bytes, iterator as u64).to_le_bytes());
        Self { iterator, bytes: bytes.into() }
    }
}

/// The data of a chunk, and its stamp if the kind has one.
pub(super) fn unseal(
    kind: Kind,
    iterator: i64,
    bytes: &[u8],
) -> Result<(&[u8], Option<u32>), Damage> {
    if !kind.is_native() {
        return Ok((bytes, None));
    }
    let (checked, checksum) = bytes.split_last_chunk().ok_or(Damage::Malformed)?;
    let (data, stamp) = checked.split_last_chunk().ok_or(Damage::Malformed)?;
    if xxh3_64_with_seed(checked, iterator as u64) != u64::from_le_bytes(*checksum) {
        return Err(Damage::Checksum);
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
pub fn scan(filter: &dyn Stored, iterator: i64) -> Option<Chunk<'_>> {
    let stamp = filter.kind().is_native().then(|| filter.stamp().value());
    if iterator == 0 {
        return Some(Chunk::new(HEADER_ITERATOR, filter.header().into(), stamp));
    }
    let regions = filter.regions();
    let sizes = regions.iter().map(|region| region.size() as u64);
    let (region, start, left) = locate(sizes, u64::try_from(iterator).ok()? - 1)?;
    let region = regions[region];
    let data: Cow<[u8]> = if stamp.is_none() {
        region.tail(start)[..REDISBLOOM_CHUNK.min(left as usize)].into()
    } else {
        let len = NATIVE_CHUNK.min(left as usize);
        let mut data = Vec::with_capacity(len + SEAL_LEN);
        while data.len() < len {
            let tail = region.tail(start + data.len());
            data.extend_from_slice(&tail[..tail.len().min(len - data.len())]);
        }
        data.into()
    };
    Some(Chunk::new(iterator + data.len() as i64, data, stamp))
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
    filter: &mut dyn Stored,
    iterator: i64,
    bytes: &'a [u8],
) -> Result<Placed<'a>, ChunkError> {
    let (data, stamp) = unseal(filter.kind(), iterator, bytes).map_err(|_| ChunkError::BadData)?;
    if iterator <= 0 || iterator < data.len() as i64 {
        return Err(ChunkError::BadData);
    }
    let offset = (iterator - data.len() as i64 - 1) as u64;
    let sizes = filter.vacancies().into_iter().map(|vacancy| vacancy.extent.len);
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
    pub fn overwrite(&self, filter: &mut dyn Stored) {
        filter.vacancies()[self.region].buffer.write(self.start, self.data);
    }
}
