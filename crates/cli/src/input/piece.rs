//! Pieces: about half a megabyte of a file, as its items and the rows that they came from.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bloomline_core::codec::lines::Data;
use encoding_rs::UTF_8;

use super::blocks::Block;
use super::layout::Start;
use super::parallel;
use super::rows::{Rows, Skipped};
use super::text::{first_line, line_end, line_start, offset_in};

const UNCLOSED: &str = "a quote opens here and is never closed; if quotes are ordinary text in \
    this file, give --quotes none";

/// The items of one block of a file.
pub struct Piece {
    block: Block,
    /// This is `None` for plain lines, whose text is split by the server's own code.
    rows: Option<Rows>,
    /// A table's header, in the table's first piece.
    header: Vec<u8>,
}

impl Piece {
    /// Returns the items.
    pub fn data(&self) -> Data<'_> {
        let data = match &self.rows {
            Some(rows) => Data::packed(&rows.packed),
            None => Data::text(&self.block.text, UTF_8),
        };
        data.expect("checked when the piece was made")
    }

    /// Counts the items.
    pub fn count(&self) -> u64 {
        self.rows.as_ref().map_or_else(|| self.data().count(), |rows| rows.spans.len() as u64)
    }

    pub(super) fn may_have_items(&self) -> bool {
        self.rows.as_ref().is_none_or(|rows| !rows.spans.is_empty())
    }

    pub(super) fn skipped(&self) -> Skipped {
        self.rows.as_ref().map(|rows| rows.skipped).unwrap_or_default()
    }

    /// Returns the header, and the rows of the items whose answer is `wanted`, each with a line
    /// end. A line of a block list is given once, without the names that have the other answer.
    pub fn rows_with(&self, answers: &[bool], wanted: bool) -> Vec<u8> {
        let text = &self.block.text;
        let mut out = Vec::with_capacity(self.header.len() + text.len() + 1);
        out.extend(&self.header);
        let is_wanted = |index: usize| answers.get(index) == Some(&wanted);
        let mut next = 0;
        match &self.rows {
            Some(rows) => rows.spans.chunk_by(|one, other| one == other).for_each(|spans| {
                let items = next..next + spans.len();
                next = items.end;
                if items.clone().any(is_wanted) {
                    let others = items.filter(|&it| !is_wanted(it)).map(|it| &rows.names[it]);
                    copy_without(text, &spans[0], others, &mut out);
                }
            }),
            None => self.data().for_each_batch(|batch| {
                for (index, item) in (next..).zip(batch.items) {
                    if is_wanted(index) {
                        out.extend_from_slice(line_around(text, item));
                    }
                }
                next += batch.items.len();
            }),
        }
        if out.last().is_some_and(|last| !b"\r\n".contains(last)) {
            out.push(b'\n');
        }
        out
    }
}

/// Appends a row of `text` to `out`, leaving out the `gaps` in it.
fn copy_without<'a>(
    text: &[u8],
    row: &Range<u32>,
    gaps: impl Iterator<Item = &'a Range<u32>>,
    out: &mut Vec<u8>,
) {
    let mut from = row.start as usize;
    for gap in gaps {
        out.extend_from_slice(&text[from..gap.start as usize]);
        from = gap.end as usize;
    }
    out.extend_from_slice(&text[from..row.end as usize]);
}

/// Returns the line, with its end, of an item that is a slice of `text`.
#[inline]
fn line_around<'a>(text: &'a [u8], item: &[u8]) -> &'a [u8] {
    let at = offset_in(text, item);
    let rest = &text[at + item.len()..];
    let len = match line_end(rest) {
        0 => first_line(rest).1,
        len => len,
    };
    &text[line_start(text, at)..at + item.len() + len]
}

/// Yields the pieces of one file, each with what `prepare` makes of it.
///
/// Blocks are parsed in parallel, each as if it began with a new row. When one turns out to end
/// inside quotes, the next is parsed again, so `prepare` must have no side effects.
pub fn pieces<T: Send + 'static>(
    Start { layout, header, first_block, other_blocks }: Start,
    prepare: Arc<impl Fn(&Piece) -> T + Send + Sync + 'static>,
) -> impl Iterator<Item = Result<(Piece, T)>> {
    let parse = Arc::new(move |block: Block, is_first: bool| {
        let header = if is_first { header.clone() } else { Vec::new() };
        let mut piece = Piece { block, rows: None, header };
        let prepared = layout.rows(&piece.block).map(|rows| {
            piece.rows = rows;
            prepare(&piece)
        });
        (piece, prepared)
    });
    let parse_ahead = Arc::clone(&parse);
    let blocks = std::iter::once(Ok(first_block)).chain(other_blocks).enumerate();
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
