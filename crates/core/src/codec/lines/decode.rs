//! Text in another encoding than UTF-8, decoded a few lines at a time so that memory stays bounded.

use std::cell::RefCell;

use encoding_rs::{DecoderResult, Encoding, UTF_16BE, UTF_16LE};

use super::error::BulkError;
use super::split::count_line_ends;
use crate::base::budget::zeroed;

const FIRST_BUFFER: usize = 64 << 10;

/// Text that has been seen to decode.
pub struct Encoded<'a> {
    /// The text without its byte-order mark.
    bytes: &'a [u8],
    encoding: &'static Encoding,
    /// The buffer for decoded text, which has room for the longest line.
    buffer: RefCell<Box<[u8]>>,
}

enum Stop<E> {
    /// It comes with the number of line ends before it in its piece.
    Malformed(usize),
    LineOutgrowsBuffer,
    Visitor(E),
}

impl<'a> Encoded<'a> {
    pub fn check(
        bytes: &'a [u8],
        encoding: &'static Encoding,
        longest_line: usize,
    ) -> Result<Self, BulkError> {
        // A byte decodes to at most three, and the decoder wants room for a character.
        let mut size = FIRST_BUFFER.min(bytes.len() * 3 + 4);
        loop {
            let buffer = RefCell::new(zeroed(size).map_err(|_| BulkError::OutOfMemory)?);
            let (text, mut line) = (Self { bytes, encoding, buffer }, 1);
            let checked = text.decode(|piece| match memchr::memchr(0, piece) {
                Some(nul) => Err(count_line_ends(&piece[..nul])),
                None => {
                    line += count_line_ends(piece);
                    Ok(())
                }
            });
            match checked {
                Ok(()) => return Ok(text),
                Err(Stop::Malformed(ends) | Stop::Visitor(ends)) => {
                    let encoding = encoding.name();
                    return Err(BulkError::Undecodable { line: line + ends, encoding });
                }
                Err(Stop::LineOutgrowsBuffer) if size < longest_line => size *= 4,
                Err(Stop::LineOutgrowsBuffer) => {
                    return Err(BulkError::LongLine { line, limit: longest_line });
                }
            }
        }
    }

    /// Shows the text as UTF-8, in pieces of whole lines.
    pub fn try_for_each_piece<E>(
        &self,
        visit: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.decode(visit).map_err(|stop| match stop {
            Stop::Visitor(error) => error,
            _ => unreachable!("the text has been checked"),
        })
    }

    fn decode<E>(&self, mut visit: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), Stop<E>> {
        let mut decoder = self.encoding.new_decoder_without_bom_handling();
        let (mut rest, mut buffer, mut filled) = (self.bytes, self.buffer.borrow_mut(), 0);
        loop {
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(rest, &mut buffer[filled..], true);
            (rest, filled) = (&rest[read..], filled + written);
            let text = &buffer[..filled];
            match result {
                DecoderResult::InputEmpty => return visit(text).map_err(Stop::Visitor),
                DecoderResult::Malformed(..) => return Err(Stop::Malformed(count_line_ends(text))),
                DecoderResult::OutputFull => {}
            }
            // A last CR may be half of a CRLF.
            let last_end = memchr::memrchr2(b'\r', b'\n', text.strip_suffix(b"\r").unwrap_or(text));
            let whole = 1 + last_end.ok_or(Stop::LineOutgrowsBuffer)?;
            visit(&text[..whole]).map_err(Stop::Visitor)?;
            buffer.copy_within(whole..filled, 0);
            filled -= whole;
        }
    }

    /// Returns the length of the undecoded text up to and including its first `count` CRs and LFs.
    pub fn len_of_lines(&self, count: usize) -> usize {
        let (cr, lf): (&[u8], &[u8]) = match self.encoding {
            encoding if encoding == UTF_16LE => (b"\r\0", b"\n\0"),
            encoding if encoding == UTF_16BE => (b"\0\r", b"\0\n"),
            // No other encoding uses these two bytes within a character.
            _ => (b"\r", b"\n"),
        };
        let units = self.bytes.chunks(cr.len()).zip(1..);
        let ends = units.filter(|&(unit, _)| unit == cr || unit == lf).map(|(_, end)| end);
        ends.take(count).last().unwrap_or(0) * cr.len()
    }
}
