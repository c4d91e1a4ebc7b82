//! `EXISTS`, `MEXISTS`, `CHECK` and `STATS`, for every family.

use smallvec::{SmallVec, smallvec};

use super::Dialect;
use crate::server::settings::Format;
use crate::server::{Call, Key, Result};
use bloomline_core::format::{Family, Stored};

/// Only window filters read the time, and the clock is not free.
pub fn time_for(call: &Call, family: Family) -> u64 {
    if family == Family::Window { call.now() } else { 0 }
}

/// The filter, provided that "absent" from it can be trusted.
pub fn trusted<'k>(key: &'k mut Key) -> Result<&'k dyn Stored> {
    let filter = key.filter()?;
    if filter.is_ready() { Ok(filter) } else { Err("ERR not ready".into()) }
}

pub fn exists(call: &Call, dialect: &'static Dialect) -> Result {
    let mut found = [false];
    if let Some(filter) = call.read_key(1, dialect.family)?.find()? {
        filter.test(&[call.arg(2)], time_for(call, dialect.family), &mut found);
    }
    call.reply().bool(found[0]);
    Ok(())
}

pub fn mexists(call: &Call, dialect: &'static Dialect) -> Result {
    match call.read_key(1, dialect.family)?.find()? {
        Some(filter) => reply_each(call, filter),
        None => call.reply().bools((2..call.arity()).map(|_| false)),
    }
    Ok(())
}

pub fn check(call: &Call, dialect: &'static Dialect) -> Result {
    reply_each(call, trusted(&mut call.read_key(1, dialect.family)?)?);
    Ok(())
}

fn reply_each(call: &Call, filter: &dyn Stored) {
    let items = call.args_from(2);
    let mut found: SmallVec<[bool; 16]> = smallvec![false; items.len()];
    filter.test(&items, time_for(call, filter.kind().family()), &mut found);
    call.reply().bools(found.iter().copied());
}

pub fn stats(call: &Call, dialect: &'static Dialect) -> Result {
    let mut key = call.read_key(1, dialect.family)?;
    let filter = key.filter()?;
    let stats = filter.stats(time_for(call, dialect.family));
    let format = if filter.kind().is_native() { Format::V1 } else { Format::RedisBloom };
    let reply = call.reply();
    reply.map(7 + stats.details.len());
    reply.field("format").bytes(format.name().as_bytes());
    reply.field("capacity").count(stats.capacity);
    reply.field("items").count(stats.items);
    reply.field("bytes").count(filter.bytes());
    reply.field("layers").count(stats.layers as u64);
    reply.field("error_target").double(stats.error_target);
    reply.field("error_now").double(stats.error_now);
    stats.details.iter().for_each(|&(name, value)| reply.field(name).count(value));
    Ok(())
}
