//! What the server reports of a filter.

use std::fmt;
use std::time::Duration;

use super::filter::SharedFilter;
use super::settings::Family;
use crate::connection::ReplyMap;
use crate::error::Result;

/// The state of a filter. The counts and sizes of a sharded set are those of all its shards.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FilterStats {
    /// Its family.
    pub family: Family,
    /// Its stored format, such as `v2` or `redisbloom`.
    pub format: String,
    /// The number of its keys.
    pub shards: u64,
    /// The items that it counts. An add that was a false positive is not counted.
    pub items: u64,
    /// The items that it has room for at its present size.
    pub capacity: u64,
    /// Its memory on the server.
    pub bytes: u64,
    /// The rate of false positives that was asked for.
    pub error_target: f64,
    /// The rate of false positives that its counts suggest.
    pub error_now: f64,
    /// For how long a window filter remembers an item.
    pub window: Option<Duration>,
    /// Whether its "absent" can be trusted. It cannot during a first load, or in a guard that may have
    /// lost adds.
    pub is_ready: bool,
    /// Whether a rebuild or a replacement is under way.
    pub is_rebuilding: bool,
    /// Whether the server treats it as a guard.
    pub is_guard: bool,
}

/// One value in a list of statistics, for a caller that shows them all.
#[derive(Clone, Debug, PartialEq)]
pub enum StatValue {
    /// A number of items, bytes, seconds or events.
    Count(u64),
    /// A probability.
    Rate(f64),
    /// A yes or no.
    Flag(bool),
    /// A name.
    Text(String),
}

impl fmt::Display for StatValue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(out),
            Self::Rate(rate) => rate.fmt(out),
            Self::Flag(flag) => flag.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

impl FilterStats {
    /// Returns each field with its name, which lacks the `is_` of a flag. `window` is in seconds, and
    /// only a window filter has it.
    pub fn pairs(&self) -> Vec<(String, StatValue)> {
        let pairs = [
            ("family", StatValue::Text(self.family.to_string())),
            ("format", StatValue::Text(self.format.clone())),
            ("shards", StatValue::Count(self.shards)),
            ("items", StatValue::Count(self.items)),
            ("capacity", StatValue::Count(self.capacity)),
            ("bytes", StatValue::Count(self.bytes)),
            ("error_target", StatValue::Rate(self.error_target)),
            ("error_now", StatValue::Rate(self.error_now)),
            ("ready", StatValue::Flag(self.is_ready)),
            ("rebuilding", StatValue::Flag(self.is_rebuilding)),
            ("guard", StatValue::Flag(self.is_guard)),
        ];
        let window = self.window.map(|window| ("window", StatValue::Count(window.as_secs())));
        pairs.into_iter().chain(window).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Sums up the replies to `STATS` of all shards.
    pub(super) fn of(family: Family, shards: &[ReplyMap]) -> Self {
        let counts = |name| shards.iter().filter_map(move |fields| fields.get::<u64>(name));
        let rates = |name| shards.iter().filter_map(move |fields| fields.get::<f64>(name));
        let sum = |name| counts(name).fold(0, u64::saturating_add);
        Self {
            family,
            format: shards.iter().find_map(|fields| fields.get("format")).unwrap_or_default(),
            shards: shards.len() as u64,
            items: sum("items"),
            capacity: sum("capacity"),
            bytes: sum("bytes"),
            error_target: rates("error_target").fold(0.0, f64::max),
            // An item is tested in one shard only.
            error_now: rates("error_now").sum::<f64>() / shards.len() as f64,
            window: counts("window").min().map(Duration::from_secs),
            is_ready: counts("ready").all(|is_ready| is_ready != 0),
            is_rebuilding: sum("rebuilding") > 0,
            is_guard: sum("guard") >= shards.len() as u64,
        }
    }
}

impl SharedFilter {
    /// Returns the filter's settings, counts and size. A missing key is an error, also for a guard.
    ///
    /// ```
    /// # use bloomline_client::{Client, Settings};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// let ids = client.create("ids", &Settings { shards: Some(4), ..Settings::bloom(0.001) })?;
    /// ids.add_many(&["1", "2", "3"])?;
    /// let stats = ids.stats()?;
    /// assert_eq!((stats.items, stats.shards, stats.error_target), (3, 4, 0.001));
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn stats(&self) -> Result<FilterStats> {
        let shards = self.bulk.set.read_each("STATS", crate::connection::NO_ARGUMENTS)?;
        Ok(FilterStats::of(self.family, &shards))
    }
}
