//! Takes the field from each row of a table, and refuses the rows that cannot be trusted.

use std::collections::BTreeSet;

use super::fields::Splitter;
use super::{DEFAULT_DELIMITERS, Table, Width};
use crate::input::blocklist::{address, hosts_entry, is_domain, unbound_entry};
use crate::input::options::Delimiter;
use crate::input::rows::{RowError, Rows, Skip};
use crate::input::text::{content_lines, first_line, trimmed, uncommented, words};
use crate::report::counted;

/// Reads the rows of one block of a table.
pub struct RowReader<'a> {
    table: &'a Table,
    comment: Option<&'a str>,
    splitter: Splitter<'a>,
    /// The column's name, if another header is to be recognised by it.
    name: Option<&'a [u8]>,
    /// The current row's field, which is held until the whole row has been checked.
    field: Vec<u8>,
}

impl<'a> RowReader<'a> {
    pub fn new(table: &'a Table, comment: Option<&'a str>) -> Self {
        let splitter = Splitter::new(table.delimiter, table.quotes, comment);
        // In a table of one column, the same text would be an ordinary item.
        let name =
            table.names.get(table.column).filter(|_| table.names.len() > 1 && !table.is_verbatim);
        Self { table, comment, splitter, name: name.map(Vec::as_slice), field: Vec::new() }
    }

    /// Takes the field in the first row of `text`, and returns the row's length.
    #[inline]
    pub fn row(&mut self, text: &[u8], rows: &mut Rows) -> Result<usize, RowError> {
        let (table, mut width) = (self.table, Width::default());
        let mut has_name = false;
        let len = self.splitter.row(text, |field| {
            if width.all == table.column {
                self.field.clear();
                self.field.extend_from_slice(field);
            }
            width.all += 1;
            let field = trimmed(field);
            if !field.is_empty() {
                width.used = width.all;
                has_name |= self.name.is_some_and(|name| field.eq_ignore_ascii_case(name));
            }
        })?;
        let (row, has_column) = (&text[..len], width.all > table.column);
        if width.used == 0 && !(table.is_verbatim && has_column && !self.field.is_empty()) {
            return Ok(len);
        } else if (has_name || table.is_header_commented && row.starts_with(b"#"))
            && self.is_header(row)?
        {
            rows.skip(Skip::RepeatedHeader);
            return Ok(len);
        }
        if self.splitter.has_doubtful_quote && table.quotes.is_none() {
            self.check_swallowed_rows(row, width)?;
        }
        let is_short = !has_column || table.width.is_some_and(|first| width.all < first.used);
        if is_short && table.is_header_commented && row.starts_with(b"#") {
            rows.skip(Skip::Comment);
            return Ok(len);
        } else if is_short {
            self.check_short(row, width)?;
        } else if let Some(first) = table.width.filter(|first| width.used > first.all) {
            let advice = match table.header[..] {
                [] => "; if the rows are uneven, give --delimiter",
                _ if first.all == 1 => {
                    "; if the first is a title, give the column's name, and otherwise put the field in quotes"
                }
                _ => "; a field with the delimiter in it needs quotes",
            };
            let (fields, first) = (counted(width.all as u64, "field"), first.all);
            return Err(format!("the row has {fields}, but the first has {first}{advice}").into());
        }
        if !has_column {
            rows.skip(Skip::MissingColumn);
            return Ok(len);
        } else if matches!(table.delimiter, Delimiter::Blank | Delimiter::Byte(b' ' | b'\t')) {
            self.check_words(row, width)?;
        }
        rows.offer_or_skip(&self.field).map(|()| len)
    }

    /// Returns whether a row has exactly the header's names, as the header of a joined export does.
    /// It is refused if it has the column in another place.
    #[cold]
    fn is_header(&self, row: &[u8]) -> Result<bool, RowError> {
        let (table, Some(name)) = (self.table, self.name) else { return Ok(false) };
        let row = row.strip_prefix(b"#").filter(|_| table.is_header_commented).unwrap_or(row);
        let Ok((fields, _)) =
            Splitter::new(table.delimiter, table.quotes, self.comment).collect(row)
        else {
            return Ok(false);
        };
        let as_set = |fields: &[Vec<u8>]| -> BTreeSet<_> {
            fields.iter().filter(|it| !it.is_empty()).map(|it| it.to_ascii_lowercase()).collect()
        };
        let is_in_place = fields.get(table.column).is_some_and(|it| it.eq_ignore_ascii_case(name));
        match as_set(&fields) == as_set(&table.names) {
            true if !is_in_place => Err("this is a header with the column in another place; give \
                each export as a file of its own"
                .into()),
            is_header => Ok(is_header),
        }
    }

    /// Refuses a row of several lines if each of them would be a whole row without its quotes.
    fn check_swallowed_rows(&self, row: &[u8], width: Width) -> Result<(), RowError> {
        let Delimiter::Byte(delimiter) = self.table.delimiter else { return Ok(()) };
        let expected = self.table.width.unwrap_or(width).all;
        let is_whole = |line: &[u8]| line.split(|&byte| byte == delimiter).count() == expected;
        if first_line(row).1 < row.len() && content_lines(row, None).all(is_whole) {
            return Err(
                "a quote opens here and encloses what look like whole rows; give --quotes \
                none if quotes are ordinary text in this file, or else --quotes csv"
                    .into(),
            );
        }
        Ok(())
    }

    /// Refuses a short row that is a sign of damage. Others, such as totals, are normal.
    fn check_short(&self, row: &[u8], width: Width) -> Result<(), RowError> {
        let fields = counted(width.all as u64, "field");
        if !matches!(row, [.., b'\r' | b'\n']) {
            let cause = "and no line end, so the file was cut short; if it is whole, add one";
            return Err(format!("the last row has only {fields} {cause}").into());
        }
        let count = |delimiter: u8| row.split(|&byte| byte == delimiter).count();
        match self.table.width {
            Some(first) if width.all == 1 && first.all > 1 => {
                match DEFAULT_DELIMITERS.into_iter().any(|it| count(it) == first.all) {
                    true => Err("the row is not split as the rows above it are; check its \
                        delimiter and quotes"
                        .into()),
                    false => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// Refuses a row of words in which the column is only a part of what the user must want.
    fn check_words(&self, row: &[u8], width: Width) -> Result<(), RowError> {
        let table = self.table;
        if table.is_verbatim {
            return Ok(());
        }
        if table.delimiter == Delimiter::Blank
            && table.quotes.is_none()
            && !self.field.starts_with(b"=")
            && self.field.starts_with(b"\"") != self.field.ends_with(b"\"")
        {
            return Err("the field has a quote at one end only; give --delimiter ' ' if quotes \
                enclose several words, or else --quotes none"
                .into());
        }
        if table.column == 1 && self.field.ends_with(b".") && unbound_entry(row).is_some() {
            return Err(
                "this name in an Unbound list ends in a dot, so give --format unbound".into()
            );
        }
        if table.column != 1 || width.all < 3 || table.width.is_some() {
            return Ok(());
        }
        let line = uncommented(first_line(row).0, self.comment);
        // A log also has an address and then words, but not a blocking address or only domains.
        let is_blocking = words(line).next().and_then(address);
        let is_blocking = is_blocking.is_some_and(|it| it.is_unspecified() || it.is_loopback());
        let is_name =
            |name: &[u8]| is_domain(name) && name != b"-" && (is_blocking || name.contains(&b'.'));
        match hosts_entry(line) {
            Some(names) if names.clone().count() > 1 && names.clone().all(is_name) => {
                Err("this line of a hosts file has several names, so give --format hosts".into())
            }
            _ => Ok(()),
        }
    }
}
