//! The life of a mirror in each process that uses it: starting, waiting for its copies, and closing.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::follower;
use super::shard::{Shard, is_about_the_key};
use super::shared::{Shared, Status};
use super::threads::Threads;
use crate::connection::{Close, PerProcess};
use crate::error::{Error, ErrorKind, Result};
use crate::library::SharedFilter;

/// How long a mirror waits for a silent server, and for how long it then tries again. Its callers
/// expect an answer within microseconds, so an early `Stale` serves them better than a long wait.
const TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_FOR: Duration = Duration::from_millis(100);

/// What all clones of a [`Mirror`](super::Mirror) share. Dropping it closes the mirror.
pub struct Running {
    threads: PerProcess<Local>,
    pub filter: SharedFilter,
    /// The same filter, with the short timeouts for lookups that no copy can answer.
    pub fallback: SharedFilter,
    max_stale: Duration,
    is_closed: AtomicBool,
}

/// A forked child has none of its parent's threads, so nothing would keep the parent's copies current
/// there. It gets copies and threads of its own.
struct Local {
    threads: Arc<Threads>,
    has_started: AtomicBool,
}

impl Local {
    fn new(filter: &SharedFilter, max_stale: Duration) -> Self {
        let shared = Shared::new(filter, max_stale);
        Self { threads: Arc::new(Threads::new(shared, follower::run)), has_started: false.into() }
    }
}

pub fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the mirror has been closed")
}

impl Running {
    pub fn new(filter: &SharedFilter, max_stale: Duration) -> Self {
        let fallback = filter.through(filter.client().with_limits(TIMEOUT, RETRY_FOR));
        Self {
            threads: PerProcess::new(Local::new(&fallback, max_stale)),
            filter: filter.clone(),
            fallback,
            max_stale,
            is_closed: false.into(),
        }
    }

    #[inline(always)]
    fn local(&self) -> &Local {
        self.threads.get(|| Local::new(&self.fallback, self.max_stale))
    }

    /// Returns this process's state. It has no copies before [`Self::start`] or after closing.
    #[inline(always)]
    pub fn shared(&self) -> &Shared {
        &self.local().threads.shared
    }

    /// Starts this process's threads unless that has been done. Fails if the mirror is closed.
    pub fn start(&self) -> Result<&Shared> {
        let Local { threads, has_started } = self.local();
        if self.is_closed.load(SeqCst) {
            return Err(closed());
        }
        self.filter.client().require_open()?;
        if !has_started.load(Relaxed) && !has_started.swap(true, SeqCst) {
            self.filter.client().close_with(Arc::<Threads>::downgrade(threads))?;
            let shards = (0..threads.shared.keys().len()).map(Shard::new).collect();
            if let Err((_, why)) = threads.give(None, shards) {
                has_started.store(false, SeqCst);
                return Err(why);
            }
        }
        Ok(&threads.shared)
    }

    /// Waits until each shard's copy holds a lease and is accepted by `is_good`.
    pub fn wait_for_copies(&self, is_good: impl Fn(&Status) -> bool) -> Result<()> {
        let (shared, mut troubled_since) = (self.start()?, None);
        shared.wait_until(|statuses| {
            if self.local().threads.is_closed() {
                return Err(closed());
            }
            let (mut is_done, mut trouble) = (true, None);
            for (shard, status) in statuses.iter().enumerate() {
                match &status.problem {
                    _ if shared.copies.is_current(shard) && is_good(status) => {}
                    Some(why) if self.filter.excuses(why) => {}
                    Some(why) if will_not_pass(why) => return Err(why.clone()),
                    problem => (is_done, trouble) = (false, problem.as_ref().or(trouble)),
                }
            }
            troubled_since = trouble.map(|_| troubled_since.unwrap_or_else(Instant::now));
            let limit = self.filter.client().retry_for().max(TIMEOUT);
            match trouble.zip(troubled_since) {
                Some((why, since)) if since.elapsed() > limit => Err(why.clone()),
                _ => Ok(is_done),
            }
        })
    }

    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.local().threads.close();
    }
}

/// Returns whether waiting for this problem to go away would be in vain.
fn will_not_pass(why: &Error) -> bool {
    use ErrorKind::{Authentication, InvalidData, OutOfMemory, Tls, UnknownCommand};
    is_about_the_key(why)
        || matches!(why.kind(), Authentication | InvalidData | OutOfMemory | Tls | UnknownCommand)
}

impl Drop for Running {
    fn drop(&mut self) {
        self.close();
    }
}
