//! Who follows which key, and what each has yet to be told.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;

use super::feed::{Cursor, Feed, Follower};
use crate::server::blocking::{Blocked, Callback, Timer};
use crate::server::error::Result;
use crate::server::watch::by_key::ByKey;
use crate::server::watch::journal::Journal;
use crate::server::watch::random_id;

/// A session is kept for so long after its last call and its lease, so that its mirror can reconnect
/// and continue from its cursor.
const SESSION_LIFETIME: Duration = Duration::from_secs(30);

/// A key's database and name.
pub type KeyName<'a> = (i32, &'a [u8]);

/// All that one connection follows. It has one lease for all its keys.
pub struct Session {
    /// A secret, with which any connection can end the session.
    pub id: u64,
    pub epochs: BTreeSet<u64>,
    /// The feeds that have something to send, and those that were in the latest reply.
    pub news: BTreeSet<u64>,
    pub unacknowledged: Vec<u64>,
    pub lease_end: Option<Instant>,
    /// When the latest poll arrived. A lease counts from then.
    pub polled_at: Instant,
    pub checked_at: Option<Instant>,
    /// News waits until then, so that a stream of adds is sent in a few large replies.
    pub quiet_until: Instant,
    /// The poll that is blocked, and when it times out.
    pub poll: Option<(Blocked, Instant)>,
}

/// A blocked `BF.WAIT`.
pub struct Waiter {
    pub client: Blocked,
    /// The places that the key's mirrors must reach.
    pub goals: Vec<Cursor>,
    pub not_before: Instant,
}

/// What `INFO` shows.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub mirrors: u64,
    pub journal_bytes: u64,
    pub lapses: u64,
    pub reloads: u64,
}

pub struct State {
    /// The time and the setting, as they were when the current call began.
    pub now: Instant,
    pub lease: Duration,
    /// By epoch.
    pub feeds: BTreeMap<u64, Feed>,
    pub epochs: ByKey<u64>,
    /// By the id of the client.
    pub sessions: BTreeMap<u64, Session>,
    pub waiters: Vec<Waiter>,
    /// The clients whose blocked polls may have to be woken.
    pub to_wake: Vec<u64>,
    pub counts: Counts,
    pub running_timer: Option<Timer>,
    /// The earliest deadline, and the one for which the running timer was started.
    deadline: Option<Instant>,
    timer: Option<Instant>,
}

impl Default for State {
    fn default() -> Self {
        let (lease, feeds, sessions, waiters, to_wake, counts, deadline, timer) =
            Default::default();
        let (now, epochs) = (Instant::now(), ByKey::new());
        Self {
            now,
            lease,
            feeds,
            epochs,
            sessions,
            waiters,
            to_wake,
            counts,
            running_timer: None,
            deadline,
            timer,
        }
    }
}

impl State {
    pub fn follow(
        &mut self,
        client: u64,
        key: KeyName,
        identity: u32,
        hashing: Hashing,
        cursor: Option<Cursor>,
    ) -> Result<(u64, Cursor)> {
        let epochs = self.epochs.of(key.0, key.1).map(|epoch| *epoch).collect();
        self.end_feeds(epochs, |feed| feed.identity != identity);
        let cursor = match (cursor, self.live_epoch(key)) {
            (Some(cursor), live) => self.judge(cursor, live)?,
            (None, Some(epoch)) => Cursor { epoch, position: self.feeds[&epoch].journal.end() },
            (None, None) => Cursor { epoch: self.open_feed(key, identity, hashing), position: 0 },
        };
        // The client has given up any older copy of this key.
        let older = self.epochs.of(key.0, key.1).map(|it| *it).filter(|&it| it != cursor.epoch);
        older.collect::<Vec<_>>().into_iter().for_each(|epoch| self.leave(epoch, client));

        let Cursor { epoch, position } = cursor;
        let follower = Follower { sent: position, acknowledged: position, must_reload: false };
        self.feeds.get_mut(&epoch).expect("a live feed").followers.insert(client, follower);
        let now = self.now;
        let session = self.sessions.entry(client).or_insert_with(|| {
            let (epochs, news, unacknowledged, lease_end, checked_at, poll) = Default::default();
            let (id, polled_at, quiet_until) = (random_id(), now, now);
            Session {
                id,
                epochs,
                news,
                unacknowledged,
                lease_end,
                polled_at,
                checked_at,
                quiet_until,
                poll,
            }
        });
        session.polled_at = now;
        session.epochs.insert(epoch);
        session.news.insert(epoch);
        session.unacknowledged.retain(|&other| other != epoch);
        let id = session.id;
        self.wake_at(now + SESSION_LIFETIME);
        Ok((id, cursor))
    }

    fn live_epoch(&mut self, (database, name): KeyName) -> Option<u64> {
        self.epochs.of(database, name).map(|it| *it).find(|epoch| !self.feeds[epoch].has_ended)
    }

    fn open_feed(&mut self, (database, name): KeyName, identity: u32, hashing: Hashing) -> u64 {
        let (epoch, journal, followers) = (random_id(), Journal::new(hashing), BTreeMap::new());
        let feed =
            Feed { database, name: name.into(), identity, has_ended: false, journal, followers };
        self.feeds.insert(epoch, feed);
        self.epochs.insert(database, name, epoch);
        epoch
    }

    /// Refuses a cursor from which the key's live feed cannot be continued.
    fn judge(&mut self, cursor: Cursor, live: Option<u64>) -> Result<Cursor> {
        let cause = match self.feeds.get(&cursor.epoch).filter(|_| live == Some(cursor.epoch)) {
            None => "its epoch is not the key's",
            Some(feed) if cursor.position > feed.journal.end() => "it is ahead of the journal",
            Some(feed) if cursor.position < feed.journal.start() => "the journal has moved past it",
            Some(_) => return Ok(cursor),
        };
        self.counts.reloads += 1;
        Err(format!(
            "NOCURSOR the cursor is of no use, because {cause}; follow without one, and take a new \
             snapshot"
        )
        .into())
    }

    pub fn unfollow(&mut self, id: u64, reply_to_poll: Callback) -> bool {
        let client = self.sessions.iter().find(|(_, session)| session.id == id).map(|it| *it.0);
        client.inspect(|&client| self.close_session(client, reply_to_poll)).is_some()
    }

    fn close_session(&mut self, client: u64, reply_to_poll: Callback) {
        if let Some(session) = self.sessions.remove(&client) {
            session.epochs.into_iter().for_each(|epoch| self.leave(epoch, client));
            session.poll.into_iter().for_each(|(poll, _)| poll.release(reply_to_poll));
            self.release_waiters();
        }
    }

    /// Removes a follower, and its feed if that was the last.
    pub fn leave(&mut self, epoch: u64, client: u64) {
        if let Some(session) = self.sessions.get_mut(&client) {
            session.epochs.remove(&epoch);
            session.news.remove(&epoch);
        }
        let Some(feed) = self.feeds.get_mut(&epoch) else { return };
        feed.followers.remove(&client);
        self.counts.journal_bytes -= feed.trim();
        if feed.followers.is_empty() {
            self.epochs.remove(feed.database, &feed.name, |&other| other == epoch);
            self.feeds.remove(&epoch);
        }
    }

    /// Tells one follower to take a new snapshot.
    pub fn dismiss(&mut self, epoch: u64, client: u64) {
        let Some(feed) = self.feeds.get_mut(&epoch) else { return };
        if let Some(follower) = feed.followers.get_mut(&client).filter(|it| !it.must_reload) {
            follower.must_reload = true;
            self.counts.reloads += 1;
            self.counts.journal_bytes -= feed.trim();
            let session = self.sessions.get_mut(&client).expect("a follower's session");
            session.news.insert(epoch);
            // The next poll may acknowledge an earlier reply, which did not include this reload.
            session.unacknowledged.retain(|&other| other != epoch);
            session.quiet_until = self.now;
            self.to_wake.push(client);
        }
    }

    pub fn end_feeds(&mut self, epochs: Vec<u64>, is_chosen: impl Fn(&Feed) -> bool) {
        for epoch in epochs {
            if let Some(feed) = self.feeds.get_mut(&epoch).filter(|feed| is_chosen(feed)) {
                feed.has_ended = true;
                let clients: Vec<_> = feed.followers.keys().copied().collect();
                clients.into_iter().for_each(|client| self.dismiss(epoch, client));
            }
        }
    }

    /// Appends adds to the key's feed, if it has one, and keeps all journals within `max_bytes`.
    pub fn record(&mut self, key: KeyName, items: Items, given: Option<Hashing>, max_bytes: u64) {
        let Some(epoch) = self.live_epoch(key) else { return };
        let feed = self.feeds.get_mut(&epoch).expect("a live feed");
        let before = feed.journal.bytes();
        let is_recorded = feed.journal.append(items, given);
        self.counts.journal_bytes += feed.journal.bytes() - before;
        self.counts.journal_bytes -= feed.trim();
        for (&client, _) in feed.followers.iter().filter(|(_, follower)| !follower.must_reload) {
            if self.sessions.get_mut(&client).is_some_and(|session| session.news.insert(epoch)) {
                self.to_wake.push(client);
            }
        }
        if !is_recorded {
            self.end_feeds(vec![epoch], |_| true);
        }
        while self.counts.journal_bytes > max_bytes
            && let Some((&epoch, feed)) = self.feeds.iter().max_by_key(|it| it.1.journal.bytes())
            && let Some((slowest, _)) = feed.slowest()
        {
            self.dismiss(epoch, slowest);
        }
    }

    /// Handles whatever is due, and notes the next deadline.
    pub fn tick(&mut self, reply_to_poll: Callback) {
        let now = self.now;
        (self.running_timer, self.timer, self.deadline) = (None, None, None);
        for client in self.sessions.keys().copied().collect::<Vec<_>>() {
            let session = self.sessions.get_mut(&client).expect("just listed");
            self.counts.lapses += u64::from(session.lease_end.take_if(|end| *end <= now).is_some());
            match session.lease_end.unwrap_or(session.polled_at + SESSION_LIFETIME) {
                end if end <= now => self.close_session(client, reply_to_poll),
                end => self.wake_at(end),
            }
            self.to_wake.push(client);
        }
        self.wake_polls(reply_to_poll);
        self.release_waiters();
    }

    /// Asks for a call of [`Self::tick`] no later than `deadline`.
    pub fn wake_at(&mut self, deadline: Instant) {
        self.deadline = Some(self.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// Returns the delay of a timer that must take the place of the running one, if that is too late.
    pub fn timer_to_start(&mut self) -> Option<Duration> {
        let deadline = self.deadline.filter(|&it| self.timer.is_none_or(|timer| it < timer))?;
        self.timer = Some(deadline);
        Some(deadline.saturating_duration_since(self.now))
    }

    pub fn counts(&self) -> Counts {
        let leased =
            self.sessions.values().filter(|it| it.lease_end.is_some_and(|it| it > self.now));
        Counts { mirrors: leased.map(|session| session.epochs.len() as u64).sum(), ..self.counts }
    }
}
