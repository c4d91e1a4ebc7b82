//! Filter files. Their fields are the name of the filter's type, that type's encoding, and then what an RDB
//! file would hold.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::error::Error;
use super::filter::Filter;
use super::replace::replace;
use crate::codec::fields::{Writer, narrow};
use crate::codec::file::{self, FileWriter};
use crate::filter::catalog;

impl Filter {
    /// Reads a filter file into memory.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged or cut short, or comes from a newer format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read(File::open(path).map_err(Error::of)?)
    }

    /// Does what [`open`](Self::open) does, from any source that holds a filter file and nothing more.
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
        let kind = catalog::kind_holding(self.stored()).map_err(Error::of)?;
        let mut file = FileWriter::new(out);
        file.string(kind.type_name.as_bytes());
        file.unsigned(kind.encoding.into());
        self.stored().save(&mut file).map_err(Error::of)?;
        file.finish().map_err(Error::of)
    }
}
