//! Checking that a handle still has the same number of shards as its set.
//!
//! With another number, most items would go to the wrong shard, and "absent" would be wrong. Opening a
//! set checks the number. But a guard may be opened before its first load, and any set may be deleted
//! and come back with other shards. So a handle looks again.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use super::settings::Family;
use crate::connection::{Client, Operation, parse};
use crate::error::{ErrorKind, Result, fail};
use crate::set::Shards;

/// How long another client is given to finish creating the shards of a set.
const TIME_TO_CREATE: Duration = Duration::from_secs(1);
/// How often a handle that is in use looks at its set, and how long it waits for the answer.
const INTERVAL: Duration = Duration::from_secs(1);

/// Returns the family of a set whose keys all exist, or `None` if none does.
///
/// A guard may lack some shards, if the last one shows that the number of shards is right.
pub(super) fn look_up(client: &Client, shards: &Shards, is_guard: bool) -> Result<Option<Family>> {
    let (name, keys, started) = (shards.quoted_name(), shards.keys(), Instant::now());
    while let Some((family, count)) = shards.look_up(client)? {
        let Some(family) = Family::with_commands(family) else {
            fail!(WrongType, "{name} is a {family} sketch, and not a filter")
        };
        if count == keys.len() || (is_guard && client.types(&keys[keys.len() - 1..])? != ["none"]) {
            return Ok(Some(family));
        } else if started.elapsed() > TIME_TO_CREATE {
            return Err(shards.missing(count));
        }
        std::thread::sleep(TIME_TO_CREATE / 50);
    }
    Ok(None)
}

/// Tracks whether a handle's number of shards is still right. Clones share it. It uses atomics,
/// because a forked child could inherit a lock that is held.
pub(super) struct CountCheck {
    /// Whether the set has been seen with this number since it was last seen to be missing.
    is_confirmed: AtomicBool,
    /// The time of the next look, in milliseconds from `start`.
    due: AtomicU64,
    start: Instant,
}

impl CountCheck {
    pub fn new(is_confirmed: bool) -> Self {
        let due = if is_confirmed { INTERVAL.as_millis() as u64 } else { 0 };
        Self { is_confirmed: is_confirmed.into(), due: due.into(), start: Instant::now() }
    }

    /// Makes the next call of [`Self::require`] look at the set.
    pub fn expire(&self) {
        self.due.store(0, Relaxed);
    }

    /// Fails if the set has another number of shards. It asks the server once a second, and at every
    /// call while the set is missing or wrong. If the server does not tell, the caller goes on.
    #[inline]
    pub fn require(&self, client: &Client, shards: &Shards, is_guard: bool) -> Result<()> {
        let Some(next_key) = shards.next_key() else { return Ok(()) };
        let now = self.start.elapsed();
        if (now.as_millis() as u64) < self.due.load(Relaxed) {
            return Ok(());
        }
        // While this thread asks, the others skip the check, unless the number is unconfirmed.
        let postpone = || self.due.store((now + INTERVAL).as_millis() as u64, Relaxed);
        let was_confirmed = self.is_confirmed.load(Relaxed);
        if was_confirmed {
            postpone();
        }
        let (client, keys) = (&client.with_limits(INTERVAL, Duration::ZERO), shards.keys());
        let probes = [&keys[0], &keys[keys.len() - 1], next_key];
        let replies = client.send(&probes.map(|key| Operation::read_key("TYPE", key)));
        let exists = |reply| parse::<String>(reply).is_ok_and(|type_name| type_name != "none");
        let has_answered = replies[..2].iter().all(Result::is_ok);
        // An ACL may allow only the set's own keys. Such a user can never see a further shard, so
        // the periodic check stops.
        let is_denied = replies[2].as_ref().is_err_and(|why| why.kind() == ErrorKind::Permission);
        let verdict = match *Vec::from_iter(replies.into_iter().map(exists)) {
            _ if !has_answered => Ok(was_confirmed),
            [false, false, false] => Ok(false),
            [_, _, false] if was_confirmed => Ok(true),
            _ => match look_up(client, shards, is_guard) {
                Err(why) if why.kind() == ErrorKind::ShardCount => Err(why),
                Err(why) if why.kind() == ErrorKind::MissingShards && !was_confirmed => Err(why),
                found => Ok(found.map_or(was_confirmed, |family| family.is_some())),
            },
        };
        let is_confirmed = matches!(verdict, Ok(true));
        self.is_confirmed.store(is_confirmed, Relaxed);
        match (is_confirmed, is_denied) {
            (true, true) => self.due.store(u64::MAX, Relaxed),
            (true, false) => postpone(),
            (false, _) => self.expire(),
        }
        verdict.map(drop)
    }
}
