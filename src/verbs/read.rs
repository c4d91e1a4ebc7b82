//! `EXISTS`, `MEXISTS`, `CHECK` and `STATS`, for every family.

use bloomline_core::base::budget::list;
use bloomline_core::filter::FilterValue;
use smallvec::{SmallVec, smallvec};

use super::dialect::Dialect;
use super::readiness;
use crate::server::watch::claims;
use crate::server::{Call, Error, Key, Result, guards};

/// Returns the time for a lookup. Reading the clock has a cost, so a family that ignores it gets 0.
pub fn time_for(call: &Call, dialect: &Dialect) -> u64 {
    if dialect.clock.is_some() { call.now() } else { 0 }
}

/// Returns a list with room for an answer to each of a command's items.
#[inline]
pub fn answers<A: Copy>(len: usize, first: A) -> Result<SmallVec<[A; 16]>> {
    if len <= 16 {
        return Ok(smallvec![first; len]);
    }
    let mut answers = list(len).map_err(Error::of_working_memory)?;
    answers.resize(len, first);
    Ok(answers.into())
}

/// Returns whether "absent" from the filter can be trusted.
fn is_ready(call: &Call, filter: &dyn FilterValue) -> bool {
    filter.is_ready() && !(filter.guard().is_some() && guards::is_cut_off(call))
}

/// Returns the filter, or an error if it is not ready.
pub fn trusted<'k>(call: &Call, key: &'k mut Key) -> Result<&'k dyn FilterValue> {
    let filter = key.filter()?;
    if is_ready(call, filter) { Ok(filter) } else { Err("ERR not ready".into()) }
}

/// A guard that is not ready answers true to everything, so that every lookup reaches the database.
#[inline]
fn lets_all_through(call: &Call, filter: &dyn FilterValue) -> bool {
    filter.guard().is_some() && !is_ready(call, filter)
}

pub fn exists(call: &Call, dialect: &'static Dialect) -> Result {
    let found = call.read_key(dialect.family)?.find()?.is_some_and(|filter| {
        filter.test_one(call.arg(2), time_for(call, dialect)) || lets_all_through(call, filter)
    });
    call.reply().bool(found);
    Ok(())
}

pub fn mexists(call: &Call, dialect: &'static Dialect) -> Result {
    match call.read_key(dialect.family)?.find()? {
        Some(filter) if lets_all_through(call, filter) => {
            call.reply().bools((2..call.arity()).map(|_| true));
        }
        Some(filter) => reply_each(call, dialect, filter)?,
        None => call.reply().bools((2..call.arity()).map(|_| false)),
    }
    Ok(())
}

pub fn check(call: &Call, dialect: &'static Dialect) -> Result {
    reply_each(call, dialect, trusted(call, &mut call.read_key(dialect.family)?)?)
}

fn reply_each(call: &Call, dialect: &Dialect, filter: &dyn FilterValue) -> Result {
    let items = call.args_from(2)?;
    readiness::for_lookups(call, filter, &&items[..])?;
    let mut found = answers(items.len(), false)?;
    filter.test(&items, time_for(call, dialect), &mut found);
    call.reply().bools(found.iter().copied());
    Ok(())
}

/// What `STATS` can be asked for in place of its usual fields.
pub const SPECIAL_FIELDS: &[&str] = &["IDENTITY", "HASHING"];

pub fn stats(call: &Call, dialect: &'static Dialect) -> Result {
    let reply_with: fn(&Call, &Dialect, &dyn FilterValue) = match call.arity() {
        2 => usual_fields,
        3 if call.arg(2).eq_ignore_ascii_case(b"IDENTITY") => identity,
        3 if call.arg(2).eq_ignore_ascii_case(b"HASHING") => hashing,
        _ => return Err(Error::WrongArity),
    };
    reply_with(call, dialect, call.read_key(dialect.family)?.filter()?);
    Ok(())
}

fn identity(call: &Call, _: &Dialect, filter: &dyn FilterValue) {
    call.reply().count(filter.stamp().identity().into());
}

fn usual_fields(call: &Call, dialect: &Dialect, filter: &dyn FilterValue) {
    let reply = call.reply();
    let stats = filter.stats(time_for(call, dialect));
    reply.map(7 + stats.details.len());
    reply.field("format").bytes(filter.format().name().as_bytes());
    reply.field("capacity").count(stats.capacity);
    reply.field("items").count(stats.items);
    reply.field("bytes").count(filter.bytes());
    reply.field("layers").count(stats.layers as u64);
    reply.field("error_target").double(stats.error_target);
    reply.field("error_now").double(stats.error_now);
    for (name, value) in stats.details {
        // The filter itself knows nothing of a replacement, or of the link to a primary.
        reply.field(name).count(match name {
            "rebuilding" if claims::is_claimed(call) => 1,
            "ready" => is_ready(call, filter).into(),
            _ => value,
        });
    }
}

/// Replies with the hashing that `HASHED` data must have for this key, or with nil if it takes none.
fn hashing(call: &Call, _: &Dialect, filter: &dyn FilterValue) {
    match filter.hashing().filter(|_| filter.can_test_hashed()) {
        Some(hashing) => call.reply().bytes(hashing.to_string().as_bytes()),
        None => call.reply().nil(),
    }
}
