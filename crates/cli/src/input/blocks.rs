//! Cuts a stream of text into blocks of whole lines.

use std::fmt::Display;
use std::io::Read;

use anyhow::{Error, Result, anyhow};
use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memrchr, memrchr2};

use super::source::{Stream, wrong_encoding};
use super::text::{count_line_ends, first_line, first_verbatim_line, is_plain_ascii};

/// The most bytes in a line, or in a row that spans lines.
pub const MAX_ROW: usize = 1 << 20;

/// What the lines of a stream are.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LineKind {
    /// Lines that end with LF, CRLF or CR.
    #[default]
    Text,
    /// Lines that end only with LF.
    Verbatim,
    /// JSON values that were put one on each line, so messages count values and not lines.
    JsonValue,
}

impl LineKind {
    fn noun(self) -> &'static str {
        if self == Self::JsonValue { "value" } else { "line" }
    }
}

/// A run of whole lines.
#[derive(Default)]
pub struct Block {
    pub text: Vec<u8>,
    /// The number of the first line in its file, counted from 1.
    first_line: u64,
    kind: LineKind,
}

impl Block {
    fn line_at(&self, offset: usize) -> u64 {
        let before = &self.text[..offset];
        self.first_line
            + match self.kind {
                LineKind::Verbatim => memchr::memchr_iter(b'\n', before).count() as u64,
                _ => count_line_ends(before),
            }
    }

    /// Makes an error that names the line at `offset`.
    pub fn fault(&self, offset: usize, cause: impl Display) -> Error {
        anyhow!("{} {}: {cause}", self.kind.noun(), self.line_at(offset))
    }

    /// Checks that the block is UTF-8, and returns whether it is all ASCII.
    ///
    /// NULs are refused too. Text has none, but UTF-16 without its byte-order mark does.
    pub fn check_encoding(&self) -> Result<bool> {
        if is_plain_ascii(&self.text) {
            return Ok(true);
        }
        let valid = &self.text[..Encoding::utf8_valid_up_to(&self.text)];
        let cause = match memchr(0, valid) {
            Some(at) => self.fault(at, "there is a NUL byte; for UTF-16 give --encoding"),
            None if valid.len() == self.text.len() => return Ok(false),
            None => self.fault(valid.len(), wrong_encoding(UTF_8)),
        };
        Err(anyhow!("{cause}, or take the bytes as they are with --verbatim"))
    }

    /// Keeps the text before `offset`, and returns the rest as a block of its own.
    pub fn split_off(&mut self, offset: usize) -> Self {
        let first_line = self.line_at(offset);
        Self { first_line, text: self.text.split_off(offset), kind: self.kind }
    }

    /// Copies at most `bytes` bytes of whole lines from the start, or else the first line.
    pub fn top(&self, bytes: usize) -> Self {
        let end = match self.text.get(..bytes) {
            Some(start) => memrchr2(b'\r', b'\n', start).unwrap_or(first_line(&self.text).0.len()),
            None => self.text.len(),
        };
        Self { text: self.text[..self.text.len().min(end + 1)].to_vec(), ..*self }
    }
}

/// An iterator over the blocks of a stream.
pub struct Blocks {
    /// This is `None` after the stream's end, and after an error.
    stream: Option<Stream>,
    /// How many bytes to read at a time.
    step: usize,
    /// The start of the line that the last block stopped short of.
    rest: Block,
}

impl Blocks {
    pub fn new(stream: Stream, block_bytes: usize, kind: LineKind) -> Self {
        let rest = Block { text: Vec::new(), first_line: 1, kind };
        Self { stream: Some(stream), step: block_bytes.min(MAX_ROW), rest }
    }

    fn read(&mut self, mut stream: Stream) -> Result<Block> {
        let mut block = std::mem::take(&mut self.rest);
        loop {
            block.text.reserve(self.step);
            let read = stream.by_ref().take(self.step as u64).read_to_end(&mut block.text);
            let text = &block.text;
            let is_last = read.map_err(|why| block.fault(text.len(), why))? < self.step;
            let (first, last_end) = match block.kind {
                LineKind::Verbatim => (first_verbatim_line(text).0, memrchr(b'\n', text)),
                // A CR at the very end may be half of a CRLF.
                _ => {
                    let whole = text.strip_suffix(b"\r").unwrap_or(text);
                    (first_line(text).0, memrchr2(b'\r', b'\n', whole))
                }
            };
            // Only the first line can be longer than one step.
            if first.len() > MAX_ROW {
                let noun = block.kind.noun();
                return Err(block.fault(0, format!("the {noun} is longer than the limit of 1 MiB")));
            } else if is_last {
                return Ok(block);
            } else if let Some(end) = last_end {
                (self.rest, self.stream) = (block.split_off(end + 1), Some(stream));
                return Ok(block);
            }
        }
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.stream.take().map(|stream| self.read(stream))
    }
}
