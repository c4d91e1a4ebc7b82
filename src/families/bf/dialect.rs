//! The words of the `BF` commands that create and fill filters, and their error texts.

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::sizing::MAX_RATE;
use bloomline_core::filter::bloom::{ClassicBloom, FAMILY, Layered};
use bloomline_core::filter::{FilterValue, Outcome};

use super::design::{EXPANSION, NO_EXPANSION, capacity_for, check, design};
use crate::verbs::dialect::{Admission, Respell, Texts, events};
use crate::verbs::options::{Opt, Syntax, Wording};
use crate::verbs::{Dialect, lax};

pub static DIALECT: Dialect = Dialect {
    family: FAMILY,
    reserve: Syntax {
        skips_numbers: true,
        wording: &Wording::WITH_AUTO,
        ..Syntax::plain(
            &[Opt::Error, Opt::Capacity],
            &[Opt::Expansion, Opt::NonScaling, Opt::Ttl, Opt::Seed, Opt::Guard, Opt::Format],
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
            ..Wording::WITH_AUTO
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
                Opt::Guard,
                Opt::Format,
            ],
        )
    },
    respell: Some(Respell { reserve: respell_reserve, insert: respell_insert }),
    check,
    design,
    capacity_for,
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
fn rescue(filter: &mut (dyn FilterValue + 'static), item: &[u8]) -> Result<Outcome, Refusal> {
    let classic = filter.downcast_mut::<ClassicBloom>();
    classic.filter(|it| it.settings().error == MAX_RATE).ok_or(Refusal::Full)?.overfill(item)
}
