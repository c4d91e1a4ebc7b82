//! The fields of a table's row.
//!
//! `csv_core` accepts any quoting, so that one stray quote would silently swallow the rows up to the
//! next. It is therefore given a field at a time, and what it took is compared with what it gave.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr, memchr_iter, memchr3};

use super::options::Delimiter;
use super::text::{before_comment, first_line, line_end, trimmed};

#[derive(Debug, PartialEq)]
pub enum Malformed {
    /// The text ends inside quotes.
    Unfinished,
    Other(String),
}

pub struct Splitter<'a> {
    delimiter: Delimiter,
    comment: Option<&'a str>,
    csv: Reader,
    unquoted: Vec<u8>,
}

fn quotes_in(text: &[u8]) -> usize {
    memchr_iter(b'"', text).count()
}

impl<'a> Splitter<'a> {
    pub fn new(delimiter: Delimiter, comment: Option<&'a str>) -> Self {
        let mut csv = ReaderBuilder::new();
        if let Delimiter::Byte(byte) = delimiter {
            csv.delimiter(byte);
        }
        Self { delimiter, comment, csv: csv.build(), unquoted: Vec::new() }
    }

    /// Visits the first row's fields, trimmed, and returns its length with its line end.
    #[inline]
    pub fn row(&mut self, text: &[u8], visit: impl FnMut(&[u8])) -> Result<usize, Malformed> {
        let Delimiter::Byte(delimiter) = self.delimiter else {
            let (line, len) = first_line(text);
            let words =
                before_comment(line, self.comment, |_| true).split(|it| b" \t".contains(it));
            words.map(trimmed).filter(|word| !word.is_empty()).for_each(visit);
            return Ok(len);
        };
        if self.comment.is_some() {
            let (line, len) = first_line(text);
            let (mut counted, mut quotes) = (0, 0);
            let row = before_comment(line, self.comment, |before| {
                quotes += quotes_in(&before[std::mem::replace(&mut counted, before.len())..]);
                quotes % 2 == 0
            });
            if row.len() < line.len() {
                return self.fields(row, delimiter, visit).map(|_| len).map_err(|_| stray_quote());
            }
        }
        self.fields(text, delimiter, visit)
    }

    /// The first row's fields and length.
    pub fn collect(&mut self, text: &[u8]) -> Result<(Vec<Vec<u8>>, usize), Malformed> {
        let mut fields = Vec::new();
        self.row(text, |field| fields.push(field.to_vec())).map(|len| (fields, len))
    }

    #[inline]
    fn fields(
        &mut self,
        text: &[u8],
        delimiter: u8,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<usize, Malformed> {
        let mut rest = text;
        loop {
            while let [blank @ (b' ' | b'\t'), after @ ..] = rest
                && *blank != delimiter
            {
                rest = after;
            }
            let (field, len) = if rest.starts_with(b"\"") {
                self.quoted(rest, delimiter)?
            } else {
                let len = memchr3(delimiter, b'\r', b'\n', rest).unwrap_or(rest.len());
                (&rest[..len], len)
            };
            visit(trimmed(field));
            match &rest[len..] {
                [next, after @ ..] if *next == delimiter => rest = after,
                end => return Ok(text.len() - end.len() + line_end(end)),
            }
        }
    }

    /// The field at the start of `text`, and how much of the text it takes.
    fn quoted<'b>(
        &'b mut self,
        text: &'b [u8],
        delimiter: u8,
    ) -> Result<(&'b [u8], usize), Malformed> {
        // Nearly all have no quote inside, and need no copy.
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
        // Two quotes around the field, and each one in it doubled.
        match raw.len() == field.len() + 2 + quotes_in(field) && trimmed(raw).ends_with(b"\"") {
            true => Ok((field, raw.len())),
            false if has_ended => Err(stray_quote()),
            false => Err(Malformed::Unfinished),
        }
    }
}

fn stray_quote() -> Malformed {
    let cause = "a quoted field goes on after its closing quote; a quote is missing, or one inside \
        the field is not doubled";
    Malformed::Other(cause.to_owned())
}
