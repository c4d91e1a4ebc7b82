//! Finds a table's delimiter and header in the rows at its top.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::fields::Splitter;
use crate::input::options::{Delimiter, Options};
use crate::input::text::{first_line, line_starts, trimmed};
use crate::report::{names, quoted};

/// The delimiters that are tried when none is given.
pub const DEFAULT_DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down a header may be.
pub const HEADER_LINES: usize = 1000;
/// How many rows decide the delimiter of a table whose column is given by number.
const SAMPLE_ROWS: usize = 50;

/// A row near the top of the file, as one delimiter splits it.
pub struct Row {
    pub delimiter: Delimiter,
    pub fields: Vec<Vec<u8>>,
    pub span: Range<usize>,
    /// Whether the row was read from inside a comment.
    pub is_commented: bool,
}

impl Row {
    /// Counts the fields up to the last that is not empty.
    pub fn used(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn columns_named(&self, name: &str) -> Vec<usize> {
        let name = name.to_lowercase();
        let is_named =
            |&at: &usize| String::from_utf8_lossy(&self.fields[at]).to_lowercase() == name;
        (0..self.fields.len()).filter(is_named).collect()
    }
}

/// Reads Excel's first line `sep=;`. Returns the delimiter, and the line's length.
pub fn declared_delimiter(text: &[u8]) -> Option<(Delimiter, usize)> {
    let (line, len) = first_line(text);
    let line = line.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(line);
    match line.split_at_checked(4)? {
        (key, &[byte]) if key.eq_ignore_ascii_case(b"sep=") && !byte.is_ascii_alphanumeric() => {
            (byte != b'"').then_some((Delimiter::Byte(byte), len))
        }
        _ => None,
    }
}

fn splitters(options: &Options) -> Vec<(Delimiter, Splitter<'_>)> {
    let delimiters = match options.delimiter {
        Some(delimiter) => vec![delimiter],
        None => DEFAULT_DELIMITERS.map(Delimiter::Byte).to_vec(),
    };
    let splitter = |it| (it, Splitter::new(it, options.quotes, options.comment.as_deref()));
    delimiters.into_iter().map(splitter).collect()
}

/// Returns the text after the comment prefix that `text` starts with. The prefix is `#` unless
/// another was given, but a lone `#` before a delimiter is the name of a column.
fn inside_comment<'a>(text: &'a [u8], options: &Options) -> Option<&'a [u8]> {
    let rest = text.strip_prefix(options.comment.as_deref().unwrap_or("#").as_bytes())?;
    let is_name = rest.first().is_some_and(|next| DEFAULT_DELIMITERS.contains(next));
    (options.comment.is_some() || !is_name).then_some(rest)
}

/// Yields each line as the start of a row, under every delimiter with which it is well formed.
/// With `opens_comments`, a line that is a comment is read without its prefix.
fn readings<'a>(
    text: &'a [u8],
    options: &'a Options,
    opens_comments: bool,
) -> impl Iterator<Item = Vec<Row>> + 'a {
    let mut splitters = splitters(options);
    line_starts(text).map(move |line| {
        let comment = inside_comment(line, options).filter(|_| opens_comments);
        let rest = comment.unwrap_or(line);
        let read = |(delimiter, splitter): &mut (Delimiter, Splitter)| {
            let (fields, len) = splitter.collect(rest).ok()?;
            let span = text.len() - line.len()..text.len() - rest.len() + len;
            Some(Row { delimiter: *delimiter, fields, span, is_commented: comment.is_some() })
        };
        splitters.iter_mut().filter_map(read).collect()
    })
}

/// Returns the first of the rows that have the most fields.
fn widest(rows: impl IntoIterator<Item = Row>) -> Option<Row> {
    rows.into_iter().min_by_key(|row| std::cmp::Reverse(row.used()))
}

/// Returns the row that is most likely to be the header.
pub fn likely_header(text: &[u8], options: &Options) -> Option<Row> {
    widest(readings(text, options, true).take(SAMPLE_ROWS).flatten())
}

/// Lists the fields of the likely header, for a message.
pub fn likely_names(text: &[u8], options: &Options) -> String {
    let text = &text[declared_delimiter(text).map_or(0, |(_, len)| len)..];
    names(&likely_header(text, options).map_or(Vec::new(), |row| row.fields))
}

/// Yields the rows that are not empty, up to the first that is malformed.
pub fn top_rows<'a>(
    text: &'a [u8],
    delimiter: Delimiter,
    options: &'a Options,
) -> impl Iterator<Item = Row> + 'a {
    let mut splitter = Splitter::new(delimiter, options.quotes, options.comment.as_deref());
    let mut end = 0;
    let rows = std::iter::from_fn(move || {
        let (fields, len) = splitter.collect(&text[end..]).ok().filter(|(_, len)| *len > 0)?;
        end += len;
        Some(Row { delimiter, fields, span: end - len..end, is_commented: false })
    });
    rows.filter(|row| row.used() > 0)
}

/// Returns the number of fields in each of the first `rows` rows that do not start with `#`.
pub fn widths(text: &[u8], delimiter: Delimiter, comment: Option<&str>, rows: usize) -> Vec<usize> {
    let options = Options { comment: comment.map(str::to_owned), ..Options::default() };
    let is_data = |row: &Row| !trimmed(&row.fields[0]).starts_with(b"#");
    let rows = top_rows(text, delimiter, &options).filter(is_data).take(rows);
    rows.map(|row| row.fields.len()).collect()
}

/// Returns whether a comment that has `name` in it is the header of the rows below it. It is not
/// if it has another number of fields, or if a real header follows.
fn heads_rows(comment: &Row, name: &str, text: &[u8], options: &Options) -> bool {
    let below = &text[comment.span.end..];
    let is_data = |row: &Row| inside_comment(&below[row.span.start..], options).is_none();
    let rows = top_rows(below, comment.delimiter, options).take(HEADER_LINES).filter(is_data);
    let rows: Vec<_> = rows.take(SAMPLE_ROWS).collect();
    let most = rows.iter().map(|row| row.fields.len()).max();
    most.is_none_or(|most| most >= comment.used())
        && rows.first().is_none_or(|row| row.columns_named(name).is_empty())
}

/// Returns whether a row that has `name` in it is only a title. It is if the next row is a fuller
/// header with that name. Taking a header for a title would lose a row, so in doubt it is none.
fn is_above_header(row: &Row, name: &str, text: &[u8], options: &Options) -> bool {
    let below = &text[row.span.end..];
    let Ok(delimiter) = likely_delimiter(below, options) else { return false };
    let is_name = |field: &Vec<u8>| {
        field.first().is_some_and(|first| !first.is_ascii_digit() && *first != b'+')
            && !field.iter().any(|byte| b"@.".contains(byte))
    };
    top_rows(below, delimiter, options).next().is_some_and(|next| {
        next.used() > row.used()
            && next.fields[..next.used()].iter().all(is_name)
            && !next.columns_named(name).is_empty()
    })
}

/// Returns the first row that has `name` as a field and is no title, and that field's index.
pub fn header_with(text: &[u8], name: &str, options: &Options) -> Result<(Row, usize)> {
    let is_header = |row: &Row| {
        !row.columns_named(name).is_empty()
            && (!row.is_commented || heads_rows(row, name, text, options))
            && !is_above_header(row, name, text, options)
    };
    let mut lines = readings(text, options, !name.starts_with('#')).take(HEADER_LINES);
    let Some(header) = lines.find_map(|rows| widest(rows.into_iter().filter(is_header))) else {
        bail!("no column is named {}; the file has {}", quoted(name), likely_names(text, options));
    };
    match header.columns_named(name)[..] {
        [first, second, ..] => {
            let (name, first, second) = (quoted(name), first + 1, second + 1);
            bail!("columns {first} and {second} are both {name}; give a number, and --header")
        }
        ref only => Ok((header, only[0])),
    }
}

/// Returns the delimiter that gives the top rows the most fields.
pub fn likely_delimiter(text: &[u8], options: &Options) -> Result<Delimiter> {
    // The median keeps a title or a malformed row from deciding.
    let median_width = |delimiter| {
        let rows = top_rows(text, delimiter, options).take(SAMPLE_ROWS);
        let mut widths: Vec<_> = rows.map(|row| row.fields.len()).collect();
        widths.sort_unstable();
        widths.get(widths.len() / 2).copied().unwrap_or(0)
    };
    let mut scores: Vec<_> =
        splitters(options).iter().map(|it| (it.0, median_width(it.0))).collect();
    let most = scores.iter().map(|(_, width)| *width).max().unwrap_or(0);
    scores.retain(|(_, width)| *width == most);
    ensure!(most < 2 || scores.len() == 1, "the rows can be split in two ways; give --delimiter");
    Ok(scores[0].0)
}
