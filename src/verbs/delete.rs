//! `RESET` for every family, and `DEL`, `MDEL` and `COUNT` for those that store copies.

use bloomline_core::filter::{FilterValue, Remove};
use smallvec::SmallVec;

use super::dialect::Dialect;
use super::read::answers;
use super::readiness;
use super::target::open_to_change;
use crate::server::{Call, Error, Result};

pub fn reset(call: &Call, dialect: &'static Dialect) -> Result {
    let mut key = call.write_key(dialect.family)?;
    let filter = key.filter()?;
    // A window filter has no regions after a reset, so it needs no memory for one.
    let _ready = readiness::for_reset(
        call,
        filter,
        dialect.clock.is_none() && filter.keeps_a_region_at_reset(),
    )?;
    filter.reset();
    call.replicate_verbatim();
    key.close_changed(&[dialect.events.reset]);
    call.reply().ok();
    Ok(())
}

fn removal(filter: &mut dyn FilterValue) -> Result<&mut dyn Remove> {
    filter.removal().ok_or(Error::WRONG_TYPE)
}

fn remove(call: &Call, dialect: &Dialect) -> Result<SmallVec<[bool; 16]>> {
    let mut key = open_to_change(call, dialect.family)?;
    let items = call.args_from(2)?;
    let mut removed = answers(items.len(), false)?;
    removal(key.find()?.ok_or(dialect.texts.no_key_to_delete_from)?)?.remove(&items, &mut removed);
    if removed.contains(&true) {
        call.replicate_verbatim();
        key.close_changed(&[dialect.events.del]);
    }
    Ok(removed)
}

pub fn del(call: &Call, dialect: &'static Dialect) -> Result {
    call.reply().bool(remove(call, dialect)?[0]);
    Ok(())
}

pub fn mdel(call: &Call, dialect: &'static Dialect) -> Result {
    call.reply().bools(remove(call, dialect)?.into_iter());
    Ok(())
}

pub fn count(call: &Call, dialect: &'static Dialect) -> Result {
    let copies = match call.read_key(dialect.family)?.find()? {
        Some(filter) => removal(filter)?.count(call.arg(2)),
        None => 0,
    };
    call.reply().count(copies);
    Ok(())
}
