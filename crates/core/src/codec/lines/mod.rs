//! The items packed into the one argument of a bulk command.
//!
//! How data splits into items is part of format V1: a replica or an AOF must split it the same way.
//! That includes the tables of `encoding_rs`, whose version is therefore pinned.

mod decode;
mod error;
mod split;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::num::NonZeroUsize;

use arrayvec::ArrayVec;
use decode::Encoded;
use encoding_rs::{Encoding, UTF_8};
pub use error::BulkError;
pub use split::{BATCH, Batch};
use split::{count_line_ends, split};

use crate::base::cpu::accelerated;

/// This limit is for text that needs decoding, because the decoder holds a whole line at a time.
pub const MAX_DECODED_LINE: usize = 1 << 20;
const LENGTH_BYTES: usize = size_of::<u32>();

/// Data that has been checked whole.
pub struct Data<'a> {
    bytes: &'a [u8],
    form: Form<'a>,
}

enum Form<'a> {
    /// The text without its byte-order mark.
    Utf8(&'a [u8]),
    Encoded(Encoded<'a>),
    Records(NonZeroUsize),
    Packed,
}

/// Returns the first record of `PACKED` data, and the rest.
fn unpack(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}

/// Returns whether the text is ASCII with no NUL. Most text is, and this takes one pass where the
/// full check takes two.
fn is_plain_ascii(text: &[u8]) -> bool {
    accelerated(
        #[inline(always)]
        |_| {
            for chunk in text.chunks(4096) {
                if chunk.iter().fold(i8::MAX, |least, &byte| least.min(byte as i8)) <= 0 {
                    return false;
                }
            }
            true
        },
    )
}

impl<'a> Data<'a> {
    /// Checks text and returns it as data. A byte-order mark overrides `encoding`.
    pub fn text(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Self, BulkError> {
        Self::text_within(bytes, encoding, MAX_DECODED_LINE)
    }

    pub fn text_within(
        bytes: &'a [u8],
        encoding: &'static Encoding,
        longest_decoded_line: usize,
    ) -> Result<Self, BulkError> {
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((encoding, 0));
        let text = &bytes[mark..];
        let form = match encoding == UTF_8 || (encoding.is_ascii_compatible() && text.is_ascii()) {
            true if is_plain_ascii(text) => Ok(Form::Utf8(text)),
            true => {
                // No text has NULs; binary records and UTF-16 that has lost its mark do.
                let valid = &text[..Encoding::utf8_valid_up_to(text)];
                match memchr::memchr(0, valid).unwrap_or(valid.len()) {
                    end if end == text.len() => Ok(Form::Utf8(text)),
                    fault => {
                        let line = 1 + count_line_ends(&text[..fault]);
                        Err(BulkError::Undecodable { line, encoding: encoding.name() })
                    }
                }
            }
            false => Encoded::check(text, encoding, longest_decoded_line).map(Form::Encoded),
        };
        Ok(Self { bytes, form: form.map_err(|error| error.given(bytes))? })
    }

    pub fn records(bytes: &'a [u8], width: NonZeroUsize) -> Result<Self, BulkError> {
        match bytes.len() % width {
            0 => Ok(Self { bytes, form: Form::Records(width) }),
            _ => Err(BulkError::TornRecord { len: bytes.len(), width: width.get() }),
        }
    }

    pub fn packed(bytes: &'a [u8]) -> Result<Self, BulkError> {
        let mut rest = bytes;
        while !rest.is_empty() {
            rest = unpack(rest).ok_or(BulkError::TornPacked { start: bytes.len() - rest.len() })?.1;
        }
        Ok(Self { bytes, form: Form::Packed })
    }

    /// The most that [`Self::write_item`] adds to an item.
    pub const FRAME_BYTES: usize = LENGTH_BYTES;

    /// Appends an item in the form of this data; text is always UTF-8.
    #[inline]
    pub fn write_item(&self, item: &[u8], out: &mut Vec<u8>) {
        if matches!(self.form, Form::Packed) {
            out.extend((item.len() as u32).to_le_bytes());
        }
        out.extend_from_slice(item);
        if matches!(self.form, Form::Utf8(_) | Form::Encoded(_)) {
            out.push(b'\n');
        }
    }

    /// Returns the length in bytes of the data as it came.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn count(&self) -> u64 {
        let mut count = 0;
        self.for_each_batch(|batch| count += batch.items.len() as u64);
        count
    }

    /// Returns the start of the data, as it came, that has exactly the first `count` items.
    pub fn prefix(&self, mut count: usize) -> &'a [u8] {
        // Fails with the offset of the next item in `within`.
        let mut find = |batch: &Batch, within: &[u8]| match batch.items.get(count) {
            Some(item) => Err(item.as_ptr().addr() - within.as_ptr().addr()),
            None => {
                count -= batch.items.len();
                Ok(())
            }
        };
        let found = match &self.form {
            Form::Encoded(text) => {
                let ends_in = |text: &[u8]| memchr::memchr2_iter(b'\r', b'\n', text).count();
                let mut ends = 0;
                let found = text.try_for_each_piece(|piece| {
                    let found = split(piece, &mut |batch| find(batch, piece));
                    ends += ends_in(&piece[..found.err().unwrap_or(piece.len())]);
                    found
                });
                let mark = Encoding::for_bom(self.bytes).map_or(0, |(_, len)| len);
                found.map_err(|_| mark + text.len_of_lines(ends))
            }
            Form::Packed => {
                let found = self.try_for_each_batch(|batch| find(batch, self.bytes));
                found.map_err(|start| start - LENGTH_BYTES)
            }
            _ => self.try_for_each_batch(|batch| find(batch, self.bytes)),
        };
        &self.bytes[..found.err().unwrap_or(self.bytes.len())]
    }

    pub fn for_each_batch(&self, mut visit: impl FnMut(&Batch)) {
        let Ok(()) = self.try_for_each_batch::<Infallible>(|batch| {
            visit(batch);
            Ok(())
        });
    }

    pub fn try_for_each_batch<E>(
        &self,
        mut visit: impl FnMut(&Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut items, mut rest) = (ArrayVec::<_, BATCH>::new(), self.bytes);
        match &self.form {
            Form::Utf8(text) => return split(text, &mut visit),
            Form::Encoded(text) => return text.try_for_each_piece(|it| split(it, &mut visit)),
            Form::Records(width) => {
                for records in rest.chunks(width.get().saturating_mul(BATCH)) {
                    items.clear();
                    items.extend(records.chunks_exact(width.get()));
                    visit(&Batch { items: &items, blanks: &[] })?;
                }
            }
            Form::Packed => {
                while let Some((item, after)) = unpack(rest) {
                    items.push(item);
                    rest = after;
                    if items.is_full() || rest.is_empty() {
                        visit(&Batch { items: &items, blanks: &[] })?;
                        items.clear();
                    }
                }
            }
        }
        Ok(())
    }
}
