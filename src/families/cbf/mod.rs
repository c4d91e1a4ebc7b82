//! The `CBF` family: counting filters. All of its commands are shared ones.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::counting::{Counting, FAMILY};

use crate::server::Term::{Number, Rate};
use crate::server::{Declaration, Result};
use crate::verbs::dialect::{Admission, Design, Texts, events};
use crate::verbs::options::{Opt, Options, Rules, Syntax};
use crate::verbs::table::ONLY_KEY;
use crate::verbs::{Dialect, read};

pub(crate) fn declare() -> Declaration {
    let mut d = DIALECT.declare("bloom");
    d.filter_type::<Counting>();
    DIALECT.declare_adds(&mut d);
    DIALECT.declare_deletion(&mut d);
    d.report("info", ONLY_KEY, DIALECT.runs(read::stats), "The same as STATS");
    d
}

pub static DIALECT: Dialect = Dialect {
    family: FAMILY,
    reserve: Syntax::plain(&[Opt::Error, Opt::Capacity], &[Opt::Ttl, Opt::Seed, Opt::Format]),
    insert: Syntax::plain(&[], &[Opt::NoCreate]),
    respell: None,
    check: |options, _| options.require_v1(),
    design,
    capacity_for: |_, items| items,
    // An AOF from a version whose counters stuck at 15 may delete an item more often than it was
    // added. That server then counted fewer items than this one, and accepted adds that must not
    // be lost.
    admission: Admission {
        rescue: |filter, item| filter.downcast_mut::<Counting>().expect("counting").overfill(item),
        ..Admission::DEFAULT
    },
    clock: None,
    add_command: ("CBF.MADD", &[]),
    replies_tell_repeats: true,
    texts: Texts::DEFAULT,
    events: events!("counting"),
};

/// Returns `None` unless the rate and the capacity are given. The filter cannot grow, so no default
/// could suit.
fn design(options: &Options, _: Rules) -> Result<Option<Design>> {
    let seed = options.seed.unwrap_or(0);
    Ok(options.error.zip(options.capacity).map(|(error, capacity)| {
        let positional = [Rate(error), Number(capacity)];
        Design::new(Counting::skeleton(error, capacity, seed), &positional).native(Format::V1, seed)
    }))
}
