//! The `WBF` family: window filters, and how their adds deal with time.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::window::{FAMILY, Window};

use crate::server::Access::{Insert, Read};
use crate::server::Term::{Number, Rate};
use crate::server::{Call, Declaration, Result};
use crate::verbs::dialect::{Admission, Clock, Design, Texts, events};
use crate::verbs::options::{Opt, Options, Rules, Syntax};
use crate::verbs::table::ONLY_KEY;
use crate::verbs::{Dialect, add, defaults, read};

/// How far a client's clock may run ahead of the server's.
const TOLERATED_SKEW_MS: u64 = 5000;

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
    reserve: Syntax::plain(
        &[Opt::Error, Opt::Capacity, Opt::Window],
        &[Opt::Ttl, Opt::Seed, Opt::Format],
    ),
    insert: Syntax::plain(
        &[],
        &[
            Opt::Window,
            Opt::Capacity,
            Opt::Error,
            Opt::NoCreate,
            Opt::Nx,
            Opt::At,
            Opt::Ttl,
            Opt::Seed,
            Opt::Format,
        ],
    ),
    respell: None,
    check,
    design,
    // A capacity is for a whole window, and these items all fall into one quarter of it.
    capacity_for: |_, items| (4 * items).max(defaults::INITIAL_SIZE.get()),
    admission: Admission::DEFAULT,
    clock: Some(Clock {
        time_of_add,
        forgets_all_at: |filter, now| {
            filter.downcast::<Window>().expect("a window").forgets_all_at(now)
        },
    }),
    add_command: ("WBF.INSERT", &["ITEMS"]),
    replies_tell_repeats: true,
    texts: Texts::DEFAULT,
    events: events!("window"),
};

fn check(request: &Options, _: Rules) -> Result {
    if request.ttl_seconds.is_some() {
        return Err("ERR a window filter takes no TTL: WBF.INSERT gives a new key the expiry at \
            which it has forgotten everything"
            .into());
    }
    request.require_v1()
}

fn design(request: &Options, rules: Rules) -> Result<Option<Design>> {
    let Some(seconds) = request.window else { return Ok(None) };
    let error = request.error.unwrap_or(defaults::ERROR_RATE.rate());
    let capacity = request.capacity_or(&defaults::INITIAL_SIZE, rules)?;
    let seed = request.seed.unwrap_or(0);
    let skeleton = Ok(Window::skeleton(error, capacity, seconds, seed));
    let positional = [Rate(error), Number(capacity), Number(seconds.into())];
    Ok(Some(Design::new(skeleton, &positional).native(Format::V1, seed)))
}

/// Unix milliseconds. A primary's time stands whatever this server's clock says.
fn time_of_add(call: &Call, request: &Options) -> Result<u64> {
    let now = call.now();
    match request.at {
        Some(at) if call.is_upstream() => Ok(at),
        Some(at) if at > now + TOLERATED_SKEW_MS => Err(format!(
            "ERR AT is {} ms in the future; it takes a past Unix time in milliseconds",
            at - now
        )
        .into()),
        at => Ok(at.map_or(now, |at| at.min(now))),
    }
}
