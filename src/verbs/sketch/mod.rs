//! What the families of sketches share. Their keys are made only on request, and every write depends
//! on its words and keys alone, so it is propagated as it came.

mod bulk;
mod sources;
mod words;

use std::ffi::CStr;

use bloomline_core::base::budget::Refusal;
use bloomline_core::codec::value::{Family, Stored};
pub use bulk::{Stopped, declare_bulk_add};
pub use sources::Sources;
pub use words::{fraction, is_keyword, pairs, parsed};

use crate::server::{Call, Declaration, Error, Key, Limits, Param, Result, ValueType};

pub const ITEMS: &[Param] = &[Param::KEY, Param::ITEM.multiple()];
pub const PAIRS: &[Param] = &[Param::KEY, Param::new("items", ValueType::Block(PAIR)).multiple()];
const PAIR: &[Param] = &[Param::ITEM, Param::new("increment", ValueType::Integer)];
/// How a `MERGE` starts.
pub const MERGED_KEYS: [Param; 3] = [
    Param::new("destination", ValueType::Key(0)),
    Param::new("numkeys", ValueType::Integer),
    Param::new("source", ValueType::Key(1)).multiple(),
];

/// A family with one type. The texts are RedisBloom's.
pub trait Sketch: Stored {
    const FAMILY: Family;
    const MISSING: &'static str;
    const EXISTS: &'static str;
    /// For a creation over a key of another type.
    const TAKEN: Error = Error::Text(std::borrow::Cow::Borrowed(Self::EXISTS));
    const NO_MEMORY: &'static str;
    const RESERVE_EVENT: &'static CStr;
    const ADD_EVENT: &'static CStr;

    fn refused(why: Refusal) -> Error {
        Error::refused(why, Self::NO_MEMORY)
    }
}

/// `commands` declares the family's own, which lack the flag `fast` as RedisBloom's do.
pub fn declare<S: Sketch>(commands: impl FnOnce(&mut Declaration)) -> Declaration {
    let mut declaration = Declaration::new(S::FAMILY, S::FAMILY.name, "0.2.0");
    declaration.value_type::<S>();
    commands(&mut declaration);
    declaration.commands.iter_mut().for_each(|command| command.fast_flag = false);
    declaration
}

#[inline(always)]
pub fn existing<'k, S: Sketch>(key: &'k mut Key) -> Result<&'k mut S> {
    key.value().ok_or_else(|| S::MISSING.into())
}

/// Runs a command that only reads its key, which must exist.
#[inline(always)]
pub fn read<S: Sketch>(call: &Call, answer: impl FnOnce(&mut S) -> Result) -> Result {
    answer(existing(&mut call.read_key(1, S::FAMILY)?)?)
}

/// Runs a command that adds to its key, which must exist. `change` replies, and tells whether it
/// changed anything.
#[inline(always)]
pub fn add<S: Sketch>(call: &Call, change: impl FnOnce(&mut S) -> Result<bool>) -> Result {
    let mut key = call.write_key(S::FAMILY)?;
    if change(existing(&mut key)?)? {
        commit(call, key, S::ADD_EVENT);
    }
    Ok(())
}

#[inline(always)]
pub fn commit(call: &Call, key: Key, event: &CStr) {
    call.replicate_verbatim();
    key.close_changed(&[event]);
}

/// `make` reads the arguments, which are judged after the key. `propagate` may spell the command
/// in words that RedisBloom accepts.
pub fn create<S: Sketch>(
    call: &Call,
    make: impl FnOnce(&Limits) -> Result<S>,
    propagate: impl FnOnce(&S),
) -> Result {
    let mut key = call.write_key(S::FAMILY).map_err(|_| S::TAKEN)?;
    if !key.is_missing() {
        return Err(S::EXISTS.into());
    }
    let sketch = Box::new(make(&Limits::of(call))?);
    propagate(&sketch);
    key.set(sketch);
    key.close_changed(&[S::RESERVE_EVENT]);
    call.reply().ok();
    Ok(())
}
