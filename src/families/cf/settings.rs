//! The server settings of the `CF` family.

use bloomline_core::base::sizing::DEFAULT_RATE;

use crate::server::settings::{Setting, Type};
use crate::verbs::options::MAX_EXPANSION;

const MAX_INITIAL_SIZE: u64 = 1 << 30;
const REDISBLOOM_INITIAL_SIZE: u64 = 1024;
const REDISBLOOM_EXPANSION: u64 = 1;
const NATIVE_EXPANSION: u64 = 2;

static ERROR_RATE: Setting = Setting::new("cf-error-rate", 0, Type::OptionalRate);
pub static INITIAL_SIZE: Setting =
    Setting::new("cf-initial-size", REDISBLOOM_INITIAL_SIZE, Type::Integer(2, MAX_INITIAL_SIZE))
        .with_rule(holds_two_buckets);
pub static EXPANSION: Setting =
    Setting::new("cf-expansion-factor", REDISBLOOM_EXPANSION, Type::Integer(0, MAX_EXPANSION));

// These three apply only to filters in RedisBloom's format.
pub static BUCKET_SIZE: Setting =
    Setting::new("cf-bucket-size", 2, Type::Integer(1, 255)).with_rule(holds_two_buckets);
pub static MAX_ITERATIONS: Setting = Setting::new("cf-max-iterations", 20, Type::Integer(1, 65535));
pub static MAX_EXPANSIONS: Setting =
    Setting::new("cf-max-expansions", 32, Type::Integer(1, 65536)).also("CF_MAX_EXPANSIONS");

pub static ALL: [&Setting; 6] =
    [&ERROR_RATE, &INITIAL_SIZE, &BUCKET_SIZE, &MAX_ITERATIONS, &EXPANSION, &MAX_EXPANSIONS];

/// Returns the error rate of a native filter that is created without `ERROR`.
pub fn native_error_rate() -> f64 {
    Some(ERROR_RATE.rate()).filter(|&rate| rate > 0.0).unwrap_or(DEFAULT_RATE)
}

/// Returns the expansion of a native filter that is created without `EXPANSION`. The setting's
/// default is RedisBloom's, with which a lookup would visit a table for every thousand items, so a
/// native filter doubles unless the setting has been changed.
pub fn native_expansion() -> u16 {
    match EXPANSION.get() {
        REDISBLOOM_EXPANSION => NATIVE_EXPANSION as u16,
        changed => changed as u16,
    }
}

/// Returns the capacity of a native filter that is created without one, given the setting's value.
/// At the setting's default a growing filter starts with half of it. It then takes no more memory
/// than RedisBloom's, whose fingerprints are shorter, and memory is most of what a new key costs.
pub fn native_initial_capacity(configured: u64, expansion: u16) -> u64 {
    match (configured, expansion) {
        (REDISBLOOM_INITIAL_SIZE, 1..) => REDISBLOOM_INITIAL_SIZE / 2,
        _ => configured,
    }
}

fn holds_two_buckets() -> Result<(), String> {
    let least = 2 * BUCKET_SIZE.get();
    if INITIAL_SIZE.get() >= least {
        return Ok(());
    }
    Err(format!("Value for `cf-initial-size` must be in the range [{least}, {MAX_INITIAL_SIZE}]"))
}
