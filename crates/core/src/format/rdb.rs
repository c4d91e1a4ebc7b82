//! Values as the fields of an RDB file or a `DUMP` payload.
//!
//! A native filter is its header, then its regions as strings of at most 64 KiB, so that a load
//! needs no second copy. An unfinished `LOADCHUNK` is its family, the header that it was sent, the
//! number of bytes so far, and those bytes in the same way.
//!
//! Loading applies no configured limit: it cannot tell a user's `RESTORE` from a primary's, and a
//! refusal would lose the key. It validates the structure, and allocates only as data arrives.

use super::{Damage, Family, Kind, Owned, Partial, Value, native, redisbloom};

pub use crate::codec::fields::{Reader, Writer};

/// The encoding version of a kind of filter, or with `None` of an unfinished one.
pub fn version(kind: Option<Kind>) -> u32 {
    if kind.is_none_or(Kind::is_native) { native::VERSION.into() } else { redisbloom::VERSION }
}

pub fn save(value: Value, out: &mut dyn Writer) {
    match value {
        Value::Whole(filter) => {
            if let Some(bloom) = filter.downcast() {
                redisbloom::save_bloom(bloom, out);
            } else if let Some(cuckoo) = filter.downcast() {
                redisbloom::save_cuckoo(cuckoo, out);
            } else {
                out.string(&filter.header());
                let regions = filter.regions();
                regions.iter().flat_map(|it| it.pieces()).for_each(|piece| out.string(piece));
            }
        }
        Value::Partial(partial) => {
            out.unsigned(partial.kind().family() as u64);
            out.string(partial.first_chunk());
            out.unsigned(partial.received());
            partial.pieces().for_each(|piece| out.string(piece));
        }
    }
}

pub fn load(kind: Option<Kind>, encoding: u32, input: &mut dyn Reader) -> Result<Owned, Damage> {
    let is_redisblooms = kind.is_some_and(|kind| !kind.is_native());
    if encoding > version(kind) || (encoding == 0 && !is_redisblooms) {
        return Err(Damage::UnknownVersion(encoding));
    }
    Ok(Owned::Whole(match kind {
        Some(Kind::ClassicBloom) => Box::new(redisbloom::load_bloom(encoding, input)?),
        Some(Kind::ClassicCuckoo) => Box::new(redisbloom::load_cuckoo(encoding, input)?),
        Some(kind) => {
            let mut partial = Partial::of(super::skeleton(kind, &input.read_string()?)?);
            while !partial.is_complete() {
                partial.adopt(input.read_string()?)?;
            }
            partial.finish()
        }
        None => return load_partial(input).map(|partial| Owned::Partial(Box::new(partial))),
    }))
}

fn load_partial(input: &mut dyn Reader) -> Result<Partial, Damage> {
    let tag = input.read_unsigned()?;
    let family = Family::ALL.into_iter().find(|&it| it as u64 == tag).ok_or("unknown family")?;
    let mut partial = Partial::begin(family, &input.read_string()?)?;
    let received = input.read_unsigned()?;
    while partial.received() < received {
        partial.adopt(input.read_string()?)?;
    }
    if partial.received() != received || partial.is_complete() {
        return Err("the length of an unfinished load is wrong".into());
    }
    Ok(partial)
}
