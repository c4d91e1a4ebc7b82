//! `list`: every filter and sketch, with how full it is.

mod formats;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::report::{Output, quoted};
use crate::server::family::Family;
use crate::server::survey::{Key, Numbers};
use crate::server::{Refusal, Reply, Request, Server, parse};

/// List the filters and sketches in every database, or on every primary of a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline list 'feed:*' --over 0.8
  bloomline list --prometheus > bloomline.prom")]
pub struct List {
    /// As in SCAN
    #[arg(default_value = "*")]
    pattern: OsString,
    /// Only filters that hold more than this share of their capacity, such as 0.8
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    over: Option<f64>,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// Print metrics in Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let fraction = text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction));
    fraction.ok_or("give a number from 0 to 1, such as 0.8 for 80%")
}

/// What a type does not have is None.
#[derive(serde::Serialize)]
struct Figures {
    items: Option<i64>,
    capacity: Option<i64>,
    bytes: Option<i64>,
    layers: Option<i64>,
    error_target: Option<f64>,
    error_now: Option<f64>,
    full: Option<bool>,
    rebuilding: Option<bool>,
}

/// By database and name.
type Listing = BTreeMap<(i64, Vec<u8>), (Family, Figures)>;

impl Figures {
    /// From `STATS`, or from `INFO` of a sketch or on RedisBloom.
    fn new(family: Family, numbers: &Numbers, memory_usage: Option<i64>) -> Self {
        let first = |names: &[&str]| names.iter().find_map(|name| numbers.get::<i64>(name));
        let of_filter = |names| first(names).filter(|_| family.is_filter());
        let items = first(&["items", "Number of items inserted", "count", "Observations"]);
        let capacity = of_filter(&["capacity", "Capacity"]);
        let grows = family == Family::Wbf || first(&["expansion", "Expansion rate"]) > Some(0);
        Self {
            items,
            capacity,
            bytes: of_filter(&["bytes", "Size"]).or(memory_usage),
            layers: first(&["layers", "Number of filters"]),
            error_target: numbers.get("error_target"),
            error_now: numbers.get("error_now"),
            full: capacity.map(|_| !grows && items >= capacity),
            rebuilding: family.is_filter().then(|| first(&["rebuilding"]) == Some(1)),
        }
    }

    fn is_over(&self, fraction: f64) -> bool {
        let both = self.items.zip(self.capacity);
        both.is_some_and(|(items, capacity)| items as f64 > fraction * capacity as f64)
    }
}

impl List {
    pub fn run(self, mut server: Server) -> Result<()> {
        let (has_stats, mut listing) = (server.is_bloomline()?, Listing::new());
        let pattern = self.pattern.as_encoded_bytes();
        Server::walk(&server.primaries()?, Server::connect, pattern, |node, database, keys| {
            for (name, family, figures) in describe(node, keys, has_stats)? {
                if self.over.is_none_or(|fraction| figures.is_over(fraction)) {
                    listing.insert((database, name), (family, figures));
                }
            }
            Ok(())
        })?;
        let mut output = Output::open();
        match (self.json, self.prometheus) {
            (true, _) => formats::json(&listing, &mut output)?,
            (_, true) => formats::prometheus(&listing, &mut output)?,
            _ => formats::table(&listing, &mut output)?,
        }
        output.close()
    }
}

fn describe(
    node: &mut Server,
    keys: Vec<Key>,
    has_stats: bool,
) -> Result<Vec<(Vec<u8>, Family, Figures)>> {
    let keys =
        keys.into_iter().filter_map(|key| Some((Family::of_type(&key.type_name)?, key.name)));
    let (keys, mut requests): (Vec<_>, _) = (keys.collect(), Vec::new());
    for (family, name) in &keys {
        let verb = if has_stats && family.is_filter() { "STATS" } else { "INFO" };
        requests.push(Request::bare(&family.command(verb), name));
        requests.extend((!family.is_filter()).then(|| Request::bare("MEMORY USAGE", name)));
    }
    let (mut replies, mut described) = (node.each(&requests)?.into_iter(), Vec::new());
    for (family, name) in keys {
        let numbers = replies.next().expect("a reply to each");
        let usage = if family.is_filter() { None } else { replies.next() };
        if !has_gone(&numbers) {
            let numbers = parse(numbers).with_context(|| quoted(&name))?;
            let figures = Figures::new(family, &numbers, usage.and_then(|it| parse(it).ok()));
            described.push((name, family, figures));
        }
    }
    Ok(described)
}

/// The key has expired or been replaced since the scan.
fn has_gone(reply: &Reply) -> bool {
    let text = reply.as_ref().err().map_or("", Refusal::text);
    ["not found", "does not exist", "WRONGTYPE"].iter().any(|words| text.contains(words))
}
