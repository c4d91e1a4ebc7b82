//! `RESERVE`, `ADD`, `MADD` and `INSERT`, for every family.

use smallvec::{SmallVec, smallvec};

use super::options::{Request, Rules};
use super::target::Target;
use super::{Dialect, cuckoo, lax, refusal};
use crate::server::{Call, Limits, Result, Word};
use bloomline_core::filter::{Adding, Items, Outcome, Refusal};
use bloomline_core::format::Family;

pub fn reserve(call: &Call, dialect: &'static Dialect) -> Result {
    let syntax = dialect.reserve;
    let rules = Rules { wording: syntax.wording, upstream: call.is_upstream() };
    let mut words = call.args_from(2);
    if rules.upstream {
        words = lax::reserve(dialect.family, call.arg(1), &words).into();
    }
    let request = Request::parse(&words, syntax.positional, syntax.options, rules)?;
    (dialect.check)(&request, rules)?;

    let mut target = Target::open(call, dialect)?;
    if !target.is_missing() {
        target.filter()?;
        return Err("ERR item exists".into());
    }
    target.create(&request, rules)?;
    target.finish(false);
    call.reply().ok();
    Ok(())
}

/// What became of a list of items. It is shorter than the list if a full filter ended it.
pub struct Added {
    outcomes: SmallVec<[Outcome; 16]>,
    /// By index, ascending.
    refusals: Vec<(usize, Refusal)>,
}

impl Added {
    pub fn results(&self) -> impl ExactSizeIterator<Item = std::result::Result<Outcome, Refusal>> {
        let mut refusals = self.refusals.iter().peekable();
        self.outcomes.iter().enumerate().map(move |(index, &outcome)| {
            refusals.next_if(|(at, _)| *at == index).map_or(Ok(outcome), |&(_, why)| Err(why))
        })
    }
}

/// Adds items, and propagates what that changed.
pub fn add_items(
    call: &Call,
    dialect: &'static Dialect,
    request: &Request,
    items: Items,
) -> Result<Added> {
    let mut target = Target::for_adding(call, dialect, request, || None)?;
    let limits = Limits::of(call).with_extra_tables(cuckoo::TABLE_OVERSHOOT);
    let tell_repeats = dialect.replies_tell_repeats;
    let how = Adding { tell_repeats, ..target.adding(request.only_new, &limits) };
    let filter = target.filter()?;
    let is_native = filter.kind().is_native();
    if !is_native && cuckoo::is_at_table_limit(call, filter) {
        target.finish(false);
        return Err(refusal::of_add(dialect.family, Refusal::TooManyTables));
    }

    let mut added = Added { outcomes: smallvec![Outcome::Present; items.len()], refusals: vec![] };
    let mut done = 0;
    while let Err(refused) = filter.add(&items[done..], &how, &mut added.outcomes[done..]) {
        added.refusals.push((done + refused.at, refused.why));
        done += refused.at + 1;
        // A full cuckoo filter may still have room for the next item.
        if refused.why == Refusal::Full && dialect.family != Family::Cuckoo {
            added.outcomes.truncate(done);
            break;
        }
    }

    let changed = added.outcomes.iter().any(|outcome| outcome.changed_state());
    // A RedisBloom replica would drop a command with options that only Bloomline has.
    let has_own_options = || {
        let is_cuckoo_rate = request.error.is_some() && dialect.family == Family::Cuckoo;
        request.ttl_seconds.or(request.seed).is_some() || request.format.is_some() || is_cuckoo_rate
    };
    let is_portable = is_native || !has_own_options();
    if changed && added.refusals.is_empty() && !target.is_timed() && is_portable {
        call.replicate_verbatim();
    } else if changed {
        let (command, before_items) = dialect.add_command;
        let time = target.time_words();
        let options = time.iter().map(String::as_str).chain(before_items.iter().copied());
        let first_item = call.arity() - items.len();
        let stored = (first_item..).zip(&added.outcomes).filter(|(_, it)| it.changed_state());
        let stored = stored.map(|(index, _)| Word::Argument(index));
        call.replicate(command, options.map(Word::from).chain(stored));
    }
    target.finish(changed);
    Ok(added)
}

/// Adds the one item of the command.
pub fn add_one(call: &Call, dialect: &'static Dialect, only_new: bool) -> Result<Outcome> {
    // Most adds create nothing and involve no time, and [`add_items`] would double their cost.
    if dialect.family != Family::Window {
        let mut key = call.write_key(dialect.family)?;
        if let Ok(Some(filter)) = key.find()
            && !(dialect.family == Family::Cuckoo && cuckoo::is_at_table_limit(call, filter))
        {
            let tell_repeats = dialect.replies_tell_repeats;
            let how = Adding { now: 0, only_new, tell_repeats, budget: &Limits::of(call) };
            let mut outcome = [Outcome::Present];
            let added = filter.add(&[call.arg(2)], &how, &mut outcome);
            added.map_err(|refused| refusal::of_add(dialect.family, refused.why))?;
            if outcome[0].changed_state() {
                call.replicate_verbatim();
                key.close_changed(&[dialect.events.add]);
            }
            return Ok(outcome[0]);
        }
    }
    let request = Request { only_new, ..Request::default() };
    let added = add_items(call, dialect, &request, &[call.arg(2)])?;
    let result = added.results().next().expect("one item");
    result.map_err(|why| refusal::of_add(dialect.family, why))
}

/// Adds the items of an `INSERT`.
pub fn add_listed(call: &Call, dialect: &'static Dialect, only_new: bool) -> Result<Added> {
    let rules = Rules { wording: dialect.insert.wording, upstream: call.is_upstream() };
    let mut words = call.args_from(2);
    if rules.upstream {
        words = lax::insert(dialect.family, &words).into();
    }
    let (mut request, items) = Request::parse_insert(&words, dialect.insert.options, rules)?;
    (dialect.check)(&request, rules)?;
    request.only_new |= only_new;
    add_items(call, dialect, &request, items)
}

pub fn add(call: &Call, dialect: &'static Dialect) -> Result {
    let outcome = add_one(call, dialect, false)?;
    call.reply().bool(outcome == Outcome::Added);
    Ok(())
}

pub fn madd(call: &Call, dialect: &'static Dialect) -> Result {
    let added = add_items(call, dialect, &Request::default(), &call.args_from(2))?;
    reply_each(call, dialect.family, &added);
    Ok(())
}

pub fn insert(call: &Call, dialect: &'static Dialect) -> Result {
    reply_each(call, dialect.family, &add_listed(call, dialect, false)?);
    Ok(())
}

fn reply_each(call: &Call, family: Family, added: &Added) {
    let reply = call.reply();
    if added.refusals.is_empty() {
        return reply.bools(added.outcomes.iter().map(|&outcome| outcome == Outcome::Added));
    }
    reply.array(added.outcomes.len());
    for result in added.results() {
        match result {
            Ok(outcome) => reply.bool(outcome == Outcome::Added),
            Err(why) => reply.error(&refusal::of_add(family, why)),
        }
    }
}
