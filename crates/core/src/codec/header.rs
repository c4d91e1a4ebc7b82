//! Headers: fixed-width little-endian fields with no padding, in bincode's legacy configuration. A
//! list starts with a u64 length, an option with a byte, and a choice with a u32.
//!
//! A native header is framed:
//!
//! ```text
//! "BLOOMLNE" | u8 version | u8 tag | the kind's fields | u64 XXH3 of all before
//! ```
//!
//! Read as RedisBloom's header, the magic would be a count of 5·10^18 items, so the two cannot be
//! confused. Geometry is stored, never derived again, so sizing has no say in how data is read.

use bincode::config::legacy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::error::DecodeError;
use crate::base::budget::{Refusal, list};

const MAGIC: &[u8; 8] = b"BLOOMLNE";
/// The most bytes that one struct of fields can take.
const MAX_FIELD_BYTES: usize = 128;

/// Returns the tag of the kind that a native header claims to be, or `None` for any other bytes.
pub fn tag_of(header: &[u8]) -> Option<u8> {
    header.strip_prefix(MAGIC).map(|rest| rest.get(1).copied().unwrap_or_default())
}

/// Takes structs of plain numbers. Lists go through [`Self::list`], so that nothing can abort.
#[derive(Default)]
pub struct Encoder(Vec<u8>);

impl Encoder {
    pub fn native(tag: u8, version: u8) -> Result<Self, Refusal> {
        let mut encoder = Self::default();
        encoder.put(&(MAGIC, version, tag))?;
        Ok(encoder)
    }

    pub fn put(&mut self, fields: &impl Serialize) -> Result<(), Refusal> {
        let mut bytes = [0; MAX_FIELD_BYTES];
        let len = bincode::serde::encode_into_slice(fields, &mut bytes, legacy()).expect("numbers");
        self.0.try_reserve(len)?;
        self.0.extend_from_slice(&bytes[..len]);
        Ok(())
    }

    pub fn list(
        &mut self,
        mut elements: impl ExactSizeIterator<Item = impl Serialize>,
    ) -> Result<(), Refusal> {
        self.put(&(elements.len() as u64))?;
        elements.try_for_each(|element| self.put(&element))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// Ends a native header.
    pub fn with_checksum(mut self) -> Result<Vec<u8>, Refusal> {
        self.put(&xxh3_64(&self.0))?;
        Ok(self.0)
    }
}

pub struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    pub fn new(header: &'a [u8]) -> Self {
        Self(header)
    }

    /// Checks the frame, and gives the fields and their version, which is from 1 to `newest`.
    pub fn native(header: &'a [u8], tag: u8, newest: u8) -> Result<(Self, u8), DecodeError> {
        let (checked, checksum) = header.split_last_chunk().ok_or(DecodeError::Malformed)?;
        let Some(&[version, stored_tag, ref fields @ ..]) = checked.strip_prefix(MAGIC) else {
            return Err(DecodeError::Malformed);
        };
        if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
            Err(DecodeError::Checksum)
        } else if !(1..=newest).contains(&version) {
            Err(DecodeError::UnknownVersion(version.into()))
        } else if stored_tag != tag {
            Err("the header is that of another family".into())
        } else {
            Ok((Self(fields), version))
        }
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, DecodeError> {
        let decoded = bincode::serde::decode_from_slice(self.0, legacy());
        let (fields, len) = decoded.map_err(|_| DecodeError::Malformed)?;
        self.0 = &self.0[len..];
        Ok(fields)
    }

    /// Reads a length of at most `most`, and that many elements.
    pub fn list<H: DeserializeOwned, T: From<H>>(
        &mut self,
        most: usize,
    ) -> Result<Vec<T>, DecodeError> {
        let len = self.take()?;
        self.elements::<H, T>(len, most)
    }

    /// Reads `len` elements into a list that has no spare capacity.
    pub fn elements<H: DeserializeOwned, T: From<H>>(
        &mut self,
        len: u64,
        most: usize,
    ) -> Result<Vec<T>, DecodeError> {
        if len > self.0.len() as u64 {
            return Err(DecodeError::Malformed);
        } else if len > most as u64 {
            return Err("the number of layers is out of range".into());
        }
        let mut elements = list(len as usize)?;
        for _ in 0..len {
            elements.push(self.take::<H>()?.into());
        }
        Ok(elements)
    }

    /// Ends the decoding, and refuses a header that has bytes left.
    pub fn finish(self) -> Result<(), DecodeError> {
        if self.0.is_empty() { Ok(()) } else { Err(DecodeError::Malformed) }
    }
}
