//! The adds of one filter, and how far each of its mirrors has got.

use std::collections::BTreeMap;

use crate::server::watch::journal::Journal;

/// A place in a feed.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// Names the feed. A key gets a new feed whenever it is changed by anything but an add.
    pub epoch: u64,
    pub position: u64,
}

pub struct Feed {
    pub database: i32,
    pub name: Box<[u8]>,
    pub identity: u32,
    /// The key has changed. The feed stays until its followers have learnt that or lost their leases.
    pub has_ended: bool,
    pub journal: Journal,
    /// By the id of the client.
    pub followers: BTreeMap<u64, Follower>,
}

pub struct Follower {
    /// The positions up to which hashes have been sent, and up to which they have been acknowledged.
    pub sent: u64,
    pub acknowledged: u64,
    /// Its copy cannot be kept current, so it must take a new snapshot.
    pub must_reload: bool,
}

impl Feed {
    /// Returns the client that is furthest behind, among those that still need the journal.
    pub fn slowest(&self) -> Option<(u64, &Follower)> {
        let current = self.followers.iter().filter(|(_, follower)| !follower.must_reload);
        current.map(|(&client, follower)| (client, follower)).min_by_key(|it| it.1.acknowledged)
    }

    /// Drops the hashes that no follower needs, and returns how many bytes that has freed.
    pub fn trim(&mut self) -> u64 {
        let before = self.journal.bytes();
        self.journal.trim(self.slowest().map_or(u64::MAX, |(_, slowest)| slowest.acknowledged));
        before - self.journal.bytes()
    }
}
