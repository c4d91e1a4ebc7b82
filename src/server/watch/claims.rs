//! Claims on keys that are being replaced (docs/protocols.md).
//!
//! A claim keeps a second loader away, and records the key's adds for the new filter. Adds still go
//! to the live filter, so giving a claim up loses nothing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;

use super::by_key::ByKey;
use super::journal::Journal;
use super::random_id;
use crate::server::call::Call;
use crate::server::error::{Error, Result};
use crate::server::keyspace::{is_connected, may_write_unprompted};
use crate::server::settings::{Setting, Type};

pub(super) static MAX_BYTES: Setting = Setting::new("bf-max-replace-bytes", 64 << 20, Type::Bytes);

/// A claim ends when its owner has been silent for so long.
pub const LIFETIME: Duration = Duration::from_secs(30);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// One step of a swap applies so many recorded adds, beside those that came since the last step.
const STEP_HASHES: u64 = 16_384;

static CLAIMS: Mutex<ByKey<Claim>> = Mutex::new(ByKey::new());
static ANY: AtomicBool = AtomicBool::new(false);
static IS_SWEEPING: AtomicBool = AtomicBool::new(false);
/// The bytes of all records together.
static BYTES: AtomicU64 = AtomicU64::new(0);

struct Claim {
    token: u64,
    client: u64,
    last_call: Instant,
    /// The identity of the filter that the key held when the claim began.
    identity: u32,
    record: Option<Journal>,
    /// The position up to which the record has been applied, and its end at that time.
    applied: u64,
    end_at_last_step: Option<u64>,
    /// Why the replacement cannot succeed any more.
    failure: Option<&'static str>,
    /// The key is a placeholder that has had no add, so it goes when the claim does.
    is_key_unused: bool,
}

impl Claim {
    fn change_record<T>(&mut self, change: impl FnOnce(&mut Option<Journal>) -> T) -> T {
        let bytes = |record: &Option<Journal>| record.as_ref().map_or(0, Journal::bytes);
        BYTES.fetch_sub(bytes(&self.record), Relaxed);
        let result = change(&mut self.record);
        BYTES.fetch_add(bytes(&self.record), Relaxed);
        result
    }

    fn fail(&mut self, cause: &'static str) {
        self.change_record(Option::take);
        self.failure.get_or_insert(cause);
        self.is_key_unused = false;
    }

    /// A loader that was killed must not keep its successor waiting.
    fn is_running(&self) -> bool {
        self.failure.is_none() && is_connected(self.client)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.change_record(Option::take);
    }
}

fn with<T>(work: impl FnOnce(&mut ByKey<Claim>) -> T) -> T {
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    let result = work(&mut claims);
    ANY.store(!claims.is_empty(), Relaxed);
    result
}

/// Shows `visit` the claim on the command's key, if it has one.
fn with_own<T>(call: &Call, visit: impl FnOnce(&mut Claim) -> T) -> Option<T> {
    any().then(|| with(|claims| claims.of(call.database(), call.arg(1)).next().map(visit)))?
}

#[inline(always)]
pub(super) fn any() -> bool {
    ANY.load(Relaxed)
}

/// Tells whether a loader is replacing the command's key.
pub fn is_claimed(call: &Call) -> bool {
    with_own(call, |claim| claim.is_running()) == Some(true)
}

/// Refuses a command that would disturb a running replacement of its key.
pub fn refuse_if_claimed(call: &Call) -> Result {
    const CLAIMED: &str = "CLAIMED another loader is replacing this key; wait until it has ended";
    if is_claimed(call) && !call.is_upstream() { Err(CLAIMED.into()) } else { Ok(()) }
}

/// Returns the hashing with which the adds to the command's key are being recorded.
pub fn recorded_hashing(call: &Call) -> Option<Hashing> {
    with_own(call, |claim| claim.record.as_ref().map(Journal::hashing))?
}

/// Claims the command's key, which holds the filter with this identity, and returns the token.
pub fn begin(call: &Call, identity: u32, hashing: Option<Hashing>, is_key_unused: bool) -> u64 {
    let token = random_id();
    let claim = Claim {
        token,
        client: call.client_id(),
        last_call: Instant::now(),
        identity,
        record: hashing.map(Journal::new),
        applied: 0,
        end_at_last_step: None,
        failure: None,
        is_key_unused,
    };
    with(|claims| {
        claims.remove(call.database(), call.arg(1), |_| true);
        claims.insert(call.database(), call.arg(1), claim);
    });
    if !IS_SWEEPING.swap(true, Relaxed) {
        call.start_timer(SWEEP_INTERVAL, sweep);
    }
    token
}

/// Checks that the claim holds and prolongs it. `identity` is that of the key's filter, if it has one.
pub fn renew(call: &Call, token: u64, identity: Option<u32>) -> Result {
    const UNKNOWN: &str = "the server restarted or failed over, the key moved, or the loader was \
        silent or disconnected for too long";
    let failure = with_own(call, |claim| {
        if claim.token != token {
            return Some("another loader has claimed the key since");
        } else if identity != Some(claim.identity) {
            claim.fail("the key no longer holds the same filter");
        }
        (claim.client, claim.last_call) = (call.client_id(), Instant::now());
        claim.failure
    });
    match failure.unwrap_or(Some(UNKNOWN)) {
        Some(cause) => Err(format!("NOCLAIM the replacement cannot go on, because {cause}").into()),
        None => Ok(()),
    }
}

/// Ends a claim. Returns true if the key is a placeholder that nobody has used.
pub fn release(call: &Call, token: u64) -> bool {
    let is_key_unused = with_own(call, |claim| claim.token == token && claim.is_key_unused);
    with(|claims| claims.remove(call.database(), call.arg(1), |claim| claim.token == token));
    is_key_unused == Some(true)
}

/// Gives `apply` the next of the recorded hashes, and returns how many are left. Each call takes more
/// than were recorded since the last one, so a loader always catches up with the writers.
pub fn apply_record(call: &Call, mut apply: impl FnMut(&[u8]) -> Result) -> Result<u64> {
    let step = |claim: &mut Claim| {
        let end = claim.record.as_ref().map_or(0, Journal::end);
        let since = end - claim.end_at_last_step.replace(end).unwrap_or(end);
        let goal = end.min(claim.applied + since + STEP_HASHES);
        while let Some(record) = claim.record.as_ref().filter(|_| claim.applied < goal) {
            let (hashes, next) = record.read(claim.applied);
            apply(hashes)?;
            claim.applied = next;
        }
        Ok::<_, Error>(end - claim.applied)
    };
    with_own(call, step).unwrap_or(Ok(0))
}

/// Keeps a placeholder from being deleted with its claim, even if no item was added.
pub fn note_use(call: &Call) {
    with_own(call, |claim| claim.is_key_unused = false);
}

pub(super) fn note_adds(call: &Call, items: Items, given: Option<Hashing>) {
    with_own(call, |claim| {
        claim.is_key_unused = false;
        let append = |record: &mut Option<Journal>| {
            record.as_mut().is_none_or(|record| record.append(items, given))
        };
        if !claim.change_record(append) {
            claim.fail("an add could not be recorded");
        } else if claim.record.is_some() && BYTES.load(Relaxed) > MAX_BYTES.get() {
            claim.fail("the adds that came meanwhile took more than bf-max-replace-bytes");
        }
    });
}

/// Fails the claims on keys of this name that `is_chosen` picks by their database and identity.
pub(super) fn fail(name: &[u8], cause: &'static str, is_chosen: impl Fn(i32, u32) -> bool) {
    with(|claims| {
        let chosen = claims.named(name).filter(|(db, claim)| is_chosen(*db, claim.identity));
        chosen.for_each(|(_, claim)| claim.fail(cause));
    });
}

pub(super) fn fail_all(cause: &'static str, is_chosen: impl Fn(i32) -> bool) {
    with(|claims| claims.all().filter(|it| is_chosen(it.0)).for_each(|it| it.2.fail(cause)));
}

/// Returns the number of running replacements, and the bytes that their records take.
pub(in crate::server) fn gauges() -> (u64, u64) {
    let running = with(|claims| claims.all().filter(|it| it.2.failure.is_none()).count());
    (running as u64, BYTES.load(Relaxed))
}

/// Ends the claims of silent loaders, and deletes their unused placeholders.
fn sweep(timer: &Call) {
    let silent: Vec<(i32, Box<[u8]>, bool)> = with(|claims| {
        let silent = claims.all().filter(|(_, _, claim)| claim.last_call.elapsed() > LIFETIME);
        silent.map(|(database, name, claim)| (database, name.into(), claim.is_key_unused)).collect()
    });
    for (database, name, is_key_unused) in silent.into_iter().filter(|_| may_write_unprompted()) {
        with(|claims| claims.remove(database, &name, |_| true));
        if is_key_unused {
            timer.unlink(database, &name);
        }
    }
    IS_SWEEPING.store(any(), Relaxed);
    if any() {
        timer.start_timer(SWEEP_INTERVAL, sweep);
    }
}
