//! The `WBF` family: window filters.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::window::{FAMILY, MIN_V2_RATE, Window};

use crate::server::Access::{Insert, Read};
use crate::server::Term::{Number, Rate};
use crate::server::{Declaration, Result};
use crate::verbs::dialect::{Admission, Clock, Design, Texts, events};
use crate::verbs::options::{Opt, Options, Rules, Syntax, Wording};
use crate::verbs::sketch::window::time_of_add;
use crate::verbs::table::ONLY_KEY;
use crate::verbs::{Dialect, add, defaults, read};

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    let mut d = DIALECT.declare("bloom");
    d.filter_type::<Window>();
    DIALECT.declare_adds(&mut d);
    d.command("insert", Insert, &DIALECT.insert_params(), DIALECT.runs(add::insert), "Adds items, creating the filter if there is a WINDOW");
    d.report("info", ONLY_KEY, DIALECT.runs(read::stats), "The same as STATS");
    // Its answers change with time alone, which invalidates no cache.
    d.commands.iter_mut().filter(|it| it.access == Read).for_each(|it| it.cacheable = false);
    d
}

pub static DIALECT: Dialect = Dialect {
    family: FAMILY,
    // `TTL` is listed to be refused with its reason.
    reserve: Syntax {
        wording: &Wording::WITH_AUTO,
        ..Syntax::plain(
            &[Opt::Error, Opt::Capacity, Opt::Window],
            &[Opt::Ttl, Opt::Seed, Opt::Format],
        )
    },
    insert: Syntax {
        wording: &Wording::WITH_AUTO,
        ..Syntax::plain(
            &[],
            &[
                Opt::Window,
                Opt::Capacity,
                Opt::Error,
                Opt::NoCreate,
                Opt::Nx,
                Opt::Limit,
                Opt::At,
                Opt::Ttl,
                Opt::Seed,
                Opt::Format,
            ],
        )
    },
    respell: None,
    check,
    design,
    capacity_for,
    admission: Admission::DEFAULT,
    clock: Some(Clock {
        time_of_add: |call, options| time_of_add(call, options.at),
        forgets_all_at: |filter, now| {
            filter.downcast::<Window>().expect("a window").forgets_all_at(now)
        },
    }),
    add_command: ("WBF.INSERT", &["ITEMS"]),
    replies_tell_repeats: true,
    texts: Texts::DEFAULT,
    events: events!("window"),
};

fn check(options: &Options, rules: Rules) -> Result {
    if options.ttl_seconds.is_some() {
        return Err("ERR a window filter takes no TTL: WBF.INSERT gives a new key the expiry at \
            which it has forgotten everything"
            .into());
    }
    is_v2(options, rules.upstream).map(drop)
}

/// Returns whether a new filter has the format V2.
fn is_v2(options: &Options, upstream: bool) -> Result<bool> {
    let suits_v2 = options.error.unwrap_or(defaults::ERROR_RATE.rate()) >= MIN_V2_RATE;
    match options.format {
        Some(Format::RedisBloom) => options.require_v1().map(|()| false),
        Some(Format::V1) => Ok(false),
        Some(Format::V2) if suits_v2 || upstream => Ok(true),
        Some(Format::V2) => {
            Err(format!("ERR FORMAT V2 takes error rates from {MIN_V2_RATE:e} up; drop FORMAT V2")
                .into())
        }
        None => Ok(match defaults::format() {
            Format::V1 => false,
            Format::V2 | Format::RedisBloom => suits_v2 && !upstream,
        }),
    }
}

/// Returns the capacity of a filter that a bulk command creates for so many items. Only V1 needs one.
fn capacity_for(options: &Options, items: u64) -> u64 {
    // A capacity is for a whole window, and these items all fall into one quarter of it.
    let needed = if matches!(is_v2(options, false), Ok(true)) { 0 } else { 4 * items };
    needed.max(defaults::INITIAL_SIZE.get())
}

fn design(options: &Options, rules: Rules) -> Result<Option<Design>> {
    let Some(seconds) = options.window else { return Ok(None) };
    let error = options.error.unwrap_or(defaults::ERROR_RATE.rate());
    let capacity = options.capacity_or(&defaults::INITIAL_SIZE, rules)?;
    let seed = options.seed.unwrap_or(0);
    let (skeleton, format) = match is_v2(options, rules.upstream)? {
        true => (Window::v2(error, capacity, seconds, seed), Format::V2),
        false => (Ok(Window::skeleton(error, capacity, seconds, seed)), Format::V1),
    };
    let positional = [Rate(error), Number(capacity), Number(seconds.into())];
    Ok(Some(Design::new(skeleton, &positional).native(format, seed)))
}
