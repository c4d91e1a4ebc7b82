//! How `CF` filters are asked for, made, and described to replicas.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo, FAMILY, MAX_COPIES};

use crate::server::Result;
use crate::server::Term::{Number, Rate};
use crate::server::settings::{Setting, Type};
use crate::verbs::dialect::{Admission, Design, Respell, Texts, events};
use crate::verbs::options::{FormatChoice, MAX_EXPANSION, Opt, Options, Rules, Syntax, Wording};
use crate::verbs::{Dialect, lax};

static ERROR_RATE: Setting = Setting::new("cf-error-rate", 0, Type::OptionalRate);
static INITIAL_SIZE: Setting =
    Setting::new("cf-initial-size", 1024, Type::Integer(2, 1 << 30)).with_rule(holds_two_buckets);
static BUCKET_SIZE: Setting =
    Setting::new("cf-bucket-size", 2, Type::Integer(1, 255)).with_rule(holds_two_buckets);
static MAX_ITERATIONS: Setting = Setting::new("cf-max-iterations", 20, Type::Integer(1, 65535));
static EXPANSION: Setting = Setting::new("cf-expansion-factor", 1, Type::Integer(0, MAX_EXPANSION));
static MAX_EXPANSIONS: Setting =
    Setting::new("cf-max-expansions", 32, Type::Integer(1, 65536)).also("CF_MAX_EXPANSIONS");
pub static SETTINGS: [&Setting; 6] =
    [&ERROR_RATE, &INITIAL_SIZE, &BUCKET_SIZE, &MAX_ITERATIONS, &EXPANSION, &MAX_EXPANSIONS];

const NATIVE_EXPANSION: u16 = 2;
const GEOMETRY: [Opt; 3] = [Opt::BucketSize, Opt::MaxIterations, Opt::Expansion];

const RESERVE_WORDING: Wording = Wording {
    missing_expansion: None,
    capacity_not_numeric: "Bad capacity",
    capacity_out_of_range: |most| format!("Capacity must be in the range [2 * BUCKETSIZE, {most}]"),
    bad_number: |option, range| match (option.keyword(), range) {
        (keyword, None) => format!("Couldn't parse {keyword}"),
        (keyword, Some((low, high))) => {
            format!("{keyword}: value must be in the range [{low}, {high}]")
        }
    },
    options_bound_capacity: true,
    ..Wording::PLAIN
};

pub static DIALECT: Dialect = Dialect {
    family: FAMILY,
    reserve: Syntax {
        wording: &RESERVE_WORDING,
        ..Syntax::plain(
            &[Opt::Capacity],
            &[
                Opt::Error,
                Opt::BucketSize,
                Opt::MaxIterations,
                Opt::Expansion,
                Opt::Ttl,
                Opt::Seed,
                Opt::Format,
            ],
        )
    },
    insert: Syntax {
        own_options: &[Opt::Error],
        wording: &Wording {
            unknown_option: Some("Unknown argument received"),
            capacity_out_of_range: |most| {
                format!("Capacity must be in the range [cf-bucket-size * 2, {most}]")
            },
            options_bound_capacity: false,
            ..RESERVE_WORDING
        },
        ..Syntax::plain(
            &[],
            &[Opt::Capacity, Opt::Error, Opt::NoCreate, Opt::Ttl, Opt::Seed, Opt::Format],
        )
    },
    respell: Some(Respell {
        reserve: |key, words| lax::reserve(Some(key), words, 1, &GEOMETRY),
        insert: |words| lax::insert(words, None, |_| Opt::NoCreate),
    }),
    check,
    design,
    capacity_for,
    admission: Admission {
        full_ends_a_list: false,
        table_limit: Some(&MAX_EXPANSIONS),
        ..Admission::DEFAULT
    },
    clock: None,
    add_command: ("CF.INSERT", &["ITEMS"]),
    replies_tell_repeats: false,
    texts: Texts {
        full: "Filter is full",
        too_many_copies: "ERR too many copies: a native cuckoo filter holds 4 of an item, or a few \
            more where other items look alike to it; use CF.ADDNX to store it once, or a CBF to count repeats",
        no_key_to_delete_from: "Not found",
        invalid_iterator: Some("Invalid position"),
        dump_ends_with_nil: true,
        bad_header: |_, has_right_length| match has_right_length {
            true => "Couldn't create filter!".into(),
            false => "Invalid header".into(),
        },
        bad_chunk: Some("Couldn't load chunk!"),
        ..Texts::DEFAULT
    },
    events: events!("cuckoo"),
};

const _: () = assert!(MAX_COPIES == 4, "the text above names the number");

fn holds_two_buckets() -> std::result::Result<(), String> {
    let least = 2 * BUCKET_SIZE.get();
    match INITIAL_SIZE.get() >= least {
        true => Ok(()),
        false => {
            Err(format!("Value for `cf-initial-size` must be in the range [{least}, 1073741824]"))
        }
    }
}

/// The error rate of a native filter, or `None` for RedisBloom's format.
fn native_rate(request: &Options, upstream: bool) -> Result<Option<f64>> {
    let configured = Some(ERROR_RATE.rate()).filter(|&rate| rate > 0.0);
    match request.format(true)? {
        FormatChoice::Exactly(Format::V2) => Err("ERR this family has no format V2".into()),
        FormatChoice::Exactly(Format::V1) | FormatChoice::Native => {
            request.error.or(configured).map(Some).ok_or_else(|| {
                "ERR a native cuckoo filter needs an error rate; give ERROR or set cf-error-rate"
                    .into()
            })
        }
        // Bloomline names the format of every native creation that it propagates.
        FormatChoice::Open if !upstream => Ok(configured),
        FormatChoice::Open | FormatChoice::Exactly(Format::RedisBloom) => Ok(None),
    }
}

fn bucket_size(request: &Options) -> u8 {
    request.bucket_size.unwrap_or(BUCKET_SIZE.get() as u8)
}

fn check(request: &Options, rules: Rules) -> Result {
    // These checks depend on settings, which may differ from those that accepted the command.
    if rules.upstream {
        return Ok(());
    }
    let is_native = native_rate(request, false)?.is_some();
    let least = if is_native { 1 } else { 2 * u64::from(bucket_size(request)) };
    match request.capacity {
        Some(capacity) if capacity < least && rules.wording.is_plain() => {
            Err(format!("ERR capacity must be at least {least}, twice cf-bucket-size").into())
        }
        Some(capacity) if !(least..=rules.max_capacity()).contains(&capacity) => {
            Err(rules.capacity_out_of_range())
        }
        _ => Ok(()),
    }
}

fn design(request: &Options, rules: Rules) -> Result<Option<Design>> {
    let capacity = request.capacity_or(&INITIAL_SIZE, rules)?;
    let positional = [Number(capacity)];
    if let Some(error) = native_rate(request, rules.upstream)? {
        let expansion = request.expansion.unwrap_or(NATIVE_EXPANSION);
        let seed = request.seed.unwrap_or(0);
        let design = Design::new(Cuckoo::skeleton(error, capacity, expansion, seed), &positional);
        let design =
            design.with(Opt::Error, Rate(error)).with(Opt::Expansion, Number(expansion.into()));
        return Ok(Some(design.native(Format::V1, seed)));
    }
    let bucket_size = bucket_size(request);
    let iterations = request.max_iterations.unwrap_or(MAX_ITERATIONS.get() as u16);
    let expansion = request.expansion.unwrap_or(EXPANSION.get() as u16).min(MAX_EXPANSION as u16);
    let skeleton = ClassicCuckoo::skeleton(capacity, bucket_size, iterations, expansion);
    let design = Design::new(skeleton, &positional)
        .with(Opt::BucketSize, Number(bucket_size.into()))
        .with(Opt::MaxIterations, Number(iterations.into()))
        .with(Opt::Expansion, Number(expansion.into()));
    Ok(Some(design))
}

/// In RedisBloom's format a capacity is a number of slots, and a table can refuse an item when
/// only a third of them are taken.
fn capacity_for(request: &Options, items: u64) -> u64 {
    let is_native = matches!(native_rate(request, false), Ok(Some(_)));
    (if is_native { items } else { 3 * items }).max(INITIAL_SIZE.get())
}
