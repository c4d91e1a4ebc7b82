//! Settings: their ranges and their spellings. Each is declared where it is used.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bloomline_core::base::sizing::MAX_RATE;

use super::error::quoted;
use super::log::log;
use super::number;

#[derive(Clone, Copy)]
pub enum Type {
    Integer(u64, u64),
    /// An integer that may carry a unit, as `maxmemory` does.
    Bytes,
    Rate,
    /// A rate, or 0 for none.
    OptionalRate,
    /// The index of one of these words.
    Choice(&'static [&'static str]),
}

type Rule = fn() -> Result<(), String>;

pub struct Setting {
    pub(super) name: &'static str,
    /// RedisBloom's older name for the load argument.
    alias: Option<&'static str>,
    pub(super) kind: Type,
    pub(super) default: u64,
    /// Runs after all settings have been set. It checks this one against the others, or puts it
    /// into effect.
    pub(super) rule: Option<Rule>,
    /// A rate is kept as its bits.
    value: AtomicU64,
}

impl Setting {
    pub const fn new(name: &'static str, default: u64, kind: Type) -> Self {
        Self { name, alias: None, kind, default, rule: None, value: AtomicU64::new(default) }
    }

    pub const fn also(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub const fn with_rule(self, rule: Rule) -> Self {
        Self { rule: Some(rule), ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    pub fn rate(&self) -> f64 {
        f64::from_bits(self.get())
    }

    /// Returns the range of a setting that is a whole number.
    pub fn range(&self) -> Option<(u64, u64)> {
        match self.kind {
            Type::Integer(low, high) => Some((low, high)),
            Type::Bytes => Some((1, i64::MAX as u64)),
            Type::Rate | Type::OptionalRate | Type::Choice(_) => None,
        }
    }

    pub(super) fn check_rule(&self) -> Result<(), String> {
        self.rule.map_or(Ok(()), |rule| rule())
    }

    pub(super) fn store(&self, value: u64) {
        self.value.store(value, Relaxed);
    }

    pub(super) fn text(&self) -> String {
        match self.kind {
            Type::Integer(..) | Type::Bytes => self.get().to_string(),
            Type::Rate | Type::OptionalRate => self.rate().to_string(),
            Type::Choice(words) => words[self.get() as usize].to_owned(),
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
                .map(|rate| rate.min(MAX_RATE).to_bits()),
            Type::Choice(words) => (0..)
                .zip(words)
                .find(|(_, it)| word.eq_ignore_ascii_case(it.as_bytes()))
                .map(|(index, _)| index),
        };
        let allowed = || match (self.range(), self.kind) {
            (Some((low, high)), _) => format!("in the range [{low}, {high}]"),
            (_, Type::Choice(words)) => words.join(" or "),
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

/// Applies the name and value pairs that follow `loadmodule`.
pub(super) fn apply_load_arguments(all: &[&Setting], words: &[&[u8]]) -> Result<(), String> {
    let (pairs, []) = words.as_chunks() else {
        return Err("load arguments must be pairs of a name and a value".to_owned());
    };
    let configured: Vec<_> = all.iter().map(|setting| (setting.get(), setting.text())).collect();
    for [name, value] in pairs {
        let is_named = |setting: &&&Setting| {
            let mut names = [setting.name].into_iter().chain(setting.alias);
            names.any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
        };
        let unknown = || format!("unknown load argument {}", quoted(name));
        all.iter().find(is_named).ok_or_else(unknown)?.set_text(value)?;
    }
    for (setting, (value, text)) in all.iter().zip(configured) {
        if value != setting.default && value != setting.get() {
            let (name, argument) = (setting.name, setting.text());
            log(&format!(
                "the configuration sets {name} to {text}, but the load argument {argument} wins; \
                 remove one of them"
            ));
        }
    }
    all.iter().try_for_each(|setting| setting.check_rule())
}
