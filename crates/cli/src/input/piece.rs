//! About a megabyte of a file: its items, and the rows that they came from.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bloomline_core::codec::lines::Data;
use encoding_rs::UTF_8;

use super::blocks::{Block, MAX_ROW};
use super::fields::Malformed;
use super::layout::Start;
use super::parallel;
use super::text::{first_line, line_end};
use crate::report::names;

const UNCLOSED: &str = "a quote opens here and is never closed";
const TOO_LONG: &str = "a quote is not closed, or the row is longer than the limit of 1 MiB";

/// Appends a record of `PACKED` data.
#[inline]
pub fn pack(item: &[u8], packed: &mut Vec<u8>) {
    packed.extend((item.len() as u32).to_le_bytes());
    packed.extend_from_slice(item);
}

/// Items that were taken out of their rows.
#[derive(Default)]
pub struct Rows {
    packed: Vec<u8>,
    /// Each item's row in the block.
    spans: Vec<Range<u32>>,
    /// Where the block's last whole row ends. A quoted field can run on into the next block.
    end: usize,
    pub empty_fields: u64,
}

impl Rows {
    /// `take_row` offers the item of the first row of a text, and returns the row's length.
    pub fn of(
        block: &Block,
        mut take_row: impl FnMut(&[u8], &mut Self) -> Result<usize, Malformed>,
    ) -> Result<Self> {
        let mut rows = Self { packed: Vec::with_capacity(block.text.len()), ..Self::default() };
        while let rest @ [_, ..] = &block.text[rows.end..] {
            let (start, packed_before) = (rows.end, rows.packed.len());
            match take_row(rest, &mut rows) {
                Ok(len) if len <= MAX_ROW + 2 => rows.end += len,
                Err(Malformed::Unfinished) if rest.len() <= MAX_ROW => {
                    rows.packed.truncate(packed_before);
                    break;
                }
                Err(Malformed::Other(cause)) => return Err(block.fault(start, cause)),
                _ => return Err(block.fault(start, TOO_LONG)),
            }
            if rows.packed.len() > packed_before {
                rows.spans.push(start as u32..rows.end as u32);
            }
        }
        Ok(rows)
    }

    /// An empty field is no item.
    #[inline]
    pub fn offer(&mut self, field: &[u8]) {
        if !field.is_empty() {
            pack(field, &mut self.packed);
        }
    }
}

pub struct Piece {
    block: Block,
    /// None for a plain list, whose text is split by the server's own code.
    rows: Option<Rows>,
    /// Of a table, in its first piece.
    header: Vec<u8>,
    is_first: bool,
}

impl Piece {
    /// The last arguments of a bulk command.
    pub fn bulk_arguments(&self) -> (Option<&'static str>, &[u8]) {
        match &self.rows {
            Some(rows) => (Some("PACKED"), &rows.packed),
            None => (None, &self.block.text),
        }
    }

    pub fn data(&self) -> Data<'_> {
        let data = match &self.rows {
            Some(rows) => Data::packed(&rows.packed),
            None => Data::text(&self.block.text, UTF_8),
        };
        data.expect("checked when the piece was made")
    }

    pub fn count(&self) -> u64 {
        self.rows.as_ref().map_or_else(|| self.data().count(), |rows| rows.spans.len() as u64)
    }

    pub fn empty_fields(&self) -> u64 {
        self.rows.as_ref().map_or(0, |rows| rows.empty_fields)
    }

    /// The header, and the rows of the items whose answer is `wanted`, each with a line end.
    pub fn rows_with(&self, answers: &[bool], wanted: bool) -> Vec<u8> {
        let (text, mut answers) = (&self.block.text, answers.iter());
        let mut out = Vec::with_capacity(self.header.len() + text.len() + 1);
        out.extend(&self.header);
        let mut is_wanted = || answers.next() == Some(&wanted);
        match &self.rows {
            Some(rows) => (rows.spans.iter().filter(|_| is_wanted()))
                .for_each(|row| out.extend_from_slice(&text[row.start as usize..row.end as usize])),
            None => self.data().for_each_batch(|batch| {
                let items = batch.items.iter().filter(|_| is_wanted());
                items.for_each(|item| out.extend_from_slice(line_around(text, item)));
            }),
        }
        if out.last().is_some_and(|last| !b"\r\n".contains(last)) {
            out.push(b'\n');
        }
        out
    }

    /// One of a table's first items, if they look like `1.38E+10` or all like `13800138000.0`.
    pub fn rewritten_number(&self) -> Option<String> {
        self.rows.as_ref().filter(|_| self.is_first)?;
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        let found = self.data().try_for_each_batch(|batch| {
            let items = || batch.items.iter().map(|item| str::from_utf8(item).unwrap_or_default());
            let are_all_whole = items().all(|item| item.strip_suffix(".0").is_some_and(is_number));
            let mut numbers = items().filter(|item| is_number(item));
            Err(numbers.find(|item| are_all_whole || item.contains("E+")).map(|it| names(&[it])))
        });
        found.err()?
    }
}

/// The line, with its end, of an item that lies in `text`.
#[inline]
fn line_around<'a>(text: &'a [u8], item: &[u8]) -> &'a [u8] {
    let at = item.as_ptr().addr() - text.as_ptr().addr();
    let start = text[..at].iter().rposition(|it| b"\r\n".contains(it)).map_or(0, |end| end + 1);
    let rest = &text[at + item.len()..];
    let len = match line_end(rest) {
        0 => first_line(rest).1,
        len => len,
    };
    &text[start..at + item.len() + len]
}

/// The pieces of one file, each with what `prepare` makes of it.
///
/// Blocks are parsed side by side, each as if a row began it. When one turns out to end inside
/// quotes, the next is parsed again, so `prepare` must have no effect but its result.
pub fn pieces<T: Send + 'static>(
    Start { layout, header, block }: Start,
    blocks: impl Iterator<Item = Result<Block>> + Send + 'static,
    prepare: Arc<impl Fn(&Piece) -> T + Send + Sync + 'static>,
) -> impl Iterator<Item = Result<(Piece, T)>> {
    let parse = Arc::new(move |block: Block, is_first: bool| {
        let header = if is_first { header.clone() } else { Vec::new() };
        let mut piece = Piece { block, rows: None, header, is_first };
        let prepared = layout.rows(&piece.block).map(|rows| {
            piece.rows = rows;
            prepare(&piece)
        });
        (piece, prepared)
    });
    let parse_ahead = Arc::clone(&parse);
    let blocks = std::iter::once(Ok(block)).chain(blocks).enumerate();
    let mut parsed =
        parallel::map(blocks, move |(index, block)| block.map(|it| parse_ahead(it, index == 0)));

    let mut unfinished: Option<Block> = None;
    let mut next = move || -> Result<_> {
        let (mut piece, prepared) = match (parsed.next().transpose()?, unfinished.take()) {
            (None, None) => return Ok(None),
            (None, Some(row)) => return Err(row.fault(0, UNCLOSED)),
            (Some(ahead), None) => ahead,
            (Some((misread, _)), Some(mut row)) => {
                row.text.extend(misread.block.text);
                parse(row, false)
            }
        };
        let end = piece.rows.as_ref().map(|rows| rows.end);
        unfinished =
            end.filter(|&end| end < piece.block.text.len()).map(|it| piece.block.split_off(it));
        Ok(Some((piece, prepared?)))
    };
    std::iter::from_fn(move || next().transpose())
}
