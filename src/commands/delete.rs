//! `RESET` for every family, and `DEL`, `MDEL` and `COUNT` for those that store copies.

use smallvec::{SmallVec, smallvec};

use super::Dialect;
use super::target::open_to_change;
use crate::server::{Call, Error, Result};
use bloomline_core::filter::Multiset;
use bloomline_core::format::{Family, Stored};

pub fn reset(call: &Call, dialect: &'static Dialect) -> Result {
    let mut key = call.write_key(dialect.family)?;
    key.filter()?.reset();
    call.replicate_verbatim();
    key.close_changed(&[dialect.events.reset]);
    call.reply().ok();
    Ok(())
}

fn multiset(filter: &mut dyn Stored) -> Result<&mut dyn Multiset> {
    filter.as_multiset().ok_or(Error::WRONG_TYPE)
}

fn remove(call: &Call, family: Family) -> Result<SmallVec<[bool; 16]>> {
    let (missing, event) = match family {
        Family::Cuckoo => ("Not found".into(), c"cuckoo.del"),
        _ => (Error::NOT_FOUND, c"counting.del"),
    };
    let mut key = open_to_change(call, family)?;
    let items = call.args_from(2);
    let mut removed = smallvec![false; items.len()];
    multiset(key.find()?.ok_or(missing)?)?.remove(&items, &mut removed);
    if removed.contains(&true) {
        call.replicate_verbatim();
        key.close_changed(&[event]);
    }
    Ok(removed)
}

pub fn del(call: &Call, dialect: &'static Dialect) -> Result {
    call.reply().bool(remove(call, dialect.family)?[0]);
    Ok(())
}

pub fn mdel(call: &Call, dialect: &'static Dialect) -> Result {
    call.reply().bools(remove(call, dialect.family)?.into_iter());
    Ok(())
}

pub fn count(call: &Call, dialect: &'static Dialect) -> Result {
    let copies = match call.read_key(1, dialect.family)?.find()? {
        Some(filter) => multiset(filter)?.count(call.arg(2)),
        None => 0,
    };
    call.reply().count(copies);
    Ok(())
}
