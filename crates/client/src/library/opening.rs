//! Creating and opening filters.

use std::time::{Duration, Instant};

use bloomline_core::base::sizing::{DEFAULT_RATE, clamp_rate};

use super::filter::SharedFilter;
use super::settings::{Family, OpenOptions, Settings, shards_of};
use super::stats::FilterStats;
use crate::connection::{Client, Operation, ReplyMap};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::key_family::KeyFamily;
use crate::set::Shards;

/// How long another client is given to finish creating the shards of a set.
const TIME_TO_CREATE: Duration = Duration::from_secs(1);
/// `WBF.RESERVE` needs a capacity too, although the filter follows the number of its items.
const DEFAULT_WINDOW_CAPACITY: u64 = 100;

impl Client {
    /// Creates a filter, or opens it if it exists with these settings.
    ///
    /// Every process of an application can therefore make this call when it starts. An existing filter
    /// with another family, rate, window or seed, or with less room than `capacity`, gives the error
    /// [`ErrorKind::AlreadyExists`].
    ///
    /// ```
    /// # use bloomline_client::{Client, ErrorKind, Settings};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// client.create("seen", &Settings::bloom(0.001))?.add("a")?;
    /// assert!(client.create("seen", &Settings::bloom(0.001))?.contains("a")?);
    ///
    /// let refused = client.create("seen", &Settings::bloom(0.05)).unwrap_err();
    /// assert_eq!(refused.kind(), ErrorKind::AlreadyExists);
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn create(&self, name: impl AsRef<[u8]>, settings: &Settings) -> Result<SharedFilter> {
        settings.check()?;
        let shards = shards_of(name.as_ref(), settings.shards)?;
        let found = self.look_up(&shards, false)?;
        let mut filter = SharedFilter::new(self, shards, settings.family, settings.guard);
        filter.recipe.capacity = settings.capacity;
        match found {
            None => filter.create_keys(settings)?,
            Some(family) if family == settings.family => {}
            Some(family) => return Err(filter.differs("family", family, settings.family)),
        }
        // Another client may have created the keys first, so even new ones are compared.
        filter.require_settings(settings)?;
        filter.count_check.confirm(&filter.bulk.set);
        Ok(filter)
    }

    /// Opens a filter of any family. A missing key gives the error [`ErrorKind::NotFound`].
    ///
    /// ```
    /// # use bloomline_client::{Client, ErrorKind};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// assert_eq!(client.open("phones").unwrap_err().kind(), ErrorKind::NotFound);
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn open(&self, name: impl AsRef<[u8]>) -> Result<SharedFilter> {
        self.open_with(name, &OpenOptions::default())
    }

    /// Opens a sharded set, or a guard. A guard that does not exist is taken to be a Bloom filter.
    ///
    /// ```
    /// # use bloomline_client::{Client, OpenOptions};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// let users = client.open_with("users", &OpenOptions { guard: true, shards: None })?;
    /// // Nothing has been loaded yet, so the database must be asked about every user.
    /// assert!(users.contains("42")?);
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn open_with(&self, name: impl AsRef<[u8]>, options: &OpenOptions) -> Result<SharedFilter> {
        let shards = shards_of(name.as_ref(), options.shards)?;
        let found = match self.look_up(&shards, options.guard) {
            // A first load that was given up may have left some of a guard's shards.
            Err(why)
                if options.guard
                    && matches!(why.kind(), ErrorKind::NotReady | ErrorKind::MissingShards) =>
            {
                None
            }
            Ok(None) if !options.guard => {
                let message = shards.other_layout(self, None);
                fail!(
                    NotFound,
                    "{}",
                    message.unwrap_or(format!("{} does not exist", shards.quoted_name()))
                )
            }
            found => found?,
        };
        let mut filter =
            SharedFilter::new(self, shards, found.unwrap_or(Family::Bloom), options.guard);
        match found {
            Some(_) => filter.count_check.confirm(&filter.bulk.set),
            None => _ = filter.has_right_shards()?,
        }
        // A failure is ignored, because a guard's keys may be missing and an ACL may forbid
        // `STATS`.
        let _optional = filter.read_stats();
        Ok(filter)
    }

    /// Returns the family of a set whose keys all exist, or `None` if none does.
    ///
    /// A guard may lack some shards, if the last one shows that the number of shards is right.
    fn look_up(&self, shards: &Shards, is_guard: bool) -> Result<Option<Family>> {
        self.keep_watching_sentinels();
        let (name, keys, started) = (shards.quoted_name(), shards.keys(), Instant::now());
        while let Some((family, count)) = shards.look_up(self)? {
            let Some(family) = Family::with_commands(family) else {
                fail!(WrongType, "{name} is a {family} sketch, and not a filter")
            };
            if count == keys.len() || (is_guard && self.types(&keys[keys.len() - 1..])? != ["none"])
            {
                return Ok(Some(family));
            } else if started.elapsed() > TIME_TO_CREATE {
                return Err(shards.missing(count));
            }
            std::thread::sleep(TIME_TO_CREATE / 50);
        }
        Ok(None)
    }
}

impl SharedFilter {
    /// Creates the keys that do not exist.
    fn create_keys(&self, settings: &Settings) -> Result<()> {
        let Settings { error, window, ttl, seed, guard, .. } = *settings;
        let capacity = settings.capacity.map(|items| self.shards().capacity_each(items));
        let (family, rate) = (self.family.commands(), error.unwrap_or(DEFAULT_RATE));
        let (window, ttl) = (window.map(|it| it.as_secs()), ttl.map(|it| it.as_secs()));
        let own_ttl = ttl.filter(|_| family != KeyFamily::Wbf);
        let common = (seed.map(|it| ("SEED", it)), own_ttl.map(|it| ("TTL", it)));
        let create = |key: &Vec<u8>| match family {
            KeyFamily::Cbf => Operation::write("CBF.RESERVE", key, (rate, capacity, common)),
            KeyFamily::Wbf => {
                let capacity = capacity.unwrap_or(DEFAULT_WINDOW_CAPACITY);
                Operation::write("WBF.RESERVE", key, (rate, capacity, window, common))
            }
            // Adding nothing creates the key, with the server's settings for what is left out.
            _ => {
                let sizing = (capacity.map(|it| ("CAPACITY", it)), error.map(|it| ("ERROR", it)));
                let options = (sizing, common, guard.then_some("GUARD"));
                Operation::write(&family.command("BULKADD"), key, (options, ""))
            }
        };
        let keys = self.shards().keys();
        let batch: Vec<_> = keys.iter().map(|key| create(key).repeatable()).collect();
        let mut expiries = Vec::new();
        for (key, reply) in keys.iter().zip(self.client().send(&batch)) {
            match reply {
                Err(why) if why.kind() == ErrorKind::AlreadyExists => {}
                Err(why) if keys.len() > 1 => return Err(why.for_key(key).after_writes()),
                Err(why) => return Err(why.for_key(key)),
                // `WBF.RESERVE` takes no `TTL`.
                Ok(_) => expiries.extend(
                    ttl.filter(|_| own_ttl.is_none())
                        .map(|seconds| Operation::write("EXPIRE", key, seconds).repeatable()),
                ),
            }
        }
        let mut replies = self.client().send(&expiries).into_iter();
        replies.try_for_each(|reply| reply.map(drop).map_err(Error::after_writes))
    }

    /// Returns each shard's reply to `STATS`. On the way, the handle learns the keys' hashing, and
    /// the settings with which a replacement creates them again if they have been lost.
    fn read_stats(&mut self) -> Result<Vec<ReplyMap>> {
        let (set, command) = (&self.bulk.set, self.family.commands().command("STATS"));
        let mut batch: Vec<_> =
            set.shards.keys().iter().map(|key| Operation::read_key(&command, key)).collect();
        batch.extend(self.bulk.questions());
        let mut replies = self.client().send(&batch);
        self.bulk.learn(replies.split_off(set.shards.keys().len()));
        let shards: Vec<ReplyMap> = set.parse_each(replies)?;
        self.recipe = self.recipe.completed_by(&shards[0]);
        Ok(shards)
    }

    /// Fails unless the keys have the settings that were given.
    fn require_settings(&mut self, wanted: &Settings) -> Result<()> {
        let shards = self.read_stats()?;
        let stats = FilterStats::of(self.family, &shards);

        let is_close = |rate: f64| (clamp_rate(rate) / stats.error_target - 1.0).abs() < 1e-6;
        if let Some(error) = wanted.error.filter(|&error| !is_close(error)) {
            return Err(self.differs("error rate", stats.error_target, error));
        }
        if let Some(capacity) = wanted.capacity.filter(|&capacity| capacity > stats.capacity)
            && !shards.iter().any(|fields| fields.get::<u64>("frozen_items").is_some())
        {
            return Err(self.differs("capacity", stats.capacity, capacity));
        }
        if let Some((own, asked)) = stats.window.zip(wanted.window).filter(|(own, it)| own != it) {
            return Err(self.differs("window in seconds", own.as_secs(), asked.as_secs()));
        }
        let has_seed = |seed| shards.iter().all(|fields| fields.get("seed") == Some(seed));
        let name = self.quoted_name();
        if wanted.seed.is_some_and(|seed| !has_seed(seed)) {
            fail!(AlreadyExists, "{name} exists with another seed");
        }
        if wanted.guard && !stats.is_guard {
            fail!(AlreadyExists, "{name} exists, and was not created as a guard");
        }
        Ok(())
    }

    fn differs(&self, setting: &str, own: impl ToString, asked: impl ToString) -> Error {
        let (name, own, asked) = (self.quoted_name(), own.to_string(), asked.to_string());
        let message = format!("{name} exists, and its {setting} is {own}, not {asked}");
        Error::new(ErrorKind::AlreadyExists, message)
    }
}
