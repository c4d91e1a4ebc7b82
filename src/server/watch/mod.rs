//! Following what happens to a Bloom filter, for those who hold a copy of it or are replacing it.
//!
//! Both need the hashes of the filter's adds, which a [`journal`] keeps, and both must learn of every
//! other change. A replacement holds one of the [`claims`], and copies in applications are
//! [`mirrors`]. All of this lives in the primary's memory only, and costs nothing while unused.
//!
//! The server can call back into this module whenever a key is opened, because the key may expire
//! then. So no key is opened while one of the locks here is held.

mod by_key;
pub mod claims;
mod journal;
pub mod mirrors;

use std::hash::{BuildHasher, RandomState};

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;

use super::call::Call;
use super::settings::Setting;

pub(super) static SETTINGS: [&Setting; 3] =
    [&claims::MAX_BYTES, &mirrors::MAX_BYTES, &mirrors::LEASE];

/// Tells whether any key is being followed.
#[inline(always)]
pub fn any() -> bool {
    claims::any() || mirrors::any()
}

/// Records adds to the command's key, including those that changed nothing in the filter. `given`
/// is the hashing of items that are hashes already.
#[cold]
pub fn note_adds(call: &Call, items: Items, given: Option<Hashing>) {
    claims::note_adds(call, items, given);
    mirrors::note_adds(call, items, given);
}

/// Notes that a key has been changed by anything but an add.
#[cold]
pub(super) fn note_change(database: i32, name: &[u8]) {
    const CAUSE: &str = "the key was reset, merged into or rebuilt";
    claims::fail(name, CAUSE, |db, _| db == database);
    mirrors::end(name, |db, _| db == database);
}

/// Notes that the filter with this identity is leaving the key with this name. Redis 6.2 does not
/// say in which database.
pub(super) fn note_removal(name: &[u8], identity: u32) {
    const CAUSE: &str = "the key was deleted, renamed, overwritten or evicted, or it expired";
    claims::fail(name, CAUSE, |_, followed| followed == identity);
    mirrors::end(name, |_, followed| followed == identity);
}

/// Notes that any key in the chosen databases may have changed.
pub(super) fn note_upheaval(cause: &'static str, is_chosen: impl Fn(i32) -> bool) {
    claims::fail_all(cause, &is_chosen);
    mirrors::end_all(&is_chosen);
}

/// Returns a positive number that a client cannot guess, and that fits an integer reply.
fn random_id() -> u64 {
    (RandomState::new().hash_one(()) >> 1).max(1)
}
