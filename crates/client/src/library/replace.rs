//! Replacing the whole list of a Bloom filter.

use std::fmt;

use super::filter::SharedFilter;
use super::pieces::{BULK_ITEMS, in_pieces};
use super::settings::{Family, OpenOptions, shards_of};
use crate::connection::Client;
use crate::error::{Error, Result};
use crate::load::{self, MinItems, Recipe};

/// The options of [`SharedFilter::replace_with`].
#[derive(Clone, Debug, Default)]
pub struct ReplaceOptions {
    /// Builds a frozen filter, which is smaller. It still takes adds.
    pub frozen: bool,
    /// The fewest distinct items that the new list may have. The default is nine tenths of the old
    /// list, and at least one, because an export that was cut short looks like a whole one.
    pub min_items: Option<u64>,
    /// The new filter's rate of false positives. The default is that of the old one, even if its key has
    /// been lost since this handle was opened, or else 1%.
    pub error: Option<f64>,
}

/// A new list for a Bloom filter. It is built in this process, and nobody sees it before its commit.
///
/// Every add that any client makes after the replacement has begun is in the new filter too. So begin
/// it *before* the query that gives the list. Dropping it leaves the old list, plus those adds.
///
/// ```
/// # use bloomline_client::{Client, Settings};
/// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
/// # let client = Client::connect(&server.url())?;
/// let phones = client.create("phones", &Settings::bloom(0.0001))?;
/// phones.add("old")?;
///
/// let mut fresh = phones.replace()?;
/// fresh.add_many(&["new", "newer"])?;
/// phones.add("meanwhile")?;
/// fresh.commit()?;
/// assert_eq!(phones.contains_many(&["old", "new", "meanwhile"])?, [false, true, true]);
/// # Ok::<(), bloomline_client::Error>(())
/// ```
#[must_use = "the old list stays unless this is committed"]
pub struct Replacement {
    /// After a failed add the list lacks items, so only the error is kept.
    state: Result<load::Replacement>,
    filter: SharedFilter,
}

/// The lengths of the lists before and after a replacement.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Replaced {
    /// The items that the filter counted when the replacement began.
    pub old_items: u64,
    /// The items that the new list counts, without the adds that came meanwhile.
    pub new_items: u64,
}

impl SharedFilter {
    /// Begins a [`Replacement`] of this Bloom filter's list.
    ///
    /// While another is under way, this gives the error [`InProgress`](crate::ErrorKind::InProgress).
    pub fn replace(&self) -> Result<Replacement> {
        self.replace_with(&ReplaceOptions::default())
    }

    /// Does what [`Self::replace`] does, with options.
    pub fn replace_with(&self, options: &ReplaceOptions) -> Result<Replacement> {
        let ReplaceOptions { frozen, min_items, error } = *options;
        crate::Settings { error, ..Default::default() }.check()?;
        // The next `create` with the same settings must still find the room that it asks for.
        let capacity = self.recipe.capacity.filter(|_| !frozen);
        let recipe = Recipe { error, capacity, seed: None, frozen, guard: self.is_guard };
        let min_items = MinItems { count: min_items, name: "min_items" };
        let state = Ok(load::Replacement::begin(&self.bulk.set, recipe, self.recipe, min_items)?);
        Ok(Replacement { state, filter: self.clone() })
    }
}

impl Client {
    /// Begins a [`Replacement`] of a Bloom filter that need not exist yet.
    ///
    /// This is the way to load a list for the first time. A new key takes adds at once, but is not
    /// ready before the commit, so no reader takes a part of the list for the whole.
    pub fn replace(
        &self,
        name: impl AsRef<[u8]>,
        set: &OpenOptions,
        options: &ReplaceOptions,
    ) -> Result<Replacement> {
        self.keep_watching_sentinels();
        let shards = shards_of(name.as_ref(), set.shards)?;
        SharedFilter::new(self, shards, Family::Bloom, set.guard).replace_with(options)
    }
}

impl Replacement {
    /// Adds an item to the new list. It sends nothing to the server.
    pub fn add(&mut self, item: impl AsRef<[u8]>) -> Result<()> {
        self.change(|list| list.add(&[item.as_ref()]))
    }

    /// Adds items to the new list. It sends nothing to the server.
    pub fn add_many(&mut self, items: &[impl AsRef<[u8]>]) -> Result<()> {
        self.change(|list| {
            in_pieces::<()>(items, (BULK_ITEMS, false), |piece, _| list.add(piece)).map(drop)
        })
    }

    fn change(&mut self, add: impl FnOnce(&mut load::Replacement) -> Result<()>) -> Result<()> {
        let list = self.state.as_mut().map_err(|why| Error::clone(why))?;
        let added = self.filter.client().require_open().and_then(|()| add(list));
        added.inspect_err(|why| self.state = Err(why.clone()))
    }

    /// Returns the filter that is being replaced.
    pub fn filter(&self) -> &SharedFilter {
        &self.filter
    }

    /// Uploads the new list and swaps it in. When it has returned, every mirror's lookups see it.
    ///
    /// # Errors
    ///
    /// The kind is [`TooFew`](crate::ErrorKind::TooFew) for a list that is too short, and
    /// [`Changed`](crate::ErrorKind::Changed) if the server may have lost some of the adds that came
    /// meanwhile, as in a failover. It also fails if an add to this replacement has failed.
    pub fn commit(self) -> Result<Replaced> {
        let load::Replaced { built, old_items } = self.state?.commit(&|_| {})?;
        let new_items = built.filters.iter().map(|filter| filter.stats().items).sum();
        Ok(Replaced { old_items, new_items })
    }
}

impl fmt::Debug for Replacement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Replacement({})", self.filter.quoted_name())
    }
}
