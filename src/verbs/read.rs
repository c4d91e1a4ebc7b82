//! `EXISTS`, `MEXISTS`, `CHECK` and `STATS`, for every family.

use bloomline_core::base::budget::list;
use bloomline_core::filter::FilterValue;
use smallvec::{SmallVec, smallvec};

use super::dialect::Dialect;
use super::readiness;
use crate::server::{Call, Error, Key, Result};

/// Most families do not read the time, and the clock is not free.
pub fn time_for(call: &Call, dialect: &Dialect) -> u64 {
    if dialect.clock.is_some() { call.now() } else { 0 }
}

/// Room for an answer to each of a command's items.
#[inline]
pub fn answers<A: Copy>(len: usize, first: A) -> Result<SmallVec<[A; 16]>> {
    if len <= 16 {
        return Ok(smallvec![first; len]);
    }
    let mut answers = list(len).map_err(Error::of_working_memory)?;
    answers.resize(len, first);
    Ok(answers.into())
}

/// The filter, provided that "absent" from it can be trusted.
pub fn trusted<'k>(key: &'k mut Key) -> Result<&'k dyn FilterValue> {
    let filter = key.filter()?;
    if filter.is_ready() { Ok(filter) } else { Err("ERR not ready".into()) }
}

pub fn exists(call: &Call, dialect: &'static Dialect) -> Result {
    let mut found = [false];
    if let Some(filter) = call.read_key(1, dialect.family)?.find()? {
        filter.test(&[call.arg(2)], time_for(call, dialect), &mut found);
    }
    call.reply().bool(found[0]);
    Ok(())
}

pub fn mexists(call: &Call, dialect: &'static Dialect) -> Result {
    match call.read_key(1, dialect.family)?.find()? {
        Some(filter) => reply_each(call, dialect, filter)?,
        None => call.reply().bools((2..call.arity()).map(|_| false)),
    }
    Ok(())
}

pub fn check(call: &Call, dialect: &'static Dialect) -> Result {
    reply_each(call, dialect, trusted(&mut call.read_key(1, dialect.family)?)?)
}

fn reply_each(call: &Call, dialect: &Dialect, filter: &dyn FilterValue) -> Result {
    let items = call.args_from(2)?;
    readiness::for_lookups(call, filter, &&items[..])?;
    let mut found = answers(items.len(), false)?;
    filter.test(&items, time_for(call, dialect), &mut found);
    call.reply().bools(found.iter().copied());
    Ok(())
}

pub fn stats(call: &Call, dialect: &'static Dialect) -> Result {
    let mut key = call.read_key(1, dialect.family)?;
    let filter = key.filter()?;
    let stats = filter.stats(time_for(call, dialect));
    let reply = call.reply();
    reply.map(7 + stats.details.len());
    reply.field("format").bytes(filter.format().name().as_bytes());
    reply.field("capacity").count(stats.capacity);
    reply.field("items").count(stats.items);
    reply.field("bytes").count(filter.bytes());
    reply.field("layers").count(stats.layers as u64);
    reply.field("error_target").double(stats.error_target);
    reply.field("error_now").double(stats.error_now);
    stats.details.iter().for_each(|&(name, value)| reply.field(name).count(value));
    Ok(())
}
