//! The objects of the client library, and their methods by name.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bloomline_client::{
    Client, Family, Mirror, MirrorOptions, OpenOptions, ReplaceOptions, Replacement, Settings,
    SharedFilter, StatValue,
};

use crate::error::{Error, Result};
use crate::options::{Options, missing};
use crate::{Figures, items};

/// An object whose calls may wait for a server. Any number of threads can use it.
///
/// A method that the object lacks is a bug in the package, and panics.
pub enum Remote {
    /// A client.
    Client(Client),
    /// A filter on the server.
    Filter(SharedFilter),
    /// A mirror of one.
    Mirror(Mirror),
    /// A replacement, until it is committed or given up.
    Replacement(Box<Mutex<Option<Replacement>>>),
}

impl Remote {
    /// Returns a client.
    pub fn connect(mut given: Options) -> Result<Self> {
        let url = given.text("url")?.ok_or_else(|| missing("URL"))?;
        let mut options = bloomline_client::Options::default();
        for (name, limit) in [
            ("connect_timeout_seconds", &mut options.connect_timeout),
            ("reply_timeout_seconds", &mut options.reply_timeout),
            ("retry_for_seconds", &mut options.retry_for),
        ] {
            *limit = given.duration(name)?.unwrap_or(*limit);
        }
        options.tls.ca_certificate = given.path("cacert");
        options.tls.server_name = given.text("sni")?;
        options.tls.client_certificate = match (given.path("cert"), given.path("key")) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err(Error::invalid_argument("cert and key must be given together")),
        };
        given.finish()?;
        Ok(Self::Client(Client::connect_with(&url, &options)?))
    }

    /// Runs a method that returns a new object.
    pub fn open(&self, method: &str, mut given: Options) -> Result<Self> {
        let replacement = |begun| Self::Replacement(Box::new(Mutex::new(Some(begun))));
        Ok(match (self, method) {
            (Self::Client(client), "create") => {
                let (name, settings) = (given.required("name")?, settings(&mut given)?);
                given.finish()?;
                Self::Filter(client.create(name, &settings)?)
            }
            (Self::Client(client), "filter") => {
                let (name, options) = (given.required("name")?, open_options(&mut given)?);
                given.finish()?;
                Self::Filter(client.open_with(name, &options)?)
            }
            (Self::Client(client), "replace") => {
                let (name, set) = (given.required("name")?, open_options(&mut given)?);
                let options = replace_options(&mut given)?;
                given.finish()?;
                replacement(client.replace(name, &set, &options)?)
            }
            (Self::Filter(filter), "replace") => {
                let options = replace_options(&mut given)?;
                given.finish()?;
                replacement(filter.replace_with(&options)?)
            }
            (Self::Filter(filter), "mirror") => {
                let max_stale = given.limit("max_stale_seconds")?.unwrap_or_default();
                given.finish()?;
                Self::Mirror(filter.mirror_with(&MirrorOptions { max_stale })?)
            }
            _ => panic!("no method {method}"),
        })
    }

    /// Runs a method that takes no items.
    pub fn run(&self, method: &str) -> Result<Figures> {
        match (self, method) {
            (Self::Filter(filter), "stats") => return Ok(filter.stats()?.pairs()),
            (Self::Mirror(mirror), "stats") => return Ok(mirror.stats().pairs()),
            (Self::Replacement(slot), "commit") => {
                let replacement = lock(slot).take().ok_or_else(replacement_has_ended)?;
                let counts = replacement.commit()?;
                let counts = [("old_items", counts.old_items), ("new_items", counts.new_items)];
                return Ok(counts.map(|(name, it)| (name.into(), StatValue::Count(it))).into());
            }
            (Self::Mirror(mirror), "sync") => mirror.sync()?,
            (Self::Client(client), "close") => client.close(),
            (Self::Mirror(mirror), "close") => mirror.close(),
            (Self::Replacement(slot), "close") => drop(lock(slot).take()),
            _ => panic!("no method {method}"),
        }
        Ok(Figures::new())
    }

    /// Runs a method on packed items, and returns its answer for each. Only `pick_new` reads the options.
    pub fn each(&self, method: &str, packed: &[u8], mut given: Options) -> Result<Vec<bool>> {
        let items = items::unpack(packed);
        // Single calls that several threads make at the same time share round trips.
        Ok(match (self, method, &items[..]) {
            (Self::Filter(filter), "add", [item]) => vec![filter.add(item)?],
            (Self::Filter(filter), "add", _) => filter.add_many(&items)?,
            (Self::Filter(filter), "contains", [item]) => vec![filter.contains(item)?],
            (Self::Filter(filter), "contains", _) => filter.contains_many(&items)?,
            (Self::Filter(filter), "delete", _) => filter.delete_many(&items)?,
            (Self::Filter(filter), "pick_new", _) => {
                filter.pick_new(&items, given.count("limit")?.ok_or_else(|| missing("limit"))?)?
            }
            (Self::Mirror(mirror), "add", [item]) => vec![mirror.add(item)?],
            (Self::Mirror(mirror), "add", _) => mirror.add_many(&items)?,
            (Self::Mirror(mirror), "contains", [item]) => vec![mirror.contains(item)?],
            (Self::Mirror(mirror), "contains", _) => mirror.contains_many(&items)?,
            (Self::Mirror(mirror), "contains_local", _) => mirror.contains_many_local(&items)?,
            (Self::Replacement(slot), "add", _) => {
                lock(slot).as_mut().ok_or_else(replacement_has_ended)?.add_many(&items)?;
                Vec::new()
            }
            _ => panic!("no method {method}"),
        })
    }

    /// Returns the answer of a mirror's copy, if there is one. It never waits.
    #[inline(always)]
    pub fn try_contains(&self, item: &[u8]) -> Option<bool> {
        let Self::Mirror(mirror) = self else { return None };
        mirror.try_contains(item)
    }

    /// Does what [`Self::each`] does, for one item.
    pub fn one(&self, method: &str, item: &[u8]) -> Result<bool> {
        let mut packed = Vec::new();
        items::push(&mut packed, item)?;
        Ok(self.each(method, &packed, Options::unpack(&[]))?[0])
    }
}

fn settings(given: &mut Options) -> Result<Settings> {
    let window = given.duration("window_seconds")?;
    let family = match given.text("family")? {
        Some(name) => name.parse()?,
        None if window.is_some() => Family::Window,
        None => Family::Bloom,
    };
    Ok(Settings {
        family,
        window,
        error: given.number("error")?,
        capacity: given.count("capacity")?,
        ttl: given.duration("ttl_seconds")?,
        seed: given.count("seed")?,
        shards: given.count("shards")?,
        guard: given.flag("guard")?,
    })
}

fn open_options(given: &mut Options) -> Result<OpenOptions> {
    Ok(OpenOptions { shards: given.count("shards")?, guard: given.flag("guard")? })
}

fn replace_options(given: &mut Options) -> Result<ReplaceOptions> {
    Ok(ReplaceOptions {
        frozen: given.flag("frozen")?,
        min_items: given.count("min_items")?,
        error: given.number("error")?,
    })
}

/// A panic during an add may have left the list short, so the replacement is then given up.
fn lock(slot: &Mutex<Option<Replacement>>) -> MutexGuard<'_, Option<Replacement>> {
    let mut replacement = slot.lock().unwrap_or_else(PoisonError::into_inner);
    if slot.is_poisoned() {
        *replacement = None;
    }
    replacement
}

fn replacement_has_ended() -> Error {
    Error::closed("the replacement has been committed or given up")
}
