//! Turns for snapshots.
//!
//! Many processes start together after a deployment, and reload together after a replacement. If each
//! asked for a chunk in the same round of the event loop, every other client would wait for all of
//! them. They cannot see each other, so the server tells each when to begin.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::server::watch::random_id;

/// The rate at which turns are given. Snapshots must not pile up even where mirrors or the network
/// are slow, so this is far below what the server can send.
const BYTES_PER_SECOND: f64 = 150e6;
/// No mirror waits longer, however many turns have been taken.
const MAX_DELAY: Duration = Duration::from_secs(30);

/// Books the time for a snapshot of this size, and returns how long it is until then.
pub fn take_turn(bytes: u64) -> Duration {
    static BOOKED_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);
    let mut booked_until = BOOKED_UNTIL.lock().unwrap_or_else(PoisonError::into_inner);
    let now = Instant::now();
    let delay = booked_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now));
    if delay > MAX_DELAY {
        return Duration::from_millis(random_id() % MAX_DELAY.as_millis() as u64);
    }
    *booked_until = Some(now + delay + Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
    delay
}
