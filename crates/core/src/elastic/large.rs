//! A table of many pages, and when it splits one.

use std::hint::select_unpredictable;

use super::Growth;
use super::directory::{Directory, index_of};
use super::large_page::Page;
use super::overflow::{self, Overflow};
use super::precision::{ENTRIES_PER_PAGE, Precision};
use super::recode::FULL_AT_ENTRIES;
use super::small::Small;
use crate::base::budget::Refusal;
use crate::base::cpu::{Cpu, accelerated};

/// The bytes that a large table reports in addition to its pages. Replies show the size, so this is
/// a constant and must not change with the struct.
pub const FIXED_BYTES: u64 = 120;

#[derive(Default)]
pub struct Large {
    pub directory: Directory,
    pub overflow: Overflow,
    /// The adds that stored something.
    pub items: u64,
    /// The entries in all pages. There are more than items once some have gone to both halves of a
    /// page.
    entries: u64,
    page_bytes: u64,
    /// The depth of the pages that have yet to split in this round. The others are one deeper.
    level: u8,
    /// The slot widths at those two depths.
    widths: [u8; 2],
}

/// Where a key belongs.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub index: usize,
    /// The key without the bits that chose the page.
    pub key: u64,
    pub width: usize,
}

impl Large {
    pub fn from_small(small: &Small, precision: Precision) -> Result<Self, Refusal> {
        let width = precision.slot_width(0) as usize;
        let mut large = Self { items: small.page().count as u64, ..Self::default() };
        large.directory.reserve(1)?;
        large.push(accelerated(|cpu| Page::of_entries(small.entries(), width, cpu))?, precision);
        Ok(large)
    }

    /// Appends a page for which the directory has room.
    pub fn push(&mut self, page: Page, precision: Precision) {
        self.entries += page.count() as u64;
        self.page_bytes += page.bytes();
        self.directory.push(page);
        let level = self.directory.len().ilog2();
        self.level = level as u8;
        self.widths = [level, level + 1].map(|depth| precision.slot_width(depth) as u8);
    }

    pub fn replace(&mut self, index: usize, page: Page) {
        self.entries += page.count() as u64;
        self.page_bytes += page.bytes();
        let old = std::mem::replace(self.directory.page_mut(index), page);
        self.entries -= old.count() as u64;
        self.page_bytes -= old.bytes();
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        FIXED_BYTES + self.page_bytes + self.overflow.bytes()
    }

    /// Returns how many entries the pages and the overflow have together.
    #[inline(always)]
    pub fn all_entries(&self) -> u64 {
        self.entries + self.overflow.len()
    }

    #[inline(always)]
    pub fn entries_before_split(&self) -> u64 {
        self.directory.len() as u64 * ENTRIES_PER_PAGE
    }

    /// Returns the slot width, if all pages have the same.
    pub fn only_width(&self) -> Option<usize> {
        (self.widths[0] == self.widths[1]).then_some(self.widths[0].into())
    }

    #[inline(always)]
    pub fn place(&self, key: u64) -> Place {
        let level = u32::from(self.level);
        let deep_node = (key >> 1 | 1 << 63) >> (62 - level);
        let has_split = deep_node < 2 * self.directory.len() as u64;
        Place {
            index: index_of(select_unpredictable(has_split, deep_node, deep_node >> 1)),
            key: key << (level + u32::from(has_split)),
            width: self.widths[usize::from(has_split)].into(),
        }
    }

    #[inline(always)]
    pub fn contains(&self, key: u64, cpu: Cpu) -> bool {
        let place = self.place(key);
        let page = self.directory.page(place.index);
        page.prefetch(place.key, place.width);
        page.search(place.key, place.width, cpu).found | self.overflow.contains(key)
    }

    /// Adds a key unless it tests positive, and returns whether it was added.
    #[inline(always)]
    pub fn add(&mut self, key: u64, growth: &Growth, cpu: Cpu) -> Result<bool, Refusal> {
        let place = self.place(key);
        self.directory.page(place.index).prefetch_for_add(place.key, place.width);
        self.add_at(key, place, growth, cpu)
    }

    /// The same as [`Self::add`], for a key whose place is known and prefetched.
    #[inline(always)]
    pub fn add_at(
        &mut self,
        key: u64,
        place: Place,
        growth: &Growth,
        cpu: Cpu,
    ) -> Result<bool, Refusal> {
        let is_split_due = self.all_entries() >= self.entries_before_split();
        let page = self.directory.page_mut(place.index);
        let search = page.search(place.key, place.width, cpu);
        if search.found || self.overflow.contains(key) {
            return Ok(false);
        }
        if is_split_due || page.count() >= FULL_AT_ENTRIES || !page.has_room(place.width) {
            self.grow_and_add(key, growth)?;
        } else {
            page.insert(place.key, place.width, search);
            self.entries += 1;
        }
        self.items += 1;
        Ok(true)
    }

    /// Adds a new key that needs memory. Whatever can fail is done before the table changes.
    #[inline(never)]
    fn grow_and_add(&mut self, key: u64, growth: &Growth) -> Result<(), Refusal> {
        let place = self.place(key);
        accelerated(
            #[inline(always)]
            |cpu| {
                if self.all_entries() < self.entries_before_split() {
                    return self.store(None, place, key, growth, 0, cpu);
                }
                let (index, depth) = (index_of(self.directory.len() as u64), self.level + 1);
                if self.directory.len().is_power_of_two()
                    && !growth.precision.allows_depth(depth.into())
                {
                    return Err(Refusal::CannotGrow);
                }
                let (page, [width, new_width]) = (self.directory.page(index), self.widths);
                let half = |is_upper| page.half(is_upper, width.into(), new_width.into());
                let mut halves = [half(false)?, half(true)?];
                let extra = (halves[0].bytes() + halves[1].bytes()).saturating_sub(page.bytes());
                self.directory.reserve(1)?;
                let half = (place.index == index).then(|| &mut halves[(place.key >> 63) as usize]);
                let place = match half {
                    Some(_) => Place { index, key: place.key << 1, width: new_width.into() },
                    None => place,
                };
                self.store(half, place, key, growth, extra, cpu)?;
                let [lower, upper] = halves;
                self.replace(index, lower);
                self.push(upper, growth.precision);
                Ok(())
            },
        )
    }

    /// Stores a new key in its page, or in `half` if that is about to replace the page. The budget is
    /// asked once, for this and for the `split_bytes` that a split is about to take.
    #[inline(always)]
    fn store(
        &mut self,
        half: Option<&mut Page>,
        place: Place,
        key: u64,
        growth: &Growth,
        split_bytes: u64,
        cpu: Cpu,
    ) -> Result<(), Refusal> {
        let (bytes, is_in_table) = (self.bytes(), half.is_none());
        let page = half.unwrap_or(self.directory.page_mut(place.index));
        if page.count() >= FULL_AT_ENTRIES {
            growth.allow(bytes, split_bytes + overflow::BYTES_PER_KEY)?;
            return self.overflow.insert(key);
        }
        let lacking = page.bytes_lacking(place.width);
        growth.allow(bytes, split_bytes + lacking)?;
        if lacking > 0 {
            page.enlarge(lacking)?;
        }
        page.insert(place.key, place.width, page.search(place.key, place.width, cpu));
        if is_in_table {
            self.entries += 1;
            self.page_bytes += lacking;
        }
        Ok(())
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        let (directory, overflow) = (self.directory.try_clone()?, self.overflow.try_clone()?);
        Ok(Self { directory, overflow, ..*self })
    }
}
