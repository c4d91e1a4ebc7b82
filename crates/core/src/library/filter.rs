//! A finished filter. In a file its fields are its type's name, that type's encoding, and then what
//! an RDB file would hold.

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::SystemTime;

use arrayvec::ArrayVec;

use super::error::{Cause, Error};
use super::replace::replace;
use crate::codec::fields::{Writer, narrow};
use crate::codec::file::{self, FileWriter};
use crate::codec::lines::BATCH;
use crate::filter::{self, Stats, catalog, window};

/// A set that may hold a few items too many, and never one too few.
///
/// It can be of any of the server's families, in either format. It never changes, so one serves any
/// number of threads.
///
/// ```
/// use bloomline_core::Builder;
///
/// let filter = Builder::bloom(0.01, 100).build(["a", "b"])?;
/// std::thread::scope(|scope| {
///     scope.spawn(|| assert!(filter.contains("a")));
///     scope.spawn(|| assert!(filter.contains(b"b")));
/// });
/// # Ok::<(), bloomline_core::Error>(())
/// ```
pub struct Filter(Box<dyn filter::FilterValue>);

const fn is_shared<T: Send + Sync>() {}
const _: () = is_shared::<(Filter, Error)>();

impl Filter {
    /// Reads a filter file into memory.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged or cut short, or comes from a newer format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read(File::open(path).map_err(Error::of)?)
    }

    /// As [`open`](Self::open), from any source that holds a filter file and nothing more.
    ///
    /// ```
    /// use bloomline_core::{Builder, Filter};
    ///
    /// let mut bytes = Vec::new();
    /// Builder::bloom(0.01, 100).build(["a"])?.write(&mut bytes)?;
    /// assert!(Filter::read(&bytes[..])?.contains("a"));
    ///
    /// bytes[100] ^= 1;
    /// assert!(Filter::read(&bytes[..]).is_err());
    /// # Ok::<(), bloomline_core::Error>(())
    /// ```
    pub fn read(input: impl Read) -> Result<Self, Error> {
        let stored = file::read(input, |fields| {
            let name = fields.read_string()?;
            let kind = catalog::kind_named(&name)
                .ok_or("its type of filter is unknown to this release")?;
            (kind.load)(narrow(fields.read_unsigned()?)?, fields)
        });
        Self::from_stored(stored.map_err(Error::of)?)
    }

    /// Writes a filter file atomically: whoever opens the path finds the old file or the new, whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        replace(path.as_ref(), |file| self.write(file))
    }

    /// Writes the bytes of a filter file.
    pub fn write(&self, out: impl Write) -> Result<(), Error> {
        let kind = catalog::kind_holding(&*self.0).map_err(Error::of)?;
        let mut file = FileWriter::new(out);
        file.string(kind.type_name.as_bytes());
        file.unsigned(kind.encoding.into());
        self.0.save(&mut file).map_err(Error::of)?;
        file.finish().map_err(Error::of)
    }

    /// True for every item that was added, and for others at no more than the filter's rate.
    ///
    /// The item's bytes are taken exactly, as by `BF.EXISTS`. A window filter goes on forgetting, by
    /// this machine's clock.
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        let mut found = [false];
        self.0.test(&[item.as_ref()], self.now(), &mut found);
        found[0]
    }

    /// What [`contains`](Self::contains) says of each item. On a filter that is too large for the
    /// processor's caches this is several times faster, since the items' cache misses overlap.
    pub fn contains_each(&self, items: &[impl AsRef<[u8]>]) -> Vec<bool> {
        let (mut found, now) = (vec![false; items.len()], self.now());
        for (items, found) in items.chunks(BATCH).zip(found.chunks_mut(BATCH)) {
            let items: ArrayVec<_, BATCH> = items.iter().map(AsRef::as_ref).collect();
            self.0.test(&items, now, found);
        }
        found
    }

    /// Only window filters read the time, and the clock is not free.
    fn now(&self) -> u64 {
        let clock = || SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_millis() as u64);
        if self.0.is::<window::Window>() { clock() } else { 0 }
    }

    #[doc(hidden)]
    pub fn from_stored(stored: Box<dyn filter::FilterValue>) -> Result<Self, Error> {
        if stored.is_ready() { Ok(Self(stored)) } else { Err(Error::of(Cause::NotReady)) }
    }

    #[doc(hidden)]
    pub fn stored(&self) -> &dyn filter::FilterValue {
        &*self.0
    }

    #[doc(hidden)]
    pub fn stats(&self) -> Stats {
        self.0.stats(self.now())
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Stats { items, error_target, .. } = self.stats();
        out.debug_struct("Filter")
            .field("family", &self.0.family().prefix)
            .field("items", &items)
            .field("error", &error_target)
            .field("bytes", &self.0.bytes())
            .finish()
    }
}
