//! The header of a native filter.
//!
//! ```text
//! "BLOOMLNE" | u8 version | u8 family | the filter's fields (bincode) | u64 XXH3 of all before
//! ```
//!
//! Read as RedisBloom's header, the magic would be a count of 5·10^18 items, so the two cannot be
//! confused. Geometry is stored, never derived again, so sizing has no say in how data is read.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::{Damage, Kind, Stored, decode, encode};
use crate::filter::bloom::Bloom;
use crate::filter::counting::Counting;
use crate::filter::cuckoo::Cuckoo;
use crate::filter::window::Window;

pub const MAGIC: &[u8; 8] = b"BLOOMLNE";
pub const VERSION: u8 = 1;

/// A filter whose `Serialize` fields are its header.
trait Native: Serialize + DeserializeOwned {
    const KIND: Kind;
}

impl Native for Bloom {
    const KIND: Kind = Kind::Bloom;
}

impl Native for Cuckoo {
    const KIND: Kind = Kind::Cuckoo;
}

impl Native for Counting {
    const KIND: Kind = Kind::Counting;
}

impl Native for Window {
    const KIND: Kind = Kind::Window;
}

impl<T: Native + crate::filter::Filter + crate::filter::Storage + 'static> Stored for T {
    fn kind(&self) -> Kind {
        T::KIND
    }

    fn header(&self) -> Vec<u8> {
        let mut header = [&MAGIC[..], &[VERSION, T::KIND.family() as u8]].concat();
        encode(self, &mut header);
        header.extend(xxh3_64(&header).to_le_bytes());
        header
    }
}

pub fn from_header(kind: Kind, header: &[u8]) -> Result<Box<dyn Stored>, Damage> {
    let (checked, checksum) = header.split_last_chunk().ok_or(Damage::Malformed)?;
    let Some([version, family, fields @ ..]) = checked.strip_prefix(MAGIC) else {
        return Err(Damage::Malformed);
    };
    if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
        return Err(Damage::Checksum);
    } else if *version != VERSION {
        return Err(Damage::UnknownVersion((*version).into()));
    } else if *family != kind.family() as u8 {
        return Err("the header is that of another family".into());
    }
    Ok(match kind {
        Kind::Bloom => Box::new(decode::<Bloom>(fields)?),
        Kind::Cuckoo => Box::new(decode::<Cuckoo>(fields)?),
        Kind::Counting => Box::new(decode::<Counting>(fields)?),
        Kind::Window => Box::new(decode::<Window>(fields)?),
        Kind::ClassicBloom | Kind::ClassicCuckoo => return Err(Damage::Malformed),
    })
}
