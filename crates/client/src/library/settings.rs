//! What a caller says when it creates or opens a filter.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Error, Result, fail};
use crate::key_family::KeyFamily;
use crate::set::{MAX_SHARDS, Shards};
use crate::text::quoted;

/// The kinds of filter. Each has its own commands on the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    /// `BF` adds and tests, and grows as needed. Only this family has mirrors and replacements.
    #[default]
    Bloom,
    /// `CF` also deletes. Each add stores one more copy of its item.
    Cuckoo,
    /// `CBF` also deletes, and has a fixed size. Each add stores one more copy of its item.
    Counting,
    /// `WBF` forgets an item some time after its latest add.
    Window,
}

impl Family {
    const ALL: [Self; 4] = [Self::Bloom, Self::Cuckoo, Self::Counting, Self::Window];

    /// Returns `bloom`, `cuckoo`, `counting` or `window`.
    pub fn name(self) -> &'static str {
        ["bloom", "cuckoo", "counting", "window"][self as usize]
    }

    pub(super) fn commands(self) -> KeyFamily {
        [KeyFamily::Bf, KeyFamily::Cf, KeyFamily::Cbf, KeyFamily::Wbf][self as usize]
    }

    pub(super) fn with_commands(commands: KeyFamily) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.commands() == commands)
    }
}

/// Formats as its [`name`](Family::name).
impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Reads a family's [`name`](Family::name) or its command prefix, in any letter case.
impl FromStr for Family {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(text));
        match named.or_else(|| Self::with_commands(KeyFamily::named(text)?)) {
            Some(family) => Ok(family),
            None => fail!(
                InvalidArgument,
                "the family {} is not bloom, cuckoo, counting or window",
                quoted(text)
            ),
        }
    }
}

/// The settings for [`Client::create`](crate::Client::create). What is `None` is left to the server.
///
/// ```
/// use bloomline_client::Settings;
///
/// let settings = Settings { shards: Some(8), ..Settings::bloom(0.001) };
/// assert_eq!(settings.error, Some(0.001));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The kind of filter.
    pub family: Family,
    /// The highest rate of false positives, between 0 and 1.
    pub error: Option<f64>,
    /// The number of items to make room for, over all shards. Only a counting filter needs it. The
    /// others grow, but are smaller and faster if it is given.
    pub capacity: Option<u64>,
    /// For how long a window filter remembers an item, in whole seconds.
    pub window: Option<Duration>,
    /// When a new key expires, in whole seconds. Each add to a window filter puts that off until it
    /// has forgotten everything. The key of an existing filter keeps its expiry.
    pub ttl: Option<Duration>,
    /// Varies the hashing, for items that strangers choose.
    pub seed: Option<u64>,
    /// Spreads the items over this many keys, named `NAME:0` and so on.
    pub shards: Option<u32>,
    /// Makes a Bloom filter a guard, and opens it as one. See [`OpenOptions::guard`].
    ///
    /// The server takes a guard to be not ready after a failover or a crash, which may have lost adds,
    /// until it is replaced.
    pub guard: bool,
}

impl Settings {
    /// Returns the settings of a Bloom filter with this rate of false positives.
    pub fn bloom(error: f64) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    /// Returns the settings of a cuckoo filter with this rate of false positives.
    pub fn cuckoo(error: f64) -> Self {
        Self { family: Family::Cuckoo, ..Self::bloom(error) }
    }

    /// Returns the settings of a counting filter that holds up to `capacity` copies.
    pub fn counting(error: f64, capacity: u64) -> Self {
        Self { family: Family::Counting, capacity: Some(capacity), ..Self::bloom(error) }
    }

    /// Returns the settings of a filter that remembers each item for `window`.
    pub fn window(error: f64, window: Duration) -> Self {
        Self { family: Family::Window, window: Some(window), ..Self::bloom(error) }
    }

    /// Refuses settings that cannot be obeyed, whether or not the key exists.
    pub(super) fn check(&self) -> Result<()> {
        let is_in_seconds = |time: Duration| time.as_secs() > 0 && time.subsec_nanos() == 0;
        let fault = match *self {
            Self { error: Some(error), .. } if !(error > 0.0 && error < 1.0) => {
                "the error rate must be between 0 and 1"
            }
            Self { capacity: Some(0), .. } => "the capacity must be at least 1",
            Self { family: Family::Counting, capacity: None, .. } => {
                "a counting filter cannot grow, so it needs a capacity"
            }
            Self { family: Family::Window, window: None, .. } => "a window filter needs a window",
            Self { family, window: Some(_), .. } if family != Family::Window => {
                "only a window filter has a window"
            }
            Self { family, guard: true, .. } if family != Family::Bloom => {
                "only a Bloom filter can be created as a guard"
            }
            Self { window, ttl, .. } if !window.into_iter().chain(ttl).all(is_in_seconds) => {
                "a window or a ttl must be a whole number of seconds, and at least one"
            }
            _ => return Ok(()),
        };
        fail!(InvalidArgument, "{fault}")
    }
}

/// The options of [`Client::open_with`](crate::Client::open_with).
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    /// The number of keys that the set is spread over. A wrong number is an error.
    pub shards: Option<u32>,
    /// For a filter that spares a database the lookups of rows that it lacks.
    ///
    /// While the key is missing or not ready, lookups then answer true, so that the database is asked.
    /// An add to a missing key does nothing and answers false, since the next load reads that row.
    pub guard: bool,
}

/// Returns the keys of a set, or refuses a number of shards that no set can have.
pub(super) fn shards_of(name: &[u8], count: Option<u32>) -> Result<Shards> {
    if count.is_some_and(|count| !(1..=MAX_SHARDS).contains(&count)) {
        fail!(InvalidArgument, "the number of shards must be from 1 to {MAX_SHARDS}");
    }
    Ok(Shards::new(name, count.and_then(NonZeroU32::new)))
}
