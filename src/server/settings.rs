//! The module's settings, their ranges and their spellings.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{number, quoted};
use bloomline_core::filter::sizing::HIGHEST_RATE;

pub const MOST_EXPANSION: u64 = 32768;
const MOST_CAPACITY: u64 = 1 << 40;

pub static BF_ERROR_RATE: Setting =
    Setting::new("bf-error-rate", 0.01f64.to_bits(), Type::Rate).also("ERROR_RATE");
pub static BF_INITIAL_SIZE: Setting =
    Setting::new("bf-initial-size", 100, Type::Integer(1, 1 << 30)).also("INITIAL_SIZE");
pub static BF_EXPANSION: Setting =
    Setting::new("bf-expansion-factor", 2, Type::Integer(0, MOST_EXPANSION));
pub static BF_FORMAT: Setting = Setting::new("bf-format", Format::V1 as u64, Type::Format);
pub static MAX_CAPACITY: Setting =
    Setting::new("bf-max-capacity", 1 << 30, Type::Integer(1, MOST_CAPACITY));
pub static MAX_FILTER_BYTES: Setting = Setting::new("bf-max-filter-bytes", 4 << 30, Type::Bytes);
pub static MAX_BULK_BYTES: Setting = Setting::new("bf-max-bulk-bytes", 200 << 20, Type::Bytes);
pub static CF_ERROR_RATE: Setting = Setting::new("cf-error-rate", 0, Type::OptionalRate);
pub static CF_INITIAL_SIZE: Setting =
    Setting::new("cf-initial-size", 1024, Type::Integer(2, 1 << 30));
pub static CF_BUCKET_SIZE: Setting = Setting::new("cf-bucket-size", 2, Type::Integer(1, 255));
pub static CF_MAX_ITERATIONS: Setting =
    Setting::new("cf-max-iterations", 20, Type::Integer(1, 65535));
pub static CF_EXPANSION: Setting =
    Setting::new("cf-expansion-factor", 1, Type::Integer(0, MOST_EXPANSION));
pub static CF_MAX_EXPANSIONS: Setting =
    Setting::new("cf-max-expansions", 32, Type::Integer(1, 65536)).also("CF_MAX_EXPANSIONS");

pub(super) static ALL: [&Setting; 13] = [
    &BF_ERROR_RATE,
    &BF_INITIAL_SIZE,
    &BF_EXPANSION,
    &BF_FORMAT,
    &MAX_CAPACITY,
    &MAX_FILTER_BYTES,
    &MAX_BULK_BYTES,
    &CF_ERROR_RATE,
    &CF_INITIAL_SIZE,
    &CF_BUCKET_SIZE,
    &CF_MAX_ITERATIONS,
    &CF_EXPANSION,
    &CF_MAX_EXPANSIONS,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    V1,
    RedisBloom,
}

impl Format {
    const ALL: [Self; 2] = [Self::V1, Self::RedisBloom];

    pub fn name(self) -> &'static str {
        ["v1", "redisbloom"][self as usize]
    }

    pub fn parse(word: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|format| word.eq_ignore_ascii_case(format.name().as_bytes()))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Type {
    Integer(u64, u64),
    /// An integer that may carry a unit, as `maxmemory` does.
    Bytes,
    Rate,
    /// A rate, or 0 for none.
    OptionalRate,
    Format,
}

pub struct Setting {
    pub(super) name: &'static str,
    /// RedisBloom's older name for the load argument.
    alias: Option<&'static str>,
    pub(super) kind: Type,
    pub(super) default: u64,
    /// A rate is kept as its bits.
    value: AtomicU64,
}

impl Setting {
    const fn new(name: &'static str, default: u64, kind: Type) -> Self {
        Self { name, alias: None, kind, default, value: AtomicU64::new(default) }
    }

    const fn also(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    pub fn rate(&self) -> f64 {
        f64::from_bits(self.get())
    }

    pub fn format(&self) -> Format {
        Format::ALL[self.get() as usize]
    }

    /// The range of a setting that is a whole number.
    pub fn range(&self) -> Option<(u64, u64)> {
        match self.kind {
            Type::Integer(low, high) => Some((low, high)),
            Type::Bytes => Some((1, i64::MAX as u64)),
            Type::Rate | Type::OptionalRate | Type::Format => None,
        }
    }

    pub(super) fn store(&self, value: u64) {
        self.value.store(value, Relaxed);
    }

    pub(super) fn text(&self) -> String {
        match self.kind {
            Type::Integer(..) | Type::Bytes => self.get().to_string(),
            Type::Rate | Type::OptionalRate => self.rate().to_string(),
            Type::Format => self.format().name().to_owned(),
        }
    }

    pub(super) fn set_text(&self, word: &[u8]) -> Result<(), String> {
        let in_range = |value: &u64| self.range().is_some_and(|it| (it.0..=it.1).contains(value));
        let value = match self.kind {
            Type::Integer(..) => number::integer(word).map(|n| n as u64).filter(in_range),
            Type::Bytes => bytes_with_unit(word).filter(in_range),
            Type::OptionalRate if number::double(word) == Some(0.0) => Some(0),
            Type::Rate | Type::OptionalRate => number::double(word)
                .filter(|&rate| rate > 0.0 && rate < 1.0)
                .map(|rate| rate.min(HIGHEST_RATE).to_bits()),
            Type::Format => Format::parse(word).map(|format| format as u64),
        };
        let allowed = || match (self.range(), self.kind) {
            (Some((low, high)), _) => format!("in the range [{low}, {high}]"),
            (_, Type::Format) => "v1 or redisbloom".to_owned(),
            (_, Type::OptionalRate) => "in the range [0.000000, 1.000000)".to_owned(),
            _ => "in the range (0.000000, 1.000000)".to_owned(),
        };
        self.store(
            value.ok_or_else(|| format!("Value for `{}` must be {}", self.name, allowed()))?,
        );
        Ok(())
    }
}

fn bytes_with_unit(word: &[u8]) -> Option<u64> {
    let (digits, unit) = word.split_at(word.iter().take_while(|it| it.is_ascii_digit()).count());
    let unit = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    (number::integer(digits)? as u64).checked_mul(unit)
}

/// The one rule that joins two settings.
pub(super) fn check_together() -> Result<(), String> {
    let least = 2 * CF_BUCKET_SIZE.get();
    match CF_INITIAL_SIZE.get() >= least {
        true => Ok(()),
        false => {
            Err(format!("Value for `cf-initial-size` must be in the range [{least}, 1073741824]"))
        }
    }
}

/// Applies the name and value pairs that follow `loadmodule`.
pub(super) fn apply_load_arguments(words: &[&[u8]]) -> Result<(), String> {
    let (pairs, []) = words.as_chunks() else {
        return Err("load arguments must be pairs of a name and a value".to_owned());
    };
    for [name, value] in pairs {
        let is_named = |setting: &&&Setting| {
            let mut names = [setting.name].into_iter().chain(setting.alias);
            names.any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
        };
        let unknown = || format!("unknown load argument {}", quoted(name));
        ALL.iter().find(is_named).ok_or_else(unknown)?.set_text(value)?;
    }
    check_together()
}
