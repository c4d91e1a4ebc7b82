//! The `CF` family: how its filters are made, and the commands that only it has.

use super::options::{Opt, Request, Rules, Syntax, Wording};
use super::target::open_to_change;
use super::{Design, Dialect, Events, add, rate_word};
use crate::server::settings::{self, Format};
use crate::server::{Call, Reply, Result};
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo, Report, Tabled};
use bloomline_core::filter::{Outcome, Refusal};
use bloomline_core::format::{Family, Stored};

/// RedisBloom applies `cf-max-expansions` only when a command starts, so one `INSERT` can pass it.
/// Past this many more tables, a long one would hold the server up.
pub const TABLE_OVERSHOOT: usize = 1024;
const NATIVE_EXPANSION: u16 = 2;

pub(super) static DIALECT: Dialect = Dialect {
    family: Family::Cuckoo,
    reserve: Syntax {
        positional: &[Opt::Capacity],
        options: &[
            Opt::Error,
            Opt::BucketSize,
            Opt::MaxIterations,
            Opt::Expansion,
            Opt::Ttl,
            Opt::Seed,
            Opt::Format,
        ],
        wording: Wording::CuckooReserve,
    },
    insert: Syntax {
        positional: &[],
        options: &[Opt::Capacity, Opt::Error, Opt::NoCreate, Opt::Ttl, Opt::Seed, Opt::Format],
        wording: Wording::CuckooInsert,
    },
    check,
    design,
    capacity_for,
    add_command: ("CF.INSERT", &["ITEMS"]),
    replies_tell_repeats: false,
    events: Events {
        reserve: c"cuckoo.reserve",
        add: c"cuckoo.add",
        reset: c"cuckoo.reset",
        loadchunk: c"cuckoo.loadchunk",
    },
};

/// The error rate of a native filter, or `None` for RedisBloom's format.
fn native_rate(request: &Request, upstream: bool) -> Result<Option<f64>> {
    let configured = Some(settings::CF_ERROR_RATE.rate()).filter(|&rate| rate > 0.0);
    match request.format(true)? {
        Some(Format::V1) => request.error.or(configured).map(Some).ok_or_else(|| {
            "ERR a native cuckoo filter needs an error rate; give ERROR or set cf-error-rate".into()
        }),
        // Bloomline names the format of every native creation that it propagates.
        None if !upstream => Ok(configured),
        _ => Ok(None),
    }
}

fn bucket_size(request: &Request) -> u8 {
    request.bucket_size.unwrap_or(settings::CF_BUCKET_SIZE.get() as u8)
}

fn check(request: &Request, rules: Rules) -> Result {
    // These checks depend on settings, which may differ from those that accepted the command.
    if rules.upstream {
        return Ok(());
    }
    let is_native = native_rate(request, false)?.is_some();
    let least = if is_native { 1 } else { 2 * u64::from(bucket_size(request)) };
    match request.capacity {
        Some(capacity) if capacity < least && rules.wording == Wording::Plain => {
            Err(format!("ERR capacity must be at least {least}, twice cf-bucket-size").into())
        }
        Some(capacity) if !(least..=rules.most_capacity()).contains(&capacity) => {
            Err(rules.capacity_out_of_range())
        }
        _ => Ok(()),
    }
}

fn design(request: &Request, rules: Rules) -> Result<Option<Design>> {
    let capacity = request.capacity_or(&settings::CF_INITIAL_SIZE, rules)?;
    let positional = [capacity.to_string()];
    if let Some(error) = native_rate(request, rules.upstream)? {
        let expansion = request.expansion.unwrap_or(NATIVE_EXPANSION);
        let seed = request.seed.unwrap_or(0);
        let design = Design::new(Cuckoo::skeleton(error, capacity, expansion, seed), &positional);
        let design = design.with(Opt::Error, rate_word(error)).with(Opt::Expansion, expansion);
        return Ok(Some(design.native(seed)));
    }
    let bucket_size = bucket_size(request);
    let iterations = request.max_iterations.unwrap_or(settings::CF_MAX_ITERATIONS.get() as u16);
    let expansion = request.expansion.unwrap_or(settings::CF_EXPANSION.get() as u16);
    let skeleton = ClassicCuckoo::skeleton(capacity, bucket_size, iterations, expansion);
    let design = Design::new(Ok::<_, Refusal>(skeleton), &positional)
        .with(Opt::BucketSize, bucket_size)
        .with(Opt::MaxIterations, iterations)
        .with(Opt::Expansion, expansion);
    Ok(Some(design))
}

/// In RedisBloom's format a capacity is a number of slots, and a table can refuse an item when
/// only a third of them are taken.
fn capacity_for(request: &Request, items: u64) -> u64 {
    let is_native = matches!(native_rate(request, false), Ok(Some(_)));
    (if is_native { items } else { 3 * items }).max(settings::CF_INITIAL_SIZE.get())
}

/// How many tables the filter has, if it is one that `cf-max-expansions` binds.
pub fn classic_tables(filter: &dyn Stored) -> Option<usize> {
    filter.downcast::<ClassicCuckoo>().map(|filter| filter.report().tables as usize)
}

pub fn is_at_table_limit(call: &Call, filter: &dyn Stored) -> bool {
    let limit = settings::CF_MAX_EXPANSIONS.get() as usize;
    classic_tables(filter).is_some_and(|tables| tables >= limit) && !call.is_upstream()
}

/// A filter of this family, in either format.
fn as_cuckoo(filter: &mut dyn Stored) -> &mut dyn Tabled {
    match filter.kind().is_native() {
        true => filter.downcast_mut::<Cuckoo>().expect("a cuckoo filter"),
        false => filter.downcast_mut::<ClassicCuckoo>().expect("a cuckoo filter"),
    }
}

pub fn add(call: &Call, dialect: &'static Dialect) -> Result {
    call.reply().bool(add::add_one(call, dialect, false)?.changed_state());
    Ok(())
}

pub fn addnx(call: &Call, dialect: &'static Dialect) -> Result {
    call.reply().bool(add::add_one(call, dialect, true)?.changed_state());
    Ok(())
}

pub fn insert(call: &Call, dialect: &'static Dialect) -> Result {
    insert_with(call, dialect, false, |reply, outcome| match outcome {
        None if !reply.speaks_resp3() => reply.integer(-1),
        _ => reply.bool(outcome.is_some()),
    })
}

pub fn insertnx(call: &Call, dialect: &'static Dialect) -> Result {
    insert_with(call, dialect, true, |reply, outcome| {
        reply.integer(outcome.map_or(-1, |outcome| outcome.changed_state().into()));
    })
}

/// `answer` gets `None` for an item that found no room.
fn insert_with(
    call: &Call,
    dialect: &'static Dialect,
    only_new: bool,
    answer: impl Fn(Reply, Option<Outcome>),
) -> Result {
    let added = add::add_listed(call, dialect, only_new)?;
    let (results, reply) = (added.results(), call.reply());
    reply.array(results.len());
    results.for_each(|result| answer(reply, result.ok()));
    Ok(())
}

pub fn compact(call: &Call, dialect: &'static Dialect) -> Result {
    let mut key = open_to_change(call, dialect.family)?;
    as_cuckoo(key.find()?.ok_or("Cuckoo filter was not found")?).compact();
    call.replicate_verbatim();
    key.close_changed(&[c"cuckoo.compact"]);
    call.reply().ok();
    Ok(())
}

/// RedisBloom's fields and no others: several clients break on more.
pub fn info(call: &Call, dialect: &'static Dialect) -> Result {
    let mut key = call.read_key(1, dialect.family)?;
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

pub fn debug(call: &Call, dialect: &'static Dialect) -> Result {
    let Report { buckets, tables, items, deletes, bucket_size, expansion, max_iterations } =
        as_cuckoo(call.read_key(1, dialect.family)?.filter()?).report();
    let line = format!(
        "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletes} filters:{tables} \
         max_iterations:{max_iterations} expansion:{expansion}"
    );
    call.reply().bytes(line.as_bytes());
    Ok(())
}
