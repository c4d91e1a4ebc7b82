//! Splits a table's row into fields.
//!
//! `csv_core` accepts any quoting, so one stray quote would silently swallow the rows up to the
//! next. It is therefore given one field at a time, and what it took is compared with what it gave.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr, memchr_iter, memchr3};

use crate::input::options::{Delimiter, Quotes};
use crate::input::rows::RowError;
use crate::input::text::{comment_starts, first_line, line_end, trimmed, uncommented, words};

const STRAY_QUOTE: &str = "a quoted field goes on after its closing quote, so a quote is missing \
    or one inside the field is not doubled; if quotes are ordinary text in this file, give \
    --quotes none";
const QUOTED_TAB: &str = "a quote opens here and closes beyond a tab, so it may be a stray one; \
    give --quotes none if quotes are ordinary text in this file, or else --quotes csv";

/// Splits rows at one delimiter.
pub struct Splitter<'a> {
    delimiter: Delimiter,
    /// This is `None` unless the user has said what quotes mean.
    quotes: Option<Quotes>,
    comment: Option<&'a str>,
    csv: Reader,
    /// The text of the last field that had doubled quotes.
    unquoted: Vec<u8>,
    /// Whether a closing quote in the last row directly followed a delimiter. It may then be a
    /// stray quote at the start of a field.
    pub has_doubtful_quote: bool,
}

fn quotes_in(text: &[u8]) -> usize {
    memchr_iter(b'"', text).count()
}

/// Returns the field at the start of `text`, taking quotes as ordinary text.
#[inline]
fn unquoted_field(text: &[u8], delimiter: u8) -> &[u8] {
    &text[..memchr3(delimiter, b'\r', b'\n', text).unwrap_or(text.len())]
}

impl<'a> Splitter<'a> {
    pub fn new(delimiter: Delimiter, quotes: Option<Quotes>, comment: Option<&'a str>) -> Self {
        let mut csv = ReaderBuilder::new();
        if let Delimiter::Byte(byte) = delimiter {
            csv.delimiter(byte);
        }
        Self {
            delimiter,
            quotes,
            comment,
            csv: csv.build(),
            unquoted: Vec::new(),
            has_doubtful_quote: false,
        }
    }

    /// Visits the first row's fields, unquoted but not trimmed. Returns the row's length, with its
    /// line end.
    #[inline]
    pub fn row(&mut self, text: &[u8], mut visit: impl FnMut(&[u8])) -> Result<usize, RowError> {
        let has_quotes = self.quotes != Some(Quotes::None);
        self.has_doubtful_quote = false;
        let Delimiter::Byte(delimiter) = self.delimiter else {
            let (line, len) = first_line(text);
            for word in words(uncommented(line, self.comment)) {
                match trimmed(word) {
                    [] => {}
                    [b'"', inside @ .., b'"'] if has_quotes => visit(inside),
                    _ => visit(word),
                }
            }
            return Ok(len);
        };
        if let Some(prefix) = self.comment {
            let (line, len) = first_line(text);
            let (mut counted, mut quotes) = (0, 0);
            let is_outside_quotes = |&at: &usize| {
                quotes += quotes_in(&line[std::mem::replace(&mut counted, at)..at]);
                quotes % 2 == 0 || !has_quotes
            };
            if let Some(at) = comment_starts(line, prefix).find(is_outside_quotes) {
                let spaces = line[..at].iter().rev().take_while(|&&byte| byte == b' ').count();
                return match self.fields(&line[..at - spaces], delimiter, visit) {
                    Err(RowError::Unfinished) => Err(STRAY_QUOTE.into()),
                    split => split.map(|_| len),
                };
            }
        }
        self.fields(text, delimiter, visit)
    }

    /// Returns the first row's fields, trimmed, and its length.
    pub fn collect(&mut self, text: &[u8]) -> Result<(Vec<Vec<u8>>, usize), RowError> {
        let mut fields = Vec::new();
        self.row(text, |field| fields.push(trimmed(field).to_vec())).map(|len| (fields, len))
    }

    #[inline]
    fn fields(
        &mut self,
        text: &[u8],
        delimiter: u8,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<usize, RowError> {
        let (mut rest, has_quotes) = (text, self.quotes != Some(Quotes::None));
        loop {
            let mut unpadded = rest;
            // A byte-order mark starts a row where two exports have been joined.
            while let [b' ' | b'\t', after @ ..] | [0xef, 0xbb, 0xbf, after @ ..] = unpadded
                && unpadded[0] != delimiter
            {
                unpadded = after;
            }
            let is_quoted = has_quotes && unpadded.first() == Some(&b'"');
            let (field, len) = if is_quoted {
                rest = unpadded;
                self.quoted(rest, delimiter)?
            } else {
                let field = unquoted_field(rest, delimiter);
                (field, field.len())
            };
            let ends_with_delimiter = is_quoted && field.last() == Some(&delimiter);
            visit(field);
            self.has_doubtful_quote |= ends_with_delimiter;
            match &rest[len..] {
                [next, after @ ..] if *next == delimiter => rest = after,
                end => return Ok(text.len() - end.len() + line_end(end)),
            }
        }
    }

    /// Returns the field at the start of `text`, which is a quote, and how much text it takes.
    ///
    /// Spreadsheets quote the fields of a TSV file as in CSV, but most other programs write them
    /// as they are. Unless the user has said which, such a field is read only where that is clear.
    fn quoted<'b>(
        &'b mut self,
        text: &'b [u8],
        delimiter: u8,
    ) -> Result<(&'b [u8], usize), RowError> {
        let may_be_text = delimiter == b'\t' && self.quotes.is_none();
        match self.csv_field(text, delimiter) {
            Ok((field, _)) if may_be_text && field.contains(&b'\t') => Err(QUOTED_TAB.into()),
            Err(why) if may_be_text => {
                // The quotes pair up inside the field, as in `"Weird Al" Yankovic`.
                let field = unquoted_field(text, delimiter);
                quotes_in(field).is_multiple_of(2).then_some((field, field.len())).ok_or(why)
            }
            read => read,
        }
    }

    fn csv_field<'b>(
        &'b mut self,
        text: &'b [u8],
        delimiter: u8,
    ) -> Result<(&'b [u8], usize), RowError> {
        // Nearly all fields have no quote inside, and need no copy.
        if let Some(len) = memchr(b'"', &text[1..])
            && text.get(len + 2).is_some_and(|next| [delimiter, b'\r', b'\n'].contains(next))
        {
            return Ok((&text[1..=len], len + 2));
        }
        if self.unquoted.len() < text.len() {
            self.unquoted = vec![0; text.len()];
        }
        self.csv.reset();
        let (result, read, written) = self.csv.read_field(text, &mut self.unquoted);
        let has_ended = matches!(result, ReadFieldResult::Field { .. });
        let (raw, field) = (&text[..read - usize::from(has_ended)], &self.unquoted[..written]);
        // A well-formed field has two quotes around it, and each quote inside it is doubled.
        if raw.len() == field.len() + 2 + quotes_in(field) && trimmed(raw).ends_with(b"\"") {
            let padding = raw.len() - trimmed(raw).len();
            Ok((&field[..field.len().saturating_sub(padding)], raw.len()))
        } else if has_ended {
            Err(STRAY_QUOTE.into())
        } else {
            Err(RowError::Unfinished)
        }
    }
}
