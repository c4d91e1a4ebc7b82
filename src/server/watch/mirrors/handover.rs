//! Leases that another server may have granted.
//!
//! A server that has just started, been promoted or received a key does not know the mirrors of the
//! key's previous owner. Their leases end within one lease of the handover.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The times below are in milliseconds since this moment, which is when the module was loaded.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
static TAKEOVER: AtomicU64 = AtomicU64::new(0);
/// By a hash of the key's name. Two keys that share an entry only make a writer wait needlessly.
static ARRIVALS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];

/// Notes that the server may have taken any key over from another.
pub fn note_takeover() {
    note(&TAKEOVER);
}

/// Notes that one key may have come from another server.
pub fn note_arrival(name: &[u8]) {
    note(arrival_of(name));
}

/// Returns when the last lease that this server does not know of has ended.
pub fn unknown_leases_end(name: &[u8], lease: Duration) -> Instant {
    let handover = TAKEOVER.load(Relaxed).max(arrival_of(name).load(Relaxed));
    *ORIGIN + Duration::from_millis(handover) + lease
}

fn note(time: &AtomicU64) {
    time.store(ORIGIN.elapsed().as_millis() as u64 + 1, Relaxed);
}

fn arrival_of(name: &[u8]) -> &'static AtomicU64 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    &ARRIVALS[hasher.finish() as usize % ARRIVALS.len()]
}
