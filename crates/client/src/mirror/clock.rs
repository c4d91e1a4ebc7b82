//! A clock that is cheap enough to read in every lookup.
//!
//! A lease must be checked by the lookup itself. A thread that ended leases on time would be of no
//! use in a process that has just been resumed, because the lookup may run before it.

use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
const COARSE: libc::clockid_t = libc::CLOCK_MONOTONIC_COARSE;
#[cfg(not(target_os = "linux"))]
const COARSE: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// Returns nanoseconds since an arbitrary moment. It is behind by up to one tick of the kernel.
#[inline(always)]
pub fn now() -> u64 {
    read(libc::clock_gettime)
}

/// Returns the reading of [`now`] at which a lease that began at `start` must be given up.
///
/// That is a little early, to allow for the tick and for a server whose clock runs faster.
pub fn lease_end(start: Instant, lease: Duration) -> u64 {
    let (now, tick) = (now(), read(libc::clock_getres));
    let left = (start + lease - lease / 16).saturating_duration_since(Instant::now());
    now.saturating_add(nanoseconds(left)).saturating_sub(tick)
}

/// Converts a duration, however long, to the unit of [`now`].
pub fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[inline(always)]
#[allow(unsafe_code, reason = "the standard library has no coarse clock")]
fn read(function: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> i32) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both functions only write to `time`. They cannot fail for a clock that exists.
    unsafe { function(COARSE, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
