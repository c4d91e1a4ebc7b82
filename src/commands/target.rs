//! The key that an add goes to: its creation, its expiry, and what replicas learn of both.

use super::options::{Request, Rules};
use super::{Dialect, refusal, window};
use crate::server::{Call, Error, Key, Limits, Result, Word};
use bloomline_core::filter::Adding;
use bloomline_core::format::{Family, Owned, Stored};

pub struct Target<'a> {
    call: &'a Call<'a>,
    dialect: &'static Dialect,
    key: Key<'a>,
    created: bool,
    /// The expiry that a creation asked for.
    expiry: Option<u64>,
    /// When a window filter is written to.
    time: Option<u64>,
}

/// Opens the command's key for a change to its filter.
///
/// RedisBloom treats a filter as complete from its header on. So an unfinished load that a primary
/// or an AOF goes on to use can only be RedisBloom's, and is finished as it would have it.
pub fn open_to_change<'a>(call: &'a Call, family: Family) -> Result<Key<'a>> {
    let mut key = call.write_key(family)?;
    if key.partial().is_some_and(|partial| !partial.kind().is_native() && call.is_upstream()) {
        finish_with_zeros(&mut key)?;
    }
    Ok(key)
}

pub fn finish_with_zeros(key: &mut Key) -> Result {
    if let Some(partial) = key.partial() {
        partial.pad().map_err(|damage| format!("ERR {damage}"))?;
        let filter = partial.take_finished();
        key.set(Owned::Whole(filter));
    }
    Ok(())
}

impl<'a> Target<'a> {
    pub fn open(call: &'a Call, dialect: &'static Dialect) -> Result<Self> {
        let key = open_to_change(call, dialect.family)?;
        Ok(Self { call, dialect, key, created: false, expiry: None, time: None })
    }

    /// Opens the key for adds, creating it if that is allowed. `incoming` counts the items that a
    /// new filter should have room for.
    pub fn for_adding(
        call: &'a Call,
        dialect: &'static Dialect,
        request: &Request,
        incoming: impl FnOnce() -> Option<u64>,
    ) -> Result<Self> {
        let is_timed = dialect.family == Family::Window;
        let time = is_timed.then(|| window::time_of_add(call, request)).transpose()?;
        let mut target = Self { time, ..Self::open(call, dialect)? };
        if target.key.is_missing() {
            if request.no_create {
                return Err(Error::NOT_FOUND);
            }
            let rules = Rules { wording: dialect.insert.wording, upstream: call.is_upstream() };
            let fitted = || incoming().map(|items| (dialect.capacity_for)(request, items));
            let capacity = request.capacity.or_else(|| Some(fitted()?.min(rules.most_capacity())));
            target.create(&Request { capacity, ..request.clone() }, rules)?;
        }
        Ok(target)
    }

    pub fn is_missing(&self) -> bool {
        self.key.is_missing()
    }

    pub fn filter(&mut self) -> Result<&mut dyn Stored> {
        self.key.filter()
    }

    pub fn create(&mut self, request: &Request, rules: Rules) -> Result {
        let design = (self.dialect.design)(request, rules)?.ok_or(Error::NOT_FOUND)?;
        let mut filter = design.skeleton.map_err(refusal::of_creation)?;
        filter.allocate(&Limits::of(self.call)).map_err(refusal::of_creation)?;
        self.key.set(Owned::Whole(filter));
        self.created = true;
        self.expiry = request.ttl_seconds.map(|seconds| self.call.now() + seconds * 1000);
        let command = format!("{}.RESERVE", self.dialect.family.prefix());
        self.call.replicate(&command, design.words.iter().map(|word| word.as_str().into()));
        Ok(())
    }

    pub fn adding<'b>(&self, only_new: bool, limits: &'b Limits) -> Adding<'b> {
        Adding { now: self.time.unwrap_or(0), only_new, budget: limits, ..Adding::PLAIN }
    }

    /// The `AT` option that lets a replica repeat a window filter's add; for other filters, nothing.
    pub fn time_words(&self) -> Vec<String> {
        self.time.map_or_else(Vec::new, |time| vec!["AT".to_owned(), time.to_string()])
    }

    pub fn is_timed(&self) -> bool {
        self.time.is_some()
    }

    /// Sets the expiry and announces the change, once the adds have been propagated.
    pub fn finish(mut self, added: bool) {
        if let Some(time) = self.time.filter(|_| !self.call.is_upstream()) {
            self.expiry = window::raised_expiry(&mut self.key, self.created, time);
        }
        if let Some(expiry) = self.expiry {
            self.key.set_expiry(expiry);
            self.call.replicate("PEXPIREAT", [Word::from(expiry.to_string().as_str())]);
        }
        let events = &self.dialect.events;
        match (self.created, added) {
            (true, true) => self.key.close_changed(&[events.reserve, events.add]),
            (true, false) => self.key.close_changed(&[events.reserve]),
            (false, true) => self.key.close_changed(&[events.add]),
            (false, false) if self.expiry.is_some() => self.key.close_changed(&[]),
            (false, false) => {}
        }
    }
}
