//! A column of a table: finding its header and delimiter, and taking its field from each row.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::blocks::Block;
use super::fields::{Malformed, Splitter};
use super::options::{Column, Delimiter, Options};
use super::piece::Rows;
use super::text::line_starts;
use crate::report::{counted, names, quoted};

const DEFAULT_DELIMITERS: [Delimiter; 4] =
    [Delimiter::Byte(b','), Delimiter::Byte(b';'), Delimiter::Byte(b'\t'), Delimiter::Byte(b'|')];
/// How far down a header may be.
const HEADER_LINES: usize = 1000;
/// How many rows tell the delimiter of a table without a header.
const SAMPLE_ROWS: usize = 50;

pub struct Table {
    delimiter: Delimiter,
    /// From 0.
    column: usize,
    /// That of the first row, where every row must have it.
    width: Option<Width>,
}

/// Exports differ on whether they write the empty fields at a row's end.
#[derive(Clone, Copy, Default)]
struct Width {
    all: usize,
    used: usize,
}

impl Width {
    #[inline]
    fn push(&mut self, field: &[u8]) {
        self.all += 1;
        if !field.is_empty() {
            self.used = self.all;
        }
    }
}

/// One reading of a row near the top of the file.
struct Row {
    delimiter: Delimiter,
    fields: Vec<Vec<u8>>,
    span: Range<usize>,
}

impl Row {
    fn width(&self) -> Width {
        let mut width = Width::default();
        self.fields.iter().for_each(|field| width.push(field));
        width
    }

    fn is_empty(&self) -> bool {
        self.width().used == 0
    }

    fn columns_named(&self, name: &str) -> Vec<usize> {
        let name = name.to_lowercase();
        let is_named =
            |&at: &usize| String::from_utf8_lossy(&self.fields[at]).to_lowercase() == name;
        (0..self.fields.len()).filter(is_named).collect()
    }
}

fn delimiters(options: &Options) -> &[Delimiter] {
    options.delimiter.as_ref().map_or(&DEFAULT_DELIMITERS, std::slice::from_ref)
}

/// Each line read as the start of a row, under each delimiter that it is well formed with.
fn readings<'a>(text: &'a [u8], options: &'a Options) -> impl Iterator<Item = Vec<Row>> + 'a {
    let splitter = |&delimiter| (delimiter, Splitter::new(delimiter, options.comment.as_deref()));
    let mut splitters: Vec<_> = delimiters(options).iter().map(splitter).collect();
    line_starts(text).map(move |rest| {
        let start = text.len() - rest.len();
        let read = |(delimiter, splitter): &mut (Delimiter, Splitter)| {
            let (fields, len) = splitter.collect(rest).ok()?;
            Some(Row { delimiter: *delimiter, fields, span: start..start + len })
        };
        splitters.iter_mut().filter_map(read).collect()
    })
}

/// The first of those with the most fields.
fn widest(rows: impl IntoIterator<Item = Row>) -> Option<Row> {
    rows.into_iter().min_by_key(|row| std::cmp::Reverse(row.width().used))
}

/// The row that is most likely to be the header, for a message.
pub fn likely_names(text: &[u8], options: &Options) -> String {
    let row = widest(readings(text, options).take(SAMPLE_ROWS).flatten());
    names(&row.map_or(Vec::new(), |row| row.fields))
}

/// The rows at the top of a table, up to the first that is malformed.
fn top_rows(text: &[u8], delimiter: Delimiter, options: &Options) -> Vec<Row> {
    let (mut splitter, mut end) = (Splitter::new(delimiter, options.comment.as_deref()), 0);
    let rows = std::iter::from_fn(|| {
        let (fields, len) = splitter.collect(&text[end..]).ok().filter(|(_, len)| *len > 0)?;
        end += len;
        Some(Row { delimiter, fields, span: end - len..end })
    });
    rows.filter(|row| !row.is_empty()).take(SAMPLE_ROWS).collect()
}

impl Table {
    /// The table, and where its header is.
    pub fn discover(
        block: &Block,
        column: &Column,
        options: &Options,
    ) -> Result<(Self, Range<usize>)> {
        let (first, column, has_header) = match column {
            Column::Name(name) => {
                let (header, column) = header_with(block, name, options)?;
                (Some(header), column, true)
            }
            Column::Number(number) => {
                (first_row(block, options)?, number.get() - 1, options.header)
            }
        };
        let delimiter = first.as_ref().map_or(delimiters(options)[0], |row| row.delimiter);
        // Logs and hosts files are ragged by nature. In a CSV file it means that columns have shifted.
        let is_even = delimiter != Delimiter::Blank && (has_header || options.delimiter.is_none());
        let width = first.as_ref().filter(|_| is_even).map(Row::width);
        let header = first.filter(|_| has_header).map_or(0..0, |row| row.span);
        Ok((Self { delimiter, column, width }, header))
    }

    /// Takes the first row's field, and returns the row's length.
    #[inline]
    pub fn row(
        &self,
        splitter: &mut Splitter,
        text: &[u8],
        rows: &mut Rows,
    ) -> Result<usize, Malformed> {
        let (mut width, mut is_empty) = (Width::default(), false);
        let len = splitter.row(text, |field| {
            if width.all == self.column {
                is_empty = field.is_empty();
                rows.offer(field);
            }
            width.push(field);
        })?;
        if width.used == 0 {
            return Ok(len);
        } else if width.all <= self.column {
            let (fields, column) = (counted(width.all as u64, "field"), self.column + 1);
            return Err(Malformed::Other(format!(
                "the row has {fields}, and so no column {column}"
            )));
        } else if let Some(first) = self.width
            && (width.used > first.all || width.all < first.used)
        {
            let (fields, first) = (counted(width.all as u64, "field"), first.all);
            return Err(Malformed::Other(format!(
                "the row has {fields}, but the first has {first}"
            )));
        }
        rows.empty_fields += u64::from(is_empty);
        Ok(len)
    }

    pub fn splitter<'a>(&self, comment: Option<&'a str>) -> Splitter<'a> {
        Splitter::new(self.delimiter, comment)
    }
}

/// The first row that has the name, and the name's column.
fn header_with(block: &Block, name: &str, options: &Options) -> Result<(Row, usize)> {
    let has_name = |row: &Row| !row.columns_named(name).is_empty();
    let mut lines = readings(&block.text, options).take(HEADER_LINES);
    let Some(header) = lines.find_map(|rows| widest(rows.into_iter().filter(has_name))) else {
        let names = likely_names(&block.text, options);
        bail!("no column is named {}; the file has {names}", quoted(name));
    };
    match header.columns_named(name)[..] {
        [first, second, ..] => {
            let (name, first, second) = (quoted(name), first + 1, second + 1);
            bail!("columns {first} and {second} are both {name}; give a number, and --header")
        }
        ref only => Ok((header, only[0])),
    }
}

/// Under the delimiter that gives the top rows the most fields.
fn first_row(block: &Block, options: &Options) -> Result<Option<Row>> {
    let tables = delimiters(options).iter().map(|&it| top_rows(&block.text, it, options));
    let mut tables: Vec<_> = tables.collect();
    // The median, so that a title or a malformed row is reported as such.
    let fields = |rows: &Vec<Row>| {
        let mut widths: Vec<_> = rows.iter().map(|row| row.fields.len()).collect();
        widths.sort_unstable();
        widths.get(widths.len() / 2).copied().unwrap_or(0)
    };
    let most = tables.iter().map(fields).max().unwrap_or(0);
    tables.retain(|rows| fields(rows) == most);
    ensure!(most < 2 || tables.len() == 1, "the rows can be split in two ways; give --delimiter");
    Ok(tables.into_iter().flatten().next())
}
