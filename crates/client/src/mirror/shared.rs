//! What a mirror's handle and its threads share in one process.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::copies::Copies;
use crate::connection::{Client, lock};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::library::SharedFilter;

/// What the follower of one shard tells those who wait for it.
#[derive(Clone, Default)]
pub struct Status {
    /// Why the latest attempt to load or to follow the key failed.
    pub problem: Option<Error>,
    /// Whether the copy has the server's very bytes.
    pub is_exact: bool,
    /// The latest call of `sync` that need not wait for an exact copy, because adds keep coming.
    pub excused_sync: u64,
}

/// The state of a mirror, apart from its threads.
pub struct Shared {
    pub copies: Copies,
    pub filter: SharedFilter,
    /// How many times `sync` has been called.
    pub syncs: AtomicU64,
    pub reloads: AtomicU64,
    pub server_lookups: AtomicU64,
    lease_ms: AtomicU64,
    statuses: Mutex<Vec<Status>>,
    progress: Condvar,
}

impl Shared {
    pub fn new(filter: &SharedFilter, max_stale: Duration) -> Self {
        let shards = filter.shards();
        Self {
            copies: Copies::new(shards, max_stale),
            filter: filter.clone(),
            syncs: 0.into(),
            reloads: 0.into(),
            server_lookups: 0.into(),
            lease_ms: 800.into(),
            statuses: Mutex::new(vec![Status::default(); shards.keys().len()]),
            progress: Condvar::new(),
        }
    }

    pub fn client(&self) -> &Client {
        self.filter.client()
    }

    /// Returns the key of each shard.
    pub fn keys(&self) -> &[Vec<u8>] {
        self.filter.shards().keys()
    }

    /// Returns the length of the latest lease. Before the first it is a little under the default.
    pub fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms.load(Relaxed))
    }

    pub fn note_lease(&self, lease: Duration) {
        if lease != self.lease() {
            self.lease_ms.store(lease.as_millis() as u64, Relaxed);
        }
    }

    pub fn update(&self, shard: usize, change: impl FnOnce(&mut Status)) {
        change(&mut lock(&self.statuses)[shard]);
    }

    /// Wakes the callers of [`Self::wait_until`].
    pub fn note_progress(&self) {
        drop(lock(&self.statuses));
        self.progress.notify_all();
    }

    /// Waits until `is_done` returns true or fails.
    pub fn wait_until(&self, mut is_done: impl FnMut(&[Status]) -> Result<bool>) -> Result<()> {
        loop {
            let statuses = lock(&self.statuses);
            if is_done(&statuses)? {
                return Ok(());
            }
            drop(self.progress.wait_timeout(statuses, interrupt::INTERVAL));
            interrupt::check()?;
        }
    }
}
