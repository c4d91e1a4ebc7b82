//! Takes one column from the rows of a table.

mod fields;
mod header;
mod reader;

use anyhow::{Result, bail};
use fields::Splitter;
pub use header::{DEFAULT_DELIMITERS, declared_delimiter, likely_names, widths};
use header::{HEADER_LINES, Row, header_with, likely_delimiter, likely_header, top_rows};
pub use reader::RowReader;

use super::options::{Column, Delimiter, Options, Quotes};
use crate::report::counted;

/// From this number on, a column that the table lacks is looked for as a name, such as a year.
/// A smaller number is too likely to be a value in the first row.
const MIN_NUMERIC_NAME: usize = 1000;

/// What is known about a table once its top has been read.
pub struct Table {
    delimiter: Delimiter,
    quotes: Option<Quotes>,
    is_verbatim: bool,
    /// The column's index, from 0.
    column: usize,
    /// The first row's width, if no row may be wider. In CSV a wider row has shifted columns.
    width: Option<Width>,
    /// The header as it was written, or nothing.
    header: Vec<u8>,
    /// The header's fields.
    names: Vec<Vec<u8>>,
    is_header_commented: bool,
}

/// The number of fields in a row. Exports differ on whether they write the empty ones at its end.
#[derive(Clone, Copy, Default)]
struct Width {
    all: usize,
    /// The number up to the last field that is not empty.
    used: usize,
}

impl Table {
    /// Finds the delimiter, header and column. Also returns where the rows start in `text`.
    pub fn discover(text: &[u8], column: &Column, options: &Options) -> Result<(Self, usize)> {
        let (declared, start) = declared_delimiter(text).unzip();
        let is_delimiter_given = options.delimiter.is_some();
        let options = &Options { delimiter: options.delimiter.or(declared), ..options.clone() };
        let start = start.unwrap_or(0);
        let text = &text[start..];
        let (delimiter, first, column, has_header) = match column {
            Column::Name(name) => {
                let (header, column) = header_with(text, name, options)?;
                (header.delimiter, Some(header), column, true)
            }
            Column::Number(number) => by_number(text, number.get(), options)?,
        };
        // Logs and `user:hash:...` files are uneven by nature.
        let is_even = delimiter != Delimiter::Blank && (has_header || !is_delimiter_given);
        let width = |row: &Row| Width { all: row.fields.len(), used: row.used() };
        let header = first.as_ref().filter(|_| has_header);
        let span = header.map_or(0..0, |row| row.span.clone());
        let table = Self {
            delimiter,
            quotes: options.quotes,
            is_verbatim: options.verbatim,
            column,
            width: first.as_ref().filter(|_| is_even).map(width),
            header: text[span.clone()].to_vec(),
            names: header.map_or(Vec::new(), |row| row.fields.clone()),
            is_header_commented: header.is_some_and(|row| row.is_commented),
        };
        Ok((table, start + span.end))
    }

    /// Returns whether the rows turned out to have only one field.
    pub fn is_one_column(&self) -> bool {
        self.width.is_some_and(|width| width.all == 1)
    }

    pub fn header(&self) -> &[u8] {
        &self.header
    }
}

/// Returns the delimiter, the first row that has column `number`, the column's index, and whether
/// that row is a header.
fn by_number(
    text: &[u8],
    number: usize,
    options: &Options,
) -> Result<(Delimiter, Option<Row>, usize, bool)> {
    let delimiter = likely_delimiter(text, options)?;
    let (mut most, mut end) = (0, 0);
    for row in top_rows(text, delimiter, options).take(HEADER_LINES) {
        if row.fields.len() >= number {
            return Ok((delimiter, Some(row), number - 1, options.header));
        }
        (most, end) = (most.max(row.fields.len()), row.span.end);
    }
    let name = number.to_string();
    if (options.header || number >= MIN_NUMERIC_NAME)
        && let Some(header) = likely_header(text, options)
        && let [column] = header.columns_named(&name)[..]
    {
        return Ok((header.delimiter, Some(header), column, true));
    }
    // If a malformed row ended the search, reading the rows will report it with its line.
    let mut splitter = Splitter::new(delimiter, options.quotes, options.comment.as_deref());
    if most > 0 && splitter.collect(&text[end..]).is_ok() {
        bail!(
            "the rows have at most {}, and so no column {number}; check --delimiter, or give \
             --column name:{number} for a column of that name",
            counted(most as u64, "field")
        );
    }
    Ok((delimiter, None, number - 1, false))
}
