//! The two forms of a table of up to 128 items. Most keys are small, so every byte counts here.

use super::Growth;
use super::bits::Word;
use super::page::{Layout, Search, allocate};
use super::precision::{MAX_SMALL_ITEMS, Precision};
use super::recode::{build, entry_of};
use super::run::{Landmark, Run};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::base::cpu::Cpu;

const QUOTIENT_BITS: u32 = 7;
const MAX_TINY_ITEMS: usize = 5;

/// A sorted list of the upper halves of a few entries. It needs no heap block.
#[derive(Clone, Copy)]
pub struct Tiny {
    /// The unused ones are 0.
    entries: [u32; MAX_TINY_ITEMS],
}

impl Tiny {
    pub const EMPTY: Self = Self { entries: [0; MAX_TINY_ITEMS] };

    /// Returns how many items this form takes. At very low rates an entry is too long for it.
    #[inline]
    pub fn capacity(precision: Precision) -> usize {
        if precision.small_entry_bits() < u32::BITS { MAX_TINY_ITEMS } else { 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries[0] == 0
    }

    #[inline]
    fn len(&self) -> usize {
        self.entries.iter().filter(|&&entry| entry != 0).count()
    }

    #[inline]
    pub fn entries(&self) -> impl ExactSizeIterator<Item = u64> {
        self.entries[..self.len()].iter().map(|&entry| u64::from(entry) << 32)
    }

    #[inline(always)]
    pub fn contains(&self, key: u64) -> bool {
        self.entries.iter().fold(false, |found, &entry| {
            let ignored = entry ^ entry.wrapping_sub(1);
            found | ((entry != 0) & ((entry ^ (key >> 32) as u32) & !ignored == 0))
        })
    }

    #[inline]
    pub fn has_room(&self, precision: Precision) -> bool {
        self.len() < Self::capacity(precision)
    }

    /// Adds a key that tests negative. There must be room.
    #[inline]
    pub fn add(&mut self, key: u64, precision: Precision) {
        let len = self.len();
        self.entries[len] = (entry_of(key, precision.small_entry_bits()) >> 32) as u32;
        self.entries[..=len].sort_unstable();
    }

    /// Returns the same table in this form, if it fits.
    pub fn from_small(small: &Small, precision: Precision) -> Option<Self> {
        small.entries().try_fold(Self::EMPTY, |mut tiny, entry| {
            tiny.has_room(precision).then(|| tiny.add(entry, precision))?;
            Some(tiny)
        })
    }
}

/// One page with half the usual quotients, and no directory.
///
/// The fixed order puts `has_room` past the end of a [`Tiny`]. The enum of the forms keeps its tag
/// in that byte's unused values, and so takes three words instead of four.
#[repr(C)]
pub struct Small {
    words: Box<[Word]>,
    count: u16,
    width: u16,
    pub has_room: bool,
}

impl Small {
    /// Returns the layout of such a page with `count` entries.
    pub fn layout(precision: Precision, count: usize) -> Layout {
        let width = (precision.small_entry_bits() - QUOTIENT_BITS + 1) as usize;
        Layout { quotient_bits: QUOTIENT_BITS, width, count }
    }

    pub fn new(words: Box<[Word]>, layout: Layout) -> Self {
        let (count, width) = (layout.count as u16, layout.width as u16);
        Self { words, count, width, has_room: layout.count < MAX_SMALL_ITEMS }
    }

    /// Makes a page of ascending entries.
    pub fn of_entries(
        entries: impl Iterator<Item = u64>,
        precision: Precision,
    ) -> Result<Self, Refusal> {
        let (words, layout) = build(QUOTIENT_BITS, Self::layout(precision, 0).width, entries)?;
        Ok(Self::new(words, layout))
    }

    pub fn entries(&self) -> impl Iterator<Item = u64> {
        self.page().entries(&self.words, Landmark::default(), self.count.into())
    }

    #[inline(always)]
    pub fn page(&self) -> Layout {
        Layout { quotient_bits: QUOTIENT_BITS, width: self.width.into(), count: self.count.into() }
    }

    pub fn words(&self) -> &[Word] {
        &self.words
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        size_of_val(&*self.words) as u64
    }

    #[inline(always)]
    fn search(&self, key: u64, cpu: Cpu) -> Search {
        let run = Run::find(&self.words, self.page().quotient(key), Landmark::default(), cpu);
        self.page().search(&self.words, key, run)
    }

    #[inline(always)]
    pub fn contains(&self, key: u64, cpu: Cpu) -> bool {
        self.search(key, cpu).found
    }

    /// Adds a key unless it tests positive. There must be room.
    #[inline(always)]
    pub fn add(&mut self, key: u64, growth: &Growth, cpu: Cpu) -> Result<bool, Refusal> {
        let (layout, search) = (self.page(), self.search(key, cpu));
        if search.found {
            return Ok(false);
        }
        let capacity = layout.with_one_more().capacity();
        if capacity > self.words.len() {
            growth.allow(self.bytes(), 8 * capacity as u64 - self.bytes())?;
            self.words = allocate(capacity, &[&self.words])?;
        }
        layout.insert(&mut self.words, search);
        self.count += 1;
        self.has_room = usize::from(self.count) < MAX_SMALL_ITEMS;
        Ok(true)
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self { words: allocate(self.words.len(), &[&self.words])?, ..*self })
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.slice(&mut self.words);
    }
}
