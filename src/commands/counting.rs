//! The `CBF` family: how its filters are made. All of its commands are shared ones.

use super::options::{Opt, Request, Rules, Syntax, Wording};
use super::{Design, Dialect, Events, rate_word};
use crate::server::Result;
use bloomline_core::filter::counting::Counting;
use bloomline_core::format::Family;

pub(super) static DIALECT: Dialect = Dialect {
    family: Family::Counting,
    reserve: Syntax {
        positional: &[Opt::Error, Opt::Capacity],
        options: &[Opt::Ttl, Opt::Seed, Opt::Format],
        wording: Wording::Plain,
    },
    insert: Syntax { positional: &[], options: &[Opt::NoCreate], wording: Wording::Plain },
    check: |request, _| request.require_native(),
    design,
    capacity_for: |_, items| items,
    add_command: ("CBF.MADD", &[]),
    replies_tell_repeats: true,
    events: Events {
        reserve: c"counting.reserve",
        add: c"counting.add",
        reset: c"counting.reset",
        loadchunk: c"counting.loadchunk",
    },
};

/// The filter cannot grow, so no default could suit.
fn design(request: &Request, _: Rules) -> Result<Option<Design>> {
    let seed = request.seed.unwrap_or(0);
    Ok(request.error.zip(request.capacity).map(|(error, capacity)| {
        let positional = [rate_word(error), capacity.to_string()];
        Design::new(Counting::skeleton(error, capacity, seed), &positional).native(seed)
    }))
}
