//! The dumps in RedisBloom's format that are under way.
//!
//! Such chunks have no room for a stamp, so the server remembers the stamp that each client saw with
//! its header, and the iterator that it was last given. A client with a pool of connections may
//! continue on another one, or run two dumps on the same. Where the server cannot tell which dump a
//! call belongs to, it continues only if every recent dump of the key is still valid.

use std::cell::{Cell, RefCell};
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
    /// The iterator with which the dump will go on.
    next: i64,
    last_call: Instant,
}

impl OpenDump {
    fn is_running(&self, now: Instant) -> bool {
        !self.has_failed && now - self.last_call < ABANDONED_AFTER
    }
}

/// A hash of the database and the key's name, and then the client.
type Dumps = BTreeMap<(u64, u64), OpenDump>;

thread_local! {
    static DUMPS: RefCell<Dumps> = RefCell::default();
    /// Stands in for the client of a dump whose connection has begun another. No client's number
    /// is as high as these.
    static SPARE_CLIENT: Cell<u64> = const { Cell::new(u64::MAX / 2) };
}

/// Notes a call of `SCANDUMP`, and tells whether its chunk belongs with the dump's earlier ones.
/// `next` is the chunk's iterator, or `None` at the end of the dump.
pub fn follow(call: &Call, stamp: &Stamp, iterator: i64, next: Option<i64>) -> bool {
    let mut key = DefaultHasher::new();
    (call.database(), call.arg(1)).hash(&mut key);
    let (key, stamp, now) = (key.finish(), Some(stamp.value()), Instant::now());
    let (own, of_key) = ((key, call.client_id()), (key, 0)..=(key, u64::MAX));
    DUMPS.with_borrow_mut(|dumps| {
        if iterator == 0 {
            let next = next.unwrap_or(0);
            begin(dumps, own, OpenDump { stamp, has_failed: false, next, last_call: now });
            return true;
        }
        let is_waiting = |dump: &OpenDump| dump.is_running(now) && dump.next == iterator;
        let waiting = dumps.range(of_key.clone()).find(|it| is_waiting(it.1)).map(|it| *it.0);
        let (id, is_valid) = match dumps.get_mut(&own) {
            Some(dump) if dump.next == iterator || waiting.is_none() => {
                (dump.has_failed, dump.last_call) = (dump.stamp != stamp, now);
                (Some(own), !dump.has_failed)
            }
            _ => {
                let all = dumps.range_mut(of_key).map(|(_, dump)| dump);
                let mut running: Vec<_> = all.filter(|dump| dump.is_running(now)).collect();
                let is_known = !running.is_empty() || next.is_none();
                (waiting, is_known && are_all_valid(&mut running, stamp, now))
            }
        };
        match (id.filter(|_| is_valid), next) {
            (Some(id), Some(next)) => _ = dumps.entry(id).and_modify(|dump| dump.next = next),
            (Some(id), None) => _ = dumps.remove(&id),
            (None, _) => {}
        }
        is_valid
    })
}

fn begin(dumps: &mut Dumps, id: (u64, u64), dump: OpenDump) {
    make_room(dumps);
    let (now, after_header) = (dump.last_call, dump.next);
    // The connection's earlier dump may not be abandoned, but belong to another of its users. If
    // it has only its header, all of its data will be as new as this dump's.
    let matters = |earlier: &OpenDump| earlier.is_running(now) && earlier.next != after_header;
    if let Some(earlier) = dumps.insert(id, dump).filter(matters) {
        dumps.insert((id.0, SPARE_CLIENT.replace(SPARE_CLIENT.get() + 1)), earlier);
    }
}

/// Judges a call that may belong to any of these dumps.
fn are_all_valid(running: &mut [&mut OpenDump], stamp: Option<u32>, now: Instant) -> bool {
    let Some(outdated) = running.iter().position(|dump| dump.stamp != stamp) else {
        running.iter_mut().for_each(|dump| dump.last_call = now);
        return true;
    };
    // The error may go to the client of a valid dump, so each of the others must get one too.
    running.iter_mut().for_each(|dump| dump.stamp = None);
    running[outdated].has_failed = true;
    false
}

fn make_room(dumps: &mut Dumps) {
    if dumps.len() >= MAX_OPEN_DUMPS {
        let mut calls: Vec<_> = dumps.values().map(|dump| dump.last_call).collect();
        let (_, &mut median, _) = calls.select_nth_unstable(MAX_OPEN_DUMPS / 2);
        dumps.retain(|_, dump| dump.last_call > median);
    }
}
