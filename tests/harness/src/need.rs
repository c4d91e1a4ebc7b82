//! Features that only some servers have.
//!
//! A test that needs one is marked `#[ignore = "needs FEATURE: make test-matrix"]`, so that a plain
//! `cargo test` shows it as skipped, and it begins by calling [`require`]. `scripts/matrix` reads the
//! reason, and runs the test on each server that has the feature.

use crate::{Client, Launch};

/// A feature of the server. A version means that version or a newer one, and Valkey counts as 7.2.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// "needs Redis 7.0"
    Redis7_0,
    /// "needs Redis 7.2"
    Redis7_2,
    /// "needs Redis 8.0"
    Redis8_0,
    /// "needs Valkey"
    Valkey,
    /// "needs atomic slot migration"
    AtomicMigration,
    /// "needs active defragmentation"
    Defragmentation,
}

impl Client {
    /// Returns whether the server has the feature.
    pub fn has(&mut self, need: Need) -> bool {
        match need {
            Need::Redis7_0 => self.is_at_least(7, 0),
            Need::Redis7_2 => self.is_at_least(7, 2),
            Need::Redis8_0 => self.is_at_least(8, 0),
            Need::Valkey => self.is_valkey(),
            Need::AtomicMigration => {
                let valkey = self.info("valkey_version");
                let major = valkey.split('.').next().and_then(|it| it.parse::<u32>().ok());
                self.is_at_least(8, 4) || major >= Some(9)
            }
            Need::Defragmentation => {
                self.say("CONFIG SET activedefrag yes") == "OK"
                    && self.say("CONFIG SET activedefrag no") == "OK"
            }
        }
    }
}

/// Panics unless the server under test has the feature.
#[track_caller]
pub fn require(need: Need) {
    let server = Launch::with_module(None).start();
    assert!(server.client().has(need), "this server lacks {need:?}; set REDIS_SERVER to another");
}
