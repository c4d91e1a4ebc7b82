//! The public handle of a mirror.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use super::copies::Tolerance;
use super::running::Running;
use super::shard::is_about_the_key;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::library::{Family, SharedFilter, StatValue};

/// How a [`Mirror`] behaves when it cannot be kept current.
#[derive(Clone, Debug, Default)]
pub struct MirrorOptions {
    /// For how long after the end of its lease the copy still answers. Such answers can be an
    /// outdated "absent". The default is zero.
    pub max_stale: Duration,
}

/// A copy of a Bloom filter in this process, which the server keeps current.
///
/// A lookup does no I/O, and sees every add that a library had finished before it began. The copy
/// answers only while it holds a lease from the server. At other times, as during a reload, the
/// server is asked, and if that fails the lookup gives the error [`ErrorKind::Stale`].
///
/// Clones share one copy, and any number of threads can use it. A forked child loads its own.
///
/// ```
/// # use bloomline_client::{Client, Settings};
/// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
/// # let client = Client::connect(&server.url())?;
/// let phones = client.create("phones", &Settings::bloom(0.0001))?;
/// let local = phones.mirror()?;
///
/// // This add could come from any process.
/// phones.add("13800138000")?;
/// assert!(local.contains("13800138000")?);
/// assert!(!local.contains("13900139000")?);
/// # Ok::<(), bloomline_client::Error>(())
/// ```
#[derive(Clone)]
pub struct Mirror(Arc<Running>);

/// What a [`Mirror`] holds, and what it has done in this process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MirrorStats {
    /// The items that its copies have answered for.
    pub local_lookups: u64,
    /// The items that it has asked the server about.
    pub server_lookups: u64,
    /// The snapshots that it has taken, apart from the first of each shard.
    pub reloads: u64,
    /// Whether every shard's copy holds a lease now.
    pub is_current: bool,
    /// The items that its copies count.
    pub items: u64,
    /// The memory of its copies.
    pub bytes: u64,
}

impl MirrorStats {
    /// Returns each field with its name. `is_current` is named `current`.
    pub fn pairs(&self) -> Vec<(String, StatValue)> {
        let pairs = [
            ("local_lookups", StatValue::Count(self.local_lookups)),
            ("server_lookups", StatValue::Count(self.server_lookups)),
            ("reloads", StatValue::Count(self.reloads)),
            ("current", StatValue::Flag(self.is_current)),
            ("items", StatValue::Count(self.items)),
            ("bytes", StatValue::Count(self.bytes)),
        ];
        pairs.map(|(name, value)| (name.to_owned(), value)).into()
    }
}

impl SharedFilter {
    /// Starts a [`Mirror`] of this Bloom filter, and waits until it has loaded its copy.
    ///
    /// A missing or unready key is an error. A guard's mirror waits for it in the background instead.
    pub fn mirror(&self) -> Result<Mirror> {
        self.mirror_with(&MirrorOptions::default())
    }

    /// Does what [`Self::mirror`] does, with options.
    pub fn mirror_with(&self, options: &MirrorOptions) -> Result<Mirror> {
        if self.family() != Family::Bloom {
            fail!(WrongType, "{} is not a Bloom filter, so it has no mirror", self.quoted_name());
        }
        let running = Running::new(self, options.max_stale);
        self.client().require_primary(running.shared().lease())?;
        running.wait_for_copies(|_| true)?;
        Ok(Mirror(Arc::new(running)))
    }
}

impl Mirror {
    /// Returns whether the item is present. It asks the server only if the copy cannot answer.
    #[inline]
    pub fn contains(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        let item = item.as_ref();
        self.try_contains(item).map_or_else(|| self.ask_server_about(item), Ok)
    }

    /// Returns the copy's answer, or `None` where [`Self::contains`] would ask the server or fail.
    ///
    /// It never does I/O, so an interpreter can call it without releasing its lock, and call
    /// `contains` if it gets `None`.
    #[inline]
    pub fn try_contains(&self, item: impl AsRef<[u8]>) -> Option<bool> {
        self.0.shared().copies.contains(item.as_ref())
    }

    /// Returns the copy's answer, and never does I/O.
    ///
    /// Where [`Self::contains`] would ask the server, this gives the error [`ErrorKind::Stale`]. With
    /// [`MirrorOptions::max_stale`], the old copy answers during a reload.
    #[inline]
    pub fn contains_local(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        let item = item.as_ref();
        self.try_contains(item).map_or_else(|| Ok(self.contains_many_local(&[item])?[0]), Ok)
    }

    /// Returns whether each item is present. On a large filter this is several times quicker than
    /// single lookups.
    pub fn contains_many(&self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
        let (mut answers, places) = self.0.start()?.copies.contains_many(items, Tolerance::Trusted);
        if !places.is_empty() {
            let rest: Vec<&[u8]> = places.iter().map(|&at| items[at].as_ref()).collect();
            let found = self.ask_server(&rest, |filter| filter.contains_many(&rest))?;
            places.into_iter().zip(found).for_each(|(at, found)| answers[at] = found);
        }
        Ok(answers)
    }

    /// Returns what [`Self::contains_local`] says of each item, and never does I/O.
    pub fn contains_many_local(&self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
        let (answers, unanswered) =
            self.0.start()?.copies.contains_many(items, Tolerance::LastResort);
        if !unanswered.is_empty() {
            fail!(Stale, "the mirror of {} is not current", self.0.filter.quoted_name());
        }
        Ok(answers)
    }

    #[cold]
    fn ask_server_about(&self, item: &[u8]) -> Result<bool> {
        Ok(self.ask_server(&[item], |filter| Ok(vec![filter.contains(item)?]))?[0])
    }

    /// Looks items up on the primary, since a replica's answer could be outdated.
    fn ask_server(
        &self,
        items: &[&[u8]],
        look_up: impl FnOnce(&SharedFilter) -> Result<Vec<bool>>,
    ) -> Result<Vec<bool>> {
        let shared = self.0.start()?;
        shared.server_lookups.fetch_add(items.len() as u64, Relaxed);
        match shared
            .client()
            .require_primary(shared.lease())
            .and_then(|()| look_up(&self.0.fallback))
        {
            Err(why) if leaves_the_key_unknown(&why) => self
                .contains_many_local(items)
                .map_err(|stale| stale.followed_by(format!("Asking the server failed: {why}"))),
            answers => answers,
        }
    }

    /// Adds an item on the server, as [`SharedFilter::add`] does.
    pub fn add(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        self.0.start()?;
        self.0.filter.add(item)
    }

    /// Adds items on the server, as [`SharedFilter::add_many`] does.
    pub fn add_many(&self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
        self.0.start()?;
        self.0.filter.add_many(items)
    }

    /// Returns the filter that this mirrors.
    pub fn filter(&self) -> &SharedFilter {
        &self.0.filter
    }

    /// Waits until the copy has every earlier write of any client. If no other write comes meanwhile,
    /// it then answers exactly as the server does, false positives included.
    pub fn sync(&self) -> Result<()> {
        let shared = self.0.start()?;
        self.0.filter.wait_for_mirrors()?;
        // What went wrong before this call may have been put right by now.
        (0..shared.keys().len()).for_each(|it| shared.update(it, |it| it.problem = None));
        let number = shared.syncs.fetch_add(1, SeqCst) + 1;
        self.0.wait_for_copies(|status| status.is_exact || status.excused_sync >= number)
    }

    /// Returns its counts. It does no I/O.
    pub fn stats(&self) -> MirrorStats {
        let shared = self.0.start().unwrap_or_else(|_| self.0.shared());
        let (items, bytes) = shared.copies.items_and_bytes();
        MirrorStats {
            local_lookups: shared.copies.lookups(),
            server_lookups: shared.server_lookups.load(Relaxed),
            reloads: shared.reloads.load(Relaxed),
            is_current: (0..shared.keys().len()).all(|it| shared.copies.is_current(it)),
            items,
            bytes,
        }
    }

    /// Ends the mirror's threads and its lease, and frees its copy. Dropping the last clone does the
    /// same. Other threads may be using it; their later calls give the error [`ErrorKind::Closed`].
    pub fn close(&self) {
        self.0.close();
    }
}

/// Returns whether a lookup on the server has failed without telling anything of the key.
fn leaves_the_key_unknown(why: &Error) -> bool {
    !is_about_the_key(why) && !matches!(why.kind(), ErrorKind::Closed | ErrorKind::Interrupted)
}

impl fmt::Debug for Mirror {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Mirror({})", self.0.filter.quoted_name())
    }
}
