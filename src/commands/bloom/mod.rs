//! The `BF` family: how its filters are made, and the commands that only it has.

mod inspect;
mod merge;
mod rebuild;

pub use inspect::{PLAN, card, debug, info, plan};
pub use merge::merge;
pub use rebuild::{BEGIN_OPTIONS, rebuild};

use super::options::{Opt, Request, Rules, Syntax, Wording};
use super::{Design, Dialect, Events, rate_word};
use crate::server::Result;
use crate::server::settings::{self, Format};
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Mergeable, Settings};
use bloomline_core::format::{Family, Stored};

/// What RedisBloom stores for a non-scaling filter, and what a filter that must grow falls back on.
const USUAL_EXPANSION: u16 = 2;

pub(super) static DIALECT: Dialect = Dialect {
    family: Family::Bloom,
    reserve: Syntax {
        positional: &[Opt::Error, Opt::Capacity],
        options: &[Opt::Expansion, Opt::NonScaling, Opt::Ttl, Opt::Seed, Opt::Format],
        wording: Wording::Plain,
    },
    insert: Syntax {
        positional: &[],
        options: &[
            Opt::Capacity,
            Opt::Error,
            Opt::Expansion,
            Opt::NoCreate,
            Opt::NonScaling,
            Opt::Ttl,
            Opt::Seed,
            Opt::Format,
        ],
        wording: Wording::BloomInsert,
    },
    check: |request, _| request.format(false).map(drop),
    design,
    capacity_for: |_, items| items.max(settings::BF_INITIAL_SIZE.get()),
    add_command: ("BF.MADD", &[]),
    replies_tell_repeats: true,
    events: Events {
        reserve: c"bloom.reserve",
        add: c"bloom.add",
        reset: c"bloom.reset",
        loadchunk: c"bloom.loadchunk",
    },
};

fn settings_of(request: &Request, rules: Rules) -> Result<Settings> {
    let expansion = request.expansion.unwrap_or(settings::BF_EXPANSION.get() as u16);
    Ok(Settings {
        error: request.error.unwrap_or(settings::BF_ERROR_RATE.rate()),
        capacity: request.capacity_or(&settings::BF_INITIAL_SIZE, rules)?,
        expansion: if request.non_scaling { 0 } else { expansion },
        seed: request.seed.unwrap_or(0),
    })
}

fn design(request: &Request, rules: Rules) -> Result<Option<Design>> {
    let settings @ Settings { error, capacity, expansion, seed } = settings_of(request, rules)?;
    let positional = [rate_word(error), capacity.to_string()];
    // Bloomline names the format of every native creation that it propagates.
    let default = if rules.upstream { Format::RedisBloom } else { settings::BF_FORMAT.format() };
    if request.format(false)?.unwrap_or(default) == Format::V1 {
        let design = Design::new(Bloom::skeleton(settings), &positional);
        return Ok(Some(design.with(Opt::Expansion, expansion).native(seed)));
    }
    let stored = if request.non_scaling { request.expansion } else { Some(expansion) };
    let skeleton =
        ClassicBloom::skeleton(error, capacity, stored.unwrap_or(USUAL_EXPANSION), expansion > 0);
    let mut design = Design::new(skeleton, &positional);
    design.words.extend(request.non_scaling.then(|| Opt::NonScaling.keyword().to_owned()));
    Ok(Some(match stored {
        Some(expansion) => design.with(Opt::Expansion, expansion),
        None => design,
    }))
}

/// A filter of this family, in either format.
fn as_bloom(filter: &mut dyn Stored) -> &mut dyn Mergeable {
    match filter.kind().is_native() {
        true => filter.downcast_mut::<Bloom>().expect("a Bloom filter"),
        false => filter.downcast_mut::<ClassicBloom>().expect("a Bloom filter"),
    }
}
