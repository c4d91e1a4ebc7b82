//! The frame of a filter file: a value's fields in checksummed blocks.
//!
//! ```text
//! file:   "BLOOMFLT" | u32 version | blocks | an empty block
//! block:  u32 length, at most 65536 | bytes | u64 XXH3-64 of the bytes
//! ```
//!
//! Each checksum is seeded with the one before, and the first with the version, so that blocks cannot
//! be lost or swapped unnoticed. A block is checked before any of it is parsed, so damage is reported
//! with its place and never reaches an allocation. The blocks' bytes, joined, are the fields: eight
//! bytes for a number, and a u64 length before a string. Numbers are little-endian.

use std::io::{self, Read, Write};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::DecodeError;
use super::fields::{Reader, Writer};

pub const MAGIC: &[u8] = b"BLOOMFLT";
const VERSION: u32 = 1;
const BLOCK: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("this is not a filter file; `bloomline build` and `bloomline pull` make them")]
    Foreign,
    #[error("the filter file has version {0}, which this release does not know; use a newer one")]
    Version(u32),
    #[error("the filter file is cut short at byte {0}")]
    Truncated(u64),
    #[error("the filter file cannot be read in the block at byte {0}: {1}")]
    Damaged(u64, DecodeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct FileWriter<W> {
    out: W,
    block: Vec<u8>,
    checksum: u64,
    /// Fields are written without a result, so the first failure waits for [`Self::finish`].
    outcome: io::Result<()>,
}

impl<W: Write> FileWriter<W> {
    pub fn new(mut out: W) -> Self {
        let outcome = out.write_all(&[MAGIC, &VERSION.to_le_bytes()].concat());
        Self { out, block: Vec::new(), checksum: VERSION.into(), outcome }
    }

    pub fn bytes(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(BLOCK - self.block.len()));
            self.block.extend_from_slice(now);
            bytes = later;
            if self.block.len() == BLOCK {
                self.end_block();
            }
        }
    }

    fn end_block(&mut self) {
        self.checksum = xxh3_64_with_seed(&self.block, self.checksum);
        let len = (self.block.len() as u32).to_le_bytes();
        if self.outcome.is_ok() {
            self.outcome =
                self.out.write_all(&[&len, &self.block[..], &self.checksum.to_le_bytes()].concat());
        }
        self.block.clear();
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            self.end_block();
        }
        self.end_block();
        self.outcome.and_then(|()| self.out.flush())
    }
}

impl<W: Write> Writer for FileWriter<W> {
    fn unsigned(&mut self, value: u64) {
        self.bytes(&value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        self.unsigned(value.to_bits());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.unsigned(bytes.len() as u64);
        self.bytes(bytes);
    }
}

/// Returns what `parse` makes of a file's fields, all of which it must take.
pub fn read<T>(
    mut input: impl Read,
    parse: impl FnOnce(&mut dyn Reader) -> Result<T, DecodeError>,
) -> Result<T, FileError> {
    let mut magic = Vec::new();
    input.by_ref().take(MAGIC.len() as u64).read_to_end(&mut magic)?;
    if magic != MAGIC {
        return Err(FileError::Foreign);
    }
    let mut file = FileReader::after_magic(input);
    match u32::from_le_bytes(file.array()?) {
        VERSION => {}
        other => return Err(FileError::Version(other)),
    }
    let parsed = parse(&mut file);
    let value = parsed.map_err(|damage| file.failure.take().unwrap_or(file.damaged(damage)))?;
    let has_more_fields = file.taken < file.block.len() || file.next_block()?;
    if has_more_fields || file.fill(1).is_ok() {
        return Err(file.damaged("more follows the filter".into()));
    }
    Ok(value)
}

struct FileReader<R> {
    input: R,
    /// The offsets in the file of the next byte, and of the current block.
    offset: u64,
    block_offset: u64,
    block: Vec<u8>,
    /// How much of the block has been parsed.
    taken: usize,
    checksum: u64,
    /// Why a field could not be read, which a [`DecodeError`] has no room for.
    failure: Option<FileError>,
}

impl<R: Read> FileReader<R> {
    fn after_magic(input: R) -> Self {
        let (offset, block, checksum) = (MAGIC.len() as u64, Vec::new(), VERSION.into());
        Self { input, offset, block_offset: offset, block, taken: 0, checksum, failure: None }
    }

    fn damaged(&self, damage: DecodeError) -> FileError {
        FileError::Damaged(self.block_offset, damage)
    }

    /// Reads the file's next `len` bytes.
    fn fill(&mut self, len: usize) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::with_capacity(len);
        self.offset += self.input.by_ref().take(len as u64).read_to_end(&mut bytes)? as u64;
        if bytes.len() == len { Ok(bytes) } else { Err(FileError::Truncated(self.offset)) }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], FileError> {
        Ok(self.fill(N)?.try_into().expect("so many bytes"))
    }

    /// Reads and checks the next block. Returns false for the empty one that ends the file.
    fn next_block(&mut self) -> Result<bool, FileError> {
        self.block_offset = self.offset;
        let len = u32::from_le_bytes(self.array()?) as usize;
        if len > BLOCK {
            return Err(self.damaged("its length is damaged".into()));
        }
        (self.block, self.taken) = (self.fill(len)?, 0);
        self.checksum = xxh3_64_with_seed(&self.block, self.checksum);
        match u64::from_le_bytes(self.array()?) == self.checksum {
            true => Ok(len > 0),
            false => Err(self.damaged(DecodeError::Checksum)),
        }
    }

    /// Reads a field. It allocates only as the bytes arrive, whatever `len` claims.
    fn field(&mut self, len: usize) -> Result<Vec<u8>, DecodeError> {
        let mut field = Vec::new();
        while field.len() < len {
            if self.taken == self.block.len()
                && !self.next_block().map_err(|why| self.failure = Some(why)).unwrap_or(false)
            {
                return Err(DecodeError::Truncated);
            }
            let missing = len - field.len();
            let bytes = &self.block[self.taken..][..missing.min(self.block.len() - self.taken)];
            if field.capacity() - field.len() < bytes.len() {
                let more = missing.min(field.len().max(BLOCK));
                field.try_reserve_exact(more).map_err(|_| DecodeError::OutOfMemory)?;
            }
            field.extend_from_slice(bytes);
            self.taken += bytes.len();
        }
        Ok(field)
    }
}

impl<R: Read> Reader for FileReader<R> {
    fn read_unsigned(&mut self) -> Result<u64, DecodeError> {
        Ok(u64::from_le_bytes(self.field(8)?.try_into().expect("eight bytes")))
    }

    fn read_double(&mut self) -> Result<f64, DecodeError> {
        self.read_unsigned().map(f64::from_bits)
    }

    fn read_string(&mut self) -> Result<Box<[u8]>, DecodeError> {
        let len = super::fields::narrow(self.read_unsigned()?)?;
        self.field(len).map(Vec::into_boxed_slice)
    }
}
