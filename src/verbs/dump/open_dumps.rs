//! The dumps in RedisBloom's format that are under way.
//!
//! Such chunks have no room for a stamp, so the server remembers the stamp that each client saw with
//! its header. A client with a pool of connections may continue on another one. The server cannot
//! tell which dump that is, so it continues only if every recent dump of the key is still valid.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use bloomline_core::codec::stamp::Stamp;

use crate::server::Call;

/// Past this many open dumps, the half that has been idle longest is forgotten.
const MAX_OPEN_DUMPS: usize = 4096;
/// A dump that has been idle for so long is taken to be abandoned, and stops no other.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

struct OpenDump {
    /// The stamp at the header, or `None` if the dump must fail whatever the stamp is.
    stamp: Option<u32>,
    /// Whether an error has been given for it, after which it stops no other dump.
    has_failed: bool,
    last_call: Instant,
}

thread_local! {
    /// By a hash of the database and the key's name, and then by client.
    static DUMPS: RefCell<BTreeMap<(u64, u64), OpenDump>> = RefCell::default();
}

/// Notes a call of `SCANDUMP`, and tells whether its chunk belongs with the dump's earlier ones.
pub fn follow(call: &Call, stamp: &Stamp, iterator: i64, has_data: bool) -> bool {
    let mut key = DefaultHasher::new();
    (call.database(), call.arg(1)).hash(&mut key);
    let (key, stamp, now) = (key.finish(), Some(stamp.value()), Instant::now());
    let own = (key, call.client_id());
    DUMPS.with_borrow_mut(|dumps| {
        if iterator == 0 {
            make_room(dumps);
            dumps.insert(own, OpenDump { stamp, has_failed: false, last_call: now });
            return true;
        }
        if let Some(dump) = dumps.get_mut(&own) {
            (dump.has_failed, dump.last_call) = (dump.stamp != stamp, now);
            let is_valid = !dump.has_failed;
            if is_valid && !has_data {
                dumps.remove(&own);
            }
            return is_valid;
        }
        let of_key = dumps.range_mut((key, 0)..=(key, u64::MAX)).map(|(_, dump)| dump);
        let mut recent: Vec<_> =
            of_key.filter(|it| !it.has_failed && now - it.last_call < ABANDONED_AFTER).collect();
        let Some(outdated) = recent.iter().position(|dump| dump.stamp != stamp) else {
            recent.iter_mut().for_each(|dump| dump.last_call = now);
            return !recent.is_empty() || !has_data;
        };
        // The error may go to the client of a valid dump, so each of the others must get one too.
        recent.iter_mut().for_each(|dump| dump.stamp = None);
        recent[outdated].has_failed = true;
        false
    })
}

fn make_room(dumps: &mut BTreeMap<(u64, u64), OpenDump>) {
    if dumps.len() >= MAX_OPEN_DUMPS {
        let mut calls: Vec<_> = dumps.values().map(|dump| dump.last_call).collect();
        let (_, &mut median, _) = calls.select_nth_unstable(MAX_OPEN_DUMPS / 2);
        dumps.retain(|_, dump| dump.last_call > median);
    }
}
