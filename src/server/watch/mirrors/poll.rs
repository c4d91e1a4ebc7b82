//! A mirror's poll: its acknowledgement, its wait for news, and the reply that grants a lease.

use std::time::Duration;

use super::state::State;
use crate::server::blocking::{Blocked, Callback};
use crate::server::reply::Reply;

/// The most bytes of hashes in one reply. A mirror that is further behind gets no lease from it.
const MAX_REPLY_BYTES: usize = 1 << 20;
/// After a reply of so many bytes, further adds are gathered for a moment before they are sent.
const BUSY_REPLY_BYTES: usize = 2 << 10;
const GATHERING_TIME: Duration = Duration::from_millis(4);

impl State {
    /// Returns how often a session's keys are checked. A lease is shorter by as much, so that it ends
    /// within the configured time of a moment at which the keys were this server's.
    fn check_interval(&self) -> Duration {
        self.lease / 8
    }

    /// Returns the epoch, database, name and identity of each key that is due for a check.
    pub fn keys_to_check(&mut self, client: u64) -> Vec<(u64, i32, Box<[u8]>, u32)> {
        let (now, interval) = (self.now, self.check_interval());
        let is_due = |checked_at: Option<_>| checked_at.is_none_or(|at| now >= at + interval);
        let Some(session) = self.sessions.get_mut(&client).filter(|it| is_due(it.checked_at))
        else {
            return Vec::new();
        };
        session.checked_at = Some(now);
        let feeds = session.epochs.iter().map(|epoch| (*epoch, &self.feeds[epoch]));
        feeds.map(|(epoch, it)| (epoch, it.database, it.name.clone(), it.identity)).collect()
    }

    /// Takes a poll. Returns whether to reply at once, or `None` if the client has no session.
    pub fn poll(
        &mut self,
        client: u64,
        timeout: Duration,
        block: impl FnOnce() -> Blocked,
        reply_to_poll: Callback,
    ) -> Option<bool> {
        let session = self.sessions.get_mut(&client)?;
        // The server itself has answered an earlier poll if it is still here.
        session.poll.take().into_iter().for_each(|(poll, _)| poll.release(reply_to_poll));
        session.polled_at = self.now;
        for epoch in std::mem::take(&mut session.unacknowledged) {
            self.acknowledge(epoch, client);
        }
        self.release_waiters();

        let session = self.sessions.get_mut(&client)?;
        // The reply must come while the current lease still has time to spare.
        let spare = session.lease_end.map(|end| end.saturating_duration_since(self.now) / 2);
        let timeout = self.now + timeout.min(self.lease / 4).min(spare.unwrap_or_default());
        let is_gathering = session.quiet_until > self.now && self.waiters.is_empty();
        if timeout == self.now || !(session.news.is_empty() || is_gathering) {
            return Some(true);
        }
        session.poll = Some((block(), timeout));
        self.to_wake.push(client);
        self.wake_polls(reply_to_poll);
        Some(false)
    }

    fn acknowledge(&mut self, epoch: u64, client: u64) {
        let Some(feed) = self.feeds.get_mut(&epoch) else { return };
        let Some(follower) = feed.followers.get_mut(&client) else { return };
        follower.acknowledged = follower.sent;
        if follower.must_reload {
            self.leave(epoch, client);
        } else {
            self.counts.journal_bytes -= feed.trim();
        }
    }

    /// Releases the polls in [`Self::to_wake`] that are due, and notes when the others will be.
    pub fn wake_polls(&mut self, reply_to_poll: Callback) {
        while let Some(client) = self.to_wake.pop() {
            let Some(session) = self.sessions.get_mut(&client) else { continue };
            let Some(&(_, timeout)) = session.poll.as_ref() else { continue };
            match if session.news.is_empty() { timeout } else { timeout.min(session.quiet_until) } {
                due if due > self.now => self.wake_at(due),
                _ => session.poll.take().expect("a blocked poll").0.release(reply_to_poll),
            }
        }
    }

    /// Sends the lease in milliseconds, and a list of `[epoch, position, hashes]`. The position is
    /// that after the hashes. Nil in their place means that the mirror must reload that key.
    pub fn reply(&mut self, client: u64, reply: Reply) {
        let lease = self.lease - self.check_interval();
        let session = self.sessions.get_mut(&client).expect("the client's session");
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while bytes < MAX_REPLY_BYTES
            && let Some(&epoch) = session.news.first()
        {
            let feed = self.feeds.get_mut(&epoch).expect("a followed feed");
            let follower = feed.followers.get_mut(&client).expect("a follower");
            if follower.must_reload {
                entries.push((epoch, None));
            } else if follower.sent < feed.journal.end() {
                entries.push((epoch, Some(follower.sent)));
                let (hashes, next) = feed.journal.read(follower.sent);
                (bytes, follower.sent) = (bytes + hashes.len(), next);
                continue;
            }
            session.news.pop_first();
        }
        session.unacknowledged.extend(entries.iter().map(|entry| entry.0));
        session.unacknowledged.dedup();

        let is_current = session.news.is_empty();
        let is_busy = is_current && bytes >= BUSY_REPLY_BYTES;
        session.quiet_until = self.now + if is_busy { GATHERING_TIME } else { Duration::ZERO };
        if is_current {
            let end = session.polled_at + lease;
            session.lease_end = session.lease_end.max(Some(end));
            self.wake_at(end);
        }
        reply.array(2);
        reply.count(if is_current { lease.as_millis() as u64 } else { 0 });
        reply.array(entries.len());
        for (epoch, from) in entries {
            let news = from.map(|from| self.feeds[&epoch].journal.read(from));
            reply.array(3);
            reply.count(epoch);
            reply.count(news.map_or(0, |(_, position)| position));
            news.map_or_else(|| reply.nil(), |(hashes, _)| reply.bytes(hashes));
        }
    }
}
