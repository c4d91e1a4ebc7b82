//! Declaring a family of sketches, and creating, opening and committing its keys.

use std::ffi::CStr;

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::buffer::{Buffer, Extent};
use bloomline_core::codec::value::{Family, Stored, Value};
use bloomline_core::sketch::MAX_DEPTH;

use crate::server::{Call, Declaration, Error, Key, Limits, Param, Result, ValueType};
use crate::verbs::readiness::{self, Incoming, Ready};

/// The parameters of a command that takes items, and of one that takes an increment for each.
pub const ITEMS: &[Param] = &[Param::KEY, Param::ITEM.multiple()];
pub const PAIRS: &[Param] = &[Param::KEY, Param::new("items", ValueType::Block(PAIR)).multiple()];
const PAIR: &[Param] = &[Param::ITEM, Param::new("increment", ValueType::Integer)];

/// The plain type of a family of sketches, with the family's events and RedisBloom's error texts.
pub trait Sketch: Stored {
    const FAMILY: Family;
    const MISSING: &'static str;
    const EXISTS: &'static str;
    /// The error for a creation over a key of another type.
    const TAKEN: Error = Error::Text(std::borrow::Cow::Borrowed(Self::EXISTS));
    const NO_MEMORY: &'static str;
    const RESERVE_EVENT: &'static CStr;
    const ADD_EVENT: &'static CStr;

    /// Returns the error for a sketch that was refused its memory.
    fn refused(why: Refusal) -> Error {
        Error::refused(why, Self::NO_MEMORY)
    }
}

/// Declares a family with the commands that `commands` adds. They lack the flag `fast`, as
/// RedisBloom's do.
pub fn declare<S: Sketch>(commands: impl FnOnce(&mut Declaration)) -> Declaration {
    let mut declaration = Declaration::new(S::FAMILY, S::FAMILY.name, "0.2.0");
    declaration.value_type::<S>();
    commands(&mut declaration);
    declaration.commands.iter_mut().for_each(|command| command.fast_flag = false);
    declaration
}

/// Runs a command that creates its key. `make` reads the arguments, which RedisBloom judges after the
/// key, and propagates the command once nothing can fail.
pub fn create<S: Sketch>(
    call: &Call,
    make: impl FnOnce(&Limits) -> Result<Box<dyn Value>>,
) -> Result {
    let mut key = call.write_key(S::FAMILY).map_err(|_| S::TAKEN)?;
    if !key.is_missing() {
        return Err(S::EXISTS.into());
    }
    key.set(make(&Limits::of(call))?);
    key.close_changed(&[S::RESERVE_EVENT]);
    call.reply().ok();
    Ok(())
}

/// Refuses a table so deep that each add would hold the server up. A primary or an AOF may still
/// create one without a window, since RedisBloom has no such limit.
pub fn check_depth(call: &Call, depth: u64, has_window: bool) -> Result {
    if depth <= MAX_DEPTH || (!has_window && call.is_upstream()) {
        return Ok(());
    }
    Err(format!(
        "ERR the depth is {depth} and may be at most {MAX_DEPTH}, because every item touches each \
         row; raise the width instead"
    )
    .into())
}

/// Returns the sketch in a key of a family that has only one type.
#[inline(always)]
pub fn existing<'k, S: Sketch>(key: &'k mut Key) -> Result<&'k mut S> {
    key.value().ok_or_else(|| S::MISSING.into())
}

/// Runs a command that only reads its key, which must exist.
#[inline(always)]
pub fn read<S: Sketch>(call: &Call, answer: impl FnOnce(&mut S) -> Result) -> Result {
    answer(existing(&mut call.read_key(S::FAMILY)?)?)
}

/// Propagates the running command as it came, and closes the key that it has changed.
#[inline(always)]
pub fn commit(call: &Call, key: Key, event: &CStr) {
    call.replicate_verbatim();
    key.close_changed(&[event]);
}

/// Gets a large sketch's fresh pages mapped before many items touch them, each in `depth` places.
/// `new` is a table that the command is going to allocate. See [`readiness`] for the error.
#[inline(always)]
pub fn prefault<'a>(
    call: &Call,
    (existing, new): (impl IntoIterator<Item = &'a Buffer>, Option<Extent>),
    incoming: &impl Incoming,
    depth: u64,
) -> Result<Option<Ready>> {
    if new.is_none() && !readiness::any_unmapped() {
        return Ok(None);
    }
    let mut large = existing.into_iter().filter(|it| it.extent().is_worth_mapping()).peekable();
    if large.peek().is_none() && !new.is_some_and(Extent::is_worth_mapping) {
        return Ok(None);
    }
    readiness::for_buffers(call, large, new.as_slice(), incoming.count().saturating_mul(depth))
}
