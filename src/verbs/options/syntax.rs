//! Which options a command takes, and in what words it refuses them.

use bloomline_core::base::sizing::MAX_STORED_CAPACITY;

use super::opt::Opt;
use crate::server::limits::MAX_CAPACITY;
use crate::server::{Call, Error};

pub struct Syntax<'a> {
    pub positional: &'a [Opt],
    pub options: &'a [Opt],
    /// The options that RedisBloom has in other commands, but not in this one.
    pub own_options: &'a [Opt],
    /// Other spellings that real clients send.
    pub aliases: &'a [(&'a str, Opt)],
    /// Whether a number that follows no keyword is skipped, as RedisBloom does.
    pub skips_numbers: bool,
    pub wording: &'static Wording,
}

impl<'a> Syntax<'a> {
    pub const fn plain(positional: &'a [Opt], options: &'a [Opt]) -> Self {
        let wording = &Wording::PLAIN;
        Self { positional, options, own_options: &[], aliases: &[], skips_numbers: false, wording }
    }
}

/// The error texts for bad options. RedisBloom's differ from command to command.
pub struct Wording {
    /// If given, this replaces the text that names the unknown word and lists the options.
    pub unknown_option: Option<&'static str>,
    /// If given, this replaces the server's text for a wrong number of arguments.
    pub missing_expansion: Option<&'static str>,
    pub rate_not_numeric: &'static str,
    pub rate_out_of_range: &'static str,
    pub capacity_not_numeric: &'static str,
    /// Makes the error from the largest capacity that is allowed.
    pub capacity_out_of_range: fn(u64) -> String,
    /// Makes the error for `EXPANSION`, `BUCKETSIZE` or `MAXITERATIONS`. It gets the allowed range
    /// if the word was a number at all.
    pub bad_number: fn(Opt, Option<(u64, u64)>) -> String,
    /// Whether the capacity's range depends on the other options, as in `CF.RESERVE`. The parser
    /// then checks that every option has a value, and leaves the capacity to the family.
    pub options_bound_capacity: bool,
    /// Whether the capacity may be `AUTO`, which is read as 0.
    pub takes_auto_capacity: bool,
}

impl Wording {
    pub const PLAIN: Self = Self {
        unknown_option: None,
        missing_expansion: Some("ERR no expansion"),
        rate_not_numeric: "ERR bad error rate",
        rate_out_of_range: "ERR error rate must be in the range (0.000000, 1.000000)",
        capacity_not_numeric: "ERR bad capacity",
        capacity_out_of_range: |most| format!("ERR capacity must be in the range [1, {most}]"),
        bad_number: |_, range| match range {
            None => "ERR bad expansion".to_owned(),
            Some((low, high)) => format!("ERR expansion must be in the range [{low}, {high}]"),
        },
        options_bound_capacity: false,
        takes_auto_capacity: false,
    };

    pub const WITH_AUTO: Self = Self { takes_auto_capacity: true, ..Self::PLAIN };

    pub fn is_plain(&self) -> bool {
        self.capacity_not_numeric == Self::PLAIN.capacity_not_numeric
    }
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub wording: &'static Wording,
    /// The command comes from a primary or an AOF, so this server's limits do not apply.
    pub upstream: bool,
}

impl Rules {
    pub(crate) fn of(call: &Call, syntax: &Syntax) -> Self {
        Self { wording: syntax.wording, upstream: call.is_upstream() }
    }

    pub fn max_capacity(self) -> u64 {
        if self.upstream { MAX_STORED_CAPACITY } else { MAX_CAPACITY.get() }
    }

    pub fn capacity_out_of_range(self) -> Error {
        (self.wording.capacity_out_of_range)(self.max_capacity()).into()
    }
}
