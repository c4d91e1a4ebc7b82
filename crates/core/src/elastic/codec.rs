//! The stored form of an elastic table: a sequence of *pieces*, each of which says where the next
//! starts.
//!
//! ```text
//! piece:    u8 0 | u8 count | page                       a whole table of up to 128 items
//!           u8 1 | u64 start | u64 next | pages | end    pages from index `start` on
//!           u8 2 | u64 start | u64 next | u64 keys | end overflow keys, ascending
//! pages:    for each: u8 depth | u16 count | page
//! page:     its words, as `page.rs` describes
//! end:      u64 items if `next` is END, and nothing otherwise
//! ```
//!
//! A *position* is a page's index in the directory, or `OVERFLOW` plus an index in the overflow, or
//! `END`.
//!
//! The table may grow between two pieces, and they still have every item that it had at the first.
//! A split leaves the lower half in place and appends the upper half, where a later piece finds it.
//! A page that was written before its split shows that by its depth, and the loader then drops its
//! upper half. New overflow keys only move others to later positions, so none is skipped.

use super::directory::depth_at;
use super::large::Large;
use super::precision::Precision;
use super::small::Small;
use super::{Elastic, Form};
use crate::base::budget::{Refusal, list};

/// The position after a table's last piece. Every other position is lower.
pub const END: u64 = (1 << 40) - 1;
/// The position of the first overflow key.
pub(super) const OVERFLOW: u64 = 1 << 39;

pub(super) const WHOLE: u8 = 0;
pub(super) const PAGES: u8 = 1;
pub(super) const KEYS: u8 = 2;

/// The bytes of a piece beside its pages or keys, and room for the seal of a dump's chunk.
const FRAME_BYTES: usize = 25 + 12;
const PAGE_HEADER_BYTES: usize = 3;

/// A part of a stored table.
pub struct Piece {
    pub bytes: Vec<u8>,
    /// The position of the next piece, or [`END`].
    pub next: u64,
}

impl Elastic {
    /// Returns the piece at `position`, which is 0 for the first. It has about `max_bytes` at most,
    /// but always at least one page.
    pub fn piece(
        &self,
        position: u64,
        max_bytes: usize,
        precision: Precision,
    ) -> Result<Piece, Refusal> {
        match &self.0 {
            Form::Tiny(tiny) => Small::of_entries(tiny.entries(), precision)?.piece(),
            Form::Small(small) => small.piece(),
            Form::Large(large) => {
                let depth = |index| depth_at(index, large.directory.len());
                large.piece(position, max_bytes, precision, depth, END)
            }
        }
    }

    /// Returns all the pieces in order. They end at the first failure.
    pub fn pieces(
        &self,
        max_bytes: usize,
        precision: Precision,
    ) -> impl Iterator<Item = Result<Piece, Refusal>> {
        pieces_until(END, move |position| self.piece(position, max_bytes, precision))
    }
}

/// Returns the pieces that `piece_at` gives from position 0 until `end`, or until the first failure.
pub(super) fn pieces_until(
    end: u64,
    piece_at: impl Fn(u64) -> Result<Piece, Refusal>,
) -> impl Iterator<Item = Result<Piece, Refusal>> {
    let mut position = 0;
    std::iter::from_fn(move || {
        let piece = (position != end).then(|| piece_at(position))?;
        position = piece.as_ref().map_or(end, |piece| piece.next);
        Some(piece)
    })
}

impl Small {
    fn piece(&self) -> Result<Piece, Refusal> {
        let words = self.words()[..self.page().used_words()].as_flattened();
        let mut bytes = list(FRAME_BYTES + words.len())?;
        bytes.extend([WHOLE, self.page().count as u8]);
        bytes.extend_from_slice(words);
        Ok(Piece { bytes, next: END })
    }
}

impl Large {
    /// Returns the piece at `start`. The last piece gets `last_next` as its next position.
    pub(super) fn piece(
        &self,
        start: u64,
        max_bytes: usize,
        precision: Precision,
        depth: impl Fn(usize) -> u32,
        last_next: u64,
    ) -> Result<Piece, Refusal> {
        let begin = |tag: u8, next: u64, len: usize| {
            let mut bytes = list(FRAME_BYTES + len)?;
            bytes.push(tag);
            bytes.extend([start, next].map(u64::to_le_bytes).as_flattened());
            Ok::<_, Refusal>(Piece { bytes, next })
        };
        let mut piece;
        if let Some(skipped) = start.checked_sub(OVERFLOW) {
            let left = self.overflow.len().saturating_sub(skipped);
            let count = left.min(max_bytes.div_ceil(8) as u64);
            let next = if count < left { start + count } else { last_next };
            piece = begin(KEYS, next, 8 * count as usize)?;
            let keys = self.overflow.keys().skip(skipped as usize).take(count as usize);
            keys.for_each(|key| piece.bytes.extend(key.to_le_bytes()));
        } else {
            let stored = |index: usize| {
                let (page, depth) = (self.directory.page(index), depth(index));
                let layout = page.layout(precision.slot_width(depth) as usize);
                (
                    depth as u8,
                    page.count() as u16,
                    page.words()[..layout.used_words()].as_flattened(),
                )
            };
            let (mut end, mut len) = (start as usize, 0);
            while end < self.directory.len() && len < max_bytes {
                (end, len) = (end + 1, len + PAGE_HEADER_BYTES + stored(end).2.len());
            }
            let after_pages = if self.overflow.len() > 0 { OVERFLOW } else { last_next };
            let next = if end < self.directory.len() { end as u64 } else { after_pages };
            piece = begin(PAGES, next, len)?;
            for (depth, count, words) in (start as usize..end).map(stored) {
                piece.bytes.push(depth);
                piece.bytes.extend(count.to_le_bytes());
                piece.bytes.extend_from_slice(words);
            }
        }
        if piece.next == END {
            piece.bytes.extend(self.items.to_le_bytes());
        }
        Ok(piece)
    }
}
