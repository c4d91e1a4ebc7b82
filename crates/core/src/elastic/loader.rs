//! Making a table from its pieces, which `codec.rs` describes.
//!
//! Every page is checked in full, so that searches and splits can trust it.

use super::codec::{END, KEYS, OVERFLOW, PAGES, Piece, WHOLE, pieces_until};
use super::directory::{depth_at, index_of};
use super::large::Large;
use super::large_page::Page;
use super::page::{Layout, QUOTIENT_BITS, allocate};
use super::precision::{MAX_DEPTH, MAX_SMALL_ITEMS, Precision};
use super::recode::MAX_ENTRIES;
use super::small::Small;
use super::{Elastic, Form, bits::Word};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed, list};
use crate::base::cpu::{Cpu, accelerated};
use crate::base::sizing::require;

const MISPLACED: &str = "a piece of an elastic table is out of place";
const BAD_PAGE: &str = "a page of an elastic table is damaged";
const CUT_SHORT: &str = "a piece of an elastic table ends early";

/// Why a piece was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadError {
    Invalid(&'static str),
    OutOfMemory,
}

impl From<&'static str> for LoadError {
    fn from(what: &'static str) -> Self {
        Self::Invalid(what)
    }
}

/// A load applies no limit, so it is refused memory for one reason only.
impl From<Refusal> for LoadError {
    fn from(_: Refusal) -> Self {
        Self::OutOfMemory
    }
}

/// A table of which the first pieces have arrived.
pub struct Loader {
    precision: Precision,
    /// The position of the piece that must come next.
    next: u64,
    /// It is empty until the first piece, and cannot be searched until the last.
    table: Elastic,
    /// The depth of each page so far.
    depths: Vec<u8>,
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], LoadError> {
    let (first, rest) = bytes.split_first_chunk().ok_or(CUT_SHORT)?;
    *bytes = rest;
    Ok(*first)
}

/// Takes a page's words, checks them, and copies them to a block of their own.
#[inline(always)]
fn take_words(bytes: &mut &[u8], layout: Layout) -> Result<Box<[Word]>, LoadError> {
    let stored = bytes.split_off(..8 * layout.used_words()).ok_or(CUT_SHORT)?;
    let (words, _) = stored.as_chunks();
    require(layout.is_valid(words), BAD_PAGE)?;
    Ok(allocate(layout.capacity(), &[words])?)
}

impl Loader {
    pub fn new(precision: Precision) -> Self {
        Self { precision, next: 0, table: Elastic::default(), depths: Vec::new() }
    }

    /// Returns the position of the piece that must come next, or [`END`] if the table is complete.
    pub fn next_position(&self) -> u64 {
        self.next
    }

    /// Returns the positions at which a piece claims to start and to end.
    pub fn span_of(mut piece: &[u8]) -> Result<(u64, u64), LoadError> {
        if take(&mut piece)? == [WHOLE] {
            return Ok((0, END));
        }
        Ok((u64::from_le_bytes(take(&mut piece)?), u64::from_le_bytes(take(&mut piece)?)))
    }

    /// Returns whether a piece is the whole of an empty table.
    pub fn is_of_empty_table(piece: &[u8]) -> bool {
        piece.starts_with(&[WHOLE, 0])
    }

    pub fn bytes(&self) -> u64 {
        self.table.bytes()
    }

    /// Takes the next piece, or changes nothing.
    pub fn accept(&mut self, piece: &[u8]) -> Result<(), LoadError> {
        let (start, next) = Self::span_of(piece)?;
        require(start == self.next && start < next && next <= END, MISPLACED)?;
        if let [WHOLE, count, words @ ..] = piece {
            self.table = self.read_small(usize::from(*count), words)?;
            self.next = END;
            return Ok(());
        }
        let mut body = piece.get(17..).ok_or(CUT_SHORT)?;
        let mut items = 0;
        if next == END {
            let (rest, last) = body.split_last_chunk().ok_or(CUT_SHORT)?;
            (body, items) = (rest, u64::from_le_bytes(*last));
        }
        let mut first = (start == 0).then(|| boxed(Large::default())).transpose()?;
        let large = match (&mut first, &mut self.table.0) {
            (Some(large), _) | (None, Form::Large(large)) => large,
            _ => unreachable!("the first piece made the table"),
        };
        match (piece[0], start < OVERFLOW) {
            (PAGES, true) => accelerated(
                #[inline(always)]
                |cpu| add_pages(large, &mut self.depths, body, next, self.precision, cpu),
            )?,
            (KEYS, false) => add_keys(large, body)?,
            _ => return Err(MISPLACED.into()),
        }
        // A dump under adds counts some items that came too late for their page.
        large.items = items.clamp(1, large.all_entries().max(1));
        if let Some(large) = first {
            self.table = Elastic(Form::Large(large));
        }
        self.next = next;
        Ok(())
    }

    fn read_small(&self, count: usize, mut bytes: &[u8]) -> Result<Elastic, LoadError> {
        require(count <= MAX_SMALL_ITEMS, BAD_PAGE)?;
        let layout = Small::layout(self.precision, count);
        let small = Small::new(take_words(&mut bytes, layout)?, layout);
        // No split has shortened these entries, so each ends at the lowest bit of its slot.
        let zeros = 63 - self.precision.small_entry_bits();
        let are_whole = small.entries().all(|entry| entry.trailing_zeros() == zeros);
        require(are_whole && bytes.is_empty(), BAD_PAGE)?;
        Ok(Elastic::of_small(small, self.precision))
    }

    /// Returns the table, which must be complete.
    pub fn finish(self) -> Elastic {
        assert_eq!(self.next, END, "the table is incomplete");
        self.table
    }

    /// Returns pieces that bring a new loader to the state of this one.
    pub fn pieces(&self, max_bytes: usize) -> impl Iterator<Item = Result<Piece, Refusal>> {
        pieces_until(self.next, move |position| match &self.table.0 {
            Form::Large(large) => {
                let depth = |index: usize| self.depths[index].into();
                large.piece(position, max_bytes, self.precision, depth, self.next)
            }
            _ => self.table.piece(position, max_bytes, self.precision),
        })
    }

    /// Shows one group of heap blocks, and returns whether another follows.
    pub fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        if group == 0 {
            blocks.list(&mut self.depths);
        }
        self.table.visit_block_group(group, blocks)
    }
}

/// Appends the pages of a piece, or changes nothing.
#[inline(always)]
fn add_pages(
    large: &mut Large,
    depths: &mut Vec<u8>,
    mut bytes: &[u8],
    next: u64,
    precision: Precision,
    cpu: Cpu,
) -> Result<(), LoadError> {
    let width = |depth: u32| precision.slot_width(depth) as usize;
    let mut pages = Vec::new();
    while !bytes.is_empty() {
        let [depth] = take(&mut bytes)?;
        let count = usize::from(u16::from_le_bytes(take(&mut bytes)?));
        require(u32::from(depth) <= MAX_DEPTH && count <= MAX_ENTRIES, BAD_PAGE)?;
        let layout = Layout { quotient_bits: QUOTIENT_BITS, width: width(depth.into()), count };
        pages.try_reserve(1).map_err(Refusal::from)?;
        pages.push((depth, Page::new(take_words(&mut bytes, layout)?, count, cpu)));
    }
    let (old_len, len) = (depths.len(), depths.len() + pages.len());
    require(len > old_len && (next == len as u64 || next >= OVERFLOW), MISPLACED)?;
    let is_deep_enough = |(index, &(depth, _))| u32::from(depth) >= depth_at(index, len);
    require((old_len..).zip(&pages).all(is_deep_enough), MISPLACED)?;

    // Each new page is the upper half of a split. If its parent came in an earlier piece and had
    // not split by then, the parent is cut down to its lower half now.
    let mut cut = Vec::new();
    for node in (old_len.max(1)..len).filter(|node| 2 * node >= len) {
        let (index, wanted) = (index_of(node as u64), node.ilog2() + 1);
        let mut lower: Option<Page> = None;
        for depth in depths.get(index).map_or(wanted, |&depth| depth.into())..wanted {
            let parent = lower.as_ref().unwrap_or(large.directory.page(index));
            lower = Some(parent.half(false, width(depth), width(depth + 1))?);
        }
        if let Some(lower) = lower {
            cut.try_reserve(1).map_err(Refusal::from)?;
            cut.push((index, wanted as u8, lower));
        }
    }
    if next >= OVERFLOW {
        // No page may be deeper than the finished table has it.
        let all = depths.iter().chain(pages.iter().map(|(depth, _)| depth));
        let fits = |(index, &depth)| u32::from(depth) <= depth_at(index, len);
        require(all.enumerate().all(fits), MISPLACED)?;
    }

    depths.try_reserve(pages.len()).map_err(Refusal::from)?;
    large.directory.reserve(pages.len())?;
    for (index, depth, page) in cut {
        depths[index] = depth;
        large.replace(index, page);
    }
    for (depth, page) in pages {
        depths.push(depth);
        large.push(page, precision);
    }
    Ok(())
}

/// Appends the overflow keys of a piece, or changes nothing.
fn add_keys(large: &mut Large, bytes: &[u8]) -> Result<(), LoadError> {
    let (stored, rest) = bytes.as_chunks();
    let all = || stored.iter().map(|&key| u64::from_le_bytes(key));
    require(rest.is_empty() && all().is_sorted_by(|a, b| a < b), BAD_PAGE)?;
    // A dump under adds repeats the keys that were pushed past its position.
    let mut keys = list(stored.len())?;
    keys.extend(all().filter(|&key| Some(key) > large.overflow.last()));
    Ok(large.overflow.append(&keys)?)
}
