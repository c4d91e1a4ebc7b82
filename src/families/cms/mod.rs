//! The `CMS` family: count-min sketches.

mod create;
mod merge;

use std::ffi::CStr;

use bloomline_core::codec::lines::Data;
use bloomline_core::codec::value::Family;
use bloomline_core::sketch::cms::{CellSize, CountMin, FAMILY, OutOfRange};

use crate::server::Access::{Insert, Read};
use crate::server::{Call, Declaration, Error, Key, Keys, Result, number};
use crate::verbs::readiness::{Incoming, Ready};
use crate::verbs::sketch::{self, ITEMS, PAIRS, Sketch, Stopped, existing, parsed};
use crate::verbs::table::ONLY_KEY;

impl Sketch for CountMin {
    const FAMILY: Family = FAMILY;
    const MISSING: &'static str = "CMS: key does not exist";
    const EXISTS: &'static str = "CMS: key already exists";
    const NO_MEMORY: &'static str = "CMS: Insufficient memory to create the key";
    const RESERVE_EVENT: &'static CStr = c"cms.reserve";
    const ADD_EVENT: &'static CStr = c"cms.add";
}

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    sketch::declare::<CountMin>(|d| {
        d.command("initbydim", Insert, create::BY_DIMENSIONS, create::by_dimensions, "Creates a count-min sketch of a width and depth").fast = true;
        d.command("initbyprob", Insert, create::BY_PROBABILITY, create::by_probability, "Creates a count-min sketch for an error and its probability").fast = true;
        d.command("incrby", Insert, PAIRS, incrby, "Changes the counts of items, and returns their estimates");
        d.command("query", Read, ITEMS, query, "Estimates the counts of items, never too low");
        d.command("merge", Insert, merge::PARAMS, merge::merge, "Replaces a sketch by a weighted sum of sketches").keys = Keys::Counted;
        d.report("info", ONLY_KEY, info, "Returns the sketch's width, depth and total count");
        sketch::declare_bulk_add::<CountMin>(d, bulk_add, None, "Counts every line or record of one argument");
    })
}

fn increment(word: &[u8]) -> Result<i64> {
    match number::integer(word) {
        None => Err("CMS: Cannot parse number".into()),
        Some(i64::MIN) => Err("CMS: invalid increment".into()),
        Some(increment) => Ok(increment),
    }
}

fn incrby(call: &Call) -> Result {
    let [items, increments] = sketch::pairs(call)?;
    let mut key = call.write_key(FAMILY)?;
    let sketch = existing::<CountMin>(&mut key)?;
    let (items, increments) = (parsed(call, items, Ok)?, parsed(call, increments, increment)?);
    let _ready = prefault(call, sketch, &&items[..])?;
    let (reply, increments, mut refused) = (call.reply(), &increments[..], 0);
    reply.array(items.len());
    sketch.increment(
        &items,
        |index| increments[index],
        #[inline(always)]
        |estimate| match estimate {
            Ok(estimate) => reply.integer(estimate as i64),
            Err(why) => {
                refused += usize::from(why != OutOfRange::Saturated);
                out_of_range(call, why);
            }
        },
    );
    if refused < items.len() {
        sketch::commit(call, key, CountMin::ADD_EVENT);
    }
    Ok(())
}

#[inline(always)]
fn prefault(call: &Call, sketch: &CountMin, incoming: &impl Incoming) -> Result<Option<Ready>> {
    sketch::prefault(call, ([sketch.buffer()], None), incoming, sketch.shape().depth())
}

#[cold]
fn out_of_range(call: &Call, why: OutOfRange) {
    match why {
        // The primary had the same outcome, and the server would log an error as a fault.
        _ if call.is_upstream() => call.reply().nil(),
        OutOfRange::Underflow => call.reply().error(&"CMS: INCRBY underflow".into()),
        _ => call.reply().error(&"CMS: INCRBY overflow".into()),
    }
}

fn bulk_add(
    call: &Call,
    key: &mut Key,
    data: &Data,
    _time: u64,
) -> std::result::Result<usize, Stopped> {
    let (sketch, mut taken) = (existing::<CountMin>(key)?, 0);
    let _ready = prefault(call, sketch, data)?;
    let added = data.try_for_each_batch(|batch| {
        let added = sketch.add(batch.items);
        taken += added.err().unwrap_or(batch.items.len());
        added
    });
    let why = || {
        Error::from(format!(
            "ERR a cell or the count would overflow; the first {taken} items went in, the rest did \
             not; use a sketch with a larger CELL_SIZE"
        ))
    };
    added.map(|()| taken).map_err(|_| Stopped { why: why(), taken })
}

fn query(call: &Call) -> Result {
    sketch::read(call, |sketch: &mut CountMin| {
        let (items, reply) = (call.args_from(2)?, call.reply());
        let _ready = prefault(call, sketch, &&items[..])?;
        reply.array(items.len());
        sketch.query(&items, |estimate| reply.integer(estimate as i64));
        Ok(())
    })
}

fn info(call: &Call) -> Result {
    sketch::read(call, |sketch: &mut CountMin| {
        let shape = sketch.shape();
        let fields = [
            (c"width", shape.width()),
            (c"depth", shape.depth()),
            (c"count", sketch.count()),
            (c"cell_size", shape.cell_size() as u64),
        ];
        // Older clients reject a field that they do not know.
        let shown = &fields[..fields.len() - usize::from(shape.cell_size() == CellSize::Four)];
        call.reply().map(shown.len());
        call.reply().integer_fields(shown);
        Ok(())
    })
}
