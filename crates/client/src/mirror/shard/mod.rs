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

mod commands;
mod polls;

use std::time::{Duration, Instant};

use super::protocol::Cursor;
use super::shared::Shared;
use super::snapshot::Snapshot;
use crate::error::{Error, ErrorKind};

/// The pause after a failure starts at the first of these, and doubles up to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(250)];
/// How long a key must have had no add before a refresh. It doubles when an add spoils one.
const QUIET_TIMES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(60)];

/// How far the journal of the key has been read.
struct Feed {
    cursor: Cursor,
    /// The length of one hash.
    width: usize,
    /// Whether the present connection follows it.
    is_followed: bool,
}

/// The copy that is being kept current.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Nothing,
    Inexact,
    Exact,
}

/// The progress towards the next copy.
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
    /// After a failure, no command is sent before this time.
    not_before: Instant,
    /// The time that the server has given for the snapshot.
    turn: Instant,
    pause: Duration,
    last_add: Instant,
    quiet_time: Duration,
    /// These two are numbers of calls of `sync`. The copy has every add from before the first. The
    /// second need not wait for an exact copy, because more adds came after it.
    current_for_sync: u64,
    excused_sync: u64,
    has_loaded: bool,
    /// False once `DUMP` has been refused, as by an ACL.
    may_dump: bool,
}

/// Returns whether an error means that the key has no filter that this user may mirror.
pub fn is_about_the_key(error: &Error) -> bool {
    use ErrorKind::{MissingShards, NotFound, NotReady, Permission, ShardCount, WrongType};
    matches!(
        error.kind(),
        NotFound | NotReady | Permission | WrongType | ShardCount | MissingShards
    )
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
            turn: Instant::now(),
            pause: PAUSES[0],
            last_add: Instant::now(),
            quiet_time: QUIET_TIMES[0],
            current_for_sync: 0,
            excused_sync: 0,
            has_loaded: false,
            may_dump: true,
        }
    }

    pub fn is_followed(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| feed.is_followed)
    }

    /// Returns whether it has a cursor from which the present connection has yet to continue.
    pub fn waits_to_resume(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| !feed.is_followed)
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
        let why = why.for_key(&shared.keys()[self.number]);
        shared.update(self.number, |status| status.problem = Some(why));
    }
}
