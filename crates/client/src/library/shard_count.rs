//! Checking that a handle still has the same number of shards as its set.
//!
//! With another number, most items would go to the wrong shard, and "absent" would be wrong. Opening a
//! set checks the number. But a guard may be opened before its first load, and any set may be deleted
//! and come back with other shards. So a handle looks again: once a second while its number is right,
//! and otherwise at every call.
//!
//! The number is right if the last shard exists and the key after it does not.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crate::connection::{Client, Operation, ReplyMap, parse};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::key_family::KeyFamily;
use crate::set::Set;

/// How often a handle whose number is right looks again, and how long it then waits for the answer.
const INTERVAL: Duration = Duration::from_secs(1);
/// The values of [`CountCheck::due`] for a number that is in doubt, and for one key that has been found.
const ALWAYS: u64 = 0;
const NEVER: u64 = u64::MAX;

/// Tracks whether a handle's number of shards is right. Clones of the handle share it. It uses
/// atomics, because a forked child could inherit a lock that is held.
pub(super) struct CountCheck {
    /// The time of the next look, in milliseconds from `start`.
    due: AtomicU64,
    start: Instant,
    /// Whether the number has been right since the set was last seen to be missing.
    was_right: AtomicBool,
    /// An ACL may allow only the set's own keys. Asking for another again would fill its log.
    is_next_key_denied: AtomicBool,
}

/// Which of the keys that show the number of shards exist.
struct Found {
    first: bool,
    last: bool,
    next: bool,
}

impl CountCheck {
    pub fn in_doubt() -> Self {
        let (was_right, is_next_key_denied) = Default::default();
        Self { due: ALWAYS.into(), start: Instant::now(), was_right, is_next_key_denied }
    }

    /// Notes that the set has just been seen with the handle's number of shards.
    pub fn confirm(&self, set: &Set) {
        let soon = (self.start.elapsed() + INTERVAL).as_millis() as u64;
        self.was_right.store(true, Relaxed);
        self.due.store(if set.shards.next_key().is_some() { soon } else { NEVER }, Relaxed);
    }

    /// Fails unless the number is right. The error is [`ErrorKind::NotFound`] if too few keys exist to
    /// tell. A number that was right is trusted while the server does not answer.
    pub fn require(&self, set: &Set) -> Result<()> {
        match self.due.load(Relaxed) {
            ALWAYS => self.require_now(set),
            due if (self.start.elapsed().as_millis() as u64) < due => Ok(()),
            _ => {
                // The other threads go on while this one asks.
                self.confirm(set);
                let found = self.find(set, &set.client.with_limits(INTERVAL, Duration::ZERO));
                found.map_or(Ok(()), |found| self.judge(set, found))
            }
        }
    }

    /// Does what [`Self::require`] does, but asks the server, and fails without its answer.
    pub fn require_now(&self, set: &Set) -> Result<()> {
        if self.due.load(Relaxed) == NEVER {
            Ok(())
        } else {
            self.judge(set, self.find(set, &set.client)?)
        }
    }

    fn find(&self, set: &Set, client: &Client) -> Result<Found> {
        let keys = set.shards.keys();
        let next = set.shards.next_key().filter(|_| !self.is_next_key_denied.load(Relaxed));
        let asked = [&keys[0][..], &keys[keys.len() - 1]].into_iter().chain(next);
        let replies =
            client.send(&Vec::from_iter(asked.map(|key| Operation::read_key("TYPE", key))));
        let mut families =
            replies.into_iter().map(|it| parse(it).map(|name: String| KeyFamily::of_type(&name)));
        let mut take = || families.next().unwrap_or(Ok(None));
        let (first, last) = (take()?.is_some(), take()?.is_some());
        let next = match take() {
            Err(why) if why.kind() == ErrorKind::Permission => {
                self.is_next_key_denied.store(true, Relaxed);
                None
            }
            family => family?,
        };
        Ok(Found { first, last, next: next == Some(set.family) })
    }

    fn judge(&self, set: &Set, found: Found) -> Result<()> {
        if found.last && !found.next {
            self.confirm(set);
            return Ok(());
        }
        self.due.store(ALWAYS, Relaxed);
        let (name, count) = (set.shards.quoted_name(), set.shards.keys().len());
        if found.next {
            return Err(set.shards.too_few());
        } else if !found.first {
            self.was_right.store(false, Relaxed);
            // A guard ignores adds to a missing key, so with the wrong layout it would lose them all.
            return Err(match set.shards.other_layout(&set.client, Some(set.family)) {
                Some(message) => Error::new(ErrorKind::ShardCount, message),
                None => Error::new(ErrorKind::NotFound, format!("{name} does not exist")),
            });
        }
        // The last shard may have been evicted, or a first load may not have created it yet.
        if self.was_right.load(Relaxed) || !is_first_shard_ready(set)? {
            fail!(NotFound, "the last of the {count} shards of {name} does not exist");
        }
        fail!(MissingShards, "{name} has fewer than {count} shards")
    }
}

fn is_first_shard_ready(set: &Set) -> Result<bool> {
    let stats = Operation::read_key(&set.family.command("STATS"), &set.shards.keys()[0]);
    Ok(set.client.call::<ReplyMap>(stats)?.get("ready") != Some(false))
}
