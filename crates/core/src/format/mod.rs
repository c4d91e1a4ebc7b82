//! Bytes at rest and in transit: headers, RDB fields, dump chunks and bulk data (docs/format.md).

pub mod bulk;
pub mod chunk;
mod kind;
mod native;
mod partial;
pub mod rdb;
mod redisbloom;
mod value;

#[cfg(test)]
mod tests;

use std::any::Any;

pub use kind::{Family, Kind};
pub use partial::Partial;
pub use value::{Owned, Value, duplicate};

pub use crate::codec::damage::Damage;
use crate::filter::{Filter, Storage};

/// A filter with a stored form: its header, then its regions.
pub trait Stored: Filter + Storage + Any {
    fn kind(&self) -> Kind;

    fn header(&self) -> Vec<u8>;
}

impl dyn Stored {
    pub fn downcast<T: Stored>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<T: Stored>(&mut self) -> Option<&mut T> {
        (self as &mut dyn Any).downcast_mut()
    }
}

/// The validated skeleton that a header describes.
pub fn skeleton(kind: Kind, header: &[u8]) -> Result<Box<dyn Stored>, Damage> {
    let skeleton: Box<dyn Stored> = match kind {
        Kind::ClassicBloom => Box::new(redisbloom::bloom_from_header(header)?),
        Kind::ClassicCuckoo => Box::new(redisbloom::cuckoo_from_header(header)?),
        _ => native::from_header(kind, header)?,
    };
    skeleton.validate()?;
    Ok(skeleton)
}

/// Fixed-width little-endian fields with no padding. The limit bounds what a header can allocate.
fn layout() -> impl bincode::config::Config {
    bincode::config::legacy().with_limit::<{ 1 << 20 }>()
}

fn encode(fields: &impl serde::Serialize, into: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(fields, into, layout()).expect("plain fields");
}

/// Decodes fields that must take up all of `bytes`.
fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, Damage> {
    match bincode::serde::decode_from_slice(bytes, layout()) {
        Ok((fields, len)) if len == bytes.len() => Ok(fields),
        _ => Err(Damage::Malformed),
    }
}
