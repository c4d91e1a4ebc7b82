//! The handle of a filter on the server.

use std::fmt;
use std::sync::Arc;

use super::settings::Family;
use super::shard_count::CountCheck;
use crate::connection::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::load::Recipe;
use crate::set::{Bulk, Set, Shards};

/// A filter on the server: one key, or a sharded set of keys.
///
/// It comes from [`Client::create`] or [`Client::open`]. An item is any bytes. A lookup never takes a
/// missing or unready key for "absent", and an add never creates a key: both give an error.
///
/// Any number of threads can use one handle or its clones. Single calls that they make at the same
/// time share round trips.
///
/// ```
/// # use bloomline_client::{Client, Settings};
/// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
/// # let client = Client::connect(&server.url())?;
/// let seen = client.create("seen", &Settings::bloom(0.001))?;
/// assert!(seen.add("https://example.org/")?);
/// assert!(!seen.add("https://example.org/")?);
/// assert_eq!(seen.contains_many(&["https://example.org/", "other"])?, [true, false]);
/// # Ok::<(), bloomline_client::Error>(())
/// ```
#[derive(Clone)]
pub struct SharedFilter {
    pub(super) bulk: Bulk,
    pub(super) family: Family,
    pub(super) is_guard: bool,
    /// The capacity that was given to `create`, and the rate and seed that the keys had then.
    pub(super) recipe: Recipe,
    pub(super) count_check: Arc<CountCheck>,
}

impl SharedFilter {
    pub(super) fn new(client: &Client, shards: Shards, family: Family, is_guard: bool) -> Self {
        let set = Set { client: client.clone(), shards, family: family.commands() };
        let count_check = Arc::new(CountCheck::in_doubt());
        Self { bulk: Bulk::new(set), family, is_guard, recipe: Recipe::default(), count_check }
    }

    /// Returns the name under which it was opened.
    pub fn name(&self) -> &[u8] {
        self.shards().name()
    }

    /// Returns its family.
    pub fn family(&self) -> Family {
        self.family
    }

    /// Returns whether it was opened as a guard.
    pub fn is_guard(&self) -> bool {
        self.is_guard
    }

    /// Returns the client through which it was opened.
    pub fn client(&self) -> &Client {
        &self.bulk.set.client
    }

    pub(crate) fn shards(&self) -> &Shards {
        &self.bulk.set.shards
    }

    pub(super) fn key(&self, shard: usize) -> &[u8] {
        &self.shards().keys()[shard]
    }

    pub(crate) fn quoted_name(&self) -> String {
        self.shards().quoted_name()
    }

    /// Returns a handle of the same filter that uses another client.
    pub(crate) fn through(&self, client: Client) -> Self {
        let mut handle = self.clone();
        handle.bulk.set.client = client;
        handle
    }

    /// Returns true if the set has the handle's number of shards, and false for a guard that has too
    /// few keys to tell. Anything else is an error. It seldom asks the server.
    pub(super) fn has_right_shards(&self) -> Result<bool> {
        match self.count_check.require(&self.bulk.set) {
            Err(why) if self.excuses(&why) => Ok(false),
            checked => checked.map(|()| true),
        }
    }

    /// Asks the server, and fails unless the set has the handle's number of shards.
    pub(crate) fn recheck_shards(&self) -> Result<()> {
        self.count_check.require_now(&self.bulk.set)
    }

    /// Returns whether this is a guard, and the error is one that a guard carries on after.
    pub(crate) fn excuses(&self, error: &Error) -> bool {
        self.is_guard && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotReady)
    }
}

impl fmt::Debug for SharedFilter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "SharedFilter({}, {})", self.quoted_name(), self.family)
    }
}
