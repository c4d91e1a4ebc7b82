//! Ending on a signal without leaving a temporary file, a temporary key or a claim behind.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::{mem, ptr, thread};

use anyhow::{Context, Result};
use bloomline_client::load::Canceller;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

/// Locked during work that a signal must not interrupt.
static UNINTERRUPTED: Mutex<()> = Mutex::new(());

/// From now on, a signal that ends the tool first cancels the load that has the returned canceller,
/// and waits for [`postponed`] work. A second signal ends the tool at once.
pub fn watch() -> Result<Canceller> {
    let canceller = Canceller::default();
    start(canceller.clone()).context("cannot handle signals").map(|()| canceller)
}

/// Runs `work` to its end, even if a signal comes meanwhile.
pub fn postponed<T>(work: impl FnOnce() -> T) -> T {
    let _signals_wait = UNINTERRUPTED.lock();
    work()
}

fn start(canceller: Canceller) -> std::io::Result<()> {
    // With any handler for this, a write past `ulimit -f` is an ordinary error.
    flag::register(SIGXFSZ, Arc::default())?;
    let ending: Vec<_> =
        [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&it| !is_ignored(it)).collect();
    let is_ending = Arc::new(AtomicBool::new(false));
    for &signal in &ending {
        flag::register_conditional_default(signal, Arc::clone(&is_ending))?;
        flag::register(signal, Arc::clone(&is_ending))?;
    }
    let mut signals = Signals::new(ending)?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            canceller.cancel();
            let _does_not_return = postponed(|| low_level::emulate_default_handler(signal));
        }
    };
    thread::Builder::new().spawn(wait).map(drop)
}

/// Tells whether the tool was started with this signal ignored, as `nohup` does.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
