//! The server's side of mirrors: copies of a filter that applications keep (docs/protocols.md).
//!
//! A mirror takes a snapshot and then polls for the hashes of later adds. A poll whose reply brings
//! the mirror up to date grants it a *lease*, during which it may answer from its copy. `BF.WAIT`
//! blocks a writer until every mirror has acknowledged its adds or has lost its lease.
//!
//! This file takes the calls and the timer. The bookkeeping is in [`state`].

mod feed;
mod handover;
mod poll;
mod state;
mod turns;
mod wait;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;
pub use feed::Cursor;
pub(in crate::server) use handover::{note_arrival, note_takeover};
use state::{Counts, State};
pub use turns::take_turn;

use crate::server::call::Call;
use crate::server::error::Result;
use crate::server::settings::{Setting, Type};

pub(super) static LEASE: Setting = Setting::new("bf-mirror-lease", 1000, Type::Integer(50, 60_000));
pub(super) static MAX_BYTES: Setting = Setting::new("bf-max-mirror-bytes", 64 << 20, Type::Bytes);

const NOT_FOLLOWING: &str =
    "NOCURSOR this connection follows no key, or was silent for too long; start with BF.FOLLOW";

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
static ANY: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn any() -> bool {
    ANY.load(Relaxed)
}

fn lease() -> Duration {
    Duration::from_millis(LEASE.get())
}

fn with<T>(work: impl FnOnce(&mut State) -> T) -> T {
    let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    (state.now, state.lease) = (Instant::now(), lease());
    let result = work(&mut state);
    ANY.store(!state.sessions.is_empty(), Relaxed);
    result
}

/// As [`with`], and starts a timer if the work has set an earlier deadline.
fn with_timer<T>(call: &Call, work: impl FnOnce(&mut State) -> T) -> T {
    with(|state| {
        let result = work(state);
        if let Some(delay) = state.timer_to_start() {
            state.running_timer.take().into_iter().for_each(|timer| call.stop_timer(timer));
            state.running_timer = Some(call.start_timer(delay, tick));
        }
        result
    })
}

fn tick(timer: &Call) {
    with_timer(timer, |state| state.tick(reply_to_poll));
}

/// Makes the client follow the command's key, from `cursor` or else from now. Returns the client's
/// session and its cursor.
pub fn follow(
    call: &Call,
    identity: u32,
    hashing: Hashing,
    cursor: Option<Cursor>,
) -> Result<(u64, Cursor)> {
    let key = (call.database(), call.arg(1));
    with_timer(call, |state| state.follow(call.client_id(), key, identity, hashing, cursor))
}

/// Ends a session and its lease. Returns false if there is no such session.
pub fn unfollow(session: u64) -> bool {
    with(|state| state.unfollow(session, reply_to_poll))
}

/// Acknowledges the previous poll's reply, and replies once there is news or `timeout` has passed.
pub fn poll(call: &Call, timeout: Duration) -> Result {
    let client = call.client_id();
    // A poll names no key, so the server's own checks of a command's keys are made here.
    for (epoch, database, name, identity) in with(|state| state.keys_to_check(client)) {
        if database != call.database() || !call.may_read(&name) {
            with(|state| state.dismiss(epoch, client));
        } else if call.identity_of(&name) != Some(identity) {
            end(&name, |_, followed| followed == identity);
        }
    }
    with_timer(call, |state| {
        if state.poll(client, timeout, || call.block(), reply_to_poll).ok_or(NOT_FOLLOWING)? {
            state.reply(client, call.reply());
        }
        Ok(())
    })
}

fn reply_to_poll(call: &Call) {
    with_timer(call, |state| match state.sessions.contains_key(&call.client_id()) {
        true => state.reply(call.client_id(), call.reply()),
        false => call.reply().error(&NOT_FOLLOWING.into()),
    });
}

/// Replies once every mirror of the command's key has its earlier adds or has lost its lease.
pub fn wait(call: &Call) {
    let not_before = handover::unknown_leases_end(call.arg(1), lease());
    let key = (call.database(), call.arg(1));
    if (!any() && not_before <= Instant::now())
        || with_timer(call, |state| state.wait(key, not_before, || call.block(), reply_to_poll))
    {
        call.reply().ok();
    }
}

pub(super) fn note_adds(call: &Call, items: Items, given: Option<Hashing>) {
    if any() {
        let key = (call.database(), call.arg(1));
        with_timer(call, |state| {
            state.record(key, items, given, MAX_BYTES.get());
            state.wake_polls(reply_to_poll);
        });
    }
}

/// Has the mirrors of the keys of this name reload, if `is_chosen` picks their database and identity.
pub(super) fn end(name: &[u8], is_chosen: impl Fn(i32, u32) -> bool) {
    with(|state| {
        let epochs: Vec<_> = state.epochs.named(name).map(|(_, epoch)| *epoch).collect();
        state.end_feeds(epochs, |feed| is_chosen(feed.database, feed.identity));
        state.wake_polls(reply_to_poll);
    });
}

pub(super) fn end_all(is_chosen: impl Fn(i32) -> bool) {
    with(|state| {
        state.end_feeds(state.feeds.keys().copied().collect(), |feed| is_chosen(feed.database));
        state.wake_polls(reply_to_poll);
    });
}

pub(in crate::server) fn counts() -> Counts {
    with(|state| state.counts())
}
