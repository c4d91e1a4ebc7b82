//! The one way to add: open the key, push batches, commit. Only the commit propagates the adds, sets
//! the expiry and announces the change.

mod commit;
mod create;
mod unfinished;

use bloomline_core::base::budget::{Refusal, Refused};
use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::format::Format;
use bloomline_core::filter::{AddOptions, Outcome};
pub use unfinished::{finish_with_zeros, open_to_change};

use super::data::require_hashing;
use super::dialect::{Dialect, TABLE_OVERSHOOT};
use super::options::Options;
use super::readiness::{self, Incoming, Ready};
use crate::server::{Call, Key, Limits, Result, metrics, watch};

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
        options: &Options,
        incoming: &impl Incoming,
        fits_them: bool,
    ) -> Result {
        if let Some(clock) = &self.dialect.clock {
            self.time = Some((clock.time_of_add)(self.call, options)?);
        }
        self.only_new = options.only_new;
        if let Some(given) = options.hashed {
            self.accept_hashes(given)?;
        }
        if let Some(limit) = self.dialect.admission.table_limit {
            self.max_tables = limit.get() as usize;
        }
        let now = self.time.unwrap_or(0);
        let Some(filter) = self.key.find()? else {
            return self.create_for_adds(options, incoming, fits_them);
        };
        self.ready = readiness::for_adds(self.call, filter, incoming, now)?;
        Ok(())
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
}
