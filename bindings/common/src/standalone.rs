//! The core's filter, and its methods by name.

use bloomline_client::StatValue::{Count, Rate, Text};
use bloomline_core::base::sizing::DEFAULT_RATE;
use bloomline_core::{Builder, Filter};

use crate::error::{Error, Result};
use crate::options::{Options, missing};
use crate::{Figures, items};

/// A filter that needs no server. Each language guards it in the cheapest way that its threads allow.
///
/// A method that it lacks is a bug in the package, and panics.
pub struct Standalone(Option<Filter>);

impl Standalone {
    /// Makes an empty filter (`new`), or reads a filter file from a path (`open`) or from bytes (`read`).
    pub fn open(method: &str, mut given: Options) -> Result<Self> {
        let filter = match method {
            "new" => {
                let error = given.number("error")?.unwrap_or(DEFAULT_RATE);
                let builder = match given.count("capacity")? {
                    Some(capacity) => Builder::bloom(error, capacity),
                    None => Builder::new(error),
                };
                let builder = builder.seed(given.count("seed")?.unwrap_or(0));
                given.finish()?;
                builder.build(std::iter::empty::<&[u8]>())?
            }
            "open" => {
                let path = given.path("path").ok_or_else(|| missing("path"))?;
                Filter::open(&path).map_err(|why| Error::from(why).for_file(&path))?
            }
            "read" => Filter::read(given.required("bytes")?)?,
            _ => panic!("no method {method}"),
        };
        Ok(Self(Some(filter)))
    }

    /// Runs a method that takes no items.
    pub fn run(&self, method: &str, mut given: Options) -> Result<Figures> {
        let filter = self.filter()?;
        match method {
            "save" => {
                let path = given.path("path").ok_or_else(|| missing("path"))?;
                filter.save(&path).map_err(|why| Error::from(why).for_file(&path))?;
                Ok(Figures::new())
            }
            "stats" => {
                let stats = filter.stats();
                let figures = [
                    ("format", Text(stats.format.into())),
                    ("items", Count(stats.items)),
                    ("capacity", Count(stats.capacity)),
                    ("bytes", Count(stats.bytes)),
                    ("error_target", Rate(stats.error_target)),
                    ("error_now", Rate(stats.error_now)),
                ];
                Ok(figures.map(|(name, value)| (name.into(), value)).into())
            }
            _ => panic!("no method {method}"),
        }
    }

    /// Returns whether the item is present.
    #[inline(always)]
    pub fn contains(&self, item: &[u8]) -> Result<bool> {
        Ok(self.filter()?.contains(item))
    }

    /// Returns whether each of the packed items is present.
    pub fn contains_each(&self, packed: &[u8]) -> Result<Vec<bool>> {
        Ok(self.filter()?.contains_each(&items::unpack(packed)))
    }

    /// Adds an item, and returns whether it was new.
    #[inline(always)]
    pub fn add(&mut self, item: &[u8]) -> Result<bool> {
        Ok(self.0.as_mut().ok_or_else(closed)?.add(item)?)
    }

    /// Adds the packed items, and returns whether each was new.
    pub fn add_each(&mut self, packed: &[u8]) -> Result<Vec<bool>> {
        Ok(self.0.as_mut().ok_or_else(closed)?.add_each(&items::unpack(packed))?)
    }

    /// Returns the bytes of its filter file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.filter()?.write(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns its size in memory, which a garbage collector cannot see for itself.
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(0, |filter| filter.stats().bytes as usize)
    }

    /// Frees the filter. Later calls fail.
    pub fn close(&mut self) {
        self.0 = None;
    }

    #[inline(always)]
    fn filter(&self) -> Result<&Filter> {
        self.0.as_ref().ok_or_else(closed)
    }
}

fn closed() -> Error {
    Error::closed("the filter has been closed")
}
