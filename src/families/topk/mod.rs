//! The `TOPK` family: the most frequent items of a stream, or of its latest part.

mod add;
mod create;
mod read;

use std::ffi::CStr;

use bloomline_core::codec::value::Family;
use bloomline_core::sketch::topk::{FAMILY, TopK, WindowedTopK};
use bloomline_core::sketch::window::Timeline;

use crate::server::Access::{Insert, Read};
use crate::server::Declaration;
use crate::verbs::sketch::window::{self, HasWindow};
use crate::verbs::sketch::{self, ITEMS, PAIRS, Sketch};
use crate::verbs::table::ONLY_KEY;

impl Sketch for TopK {
    const FAMILY: Family = FAMILY;
    const MISSING: &'static str = "TopK: key does not exist";
    const EXISTS: &'static str = "TopK: key already exists";
    const NO_MEMORY: &'static str = "ERR Insufficient memory to create topk data structure";
    const RESERVE_EVENT: &'static CStr = c"topk.reserve";
    const ADD_EVENT: &'static CStr = c"topk.add";
}

impl HasWindow for TopK {
    type Windowed = WindowedTopK;

    fn timeline(windowed: &WindowedTopK) -> Timeline {
        windowed.timeline()
    }
}

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    sketch::declare::<TopK>(|d| {
        d.command("reserve", Insert, create::PARAMS, create::reserve, "Creates a list of the k most frequent items, of all time or of a window").fast = true;
        d.command("add", Insert, ITEMS, add::add, "Counts items, and returns those that they push off the list");
        d.command("incrby", Insert, PAIRS, add::incrby, "Raises the counts of items, and returns those that they push off the list");
        d.command("query", Read, ITEMS, read::query, "Tells which items are on the list");
        d.command("count", Read, ITEMS, read::count, "Estimates the counts of items");
        d.command("list", Read, read::LIST_PARAMS, read::list, "Returns the list, most frequent first");
        d.command("info", Read, ONLY_KEY, read::info, "Returns the list's length, width, depth, decay and any window").fast = true;
        sketch::declare_bulk_add::<TopK>(d, add::bulk_add, Some(window::timeline_in::<TopK>), "Counts every line or record of one argument");
        window::declare::<TopK>(d);
    })
}
