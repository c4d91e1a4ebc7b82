//! Chooses the format and the size of a new `CF` filter from its options and the server's settings.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo};

use super::settings::{self, BUCKET_SIZE, EXPANSION, INITIAL_SIZE, MAX_ITERATIONS};
use crate::server::Result;
use crate::server::Term::{Number, Rate};
use crate::verbs::defaults;
use crate::verbs::dialect::Design;
use crate::verbs::options::{FormatChoice, MAX_EXPANSION, Opt, Options, Rules};

/// The formats that a cuckoo filter can have.
#[derive(Clone, Copy)]
enum CuckooFormat {
    RedisBloom,
    V1,
}

#[inline(always)]
fn choose_format(options: &Options, upstream: bool) -> Result<CuckooFormat> {
    Ok(match options.format(true)? {
        FormatChoice::Exactly(Format::V2) => {
            return Err("ERR a CF has no format V2; give FORMAT V1 or REDISBLOOM".into());
        }
        FormatChoice::Exactly(Format::V1) | FormatChoice::Native => CuckooFormat::V1,
        FormatChoice::Exactly(Format::RedisBloom) => CuckooFormat::RedisBloom,
        // Bloomline names the format of every native creation that it propagates.
        FormatChoice::Open if upstream => CuckooFormat::RedisBloom,
        FormatChoice::Open => match defaults::format() {
            Format::RedisBloom => CuckooFormat::RedisBloom,
            Format::V1 | Format::V2 => CuckooFormat::V1,
        },
    })
}

fn bucket_size(options: &Options) -> u8 {
    options.bucket_size.unwrap_or(BUCKET_SIZE.get() as u8)
}

/// Refuses options that contradict each other, and a capacity that the format cannot have.
pub fn check(options: &Options, rules: Rules) -> Result {
    // These checks depend on settings, which may differ from those that accepted the command.
    if rules.upstream {
        return Ok(());
    }
    let least = match choose_format(options, false)? {
        CuckooFormat::V1 => 1,
        CuckooFormat::RedisBloom => 2 * u64::from(bucket_size(options)),
    };
    match options.capacity {
        Some(capacity) if capacity < least && rules.wording.is_plain() => {
            Err(format!("ERR capacity must be at least {least}, twice cf-bucket-size").into())
        }
        Some(capacity) if !(least..=rules.max_capacity()).contains(&capacity) => {
            Err(rules.capacity_out_of_range())
        }
        _ => Ok(()),
    }
}

pub fn design(options: &Options, rules: Rules) -> Result<Option<Design>> {
    let capacity = options.capacity_or(&INITIAL_SIZE, rules)?;
    Ok(Some(match choose_format(options, rules.upstream)? {
        CuckooFormat::V1 => native_design(options, capacity),
        CuckooFormat::RedisBloom => redisbloom_design(options, capacity),
    }))
}

fn native_design(options: &Options, capacity: u64) -> Design {
    let error = options.error.unwrap_or_else(settings::native_error_rate);
    let expansion = options.expansion.unwrap_or_else(settings::native_expansion);
    let capacity =
        options.capacity.unwrap_or_else(|| settings::native_initial_capacity(capacity, expansion));
    let seed = options.seed.unwrap_or(0);
    Design::new(Cuckoo::skeleton(error, capacity, expansion, seed), &[Number(capacity)])
        .with(Opt::Error, Rate(error))
        .with(Opt::Expansion, Number(expansion.into()))
        .native(Format::V1, seed)
}

fn redisbloom_design(options: &Options, capacity: u64) -> Design {
    let bucket_size = bucket_size(options);
    let iterations = options.max_iterations.unwrap_or(MAX_ITERATIONS.get() as u16);
    let expansion = options.expansion.unwrap_or(EXPANSION.get() as u16).min(MAX_EXPANSION as u16);
    let skeleton = ClassicCuckoo::skeleton(capacity, bucket_size, iterations, expansion);
    Design::new(skeleton, &[Number(capacity)])
        .with(Opt::BucketSize, Number(bucket_size.into()))
        .with(Opt::MaxIterations, Number(iterations.into()))
        .with(Opt::Expansion, Number(expansion.into()))
}

/// Returns the capacity that takes `items` items at once. In RedisBloom's format a capacity is a
/// number of slots, and a table can refuse an item when only a third of them are taken.
pub fn capacity_for(options: &Options, items: u64) -> u64 {
    let capacity = match choose_format(options, false) {
        Ok(CuckooFormat::V1) | Err(_) => items,
        Ok(CuckooFormat::RedisBloom) => 3 * items,
    };
    capacity.max(INITIAL_SIZE.get())
}
