//! Keeping the copy of one key current.
//!
//! A [`Shard`] does no I/O. Its follower asks it for commands, sends them with a poll after them, and
//! gives it the replies and the poll's news. Without a copy it goes through these steps:
//!
//! 1. It asks the server for a turn, and waits for it.
//! 2. It follows the key and takes a snapshot. Hashes that arrive meanwhile go to a backlog.
//! 3. It adds the backlog to the snapshot, which then becomes the copy.
//!
//! If there was a backlog, the copy has every item but may differ from the server's filter in its
//! false positives. Once the key is quiet, the same steps then *refresh* it, while it goes on answering.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::copies::Adds;
use super::protocol::{self, Cursor, Followed, Polled, Turn, unexpected};
use super::shared::Shared;
use super::snapshot::{self, Snapshot};
use crate::connection::{Operation, Reply};
use crate::error::{Error, ErrorKind, Result};

/// The pause after a failure starts at the first of these, and doubles up to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(250)];
/// How long a key must have had no add before a refresh. It doubles when an add spoils one.
const QUIET_TIMES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(60)];
/// A snapshot starts again if adds outrun it by this much.
const MAX_BACKLOG_BYTES: usize = 256 << 20;

/// How far the journal of the key has been read.
struct Feed {
    cursor: Cursor,
    /// The length of one hash.
    width: usize,
    /// Whether the present connection follows it.
    is_followed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Held {
    Nothing,
    Inexact,
    Exact,
}

enum Load {
    Idle,
    NeedsTurn,
    Running(Snapshot),
}

/// One key of a mirror.
pub struct Shard {
    pub number: usize,
    feed: Option<Feed>,
    held: Held,
    load: Load,
    backlog: Vec<u8>,
    /// No command is sent before this time.
    not_before: Instant,
    pause: Duration,
    last_add: Instant,
    quiet_time: Duration,
    /// The latest call of `sync` for which a refresh was begun.
    refreshed_for: u64,
    has_loaded: bool,
    /// False once `DUMP` has been refused, as by an ACL.
    may_dump: bool,
}

/// Returns whether an error means that the key has no filter that this user may mirror.
pub fn is_about_the_key(error: &Error) -> bool {
    use ErrorKind::{NotFound, NotReady, Permission, WrongType};
    matches!(error.kind(), NotFound | NotReady | Permission | WrongType)
}

impl Shard {
    pub fn new(number: usize) -> Self {
        Self {
            number,
            feed: None,
            held: Held::Nothing,
            load: Load::NeedsTurn,
            backlog: Vec::new(),
            not_before: Instant::now(),
            pause: PAUSES[0],
            last_add: Instant::now(),
            quiet_time: QUIET_TIMES[0],
            refreshed_for: 0,
            has_loaded: false,
            may_dump: true,
        }
    }

    pub fn is_followed(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| feed.is_followed)
    }

    /// Returns when the shard has commands to send, or `None` if it only needs polls.
    pub fn due(&self) -> Option<Instant> {
        let is_waiting = matches!(self.load, Load::Idle | Load::Running(Snapshot::Complete(_)));
        (!self.is_followed() || !is_waiting).then_some(self.not_before)
    }

    /// Returns what its next commands cost the server, in bytes of a chunk.
    pub fn cost(&self) -> u64 {
        const OF_A_COMMAND: u64 = 4096;
        OF_A_COMMAND + if let Load::Running(snapshot) = &self.load { snapshot.cost() } else { 0 }
    }

    /// Returns whether its next commands begin with `BF.FOLLOW`.
    pub fn will_follow(&self) -> bool {
        !self.is_followed() && (self.feed.is_some() || matches!(self.load, Load::Running(_)))
    }

    /// Returns its next commands.
    pub fn commands(&self, key: &[u8]) -> Vec<Operation> {
        match (&self.feed, &self.load) {
            (Some(feed), _) if !feed.is_followed => vec![protocol::follow(key, Some(feed.cursor))],
            (None, Load::Running(snapshot)) => {
                [vec![protocol::follow(key, None)], snapshot.commands(key)].concat()
            }
            (_, Load::Running(snapshot)) => snapshot.commands(key),
            (_, Load::NeedsTurn | Load::Idle) => vec![protocol::schedule(key)],
        }
    }

    /// Takes the replies to [`Self::commands`]. Returns the session, if one of them names it.
    pub fn take_replies(&mut self, shared: &Shared, replies: Vec<Reply>) -> Option<u64> {
        let (mut replies, mut session) = (replies.into_iter().peekable(), None);
        if self.will_follow() {
            match replies.next().ok_or_else(unexpected).and_then(Followed::parse) {
                Ok(Followed { session: named, cursor, hashing }) => {
                    let width = hashing.width().get();
                    self.feed = Some(Feed { cursor, width, is_followed: true });
                    session = Some(named);
                }
                Err(why) if why.kind() == ErrorKind::Changed || is_about_the_key(&why) => {
                    self.start_again(shared);
                    self.postpone(shared, why);
                    return None;
                }
                Err(why) => {
                    self.stop_answering(shared);
                    self.postpone(shared, why);
                    return None;
                }
            }
        }
        if replies.peek().is_some()
            && let Err(why) = self.advance_load(replies)
        {
            self.fail_load(shared, why);
        }
        session
    }

    fn advance_load(&mut self, mut replies: impl Iterator<Item = Reply>) -> Result<()> {
        self.load = Load::Running(match std::mem::replace(&mut self.load, Load::Idle) {
            Load::Running(snapshot @ Snapshot::Whole(_)) => match snapshot.advance(replies) {
                Err(why)
                    if matches!(why.kind(), ErrorKind::Permission | ErrorKind::UnknownCommand) =>
                {
                    self.may_dump = false;
                    Snapshot::Header
                }
                advanced => advanced?,
            },
            Load::Running(snapshot) => snapshot.advance(replies)?,
            Load::NeedsTurn | Load::Idle => {
                let turn = Turn::parse(replies.next().ok_or_else(unexpected)?)?;
                self.not_before = Instant::now() + turn.delay;
                Snapshot::new(turn.bytes, self.may_dump)
            }
        });
        Ok(())
    }

    fn fail_load(&mut self, shared: &Shared, why: Error) {
        match self.held {
            Held::Nothing => self.start_again(shared),
            Held::Inexact | Held::Exact => self.give_up_refresh(),
        }
        self.postpone(shared, why);
    }

    fn give_up_refresh(&mut self) {
        (self.load, self.last_add) = (Load::Idle, Instant::now());
        self.quiet_time = (self.quiet_time * 2).min(QUIET_TIMES[1]);
    }

    /// Takes the news of a poll. What its copy must be given is appended to `adds`.
    pub fn take_news<'a>(&mut self, shared: &Shared, polled: &'a Polled, adds: &mut Vec<Adds<'a>>) {
        let Some(feed) = self.feed.as_mut().filter(|feed| feed.is_followed) else { return };
        let news = polled.news_of(feed.cursor.epoch);
        for entry in news {
            let follows_on = |hashes: &&[u8]| {
                let count = entry.cursor.position.wrapping_sub(feed.cursor.position);
                count.checked_mul(feed.width as u64) == Some(hashes.len() as u64)
            };
            let hashes = entry.hashes.as_deref().filter(follows_on);
            let Some(hashes) = hashes.filter(|_| self.backlog.len() < MAX_BACKLOG_BYTES) else {
                adds.retain(|adds| adds.shard != self.number);
                return self.start_again(shared);
            };
            feed.cursor = entry.cursor;
            match self.held {
                Held::Nothing => self.backlog.extend(hashes),
                _ => adds.push(Adds { shard: self.number, hashes, width: feed.width }),
            }
        }
        if self.held == Held::Inexact && !news.is_empty() {
            if matches!(&self.load, Load::Running(snapshot) if snapshot.has_begun()) {
                self.give_up_refresh();
            }
            (self.load, self.last_add) = (Load::Idle, Instant::now());
            shared.update(self.number, |status| status.excused_sync = self.refreshed_for);
        }
    }

    /// Acts on a poll that has left no news behind. `lease_end` is `None` if its lease is of no use.
    pub fn note_caught_up(&mut self, shared: &Shared, lease_end: Option<u64>) {
        if !self.is_followed() {
            return self.stop_answering(shared);
        }
        if let Err(why) = self.install_snapshot(shared) {
            self.fail_load(shared, why);
        }
        let Some(lease_end) = lease_end.filter(|_| self.held != Held::Nothing) else { return };
        shared.copies.grant(self.number, lease_end);
        if matches!(self.load, Load::Idle) && self.pause != PAUSES[0] {
            self.pause = PAUSES[0];
            shared.update(self.number, |status| status.problem = None);
        }
        let syncs = shared.syncs.load(Relaxed);
        if self.held == Held::Inexact && shared.copies.is_current(self.number) {
            let is_wanted = syncs > self.refreshed_for || self.last_add.elapsed() > self.quiet_time;
            self.refreshed_for = syncs;
            if is_wanted && matches!(self.load, Load::Idle) {
                self.load = Load::NeedsTurn;
            }
        }
    }

    fn install_snapshot(&mut self, shared: &Shared) -> Result<()> {
        let stored = match std::mem::replace(&mut self.load, Load::Idle) {
            Load::Running(Snapshot::Complete(stored)) => stored,
            unfinished => {
                self.load = unfinished;
                return Ok(());
            }
        };
        let backlog = std::mem::take(&mut self.backlog);
        shared.copies.set(self.number, Some(snapshot::finish(stored, &backlog)?));
        self.held = if backlog.is_empty() { Held::Exact } else { Held::Inexact };
        (self.last_add, self.quiet_time) = (Instant::now(), QUIET_TIMES[0]);
        shared.update(self.number, |status| status.is_exact = backlog.is_empty());
        shared.reloads.fetch_add(std::mem::replace(&mut self.has_loaded, true).into(), Relaxed);
        Ok(())
    }

    /// Gives the copy up, because it cannot be brought up to date.
    pub fn start_again(&mut self, shared: &Shared) {
        shared.copies.mark_outdated(self.number);
        shared.update(self.number, |status| status.is_exact = false);
        (self.feed, self.held, self.load) = (None, Held::Nothing, Load::NeedsTurn);
        self.backlog = Vec::new();
    }

    /// Notes that the connection has gone. The cursor stays, and so does the rest of the lease.
    pub fn note_disconnected(&mut self) {
        self.feed.iter_mut().for_each(|feed| feed.is_followed = false);
    }

    pub fn stop_answering(&self, shared: &Shared) {
        shared.copies.revoke(self.number);
    }

    /// Records a failure, and waits before the next attempt.
    pub fn postpone(&mut self, shared: &Shared, why: Error) {
        if is_about_the_key(&why) && self.held == Held::Nothing {
            shared.copies.set(self.number, None);
        }
        self.not_before = Instant::now() + self.pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.pause = (self.pause * 2).min(PAUSES[1]);
        let why = why.for_key(&shared.shards.keys()[self.number]);
        shared.update(self.number, |status| status.problem = Some(why));
    }
}
