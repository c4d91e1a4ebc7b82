//! What a client is told when a filter cannot be made or cannot take an item.

use crate::server::Error;
use bloomline_core::filter::Refusal;
use bloomline_core::filter::cuckoo::MOST_COPIES;
use bloomline_core::format::Family;

/// A limit's cause and remedy follow RedisBloom's text for a failed allocation.
fn with_cause(text: &'static str, why: Refusal) -> Error {
    match why {
        Refusal::OverFilterLimit { needed, limit } => format!(
            "{text}: the filter would take {needed} bytes and bf-max-filter-bytes is {limit}; raise \
             that, or split the set over several keys"
        )
        .into(),
        Refusal::OverMaxmemory { needed, limit } => format!(
            "{text}: that would take {needed} bytes of memory and maxmemory is {limit}; raise that, \
             or free memory"
        )
        .into(),
        _ => text.into(),
    }
}

pub fn of_creation(why: Refusal) -> Error {
    match why {
        Refusal::CannotGrow => {
            "ERR the filter would be too large for its format; split the set over several keys"
                .into()
        }
        _ => with_cause("ERR Insufficient memory to create filter", why),
    }
}

pub fn of_add(family: Family, why: Refusal) -> Error {
    match (why, family) {
        (Refusal::Full, Family::Bloom) => "ERR non scaling filter is full".into(),
        (Refusal::Full, Family::Cuckoo) => "Filter is full".into(),
        (Refusal::Full, _) => "ERR filter is full".into(),
        (Refusal::TooManyTables, _) => "Maximum expansions reached".into(),
        (Refusal::TooManyCopies, _) => format!(
            "ERR too many copies: a native cuckoo filter holds an item at most {MOST_COPIES} times; \
             use CF.ADDNX to store it once, or a CBF to count repeats"
        )
        .into(),
        (_, Family::Bloom) => with_cause("ERR problem inserting into filter", why),
        _ => with_cause("ERR Insufficient memory", why),
    }
}
