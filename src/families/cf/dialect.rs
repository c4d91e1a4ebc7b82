//! The options, error texts and events of `CF`, for the verbs that all families share.

use bloomline_core::filter::cuckoo::FAMILY;

use super::design::{capacity_for, check, design};
use super::settings::MAX_EXPANSIONS;
use crate::verbs::dialect::{Admission, Respell, Texts, events};
use crate::verbs::options::{Opt, Syntax, Wording};
use crate::verbs::{Dialect, lax};

/// The options that RedisBloom's `CF.RESERVE` has.
const REDISBLOOM_OPTIONS: [Opt; 3] = [Opt::BucketSize, Opt::MaxIterations, Opt::Expansion];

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
        reserve: |key, words| lax::reserve(Some(key), words, 1, &REDISBLOOM_OPTIONS),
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
