//! State that a forked child does not share with its parent.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use once_cell::race::OnceBox;

/// How many forks lie between the first process that used the library and this one. Reading it is
/// much cheaper than asking for the process's id.
static FORKS: AtomicU64 = AtomicU64::new(0);

#[allow(unsafe_code, reason = "the standard library has no hook for `fork`")]
fn count_forks() {
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // Two threads may both get here, and then each fork counts twice, which does no harm.
    if !IS_COUNTING.load(Acquire) {
        // SAFETY: the handler only changes an atomic number, which is allowed in a forked child.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(status, 0, "no memory to register a handler for fork");
        IS_COUNTING.store(true, Release);
    }
}

/// Locks a mutex whose contents stay usable after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that is made afresh in each process that uses it.
///
/// After `fork` the child has copies of its parent's sockets, which it must not use, and of locks
/// that may be held by threads that it does not have. It therefore never touches the parent's value,
/// not even to drop it, and finds its own without taking a lock.
pub struct PerProcess<T> {
    forks: u64,
    /// This is `None` only while it is being dropped.
    value: Option<T>,
    child: OnceBox<Self>,
}

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        count_forks();
        Self { forks: FORKS.load(Relaxed), value: Some(value), child: OnceBox::new() }
    }

    /// Returns this process's value. In a forked child the first call makes it with `fresh`. If
    /// several threads do that at once, all but one of their values are dropped.
    #[inline(always)]
    pub fn get(&self, fresh: impl Fn() -> T) -> &T {
        let mut latest = self;
        while latest.forks != FORKS.load(Relaxed) {
            latest = latest.child.get().unwrap_or_else(|| latest.make_child(&fresh));
        }
        latest.value.as_ref().expect("a value that is not being dropped")
    }

    #[cold]
    fn make_child(&self, fresh: &impl Fn() -> T) -> &Self {
        self.child.get_or_init(|| Box::new(Self::new(fresh())))
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.forks != FORKS.load(Relaxed) {
            std::mem::forget(self.value.take());
        }
    }
}
