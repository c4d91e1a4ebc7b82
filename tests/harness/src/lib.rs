//! Real servers on loopback, for the tests and the benchmarks.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `REDIS_SERVER` | the server to run | `redis-server` |
//! | `BLOOMLINE_MODULE` | the module to load | the one that Cargo has just built |
//! | `PEER` | RedisBloom's module, for comparisons | none |
//! | `SERVER_CONFIG` | one more line for each server's configuration, such as `io-threads 2` | none |
//! | `SERVER_WRAPPER` | a command to run the server under, such as valgrind | none |

mod client;
mod cluster;
mod memory;
mod need;
mod port;
pub mod proxy;
pub mod sentinel;
mod server;

use std::time::{Duration, Instant};

pub use client::{Client, Dump, Words, text};
pub use cluster::{AtomicMigration, cluster, move_slot, wait_for_agreement};
pub use need::{Need, require};
pub use port::free_port;
pub use server::{Launch, Server, module_path, peer_path, server_program};

/// Polls until `done`, and panics if that takes unreasonably long.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Returns `prefix` followed by each number of `range`.
pub fn items(prefix: &str, range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| format!("{prefix}{number}")).collect()
}
