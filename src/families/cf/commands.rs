//! The commands that only `CF` has, or whose replies RedisBloom gives in its own way.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo, CuckooFilter, FAMILY, Report};
use bloomline_core::filter::{FilterValue, Outcome};

use super::dialect::DIALECT;
use crate::server::{Call, Reply, Result};
use crate::verbs::add;
use crate::verbs::options::Options;
use crate::verbs::target::open_to_change;

/// Returns a filter of this family as a cuckoo filter, whichever format it has.
fn as_cuckoo<'a>(filter: &'a mut (dyn FilterValue + 'static)) -> &'a mut dyn CuckooFilter {
    match filter.format() {
        Format::V1 => filter.downcast_mut::<Cuckoo>().expect("a cuckoo filter"),
        Format::V2 => unreachable!("no cuckoo filter has format V2"),
        Format::RedisBloom => filter.downcast_mut::<ClassicCuckoo>().expect("a cuckoo filter"),
    }
}

pub fn add(call: &Call) -> Result {
    call.reply().bool(add::add_one(call, &DIALECT, &Options::NONE)?.changed_state());
    Ok(())
}

pub fn addnx(call: &Call) -> Result {
    call.reply().bool(
        add::add_one(call, &DIALECT, &Options { only_new: true, ..Options::NONE })?.changed_state(),
    );
    Ok(())
}

pub fn insert(call: &Call) -> Result {
    insert_with(call, false, |reply, outcome| match outcome {
        None if !reply.speaks_resp3() => reply.integer(-1),
        _ => reply.bool(outcome.is_some()),
    })
}

pub fn insertnx(call: &Call) -> Result {
    insert_with(call, true, |reply, outcome| {
        reply.integer(outcome.map_or(-1, |outcome| outcome.changed_state().into()));
    })
}

/// Runs `INSERT` or `INSERTNX`. `answer` replies for one item, and gets `None` for an item that found no room.
fn insert_with(call: &Call, only_new: bool, answer: impl Fn(Reply, Option<Outcome>)) -> Result {
    let added = add::add_listed(call, &DIALECT, only_new)?;
    let (results, reply) = (added.results(), call.reply());
    reply.array(results.len());
    results.for_each(|result| answer(reply, result.ok()));
    Ok(())
}

pub fn compact(call: &Call) -> Result {
    let mut key = open_to_change(call, FAMILY)?;
    as_cuckoo(key.find()?.ok_or("Cuckoo filter was not found")?).compact();
    call.replicate_verbatim();
    key.close_changed(&[c"cuckoo.compact"]);
    call.reply().ok();
    Ok(())
}

/// Replies with RedisBloom's fields and no others, because several clients break on more.
pub fn info(call: &Call) -> Result {
    let mut key = call.read_key(FAMILY)?;
    let filter = key.filter()?;
    let report = as_cuckoo(filter).report();
    let fields = [
        ("Size", filter.bytes()),
        ("Number of buckets", report.buckets),
        ("Number of filters", report.tables),
        ("Number of items inserted", report.items),
        ("Number of items deleted", report.deletes),
        ("Bucket size", report.bucket_size),
        ("Expansion rate", report.expansion),
        ("Max iterations", report.max_iterations),
    ];
    let reply = call.reply();
    reply.map(fields.len());
    fields.into_iter().for_each(|(name, value)| reply.field(name).count(value));
    Ok(())
}

pub fn debug(call: &Call) -> Result {
    let Report { buckets, tables, items, deletes, bucket_size, expansion, max_iterations } =
        as_cuckoo(call.read_key(FAMILY)?.filter()?).report();
    let line = format!(
        "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletes} filters:{tables} \
         max_iterations:{max_iterations} expansion:{expansion}"
    );
    call.reply().bytes(line.as_bytes());
    Ok(())
}
