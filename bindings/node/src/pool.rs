//! The threads on which calls wait for a server.
//!
//! Node's own pool has four threads, which files and DNS need too, and the process cannot exit while
//! one of them is busy. A call may wait a minute for a failover, so it must not run there.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

/// Further calls queue up. This also bounds the number of connections.
const MAX_THREADS: usize = 64;
/// A thread that has had no work for this long ends.
const MAX_IDLE: Duration = Duration::from_millis(250);

type Job = Box<dyn FnOnce() + Send>;

struct Pool {
    jobs: VecDeque<Job>,
    threads: usize,
    idle: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: VecDeque::new(), threads: 0, idle: 0 });
static HAS_JOB: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has a thread run `job`, which must not panic. It fails if there is no thread and none can be started.
pub fn run(job: Job) -> io::Result<()> {
    let mut pool = lock();
    if pool.jobs.len() >= pool.idle && pool.threads < MAX_THREADS {
        match thread::Builder::new().name("bloomline-call".into()).spawn(work) {
            Ok(_) => pool.threads += 1,
            Err(why) if pool.threads == 0 => return Err(why),
            Err(_) => {}
        }
    }
    pool.jobs.push_back(job);
    drop(pool);
    HAS_JOB.notify_one();
    Ok(())
}

fn work() {
    while let Some(job) = next_job() {
        job();
    }
}

fn next_job() -> Option<Job> {
    let mut pool = lock();
    pool.idle += 1;
    let waited = HAS_JOB.wait_timeout_while(pool, MAX_IDLE, |pool| pool.jobs.is_empty());
    let (mut pool, _) = waited.unwrap_or_else(PoisonError::into_inner);
    pool.idle -= 1;
    let job = pool.jobs.pop_front();
    pool.threads -= usize::from(job.is_none());
    job
}
