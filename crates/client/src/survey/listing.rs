//! Every filter and sketch, with how full it is.

use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};

use super::nodes::{Key, runs_bloomline, walk_primaries};
use crate::connection::{Client, Operation, ReplyMap, parse};
use crate::error::{ErrorKind, Result};
use crate::key_family::KeyFamily;

/// The figures of one key. Those that its type does not have are `None`.
#[derive(serde::Serialize)]
pub struct Figures {
    pub items: Option<i64>,
    pub capacity: Option<i64>,
    pub bytes: Option<i64>,
    pub layers: Option<i64>,
    pub error_target: Option<f64>,
    pub error_now: Option<f64>,
    pub full: Option<bool>,
    pub rebuilding: Option<bool>,
    pub guard: Option<bool>,
    pub ready: Option<bool>,
}

/// The keys by database and name.
pub type Listing = BTreeMap<(i64, Vec<u8>), (KeyFamily, Figures)>;

impl Figures {
    /// Reads the reply to `STATS`, or to `INFO` for a sketch or on RedisBloom.
    fn new(family: KeyFamily, reply: &ReplyMap, memory_usage: Option<i64>) -> Self {
        let first = |names: &[&str]| reply.first_of::<i64>(names);
        let of_filter = |names| first(names).filter(|_| family.is_filter());
        let items = first(&["items", "Number of items inserted", "count", "Observations"]);
        let capacity = of_filter(&["capacity", "Capacity"]);
        let grows = family == KeyFamily::Wbf || first(&["expansion", "Expansion rate"]) > Some(0);
        Self {
            items,
            capacity,
            bytes: of_filter(&["bytes", "Size"]).or(memory_usage),
            layers: first(&["layers", "Number of filters"]),
            error_target: reply.get("error_target"),
            error_now: reply.get("error_now"),
            full: capacity.map(|_| !grows && items >= capacity),
            rebuilding: family.is_filter().then(|| first(&["rebuilding"]) == Some(1)),
            guard: family.is_filter().then(|| first(&["guard"]) == Some(1)),
            ready: family.is_filter().then(|| first(&["ready"]) != Some(0)),
        }
    }

    /// Returns whether the key holds more than this fraction of its capacity.
    pub fn is_over(&self, fraction: f64) -> bool {
        let both = self.items.zip(self.capacity);
        both.is_some_and(|(items, capacity)| items as f64 > fraction * capacity as f64)
    }
}

/// Lists the keys that match a `SCAN` pattern and that `keep` accepts, in every database or on every
/// primary.
pub fn list(client: &Client, pattern: &[u8], keep: impl Fn(&Figures) -> bool) -> Result<Listing> {
    let (mut listing, mut has_stats) = (Listing::new(), HashMap::new());
    walk_primaries(client, pattern, |node, database, keys| {
        let has_stats = match has_stats.entry(node.address()?) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(runs_bloomline(node)?),
        };
        for (name, family, figures) in describe(node, keys, has_stats)? {
            if keep(&figures) {
                listing.insert((database, name), (family, figures));
            }
        }
        Ok(())
    })?;
    Ok(listing)
}

fn describe(
    node: &Client,
    keys: Vec<Key>,
    has_stats: bool,
) -> Result<Vec<(Vec<u8>, KeyFamily, Figures)>> {
    let keys =
        keys.into_iter().filter_map(|key| Some((KeyFamily::of_type(&key.type_name)?, key.name)));
    let (keys, mut batch): (Vec<_>, _) = (keys.collect(), Vec::new());
    for (family, name) in &keys {
        let verb = if has_stats && family.is_filter() { "STATS" } else { "INFO" };
        batch.push(Operation::read_key(&family.command(verb), name));
        batch.extend((!family.is_filter()).then(|| Operation::read_key("MEMORY USAGE", name)));
    }
    let (mut replies, mut described) = (node.send(&batch).into_iter(), Vec::new());
    for (family, name) in keys {
        let reply = replies.next().expect("a reply to each");
        let usage = if family.is_filter() { None } else { replies.next() };
        match parse(reply) {
            // The key has expired or been replaced since the scan.
            Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::WrongType) => {}
            Err(why) => return Err(why.for_key(&name)),
            Ok(reply) => {
                let figures = Figures::new(family, &reply, usage.and_then(|it| parse(it).ok()));
                described.push((name, family, figures));
            }
        }
    }
    Ok(described)
}
