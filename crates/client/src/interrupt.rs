//! Ending a long call early, as when a user presses Ctrl-C.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use crate::error::{Result, fail};

/// How often a long call asks whether it should stop.
pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

struct Hook {
    should_stop: Box<dyn FnMut() -> bool>,
    asked_at: Instant,
    has_stopped: bool,
}

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
}

/// Runs `calls`, during which this thread's calls into the library can be interrupted.
///
/// A long call asks `should_stop` about twenty times a second: between the pieces of a batch, between
/// its attempts to reach a server, and while it waits for a mirror. It also asks when a signal arrives
/// while it waits for a reply. After a `true` it fails with the kind [`Interrupted`], and the error's
/// outcome tells what it had written.
///
/// ```
/// use std::sync::atomic::{AtomicBool, Ordering};
/// # use bloomline_client::{Client, Settings, interruptible};
/// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
/// # let seen = Client::connect(&server.url())?.create("seen", &Settings::bloom(0.01))?;
///
/// static IS_SHUTTING_DOWN: AtomicBool = AtomicBool::new(false);
/// let should_stop = || IS_SHUTTING_DOWN.load(Ordering::Relaxed);
/// assert_eq!(interruptible(should_stop, || seen.add_many(&["a", "a"]))?, [true, false]);
/// # Ok::<(), bloomline_client::Error>(())
/// ```
///
/// [`Interrupted`]: crate::ErrorKind::Interrupted
pub fn interruptible<T>(
    should_stop: impl FnMut() -> bool + 'static,
    calls: impl FnOnce() -> T,
) -> T {
    let should_stop = Box::new(should_stop);
    with_hook(Some(Hook { should_stop, asked_at: Instant::now(), has_stopped: false }), calls)
}

/// Runs work that must not be cut short, because it cleans up or is also done for other threads.
pub(crate) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    with_hook(None, work)
}

fn with_hook<T>(hook: Option<Hook>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Hook>);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _the_thread_is_ending = HOOK.try_with(|hook| hook.replace(self.0.take()));
        }
    }
    let _restore = Restore(HOOK.try_with(|outer| outer.replace(hook)).unwrap_or(None));
    work()
}

/// Fails if the call should stop.
pub(crate) fn check() -> Result<()> {
    check_after(INTERVAL)
}

/// Does what [`check`] does, and asks even if it has just done so.
pub(crate) fn check_after_signal() -> Result<()> {
    check_after(Duration::ZERO)
}

fn check_after(interval: Duration) -> Result<()> {
    // The hook is taken out while it runs, because a signal handler may call the library.
    let Ok(Some(mut hook)) = HOOK.try_with(RefCell::take) else { return Ok(()) };
    if !hook.has_stopped && hook.asked_at.elapsed() >= interval {
        (hook.has_stopped, hook.asked_at) = ((hook.should_stop)(), Instant::now());
    }
    let has_stopped = hook.has_stopped;
    HOOK.set(Some(hook));
    if has_stopped {
        fail!(Interrupted, "the call was interrupted");
    }
    Ok(())
}
