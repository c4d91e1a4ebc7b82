//! The items packed into the one argument of a bulk command.
//!
//! How text splits into items is part of format V1: a replica or an AOF must split it the same way.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use arrayvec::ArrayVec;
use encoding_rs::Encoding;
use wide::u8x16;

/// Large enough to keep the prefetcher busy, small enough to stay in the first-level cache.
pub const BATCH: usize = 512;
/// Line ends are found this many bytes at a time.
const BLOCK: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BulkError {
    #[error(
        "line {line} is not {encoding} text; name the encoding with ENCODING (such as gbk or \
         windows-1252), or use WIDTH for binary records"
    )]
    Undecodable { line: usize, encoding: &'static str },
    #[error(
        "the data ends in a torn record: its {len} bytes are no multiple of WIDTH {width}; check \
         the width, and that no newline was appended"
    )]
    TornRecord { len: usize, width: usize },
}

pub enum Data<'a> {
    Text(Cow<'a, str>),
    Records(&'a [u8], NonZeroUsize),
}

/// A run of items, and where blank lines stood among them.
#[derive(Default)]
pub struct Batch<'a> {
    pub items: ArrayVec<&'a [u8], BATCH>,
    /// For each blank line, how many of `items` come before it.
    pub blanks: ArrayVec<u16, BATCH>,
}

impl<'a> Data<'a> {
    /// A byte-order mark overrides `encoding`.
    pub fn text(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Self, BulkError> {
        let (text, encoding, malformed) = encoding.decode(bytes);
        // No text has NULs; binary records and UTF-16 that has lost its mark do.
        let fault = match malformed {
            true => text.find(char::REPLACEMENT_CHARACTER),
            false => memchr::memchr(0, text.as_bytes()),
        };
        let Some(at) = fault else { return Ok(Self::Text(text)) };
        let before = &text[..at];
        let line = 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        Err(BulkError::Undecodable { line, encoding: encoding.name() })
    }

    pub fn records(bytes: &'a [u8], width: NonZeroUsize) -> Result<Self, BulkError> {
        match bytes.len() % width {
            0 => Ok(Self::Records(bytes, width)),
            _ => Err(BulkError::TornRecord { len: bytes.len(), width: width.get() }),
        }
    }

    /// UTF-8 text, or the records.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Records(bytes, _) => bytes,
        }
    }

    /// All the data that comes before one of its own items.
    pub fn before(&self, item: &[u8]) -> &[u8] {
        &self.bytes()[..item.as_ptr().addr() - self.bytes().as_ptr().addr()]
    }

    pub fn count(&self) -> u64 {
        let mut count = 0;
        self.for_each_batch(|batch| count += batch.items.len() as u64);
        count
    }

    pub fn for_each_batch<'s>(&'s self, mut visit: impl FnMut(&Batch<'s>)) {
        let Ok(()) = self.try_for_each_batch::<std::convert::Infallible>(|batch| {
            visit(batch);
            Ok(())
        });
    }

    pub fn try_for_each_batch<'s, E>(
        &'s self,
        mut visit: impl FnMut(&Batch<'s>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut batch = Batch::default();
        match self {
            Self::Records(bytes, width) => {
                for records in bytes.chunks(width.get().saturating_mul(BATCH)) {
                    batch.items.clear();
                    batch.items.extend(records.chunks_exact(width.get()));
                    visit(&batch)?;
                }
            }
            Self::Text(text) => {
                let mut lines = Lines { text: text.as_bytes(), scanned: 0, line_start: 0 };
                while lines.refill(&mut batch) {
                    visit(&batch)?;
                }
            }
        }
        Ok(())
    }
}

struct Lines<'a> {
    text: &'a [u8],
    scanned: usize,
    line_start: usize,
}

impl<'a> Lines<'a> {
    /// False once there is nothing left.
    fn refill(&mut self, batch: &mut Batch<'a>) -> bool {
        batch.items.clear();
        batch.blanks.clear();
        let Self { text, mut scanned, mut line_start } = *self;
        while line_start < text.len() && batch.items.len().max(batch.blanks.len()) + BLOCK <= BATCH
        {
            let mut ends = match text[scanned..].first_chunk() {
                Some(block) => line_ends(block),
                None => last_line_ends(&text[scanned..], text),
            };
            while ends != 0 {
                let end = scanned + ends.trailing_zeros() as usize;
                ends &= ends - 1;
                match &text[line_start..end] {
                    line @ [b'!'..=0xee, .., b'!'..=0xff] => batch.items.push(line),
                    [] if end > 0 && text[end - 1..=end] == *b"\r\n" => {}
                    line => batch.push_untidy(line),
                }
                line_start = end + 1;
            }
            scanned += BLOCK;
        }
        let progressed = line_start > self.line_start;
        (self.scanned, self.line_start) = (scanned, line_start);
        progressed
    }
}

impl<'a> Batch<'a> {
    /// A mark can open any line, since lists get joined with `cat`.
    fn push_untidy(&mut self, mut line: &'a [u8]) {
        loop {
            line = match line {
                [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] => rest,
                _ if line.starts_with(BYTE_ORDER_MARK) => &line[BYTE_ORDER_MARK.len()..],
                [] => return self.blanks.push(self.items.len() as u16),
                item => return self.items.push(item),
            };
        }
    }
}

/// A bit for each CR or LF.
#[inline(always)]
fn line_ends(block: &[u8; BLOCK]) -> u64 {
    let (cr, lf) = (u8x16::splat(b'\r'), u8x16::splat(b'\n'));
    block.as_chunks().0.iter().enumerate().fold(0, |ends, (index, &bytes)| {
        let bytes = u8x16::from_array(bytes);
        ends | u64::from((bytes.simd_eq(cr) | bytes.simd_eq(lf)).to_bitmask()) << (16 * index)
    })
}

/// As [`line_ends`] for what is left after the whole blocks, ending the last line if nothing does.
#[cold]
fn last_line_ends(rest: &[u8], text: &[u8]) -> u64 {
    let mut block = [0; BLOCK];
    block[..rest.len()].copy_from_slice(rest);
    if !matches!(text.last(), Some(b'\r' | b'\n')) {
        block[rest.len()] = b'\n';
    }
    line_ends(&block)
}
