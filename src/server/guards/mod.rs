//! Putting guards in doubt when the server may have lost acknowledged adds (docs/jobs/guard.md).
//!
//! That is so after a promotion, and after a start from any files but those of a clean shutdown. Every
//! guard listens to an *alarm*, so one store puts them all in doubt however many keys there are.
//! Replicas and the AOF are told by the command `BF.DOUBT`.

mod shutdown;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bloomline_core::base::budget::Refusal;
use bloomline_core::filter::{FilterValue, Guard, Trust};
use redis_module::raw;
pub(super) use shutdown::{Source, note_save_end};

use super::call::Call;
use super::keyspace::may_write_unprompted;
use super::log::log;
use super::topology;

const RETRY_AFTER: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub all: u64,
    pub in_doubt: u64,
}

struct Guards {
    /// What the guards listen to, or `None` if no guard has come since the last alarm went off. An
    /// alarm is leaked, because guards go on reading it.
    alarm: Option<&'static AtomicBool>,
    counts: Counts,
}

static GUARDS: Mutex<Guards> =
    Mutex::new(Guards { alarm: None, counts: Counts { all: 0, in_doubt: 0 } });
/// Whether the server has finished starting. Only a load during the start can follow a crash.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
/// Whether the guards have fallen into doubt, and the AOF has not been told yet.
static IS_DOUBT_PENDING: AtomicBool = AtomicBool::new(false);

/// Counts a filter that enters a key, if it is a guard, and makes it listen to the alarm.
#[inline]
pub(super) fn enter(filter: &mut dyn FilterValue) {
    if let Some(guard) = filter.guard() {
        let mut guards = lock();
        let alarm = guards.alarm.get_or_insert_with(|| Box::leak(Box::default()));
        filter.set_guard(guard.listening_to(alarm)).expect("a guard has room for its state");
        guards.counts.all += 1;
        guards.counts.in_doubt += u64::from(guard.is_in_doubt());
    }
}

/// Takes the guard of a filter that leaves its key out of the counts. It may run on any thread.
#[inline]
pub(super) fn leave(guard: Option<Guard>) {
    if let Some(guard) = guard {
        let mut guards = lock();
        guards.counts.all -= 1;
        guards.counts.in_doubt -= u64::from(guard.is_in_doubt());
    }
}

/// Makes the filter in a key a guard with this trust.
pub fn set_trust(filter: &mut dyn FilterValue, trust: Trust) -> Result<(), Refusal> {
    let before = filter.guard();
    filter.set_guard(Guard::new(trust))?;
    leave(before);
    enter(filter);
    Ok(())
}

/// Puts every guard in doubt.
pub fn doubt_all() {
    let mut guards = lock();
    guards.alarm.take().into_iter().for_each(|alarm| alarm.store(true, Relaxed));
    guards.counts.in_doubt = guards.counts.all;
}

pub(super) fn counts() -> Counts {
    lock().counts
}

fn lock() -> MutexGuard<'static, Guards> {
    GUARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn note_module_load(call: &Call) {
    // Timers do not fire until the server has loaded its files, if it has any.
    call.start_timer(Duration::ZERO, |_| HAS_STARTED.store(true, Relaxed));
}

pub(super) fn note_loaded(call: &Call, source: Source) {
    if !HAS_STARTED.swap(true, Relaxed) && counts().all > 0 {
        let was_clean = shutdown::take_mark(call, source);
        // A replica catches up with its primary, and is put in doubt if it is ever promoted.
        if !was_clean && !call.is_on_replica() && !topology::is_cluster_replica(call) {
            raise_doubt(call, "its files are not those of a clean shutdown");
        }
    }
}

pub(super) fn note_promotion(call: &Call) {
    if counts().all > 0 {
        raise_doubt(call, "it has been promoted");
    }
}

/// Notes that the server has forked, or has begun to save without a fork.
pub(super) fn note_save_start(call: &Call) {
    if counts().all > 0 {
        shutdown::note_save_start(call);
    }
}

/// Returns whether this is a replica that has lost its primary, and so lacks the latest adds.
pub fn is_cut_off(call: &Call) -> bool {
    call.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICA_IS_STALE)
}

pub(super) fn note_shutdown(call: &Call) {
    if counts().all > 0 && !call.is_on_replica() && !IS_DOUBT_PENDING.load(Relaxed) {
        shutdown::leave_mark(call);
    }
}

fn raise_doubt(call: &Call, cause: &str) {
    doubt_all();
    log(&format!(
        "the server may have lost adds, because {cause}; its guards are not ready until they are \
         loaded again"
    ));
    // Nothing can be propagated during the event itself.
    IS_DOUBT_PENDING.store(true, Relaxed);
    call.start_timer(Duration::ZERO, propagate_doubt);
}

fn propagate_doubt(timer: &Call) {
    if timer.is_on_replica() {
        // Its new primary decides.
    } else if may_write_unprompted() {
        // A guard that was loaded in this moment is in doubt on the replicas, and so must be here.
        doubt_all();
        timer.replicate_words("BF.DOUBT", []);
    } else {
        timer.start_timer(RETRY_AFTER, propagate_doubt);
        return;
    }
    IS_DOUBT_PENDING.store(false, Relaxed);
}
