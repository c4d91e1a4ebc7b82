//! A stream of text, cut at line ends.

use std::fmt::Display;
use std::io::Read;

use anyhow::{Error, Result, anyhow};
use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memrchr2};

use super::decode::wrong_encoding;
use super::text::{count_line_ends, first_line};

/// Of a line, and of a row that spans lines.
pub const MAX_ROW: usize = 1 << 20;

/// Whole lines.
#[derive(Default)]
pub struct Block {
    pub text: Vec<u8>,
    /// Counted from 1.
    pub first_line: u64,
}

impl Block {
    fn line_at(&self, offset: usize) -> u64 {
        self.first_line + count_line_ends(&self.text[..offset])
    }

    pub fn fault(&self, offset: usize, cause: impl Display) -> Error {
        anyhow!("line {}: {cause}", self.line_at(offset))
    }

    /// No text has NULs; UTF-16 that has lost its mark does.
    pub fn check_encoding(&self) -> Result<()> {
        let valid = &self.text[..Encoding::utf8_valid_up_to(&self.text)];
        match memchr(0, valid) {
            Some(at) => Err(self.fault(at, "there is a NUL byte; for UTF-16 give --encoding")),
            None if valid.len() == self.text.len() => Ok(()),
            None => Err(self.fault(valid.len(), wrong_encoding(UTF_8))),
        }
    }

    pub fn split_off(&mut self, offset: usize) -> Self {
        Self { first_line: self.line_at(offset), text: self.text.split_off(offset) }
    }
}

pub struct Blocks<R> {
    /// None after its end, or an error.
    stream: Option<R>,
    step: usize,
    /// The line that the last block stopped short of.
    rest: Block,
}

impl<R: Read> Blocks<R> {
    pub fn new(stream: R, block_bytes: usize) -> Self {
        let rest = Block { text: Vec::new(), first_line: 1 };
        Self { stream: Some(stream), step: block_bytes.min(MAX_ROW), rest }
    }

    fn read(&mut self, mut stream: R) -> Result<Block> {
        let mut block = std::mem::take(&mut self.rest);
        loop {
            block.text.reserve(self.step);
            let read = stream.by_ref().take(self.step as u64).read_to_end(&mut block.text);
            let text = &block.text;
            let is_last = read.map_err(|why| block.fault(text.len(), why))? < self.step;
            // Only the first line can be longer than one step.
            if first_line(text).0.len() > MAX_ROW {
                return Err(block.fault(0, "the line is longer than the limit of 1 MiB"));
            } else if is_last {
                return Ok(block);
            }
            // A CR at the very end may be half of a CRLF.
            if let Some(end) = memrchr2(b'\r', b'\n', text.strip_suffix(b"\r").unwrap_or(text)) {
                (self.rest, self.stream) = (block.split_off(end + 1), Some(stream));
                return Ok(block);
            }
        }
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.stream.take().map(|stream| self.read(stream))
    }
}
