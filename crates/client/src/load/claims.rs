//! Claims on a set's Bloom filters, which keep other loaders away and record concurrent adds
//! (docs/protocols.md).

use std::time::Duration;

use bloomline_core::base::hashing::Hashing;
use redis::ToRedisArgs;

use super::recipe::Recipe;
use super::upkeep::{Canceller, Upkeep};
use super::upload::{confirm_no_failover, switch_each, unchanged};
use crate::connection::{Address, NO_ARGUMENTS, Operation, ReplyMap, parse};
use crate::error::{Error, ErrorKind, Outcome, Result, fail};
use crate::set::Set;

/// The default of the server's `bf-mirror-lease`.
const DEFAULT_LEASE: Duration = Duration::from_secs(1);

/// What a key was when it was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// A filter with no rebuild open.
    Whole,
    /// It did not exist, and is now a placeholder.
    Missing,
    /// A placeholder that an earlier load left behind, with adds.
    Unfinished,
    /// A filter with a rebuild that `BEGIN` opened.
    Rebuilding,
}

/// A claim on every key of a set. Dropping it releases them.
pub(super) struct Claims {
    set: Set,
    tokens: Vec<u64>,
    pub states: Vec<State>,
    is_guard: bool,
    /// The primary that Sentinels named when the keys were claimed.
    primary: Option<Address>,
    pub upkeep: Upkeep,
}

fn step(key: &[u8], words: impl ToRedisArgs) -> Operation {
    Operation::write("BF.REBUILD", key, words)
}

impl Claims {
    /// Claims every key. A missing one becomes a placeholder with the recipe's settings. With a
    /// `hashing`, the server records the adds for [`Self::swap`].
    pub fn take(
        set: &Set,
        hashing: Option<Hashing>,
        recipe: Recipe,
        canceller: &Canceller,
    ) -> Result<Self> {
        let mut claims = Self {
            set: set.clone(),
            tokens: Vec::new(),
            states: Vec::new(),
            is_guard: recipe.guard,
            primary: set.client.confirm_primary()?,
            upkeep: Upkeep::start(&set.client, canceller)?,
        };
        let hashed = hashing.map(|hashing| ("HASHED", hashing.to_string()));
        let options = ("CLAIM", hashed, recipe.options(&set.shards));
        // The first shard goes alone, so that of two loaders that start together one gets them all.
        let (first, others) = set.shards.keys().split_at(1);
        for keys in [first, others] {
            let batch: Vec<_> = keys.iter().map(|key| step(key, &options).repeatable()).collect();
            let replies = keys.iter().zip(set.client.send(&batch));
            // Every claim that was granted is noted, so that it is released if another was refused.
            let noted: Vec<_> = replies
                .map(|(key, reply)| {
                    parse(reply).and_then(|it| claims.note(key, it)).map_err(|why| why.for_key(key))
                })
                .collect();
            noted.into_iter().collect::<Result<()>>()?;
        }
        if claims.states.iter().any(|&state| state != State::Missing) {
            claims.keep_placeholders()?;
        }
        Ok(claims)
    }

    fn note(&mut self, key: &[u8], claim: ReplyMap) -> Result<()> {
        let (token, state) = match (claim.get("token"), claim.get::<String>("state").as_deref()) {
            (Some(token), Some("whole")) => (token, State::Whole),
            (Some(token), Some("missing")) => (token, State::Missing),
            (Some(token), Some("unfinished")) => (token, State::Unfinished),
            (Some(token), Some("rebuilding")) => (token, State::Rebuilding),
            _ => fail!(InvalidData, "the server's reply to CLAIM is unexpected"),
        };
        self.upkeep.hold(key, step(key, ("RENEW", token)), step(key, ("RELEASE", token)));
        self.tokens.push(token);
        self.states.push(state);
        Ok(())
    }

    pub fn set(&self) -> &Set {
        &self.set
    }

    /// Tells whether any key was in this state.
    pub fn found(&self, state: State) -> bool {
        self.states.contains(&state)
    }

    /// Asks the server whether every claim still holds.
    pub fn confirm(&self) -> Result<()> {
        self.upkeep.check()?;
        if self.set.client.confirm_primary()? != self.primary {
            fail!(Changed, "the primary of {} has failed over", self.set.shards.quoted_name());
        }
        let renew =
            |shard: usize, key: &[u8]| step(key, ("RENEW", self.tokens[shard])).repeatable();
        self.set
            .send_each::<()>(renew)
            .map(drop)
            .map_err(|why| why.with_outcome(Outcome::NotApplied))
    }

    /// Returns the loss of a claim, if there is one, as the better explanation of a failure.
    pub fn explain(&self, why: Error) -> Error {
        let may_be_lost =
            matches!(why.kind(), ErrorKind::Changed | ErrorKind::NotFound | ErrorKind::WrongType);
        let lost = may_be_lost.then(|| self.confirm().err()).flatten();
        lost.filter(|lost| lost.kind() == ErrorKind::Changed).unwrap_or(why)
    }

    /// Moves each upload to its key, with the adds that were recorded.
    pub fn swap(self, uploads: &[Vec<u8>]) -> Result<()> {
        self.end_each(unchanged, |shard, key| {
            // The length of the list has been judged over all shards.
            let options = ("MINITEMS", 0, self.is_guard.then_some("GUARD"));
            let swap = step(key, ("SWAP", self.tokens[shard], "FROM", &uploads[shard], options));
            while self.set.client.call::<u64>(swap.clone().repeatable())? > 0 {}
            self.upkeep.forget(&uploads[shard]);
            Ok(())
        })
    }

    /// Commits the open rebuild of each key that has one, and releases the others.
    pub fn commit(self) -> Result<()> {
        let unfinished = |_: &Set, why: Error| {
            why.after_writes().followed_by("The items were sent, but the load is not finished")
        };
        self.end_each(unfinished, |shard, key| {
            let token = self.tokens[shard];
            self.set.client.call(match self.states[shard] {
                State::Whole => step(key, ("RELEASE", token)).repeatable(),
                _ => step(key, ("COMMIT", "TOKEN", token, "MINITEMS", 0)).repeatable(),
            })
        })
    }

    /// Ends each claim with `end`, once all are known to hold, and waits for the keys' mirrors.
    fn end_each(
        &self,
        none_switched: fn(&Set, Error) -> Error,
        end: impl Fn(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let prepare = || self.confirm().and_then(|()| self.keep_placeholders());
        switch_each(&self.set, &self.upkeep, none_switched, prepare, |shard, key| {
            end(shard, key).map(|()| self.upkeep.forget(key))
        })?;
        // No mirror can have a copy of a placeholder.
        if self.found(State::Whole) || self.found(State::Rebuilding) {
            self.wait_for_mirrors()?;
        }
        confirm_no_failover(&self.set.client, self.primary.as_ref())
    }

    /// Marks the placeholders of a sharded set as used. If the load fails while some shards hold
    /// data, the server then keeps the others, and the next load still finds the right number.
    fn keep_placeholders(&self) -> Result<()> {
        if self.states.len() > 1 && self.found(State::Missing) {
            let add_nothing =
                |_, key: &[u8]| Operation::write("BF.BULKADD", key, ("NOCREATE", "")).repeatable();
            self.set.send_each::<()>(add_nothing)?;
        }
        Ok(())
    }

    fn wait_for_mirrors(&self) -> Result<()> {
        let keys = self.set.shards.keys().iter();
        let batch: Vec<_> = keys.map(|key| Operation::read("BF.WAIT", key, NO_ARGUMENTS)).collect();
        let failures = self.set.client.send(&batch).into_iter().filter_map(Result::err);
        let (refusals, others): (Vec<_>, Vec<_>) =
            failures.partition(|why| why.kind() == ErrorKind::Permission);
        // An ACL forbids `BF.WAIT`, so sleep until every mirror's lease has ended instead.
        if !refusals.is_empty() {
            std::thread::sleep(DEFAULT_LEASE);
        }
        match others.into_iter().next() {
            None => Ok(()),
            Some(why) => Err(why.with_outcome(Outcome::Unknown).followed_by(
                "The new list was put in place, but it is unknown whether it was kept; run this again",
            )),
        }
    }
}
