//! The `BF` family: Bloom filters, native and in RedisBloom's format, and frozen filters.

mod design;
mod dialect;
mod guard;
mod inspect;
mod kinds;
mod merge;
mod mirror;
mod rebuild;
mod replace;

use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Frozen};
pub use dialect::DIALECT;

use crate::server::Access::{Insert, Read, Update};
use crate::server::{Call, Declaration, Keys, Param, Result, ValueType};
use crate::verbs::table::{ONLY_KEY, params};
use crate::verbs::{add, defaults};

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    const FIELD: Param = Param::new("field", ValueType::OneOf(&["CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION"]));
    const STEP: Param = Param::new("step", ValueType::OneOf(&["BEGIN", "COMMIT", "CLAIM", "RENEW", "SWAP", "RELEASE", "GUARD"]));
    const UPLOAD: Param = Param::new("upload", ValueType::Key(1)).after(replace::FROM).optional();
    let merged = [Param::new("dest", ValueType::Key(0)), Param::new("source", ValueType::Key(1)).multiple()];
    let rebuilt = [params(&[Param::KEY, STEP], &replace::CLAIM, &[UPLOAD]), params(&[], &rebuild::COMMIT, &[])].concat();

    let mut d = DIALECT.declare("bloom");
    d.filter_type::<Bloom>();
    d.filter_type::<ClassicBloom>();
    d.filter_type::<Frozen>();
    d.settings = vec![&defaults::ERROR_RATE, &defaults::INITIAL_SIZE, &design::EXPANSION];
    d.reports_totals = true;
    DIALECT.declare_adds(&mut d);
    d.command("insert", Insert, &DIALECT.insert_params(), DIALECT.runs(add::insert), "Adds items, creating the filter with these settings");
    d.command("card", Read, ONLY_KEY, inspect::card, "Returns how many adds were new").fast = true;
    d.report("info", &[Param::KEY, FIELD.optional()], inspect::info, "Returns the filter's capacity, size and count");
    d.command("debug", Read, ONLY_KEY, inspect::debug, "Describes each layer").cacheable = false;
    d.report("plan", &params(&[], &inspect::PLAN, &[]), inspect::plan, "Returns the size and error rate that a filter would have").keys = Keys::None;
    d.command("merge", Insert, &merged, merge::merge, "Makes a filter the union of itself and others").keys = Keys::All;
    d.command("rebuild", Update, &rebuilt, rebuild_step, "Replaces the contents without losing concurrent writes").keys = Keys::FirstAndAfter { keyword: replace::FROM, search_from: 4 };
    d.since = "0.3.0";
    d.command("doubt", Update, &[], guard::doubt, "Tells a replica that its primary's guards may have lost adds").keys = Keys::None;
    mirror::declare(&mut d);
    d
}

fn rebuild_step(call: &Call) -> Result {
    match &call.arg(2).to_ascii_uppercase()[..] {
        b"BEGIN" => rebuild::begin(call),
        b"COMMIT" => rebuild::commit(call),
        b"CLAIM" => replace::claim(call),
        b"RENEW" => replace::renew(call),
        b"SWAP" => replace::swap(call),
        b"GUARD" => guard::mark(call),
        b"RELEASE" => replace::release(call),
        _ => Err("ERR the key must be followed by BEGIN or COMMIT, or by CLAIM, RENEW, SWAP, \
            RELEASE or GUARD"
            .into()),
    }
}
