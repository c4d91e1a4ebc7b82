//! The values of options.

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::sizing::MAX_RATE;
use encoding_rs::Encoding;

use super::opt::Opt;
use super::syntax::Rules;
use crate::server::{Result, number, quoted};

pub const MAX_EXPANSION: u64 = 32768;

pub fn rate(word: &[u8], rules: Rules) -> Result<f64> {
    match number::double(word).ok_or(rules.wording.rate_not_numeric)? {
        rate if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_RATE)),
        _ => Err(rules.wording.rate_out_of_range.into()),
    }
}

pub fn capacity(word: &[u8], rules: Rules) -> Result<u64> {
    if rules.wording.takes_auto_capacity && word.eq_ignore_ascii_case(b"AUTO") {
        return Ok(0);
    }
    let capacity = number::integer(word).ok_or(rules.wording.capacity_not_numeric)?.max(0) as u64;
    match rules.wording.options_bound_capacity || (1..=rules.max_capacity()).contains(&capacity) {
        true => Ok(capacity),
        false => Err(rules.capacity_out_of_range()),
    }
}

pub fn whole_number(option: Opt, word: &[u8], low: u64, high: u64) -> Result<u64> {
    let parsed = number::integer(word).and_then(|number| u64::try_from(number).ok());
    parsed.filter(|number| (low..=high).contains(number)).ok_or_else(|| {
        let keyword = option.keyword();
        format!("ERR {keyword} must be a whole number in the range [{low}, {high}]").into()
    })
}

/// Reads the number of an option that RedisBloom has too. Its older releases took any number, so
/// one from a primary or an AOF becomes the nearest that can be stored, up to `widest`.
pub fn redisblooms_number(
    option: Opt,
    word: &[u8],
    (low, high): (u64, u64),
    widest: u64,
    rules: Rules,
) -> Result<u64> {
    match number::integer(word).map(|number| number as u64) {
        Some(number) if rules.upstream => Ok(number.clamp(low, widest)),
        Some(number) if (low..=high).contains(&number) => Ok(number),
        parsed => Err((rules.wording.bad_number)(option, parsed.map(|_| (low, high))).into()),
    }
}

pub fn encoding(label: &[u8]) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label).ok_or_else(|| {
        let label = quoted(label);
        format!("ERR unknown ENCODING {label}; use a label such as utf-16le, gbk or windows-1252")
            .into()
    })
}

pub fn hashing(name: &[u8]) -> Result<Hashing> {
    let unknown = || format!("ERR unknown hashing {}; use a name such as xxh3-64:0", quoted(name));
    Ok(Hashing::parse(name).ok_or_else(unknown)?)
}
