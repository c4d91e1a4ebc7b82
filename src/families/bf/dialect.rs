//! How `BF` filters are asked for, made, and described to replicas.

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::sizing::MAX_RATE;
use bloomline_core::codec::format::Format;
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, FAMILY, Layered, Settings};
use bloomline_core::filter::{FilterValue, Outcome};

use crate::server::Result;
use crate::server::Term::{Keyword, Number, Rate};
use crate::server::settings::{Setting, Type};
use crate::verbs::dialect::{Admission, Design, Respell, Texts, events};
use crate::verbs::options::{FormatChoice, MAX_EXPANSION, Opt, Options, Rules, Syntax, Wording};
use crate::verbs::{Dialect, defaults, lax};

pub static EXPANSION: Setting =
    Setting::new("bf-expansion-factor", 2, Type::Integer(0, MAX_EXPANSION));

/// What RedisBloom stores for a non-scaling filter, and what a filter that must grow falls back on.
pub const DEFAULT_EXPANSION: u16 = 2;
/// Follows `NONSCALING` for a filter that stores an expansion of 0. RedisBloom skips it, where its
/// older releases would refuse `EXPANSION 0`.
const NO_EXPANSION: &str = "0";

pub static DIALECT: Dialect = Dialect {
    family: FAMILY,
    reserve: Syntax {
        skips_numbers: true,
        ..Syntax::plain(
            &[Opt::Error, Opt::Capacity],
            &[Opt::Expansion, Opt::NonScaling, Opt::Ttl, Opt::Seed, Opt::Format],
        )
    },
    insert: Syntax {
        aliases: &[("NOSCALING", Opt::NonScaling)],
        wording: &Wording {
            unknown_option: Some("Unknown argument received"),
            missing_expansion: None,
            rate_not_numeric: "Bad error rate",
            rate_out_of_range: "Bad error rate",
            capacity_not_numeric: "Bad capacity",
            capacity_out_of_range: |_| "Bad capacity".to_owned(),
            bad_number: |_, _| "Bad expansion".to_owned(),
            ..Wording::PLAIN
        },
        ..Syntax::plain(
            &[],
            &[
                Opt::Capacity,
                Opt::Error,
                Opt::Expansion,
                Opt::NoCreate,
                Opt::NonScaling,
                Opt::Ttl,
                Opt::Seed,
                Opt::Format,
            ],
        )
    },
    respell: Some(Respell { reserve: respell_reserve, insert: respell_insert }),
    check: |request, _| request.format(false).map(drop),
    design,
    capacity_for: |_, items| items.max(defaults::INITIAL_SIZE.get()),
    admission: Admission { rescue, ..Admission::DEFAULT },
    clock: None,
    add_command: ("BF.MADD", &[]),
    replies_tell_repeats: true,
    texts: Texts {
        full: "ERR non scaling filter is full",
        failed_growth: "ERR problem inserting into filter",
        iterator_not_numeric: "Second argument must be numeric",
        header_for_existing_key: Texts::BAD_DATA,
        bad_header: |_, _| Texts::BAD_DATA.into(),
        ..Texts::DEFAULT
    },
    events: events!("bloom"),
};

fn respell_reserve<'a>(key: &'a [u8], words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    if let [error, capacity, fixed @ b"NONSCALING", last] = *words
        && last == NO_EXPANSION.as_bytes()
    {
        return vec![error, capacity, fixed, Opt::Expansion.keyword().as_bytes(), last];
    }
    // A key named `expansion` is only a name: a rate is no value for that option.
    let key = Some(key).filter(|key| !Opt::Expansion.is_spelled(key));
    lax::reserve(key, words, 2, &[Opt::Expansion, Opt::NonScaling])
}

fn respell_insert<'a>(words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    // With this setting RedisBloom makes no filter that scales, whatever the command says.
    let implied = (EXPANSION.get() == 0).then_some(Opt::NonScaling);
    lax::insert(words, implied, |word| match word.get(2) {
        Some(b'c' | b'C') => Opt::NoCreate,
        _ => Opt::NonScaling,
    })
}

/// RedisBloom 2 took rates above the highest, and nothing in its commands tells it from a release
/// that lowers them as we do. Its filter then takes items that find ours full.
fn rescue(
    filter: &mut (dyn FilterValue + 'static),
    item: &[u8],
) -> std::result::Result<Outcome, Refusal> {
    let classic = filter.downcast_mut::<ClassicBloom>();
    classic.filter(|it| it.settings().error == MAX_RATE).ok_or(Refusal::Full)?.overfill(item)
}

pub fn settings_of(request: &Options, rules: Rules) -> Result<Settings> {
    let expansion = request.expansion.unwrap_or(EXPANSION.get() as u16);
    Ok(Settings {
        error: request.error.unwrap_or(defaults::ERROR_RATE.rate()),
        capacity: request.capacity_or(&defaults::INITIAL_SIZE, rules)?,
        expansion: if request.non_scaling { 0 } else { expansion },
        seed: request.seed.unwrap_or(0),
    })
}

fn design(request: &Options, rules: Rules) -> Result<Option<Design>> {
    let settings @ Settings { error, capacity, expansion, seed } = settings_of(request, rules)?;
    let positional = [Rate(error), Number(capacity)];
    let format = match request.format(false)? {
        FormatChoice::Exactly(format) => format,
        FormatChoice::Native => Format::V1,
        // Bloomline names the format of every native creation that it propagates.
        FormatChoice::Open if rules.upstream => Format::RedisBloom,
        FormatChoice::Open => defaults::format(),
    };
    match format {
        Format::V2 => return Err("ERR this family has no format V2".into()),
        Format::V1 => {
            let design = Design::new(Bloom::skeleton(settings), &positional);
            let design = design.with(Opt::Expansion, Number(expansion.into()));
            return Ok(Some(design.native(format, seed)));
        }
        Format::RedisBloom => {}
    }
    // RedisBloom's `RESERVE`, as which this is propagated, refuses an expansion beside `NONSCALING`.
    let unused_expansion = request.expansion.filter(|&factor| factor == 0 || rules.upstream);
    let stored = if request.non_scaling { unused_expansion } else { Some(expansion) };
    let skeleton =
        ClassicBloom::skeleton(error, capacity, stored.unwrap_or(DEFAULT_EXPANSION), expansion > 0);
    let mut design = Design::new(skeleton, &positional);
    design.terms.extend((expansion == 0).then(|| Keyword(Opt::NonScaling.keyword())));
    match stored {
        Some(0) => design.terms.push(Keyword(NO_EXPANSION)),
        Some(expansion) => design = design.with(Opt::Expansion, Number(expansion.into())),
        None => {}
    }
    Ok(Some(design))
}
