//! Whether what the module propagates goes anywhere: to a replica or to an AOF.
//!
//! Spelling a creation out for followers is a large part of its cost, and asking the server whether
//! there are any costs more still. But a follower always starts from a snapshot, or from files that
//! the server has loaded. So the answer can only turn to yes at an event that the module sees.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::call::Call;
use super::info::Info;
use super::topology::is_in_cluster;

static MAY_EXIST: AtomicBool = AtomicBool::new(true);

/// Returns false only if there is certainly no follower.
#[inline]
pub fn may_exist() -> bool {
    MAY_EXIST.load(Relaxed)
}

/// Notes an event after which there may be a follower.
pub(super) fn expect() {
    MAY_EXIST.store(true, Relaxed);
}

/// Asks the server again, once it has finished what it is doing.
pub(super) fn check_soon(call: &Call) {
    call.start_timer(Duration::ZERO, |timer| {
        let persistence = Info::of(c"persistence");
        let is_saving = [c"aof_enabled", c"rdb_bgsave_in_progress", c"aof_rewrite_in_progress"]
            .into_iter()
            .any(|field| persistence.number(field) != 0);
        // The nodes of a cluster also follow each other while a slot migrates.
        let replicates = is_in_cluster()
            || timer.is_on_replica()
            || Info::of(c"replication").number(c"repl_backlog_active") != 0;
        MAY_EXIST.store(is_saving || replicates, Relaxed);
    });
}
