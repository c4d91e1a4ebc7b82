//! Keeping a list's hashes until its length is known, so that its filter can be sized for it.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

/// More than this goes to a temporary file, which has no name and so cannot be left behind.
const MAX_BYTES_IN_MEMORY: usize = 4 << 20;

/// A series of runs of hashes. Each is stored as its shard, its length in bytes, and the hashes.
pub(super) struct Spool {
    file: BufWriter<SpooledTempFile>,
    runs: u64,
}

fn cannot_keep(why: io::Error) -> Error {
    Error::input(format_args!(
        "cannot keep the hashes in a temporary file ({why}); give a capacity, or set TMPDIR"
    ))
}

impl Spool {
    pub fn new() -> Self {
        Self { file: BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY)), runs: 0 }
    }

    pub fn push(&mut self, shard: usize, hashes: &[u8]) -> Result<()> {
        self.runs += 1;
        let header = [shard, hashes.len()].map(usize::to_ne_bytes);
        let written = self.file.write_all(header.as_flattened());
        written.and_then(|()| self.file.write_all(hashes)).map_err(cannot_keep)
    }

    /// Gives `visit` each run with its shard, in order.
    pub fn replay(self, mut visit: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        let mut file = self.file.into_inner().map_err(|why| cannot_keep(why.into_error()))?;
        file.rewind().map_err(cannot_keep)?;
        let (mut file, mut hashes) = (BufReader::new(file), Vec::new());
        for _ in 0..self.runs {
            let mut header = [[0; size_of::<usize>()]; 2];
            file.read_exact(header.as_flattened_mut()).map_err(cannot_keep)?;
            let [shard, len] = header.map(usize::from_ne_bytes);
            hashes.resize(len, 0);
            file.read_exact(&mut hashes).map_err(cannot_keep)?;
            visit(shard, &hashes)?;
        }
        Ok(())
    }
}
