//! People's files, as pieces of items.
//!
//! A [`source`] gives UTF-8 whatever the file's compression and encoding, [`blocks`] cuts that at
//! line ends, and on all cores a [`layout`] turns each block into a [`Piece`]. Memory is bounded by
//! the few pieces that are under way.

mod blocks;
mod decode;
mod fields;
mod json;
mod layout;
mod options;
mod parallel;
mod piece;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod zstd;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use blocks::Blocks;
use layout::Layout;
pub use options::Options;
pub use piece::{Piece, pack};
use source::Source;

use crate::report::{self, counted};

/// A server answers no one else while it works on a piece, which at this size takes milliseconds.
const PIECE_BYTES: usize = 1 << 20;

pub struct Input {
    sources: Vec<Source>,
    options: Options,
    pub piece_bytes: usize,
    /// Whether a name such as `list.csv` means that the file is not to be taken as plain lines.
    pub refuses_tables: bool,
}

impl Input {
    /// No path, or `-`, means standard input.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, options: Options) -> Result<Self> {
        let mut sources = paths.into_iter().map(Source::at).collect::<Result<Vec<_>>>()?;
        if sources.is_empty() {
            sources.push(Source::at("-".into())?);
        }
        Ok(Self { sources, options, piece_bytes: PIECE_BYTES, refuses_tables: true })
    }

    /// Whether [`Self::count`] would have to wait for a pipe to end.
    pub fn has_pipe(&self) -> bool {
        self.sources.iter().any(Source::is_pipe)
    }

    /// Checks all the input and counts its items, leaving it to be read again.
    pub fn count(&mut self) -> Result<u64> {
        let mut total = 0;
        self.pass(true, Piece::count, |_, count| {
            total += count;
            Ok(())
        })?;
        Ok(total)
    }

    /// Gives `consume` each piece in order, with what `prepare` has made of it on another core.
    pub fn read<T: Send + 'static>(
        &mut self,
        prepare: impl Fn(&Piece) -> T + Send + Sync + 'static,
        mut consume: impl FnMut(&Piece, T) -> Result<()>,
    ) -> Result<()> {
        let (mut empty_fields, mut rewritten) = (0, None);
        self.pass(false, prepare, |piece, prepared| {
            empty_fields += piece.empty_fields();
            rewritten = rewritten.take().or_else(|| piece.rewritten_number());
            consume(piece, prepared)
        })?;
        if empty_fields > 0 {
            report::message(format!(
                "skipped {} with an empty field",
                counted(empty_fields, "row")
            ));
        }
        if let Some(item) = rewritten {
            report::message(format!(
                "{item} looks like a number that an export has rewritten, and was taken as it is; \
                 if that is wrong, export the column as text"
            ));
        }
        Ok(())
    }

    fn pass<T: Send + 'static>(
        &mut self,
        is_rehearsal: bool,
        prepare: impl Fn(&Piece) -> T + Send + Sync + 'static,
        mut consume: impl FnMut(&Piece, T) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.sources.iter().map(Source::bytes).sum();
        let progress = report::progress(if is_rehearsal { "counting" } else { "reading" }, bytes);
        let prepare = Arc::new(prepare);
        for source in &mut self.sources {
            let name = source.name();
            let text = source.open(is_rehearsal, self.options.encoding, &progress);
            let mut blocks = Blocks::new(text.context(name.clone())?, self.piece_bytes);
            let extension = if self.refuses_tables { source.extension() } else { String::new() };
            let found = Layout::discover(&mut blocks, &extension, &self.options);
            let Some(start) = found.context(name.clone())? else { continue };
            for piece in piece::pieces(start, blocks, Arc::clone(&prepare)) {
                let (piece, prepared) = piece.context(name.clone())?;
                consume(&piece, prepared)?;
            }
        }
        progress.finish_and_clear();
        Ok(())
    }
}
