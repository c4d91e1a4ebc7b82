//! The one way to add: open the key, push batches, commit. Only the commit propagates the adds, sets
//! the expiry and announces the change.

use bloomline_core::base::budget::{Refusal, Refused};
use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::format::Format;
use bloomline_core::codec::value::Family;
use bloomline_core::filter::{AddOptions, Outcome, Partial};
use smallvec::SmallVec;

use super::data::require_hashing;
use super::dialect::{Dialect, TABLE_OVERSHOOT};
use super::options::{Opt, Options, Rules};
use super::readiness::{self, Incoming, Ready};
use super::refusal;
use crate::server::{Call, Error, Key, Limits, Result, metrics, watch};

pub struct Target<'a> {
    call: &'a Call<'a>,
    dialect: &'static Dialect,
    key: Key<'a>,
    limits: &'a Limits<'a>,
    /// When the adds happen, if the family has a clock.
    time: Option<u64>,
    only_new: bool,
    /// How the items were hashed, if the client has done that.
    hashed: Option<Hashing>,
    tell_repeats: bool,
    max_tables: usize,
    /// The expiry that a creation asked for.
    expiry: Option<u64>,
    ready: Option<Ready>,
    created: bool,
    changed: bool,
    found_no_room: bool,
}

/// Opens the command's key for a change to its filter.
///
/// RedisBloom treats a filter as complete from its header on. So if a primary or an AOF uses an
/// unfinished load, it must be RedisBloom's, and the missing bytes are taken as zeros.
#[inline(always)]
pub fn open_to_change<'a>(call: &'a Call, family: Family) -> Result<Key<'a>> {
    let mut key = call.write_key(family)?;
    if key
        .value::<Partial>()
        .is_some_and(|it| it.skeleton().format().redisbloom_can_hold() && call.is_upstream())
    {
        finish_with_zeros(&mut key)?;
    }
    Ok(key)
}

#[cold]
pub fn finish_with_zeros(key: &mut Key) -> Result {
    if let Some(partial) = key.value::<Partial>() {
        partial.pad().map_err(refusal::of_creation)?;
        let filter = partial.finish();
        key.set(filter);
    }
    Ok(())
}

impl<'a> Target<'a> {
    #[inline(always)]
    pub fn open(call: &'a Call, dialect: &'static Dialect, limits: &'a Limits<'a>) -> Result<Self> {
        Ok(Self {
            key: open_to_change(call, dialect.family)?,
            call,
            dialect,
            limits,
            time: None,
            only_new: false,
            hashed: None,
            tell_repeats: dialect.replies_tell_repeats,
            max_tables: usize::MAX,
            expiry: None,
            ready: None,
            created: false,
            changed: false,
            found_no_room: false,
        })
    }

    /// Gets ready for adds, and creates the filter if it is missing and that is allowed. If
    /// `fits_them`, a new filter is by default large enough for the incoming items.
    #[inline(always)]
    pub fn prepare(
        &mut self,
        request: &Options,
        incoming: &impl Incoming,
        fits_them: bool,
    ) -> Result {
        if let Some(clock) = &self.dialect.clock {
            self.time = Some((clock.time_of_add)(self.call, request)?);
        }
        self.only_new = request.only_new;
        if let Some(given) = request.hashed {
            self.accept_hashes(given)?;
        }
        if let Some(limit) = self.dialect.admission.table_limit {
            self.max_tables = limit.get() as usize;
        }
        match self.key.find()? {
            Some(filter) if readiness::is_worth_preparing(incoming) => {
                self.ready =
                    readiness::for_adds(self.call, filter, incoming, self.time.unwrap_or(0))?;
                Ok(())
            }
            Some(_) => Ok(()),
            None => self.create_for_adds(request, incoming, fits_them),
        }
    }

    /// Hashes never create a key. They must suit everything that needs the items: the filter, the old
    /// contents of a rebuild, and the record of a replacement.
    fn accept_hashes(&mut self, given: Hashing) -> Result {
        let filter = self.key.filter()?;
        require_hashing(given, filter.hashing())?;
        let suits_all = filter.can_test_hashed()
            && watch::claims::recorded_hashing(self.call).is_none_or(|recorded| recorded == given);
        self.hashed = Some(given);
        require_hashing(given, self.hashed.filter(|_| suits_all || self.call.is_upstream()))
    }

    #[inline(never)]
    fn create_for_adds(
        &mut self,
        request: &Options,
        incoming: &impl Incoming,
        fits_them: bool,
    ) -> Result {
        if request.no_create {
            return Err(Error::NOT_FOUND);
        }
        let rules = Rules::of(self.call, &self.dialect.insert);
        let fitted =
            || (self.dialect.capacity_for)(request, incoming.count()).min(rules.max_capacity());
        let capacity = request.capacity.or_else(|| fits_them.then(fitted));
        let incoming = readiness::is_worth_preparing(incoming).then_some(incoming as &dyn Incoming);
        self.create(&Options { capacity, ..request.clone() }, rules, incoming)
    }

    pub fn create(
        &mut self,
        request: &Options,
        rules: Rules,
        incoming: Option<&dyn Incoming>,
    ) -> Result {
        if self.key.find()?.is_some() {
            return Err("ERR item exists".into());
        }
        let design = (self.dialect.design)(request, rules)?.ok_or(Error::NOT_FOUND)?;
        let mut filter = design.skeleton.map_err(refusal::of_creation)?;
        if let Some(incoming) = incoming {
            let now = self.time.unwrap_or(0);
            self.ready = readiness::for_first_adds(self.call, &mut *filter, incoming, now)?;
        }
        filter.allocate(self.limits).map_err(refusal::of_creation)?;
        self.key.set(filter);
        self.created = true;
        self.expiry = request.ttl_seconds.map(|seconds| self.call.now() + seconds * 1000);
        self.call.replicate_reserve(self.dialect.family.prefix, &design.terms);
        Ok(())
    }

    /// Makes the outcomes tell a repeat from a new item, even in a family whose `ADD` does not.
    pub fn tell_repeats(&mut self) {
        self.tell_repeats = true;
    }

    /// Checks the table limit once for a whole list, as RedisBloom does. Returns false if it is
    /// reached.
    pub fn admits_list(&mut self) -> bool {
        let limit = self.max_tables;
        self.max_tables = limit.saturating_add(TABLE_OVERSHOOT);
        let is_at_limit = limit < usize::MAX
            && self.format().redisbloom_can_hold()
            && self.key.filter().is_ok_and(|filter| filter.gauges().layers >= limit as u64)
            && !self.call.is_upstream();
        if is_at_limit {
            self.note_refusal(Refusal::TooManyTables);
        }
        !is_at_limit
    }

    /// Returns the format of the filter, which must have been prepared.
    pub fn format(&mut self) -> Format {
        self.key.filter().expect("prepared").format()
    }

    /// Adds the items in order and sets their outcomes, up to the first that is refused.
    #[inline(always)]
    pub fn push(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
    ) -> std::result::Result<(), Refused> {
        let added = match self.add(items, outcomes) {
            Ok(()) => Ok(()),
            Err(refused) => self.reconsider(items, outcomes, refused),
        };
        let done = added.map_or_else(|refused| refused.at, |()| items.len());
        self.changed = self.changed || outcomes[..done].iter().any(|it| it.changed_state());
        if watch::any() && done > 0 {
            watch::note_adds(self.call, &items[..done], self.hashed);
        }
        added
    }

    #[inline(always)]
    fn add(&mut self, items: Items, outcomes: &mut [Outcome]) -> std::result::Result<(), Refused> {
        let is_hashed = self.hashed.is_some();
        let Self { only_new, tell_repeats, max_tables, limits: budget, .. } = *self;
        let how = AddOptions {
            now: self.time.unwrap_or(0),
            only_new,
            is_hashed,
            tell_repeats,
            max_tables,
            budget,
        };
        self.key.filter().expect("prepared").add(items, &how, outcomes)
    }

    /// Stores a refused item after all if the command is from a primary or an AOF, which accepted
    /// it. Asking where a command is from takes time, so that is only done after a refusal.
    #[cold]
    fn reconsider(
        &mut self,
        items: Items,
        outcomes: &mut [Outcome],
        mut refused: Refused,
    ) -> std::result::Result<(), Refused> {
        while self.call.is_upstream() {
            let mut next = refused.at;
            match refused.why {
                Refusal::TooManyTables if self.max_tables < usize::MAX => {
                    self.max_tables = usize::MAX
                }
                Refusal::Full if self.hashed.is_none() => {
                    let filter = self.key.filter().expect("prepared");
                    match (self.dialect.admission.rescue)(filter, items[next]) {
                        Ok(outcome) => (outcomes[next], next) = (outcome, next + 1),
                        Err(why) => {
                            refused.why = why;
                            break;
                        }
                    }
                }
                _ => break,
            }
            match self.add(&items[next..], &mut outcomes[next..]) {
                Ok(()) => return Ok(()),
                Err(again) => refused = again.why.at(next + again.at),
            }
        }
        self.note_refusal(refused.why);
        Err(refused)
    }

    fn note_refusal(&mut self, why: Refusal) {
        metrics::REFUSED_ADDS.raise();
        self.found_no_room |= matches!(why, Refusal::Full | Refusal::TooManyTables);
        if why == Refusal::OutOfMemory {
            self.limits.note_out_of_memory();
        }
    }

    /// Returns the option with which a replica repeats the adds at the same time, if the family has
    /// a clock.
    pub fn time_words(&self) -> Vec<String> {
        self.time.map_or_else(Vec::new, |time| vec![Opt::At.keyword().to_owned(), time.to_string()])
    }

    /// Propagates and announces the adds, and closes the key. The command is propagated as it came
    /// if `is_repeatable` says that it would do the same on any server, and otherwise by `rewrite`.
    #[inline(always)]
    pub fn commit(mut self, is_repeatable: bool, rewrite: impl FnOnce(&Self)) {
        match self.changed {
            true if is_repeatable && self.time.is_none() => self.call.replicate_verbatim(),
            true => rewrite(&self),
            false => {}
        }
        if self.time.is_some() || self.expiry.is_some() {
            self.set_expiry();
        }
        let (was_full, is_full) =
            self.key.update_metrics().map_or((false, false), |(was, is)| (was.is_full, is.is_full));
        // Some filters can refuse an item before they are at their capacity.
        let has_filled = if is_full { !was_full } else { self.found_no_room };
        let events = &self.dialect.events;
        if self.changed && !(self.created || has_filled || self.limits.has_grown()) {
            return self.key.close_after_adds(true, &[events.add]);
        }
        let happened = [
            (self.created, events.reserve),
            (self.changed, events.add),
            (self.limits.has_grown(), events.grow),
            (has_filled, events.full),
        ];
        let events: SmallVec<[_; 4]> = happened.iter().filter(|it| it.0).map(|it| it.1).collect();
        self.key.close_after_adds(self.created || self.changed || self.expiry.is_some(), &events);
    }

    /// Sets the expiry that the command calls for. A window filter that an add created, or that has
    /// an expiry already, lasts until it has forgotten everything. Its expiry is never lowered.
    #[inline(never)]
    fn set_expiry(&mut self) {
        if let Some((clock, time)) = self.dialect.clock.zip(self.time)
            && !self.call.is_upstream()
        {
            let forgotten = (clock.forgets_all_at)(self.key.filter().expect("prepared"), time);
            let is_due = self.created || self.key.expiry().is_some_and(|it| it < forgotten);
            self.expiry = is_due.then_some(forgotten);
        }
        if let Some(expiry) = self.expiry {
            self.key.set_expiry(expiry);
            self.call.replicate_expiry(expiry);
        }
    }
}
