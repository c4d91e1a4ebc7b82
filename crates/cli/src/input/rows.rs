//! Collects the items of one block, with the rows that they came from.

use std::fmt;
use std::ops::{AddAssign, Range};

use anyhow::Result;
use bloomline_client::set::pack;

use super::blocks::{Block, MAX_ROW};
use super::cleaning::Cleaning;

const TOO_LONG: &str = "a quote is not closed, or the row is longer than the limit of 1 MiB; if \
    quotes are ordinary text in this file, give --quotes none";

/// Why a row could not be read.
#[derive(Debug, PartialEq)]
pub enum RowError {
    /// The text ends inside quotes, so the row may go on in the next block.
    Unfinished,
    /// The row is wrong, for this reason.
    Malformed(String),
}

impl<T: Into<String>> From<T> for RowError {
    fn from(cause: T) -> Self {
        Self::Malformed(cause.into())
    }
}

/// A reason to leave out part of the input without failing.
#[derive(Clone, Copy)]
pub enum Skip {
    EmptyField,
    MissingColumn,
    RepeatedHeader,
    Comment,
    LocalName,
    Exception,
    OtherRule,
}

/// The singular and plural for each [`Skip`], in the same order.
const SKIP_NOUNS: [[&str; 2]; 7] = [
    ["row with an empty field", "rows with an empty field"],
    ["row without the column", "rows without the column"],
    ["repeated header", "repeated headers"],
    ["comment", "comments"],
    ["local name", "local names"],
    ["exception", "exceptions"],
    ["rule that blocks no whole domain", "rules that block no whole domain"],
];

/// How much was skipped for each reason.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Skipped([u64; SKIP_NOUNS.len()]);

impl Skipped {
    /// Returns whether a block list had lines that its format gives no meaning to.
    pub fn suggests_wrong_format(&self) -> bool {
        self.0[Skip::OtherRule as usize] > 0
    }
}

impl AddAssign for Skipped {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counts = self.0.iter().zip(SKIP_NOUNS).filter(|(count, _)| **count > 0);
        let parts = counts.map(|(&n, nouns)| format!("{n} {}", nouns[usize::from(n > 1)]));
        out.write_str(&parts.collect::<Vec<_>>().join(", "))
    }
}

/// The items that were taken out of a block's rows.
#[derive(Default)]
pub struct Rows {
    /// The items, as `PACKED` data.
    pub packed: Vec<u8>,
    /// Where each item's row is in the block. The names on one line of a block list share a row.
    pub spans: Vec<Range<u32>>,
    /// For a block list, where each name is in the block, with the separator before it.
    pub names: Vec<Range<u32>>,
    /// Where the block's last whole row ends. A quoted field can run on into the next block.
    pub end: usize,
    pub skipped: Skipped,
    cleaning: Cleaning,
    /// How many items the current row has given.
    pending: usize,
}

impl Rows {
    /// Reads a block row by row. `take_row` is given the text from a row's start, offers that
    /// row's items, and returns the row's length.
    pub fn of(
        block: &Block,
        cleaning: Cleaning,
        mut take_row: impl FnMut(&[u8], &mut Self) -> Result<usize, RowError>,
    ) -> Result<Self> {
        let packed = Vec::with_capacity(block.text.len());
        let mut rows = Self { packed, cleaning, ..Self::default() };
        while let rest @ [_, ..] = &block.text[rows.end..] {
            let start = rows.end;
            match take_row(rest, &mut rows) {
                Ok(len) if len <= MAX_ROW + 2 => rows.end += len,
                Err(RowError::Unfinished) if rest.len() <= MAX_ROW => break,
                Err(RowError::Malformed(cause)) => return Err(block.fault(start, cause)),
                _ => return Err(block.fault(start, TOO_LONG)),
            }
            for _ in 0..std::mem::take(&mut rows.pending) {
                rows.spans.push(start as u32..rows.end as u32);
            }
        }
        Ok(rows)
    }

    /// Cleans a field and adds it as an item. Returns false if that leaves nothing to add.
    #[inline]
    pub fn offer(&mut self, field: &[u8]) -> Result<bool, RowError> {
        let item = self.cleaning.apply(field)?;
        if !item.is_empty() {
            pack(item, &mut self.packed);
            self.pending += 1;
        }
        Ok(!item.is_empty())
    }

    /// Adds a field as an item, or counts its row as skipped if the field is empty.
    #[inline]
    pub fn offer_or_skip(&mut self, field: &[u8]) -> Result<(), RowError> {
        if !self.offer(field)? {
            self.skip(Skip::EmptyField);
        }
        Ok(())
    }

    /// Adds a domain name, in lower case. It is `offset` bytes into the current row.
    pub fn offer_name(&mut self, name: &[u8], offset: usize) {
        let item = name.strip_prefix(b".").unwrap_or(name);
        let item = item.strip_suffix(b".").unwrap_or(item);
        pack(item, &mut self.packed);
        let start = self.packed.len() - item.len();
        self.packed[start..].make_ascii_lowercase();
        let at = self.end + offset;
        self.names.push(at.saturating_sub(1) as u32..(at + name.len()) as u32);
        self.pending += 1;
    }

    pub fn skip(&mut self, reason: Skip) {
        self.skipped.0[reason as usize] += 1;
    }
}
