//! Reads the items of users' files, pipes and commands (docs/input.md).
//!
//! A [`source`] gives UTF-8 text, whatever the file's compression and encoding. [`blocks`] cuts
//! that text at line ends. The first block settles the file's [`layout`], which then turns each
//! block into a [`Piece`], on all cores. Only a few pieces are in memory at a time.

mod blocklist;
mod blocks;
mod cleaning;
mod json;
mod layout;
mod lines;
mod options;
mod parallel;
mod piece;
mod recognize;
mod rows;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use layout::Layout;
pub use options::Options;
pub use piece::Piece;
use rows::Skipped;
use source::Source;

use crate::report;

/// A server answers no one else while it works on a piece, which at this size takes milliseconds.
const PIECE_BYTES: usize = 1 << 19;

/// All the input of one run of the tool.
pub struct Input {
    sources: Vec<Source>,
    options: Options,
    /// The approximate size of each piece.
    pub piece_bytes: usize,
    /// Whether the items are numeric values, as for a t-digest, and not identifiers. A value may
    /// be written as `1.5E+10` or `138.0`.
    pub holds_values: bool,
}

impl Input {
    /// Checks that the files exist. No path, or `-`, means standard input.
    ///
    /// This reads nothing and starts no command, so that a replacement can begin first.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, options: Options) -> Result<Self> {
        options.check()?;
        let mut paths: Vec<_> = paths.into_iter().collect();
        let sources = if let Some(command) = &options.exec {
            ensure!(paths.is_empty(), "--exec cannot be used with a FILE; give one or the other");
            vec![Source::command(command.clone())]
        } else {
            if paths.is_empty() {
                paths.push("-".into());
            }
            paths.into_iter().map(Source::at).collect::<Result<_>>()?
        };
        Ok(Self { sources, options, piece_bytes: PIECE_BYTES, holds_values: false })
    }

    /// Returns whether [`Self::count`] would have to wait for a pipe or a command to end.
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
        consume: impl FnMut(&Piece, T) -> Result<()>,
    ) -> Result<()> {
        let skipped = self.pass(false, prepare, consume)?;
        if skipped != Skipped::default() {
            report::message(format!("skipped {skipped}"));
        }
        Ok(())
    }

    /// Reads every source once, and returns what was skipped.
    fn pass<T: Send + 'static>(
        &mut self,
        is_counting: bool,
        prepare: impl Fn(&Piece) -> T + Send + Sync + 'static,
        mut consume: impl FnMut(&Piece, T) -> Result<()>,
    ) -> Result<Skipped> {
        let bytes = self.sources.iter().map(Source::bytes).sum();
        let progress = report::progress(if is_counting { "counting" } else { "reading" }, bytes);
        let (prepare, mut all_skipped) = (Arc::new(prepare), Skipped::default());
        let options = &self.options;
        for source in &mut self.sources {
            let name = source.name();
            // Dropping `command`, as any failure below does, stops a command that still runs.
            let (text, command) =
                source.open(is_counting, options.encoding, &progress).context(name.clone())?;
            let extension = source.extension();
            let found =
                Layout::discover(text, &extension, options, self.piece_bytes, self.holds_values);
            let pieces =
                found.context(name.clone())?.map(|it| piece::pieces(it, Arc::clone(&prepare)));
            let (mut skipped, mut has_items) = (Skipped::default(), false);
            for piece in pieces.into_iter().flatten() {
                let (piece, prepared) = piece.context(name.clone())?;
                skipped += piece.skipped();
                has_items |= piece.may_have_items();
                consume(&piece, prepared)?;
            }
            ensure!(
                has_items || !skipped.suggests_wrong_format(),
                "{name}: no line names a whole domain; check --format, or leave it out for a \
                 plain list of names"
            );
            all_skipped += skipped;
            if let Some(command) = command {
                command.finish();
            }
        }
        progress.finish_and_clear();
        Ok(all_skipped)
    }
}
