//! The `WBF` family: how its filters are made, and how its adds deal with time.

use super::options::{Opt, Request, Rules, Syntax, Wording};
use super::{Design, Dialect, Events, rate_word};
use crate::server::{Call, Key, Result, settings};
use bloomline_core::filter::Refusal;
use bloomline_core::filter::window::Window;
use bloomline_core::format::Family;

pub(super) static DIALECT: Dialect = Dialect {
    family: Family::Window,
    // `TTL` is listed to be refused with its reason.
    reserve: Syntax {
        positional: &[Opt::Error, Opt::Capacity, Opt::Window],
        options: &[Opt::Ttl, Opt::Seed, Opt::Format],
        wording: Wording::Plain,
    },
    insert: Syntax {
        positional: &[],
        options: &[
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
        wording: Wording::Plain,
    },
    check,
    design,
    // A capacity is for a whole window, and these items all fall into one quarter of it.
    capacity_for: |_, items| (4 * items).max(settings::BF_INITIAL_SIZE.get()),
    add_command: ("WBF.INSERT", &["ITEMS"]),
    replies_tell_repeats: true,
    events: Events {
        reserve: c"window.reserve",
        add: c"window.add",
        reset: c"window.reset",
        loadchunk: c"window.loadchunk",
    },
};

fn check(request: &Request, _: Rules) -> Result {
    if request.ttl_seconds.is_some() {
        return Err("ERR a window filter takes no TTL: WBF.INSERT gives a new key the expiry at \
            which it has forgotten everything"
            .into());
    }
    request.require_native()
}

fn design(request: &Request, rules: Rules) -> Result<Option<Design>> {
    let Some(seconds) = request.window else { return Ok(None) };
    let error = request.error.unwrap_or(settings::BF_ERROR_RATE.rate());
    let capacity = request.capacity_or(&settings::BF_INITIAL_SIZE, rules)?;
    let seed = request.seed.unwrap_or(0);
    let skeleton = Ok::<_, Refusal>(Window::skeleton(error, capacity, seconds, seed));
    let positional = [rate_word(error), capacity.to_string(), seconds.to_string()];
    Ok(Some(Design::new(skeleton, &positional).native(seed)))
}

/// Unix milliseconds. A primary's time stands whatever this server's clock says.
pub fn time_of_add(call: &Call, request: &Request) -> Result<u64> {
    let now = call.now();
    match request.at {
        Some(at) if at > now && !call.is_upstream() => Err(format!(
            "ERR AT is {} ms in the future; it takes a past Unix time in milliseconds",
            at - now
        )
        .into()),
        at => Ok(at.unwrap_or(now)),
    }
}

/// The key's new expiry after an add, if it needs one: the moment when it has forgotten everything.
/// Only a key that the add created or that has an expiry gets it, and it is never lowered.
pub fn raised_expiry(key: &mut Key, created: bool, time: u64) -> Option<u64> {
    let forgotten = key.filter().ok()?.downcast::<Window>()?.forgets_all_at(time);
    (created || key.expiry()? < forgotten).then_some(forgotten)
}
