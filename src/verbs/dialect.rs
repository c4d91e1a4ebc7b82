//! What the shared verbs need to know about a family of filters.

use std::ffi::CStr;
use std::fmt::Display;

use arrayvec::ArrayVec;
use bloomline_core::base::budget::{Refusal, boxed};
use bloomline_core::codec::format::Format;
use bloomline_core::codec::value::Family;
use bloomline_core::filter::{FilterValue, Outcome};

use super::options::{Opt, Options, Rules, Syntax};
use crate::server::settings::Setting;
use crate::server::{Call, Error, MAX_TERMS, Result, Term};

/// RedisBloom applies its table limit only when a command starts, so one list of items can pass it.
/// This many more tables are allowed, since more would hold the server up.
pub const TABLE_OVERSHOOT: usize = 1024;

pub struct Dialect {
    pub family: Family,
    /// The options of `RESERVE`, and those of `INSERT` up to `ITEMS`.
    pub reserve: Syntax<'static>,
    pub insert: Syntax<'static>,
    /// Rewrites the lax spellings that a RedisBloom primary passes on, if RedisBloom has this
    /// family.
    pub respell: Option<Respell>,
    /// Refuses settings that cannot go together, before any key is looked at.
    pub check: fn(&Options, Rules) -> Result,
    /// Designs a new filter from the options and the defaults. Returns `None` if the options lack
    /// something for which the family has no default.
    pub design: fn(&Options, Rules) -> Result<Option<Design>>,
    /// Returns the capacity that a new filter needs in order to take so many items at once.
    pub capacity_for: fn(&Options, u64) -> u64,
    pub admission: Admission,
    /// How the family deals with time, if its answers depend on that.
    pub clock: Option<Clock>,
    /// The command that propagates a list of items, and its words between the key and the items.
    pub add_command: (&'static str, &'static [&'static str]),
    /// Whether the replies of `ADD` and `INSERT` tell a repeat from a new item.
    pub replies_tell_repeats: bool,
    pub texts: Texts,
    pub events: Events,
}

type Words<'a, 'b> = &'b [&'a [u8]];

/// Both functions take the words after the key and return their strict form. `reserve` takes the
/// key too.
#[derive(Clone, Copy)]
pub struct Respell {
    pub reserve: for<'a, 'b> fn(&'a [u8], Words<'a, 'b>) -> Vec<&'a [u8]>,
    pub insert: for<'a, 'b> fn(Words<'a, 'b>) -> Vec<&'a [u8]>,
}

type Rescue = fn(&mut (dyn FilterValue + 'static), &[u8]) -> std::result::Result<Outcome, Refusal>;

pub struct Admission {
    /// Whether a filter that has no room for one item has none for the rest of the list either.
    pub full_ends_a_list: bool,
    /// How many tables a filter in RedisBloom's format may have before it refuses adds.
    pub table_limit: Option<&'static Setting>,
    /// Stores an item that found the filter full although the primary or the AOF had accepted it,
    /// or refuses it again.
    pub rescue: Rescue,
}

impl Admission {
    pub const DEFAULT: Self =
        Self { full_ends_a_list: true, table_limit: None, rescue: |_, _| Err(Refusal::Full) };
}

#[derive(Clone, Copy)]
pub struct Clock {
    /// Returns the time at which the command's adds happen, in Unix milliseconds.
    pub time_of_add: fn(&Call, &Options) -> Result<u64>,
    /// Returns when the filter will have forgotten everything, given the present time.
    pub forgets_all_at: fn(&(dyn FilterValue + 'static), u64) -> u64,
}

/// A family's error texts. Those that RedisBloom has are kept exactly, because clients match them.
pub struct Texts {
    pub full: &'static str,
    pub failed_growth: &'static str,
    pub no_key_to_delete_from: &'static str,
    /// The error for an impossible iterator, in a family that checks the iterator before the key.
    pub invalid_iterator: Option<&'static str>,
    pub iterator_not_numeric: &'static str,
    pub dump_ends_with_nil: bool,
    pub header_for_existing_key: &'static str,
    /// Makes the error for a bad header from its cause and from whether it has the right length.
    pub bad_header: fn(&dyn Display, bool) -> Error,
    /// One error for every fault of a data chunk, in a family that does not tell them apart.
    pub bad_chunk: Option<&'static str>,
}

impl Texts {
    pub const BAD_DATA: &str = "ERR received bad data";
    pub const CHANGED_DURING_DUMP: &str = "ERR the filter changed during the dump; start again \
        from iterator 0, and dump a COPY if the filter is busy";
    pub const DEFAULT: Self = Self {
        full: "ERR filter is full",
        failed_growth: "ERR Insufficient memory",
        no_key_to_delete_from: "ERR not found",
        invalid_iterator: None,
        iterator_not_numeric: "ERR Second argument must be numeric",
        dump_ends_with_nil: false,
        header_for_existing_key: "ERR item exists",
        bad_header: |cause, _| format!("{}: {cause}", Self::BAD_DATA).into(),
        bad_chunk: None,
    };
}

/// The names of a family's keyspace events.
pub struct Events {
    pub reserve: &'static CStr,
    pub add: &'static CStr,
    pub grow: &'static CStr,
    pub full: &'static CStr,
    pub del: &'static CStr,
    pub reset: &'static CStr,
    pub loadchunk: &'static CStr,
}

macro_rules! events {
    ($family:literal) => {{
        use $crate::server::event;
        $crate::verbs::dialect::Events {
            reserve: event!($family, ".reserve"),
            add: event!($family, ".add"),
            grow: event!($family, ".grow"),
            full: event!($family, ".full"),
            del: event!($family, ".del"),
            reset: event!($family, ".reset"),
            loadchunk: event!($family, ".loadchunk"),
        }
    }};
}
pub(crate) use events;

/// A filter about to be created.
pub struct Design {
    pub skeleton: std::result::Result<Box<dyn FilterValue>, Refusal>,
    /// The words after `RESERVE key` that create the same filter on a server with any settings.
    pub terms: ArrayVec<Term, MAX_TERMS>,
}

impl Design {
    #[inline]
    pub fn new<F: FilterValue>(
        skeleton: std::result::Result<F, Refusal>,
        positional: &[Term],
    ) -> Self {
        let skeleton = skeleton.and_then(boxed).map(|it| it as _);
        let mut terms = ArrayVec::new();
        positional.iter().for_each(|&term| terms.push(term));
        Self { skeleton, terms }
    }

    #[inline]
    pub fn with(mut self, option: Opt, value: Term) -> Self {
        self.terms.push(Term::Keyword(option.keyword()));
        self.terms.push(value);
        self
    }

    /// Names the seed and the format. A creation that arrives from a primary or an AOF without a
    /// format is RedisBloom's.
    #[inline]
    pub fn native(self, format: Format, seed: u64) -> Self {
        self.with(Opt::Seed, Term::Number(seed)).with(Opt::Format, Term::Keyword(format.keyword()))
    }
}
