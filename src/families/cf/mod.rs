//! The `CF` family: cuckoo filters, native and in RedisBloom's format.

mod commands;
mod design;
mod dialect;
mod settings;

use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo};
pub use dialect::DIALECT;

use crate::server::Access::{Insert, Read, Update};
use crate::server::Declaration;
use crate::verbs::table::{ONE_ITEM, ONLY_KEY};

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    let mut d = DIALECT.declare("cuckoo");
    d.filter_type::<Cuckoo>();
    d.filter_type::<ClassicCuckoo>();
    d.settings = settings::ALL.to_vec();
    DIALECT.declare_deletion(&mut d);
    d.command("add", Insert, ONE_ITEM, commands::add, "Stores a copy of an item");
    d.command("addnx", Insert, ONE_ITEM, commands::addnx, "Stores an item unless it tests positive");
    d.command("insert", Insert, &DIALECT.insert_params(), commands::insert, "Stores a copy of each item");
    d.command("insertnx", Insert, &DIALECT.insert_params(), commands::insertnx, "Stores each item that tests negative");
    d.command("compact", Update, ONLY_KEY, commands::compact, "Gives back tables that are no longer needed");
    d.report("info", ONLY_KEY, commands::info, "Returns the filter's size, counts and settings");
    d.command("debug", Read, ONLY_KEY, commands::debug, "Describes the filter in one line").cacheable = false;
    d
}
