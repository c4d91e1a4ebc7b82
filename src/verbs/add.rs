//! `RESERVE`, `ADD`, `MADD` and `INSERT`, for every family.

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::pipeline::Items;
use bloomline_core::filter::Outcome;
use smallvec::SmallVec;

use super::dialect::Dialect;
use super::options::{Options, Rules};
use super::read::answers;
use super::refusal;
use super::target::Target;
use crate::server::{Call, Limits, Result, Word};

pub fn reserve(call: &Call, dialect: &'static Dialect) -> Result {
    let (rules, mut words) = (Rules::of(call, &dialect.reserve), call.args_from(2)?);
    if let Some(respell) = dialect.respell.filter(|_| rules.upstream) {
        words = (respell.reserve)(call.arg(1), &words).into();
    }
    let options = Options::parse(&words, &dialect.reserve, rules)?;
    (dialect.check)(&options, rules)?;

    let limits = Limits::of(call);
    let mut target = Target::open(call, dialect, &limits)?;
    target.create(&options, rules)?;
    target.commit(true, |_| {});
    call.reply().ok();
    Ok(())
}

/// The outcomes of a list of items. There are fewer outcomes than items if a full filter ended the
/// list.
pub struct Added {
    outcomes: SmallVec<[Outcome; 16]>,
    /// The runs of items that were refused for the same reason, in ascending order.
    refusals: Vec<(std::ops::Range<usize>, Refusal)>,
}

impl Added {
    pub fn results(&self) -> impl ExactSizeIterator<Item = std::result::Result<Outcome, Refusal>> {
        let mut refusals = self.refusals.iter().peekable();
        self.outcomes.iter().enumerate().map(move |(index, &outcome)| {
            refusals.next_if(|(run, _)| run.end <= index);
            refusals
                .peek()
                .filter(|(run, _)| run.start <= index)
                .map_or(Ok(outcome), |it| Err(it.1))
        })
    }

    fn refuse(&mut self, index: usize, why: Refusal) {
        self.outcomes[index] = Outcome::Present;
        match self.refusals.last_mut() {
            Some((run, same)) if run.end == index && *same == why => run.end += 1,
            _ => self.refusals.push((index..index + 1, why)),
        }
    }
}

/// Adds `items`, which must be the command's last arguments.
fn add_items(
    call: &Call,
    dialect: &'static Dialect,
    options: &Options,
    items: Items,
) -> Result<Added> {
    let mut added = Added { outcomes: answers(items.len(), Outcome::Present)?, refusals: vec![] };
    let limits = Limits::of(call);
    let mut target = Target::open(call, dialect, &limits)?;
    target.prepare(options, &items, false)?;
    if !target.admits_list() {
        target.commit(true, |_| {});
        return Err(refusal::of_add(dialect, Refusal::TooManyTables));
    }

    let (mut done, mut wanted) = (0, options.limit.map_or(usize::MAX, |limit| limit as usize));
    while done < items.len() && wanted > 0 {
        // Even if all of these are new, they do not pass the limit.
        let end = items.len().min(done.saturating_add(wanted));
        let pushed = target.push(&items[done..end], &mut added.outcomes[done..end]);
        let taken = done..pushed.map_or_else(|refused| done + refused.at, |()| end);
        if options.limit.is_some() {
            wanted -= Outcome::count_added(&added.outcomes[taken.clone()]) as usize;
        }
        done = taken.end;
        let Err(refused) = pushed else { continue };
        call.note_failed_write(&refusal::of_add(dialect, refused.why));
        added.refuse(done, refused.why);
        done += 1;
        if refused.why == Refusal::Full && dialect.admission.full_ends_a_list {
            added.outcomes.truncate(done);
            break;
        }
    }

    // A RedisBloom replica would drop a command with words that only Bloomline has.
    let is_portable = !options.has_own_words || !target.format().redisbloom_can_hold();
    target.commit(added.refusals.is_empty() && is_portable, |target| {
        propagate(call, dialect, target, call.arity() - items.len(), &added.outcomes);
    });
    Ok(added)
}

/// Propagates only the items that were stored. The first outcome is that of argument `first`.
#[inline(never)]
fn propagate(call: &Call, dialect: &Dialect, target: &Target, first: usize, outcomes: &[Outcome]) {
    let ((command, before_items), time) = (dialect.add_command, target.time_words());
    let leading = time.iter().map(String::as_str).chain(before_items.iter().copied());
    let stored = (first..).zip(outcomes).filter(|(_, outcome)| outcome.changed_state());
    let stored = stored.map(|(index, _)| Word::Argument(index));
    call.replicate(command, leading.map(Word::from).chain(stored));
}

/// Adds the one item of the command.
pub fn add_one(call: &Call, dialect: &'static Dialect, options: &Options) -> Result<Outcome> {
    let (limits, mut outcome) = (Limits::of(call), [Outcome::Present]);
    let mut target = Target::open(call, dialect, &limits)?;
    let item: Items = &[call.arg(2)];
    target.prepare(options, &item, false)?;
    let added = target.push(item, &mut outcome);
    target.commit(true, |target| propagate(call, dialect, target, 2, &outcome));
    added.map(|()| outcome[0]).map_err(|refused| refusal::of_add(dialect, refused.why))
}

/// Adds the items of an `INSERT`.
pub fn add_listed(call: &Call, dialect: &'static Dialect, only_new: bool) -> Result<Added> {
    let (rules, mut words) = (Rules::of(call, &dialect.insert), call.args_from(2)?);
    if let Some(respell) = dialect.respell.filter(|_| rules.upstream) {
        words = (respell.insert)(&words).into();
    }
    let (mut options, items) = Options::parse_insert(&words, &dialect.insert, rules)?;
    (dialect.check)(&options, rules)?;
    options.only_new |= only_new;
    if options.limit.is_some() && !options.only_new {
        return Err("ERR LIMIT counts the items that are new, so it needs NX".into());
    }
    add_items(call, dialect, &options, items)
}

pub fn add(call: &Call, dialect: &'static Dialect) -> Result {
    let outcome = add_one(call, dialect, &Options::NONE)?;
    call.reply().bool(outcome == Outcome::Added);
    Ok(())
}

pub fn madd(call: &Call, dialect: &'static Dialect) -> Result {
    let added = add_items(call, dialect, &Options::NONE, &call.args_from(2)?)?;
    reply_each(call, dialect, &added);
    Ok(())
}

pub fn insert(call: &Call, dialect: &'static Dialect) -> Result {
    reply_each(call, dialect, &add_listed(call, dialect, false)?);
    Ok(())
}

fn reply_each(call: &Call, dialect: &Dialect, added: &Added) {
    let reply = call.reply();
    if added.refusals.is_empty() {
        return reply.bools(added.outcomes.iter().map(|&outcome| outcome == Outcome::Added));
    }
    reply.array(added.outcomes.len());
    for result in added.results() {
        match result {
            Ok(outcome) => reply.bool(outcome == Outcome::Added),
            Err(why) => reply.error(&refusal::of_add(dialect, why)),
        }
    }
}
