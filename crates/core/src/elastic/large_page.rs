//! A page of a large table, with the landmarks from which its searches start.

use bytemuck::cast;
use wide::i16x8;

use super::bits::{SHORT_BITMAP, Word};
use super::page::{Layout, QUOTIENT_BITS, Search, allocate};
use super::recode::build;
use super::run::{Landmark, NEAR_BYTES, Run, run_position};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::base::cpu::{Cache, Cpu, accelerated, prefetch};

/// A page's quotients are divided into this many groups, and each group starts at a landmark.
const GROUPS: usize = 8;
const GROUP_QUOTIENTS: usize = (1 << QUOTIENT_BITS) / GROUPS;

/// What a page takes in the directory.
pub const PAGE_OVERHEAD: u64 = size_of::<Page>() as u64;

/// A page of a large table, as its directory holds it.
pub struct Page {
    words: Box<[Word]>,
    /// How many entries the page has up to the end of each group, so that a search reads only its own
    /// group's part of the bitmap.
    ends: [u16; GROUPS],
}

impl Page {
    #[inline(always)]
    pub fn new(words: Box<[Word]>, count: usize, cpu: Cpu) -> Self {
        let (mut ends, mut from) = ([count as u16; GROUPS], Landmark::default());
        for end in &mut ends[..GROUPS - 1] {
            let quotient = from.quotient + GROUP_QUOTIENTS;
            let entries_before = run_position(&words, quotient, from, cpu) - quotient;
            (*end, from) = (entries_before as u16, Landmark { quotient, entries_before });
        }
        Self { words, ends }
    }

    /// Makes a page of ascending entries.
    #[inline(always)]
    pub fn of_entries(
        entries: impl Iterator<Item = u64>,
        width: usize,
        cpu: Cpu,
    ) -> Result<Self, Refusal> {
        let (words, layout) = build(QUOTIENT_BITS, width, entries)?;
        Ok(Self::new(words, layout.count, cpu))
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.ends[GROUPS - 1].into()
    }

    #[inline(always)]
    pub fn layout(&self, width: usize) -> Layout {
        Layout { quotient_bits: QUOTIENT_BITS, width, count: self.count() }
    }

    #[inline(always)]
    pub fn words(&self) -> &[Word] {
        &self.words
    }

    /// Returns the size of the page with its place in the directory.
    pub fn bytes(&self) -> u64 {
        PAGE_OVERHEAD + size_of_val(&*self.words) as u64
    }

    #[inline(always)]
    fn group_of(key: u64) -> usize {
        (key >> (64 - GROUPS.ilog2())) as usize
    }

    #[inline(always)]
    pub fn landmark(&self, key: u64) -> Landmark {
        let group = Self::group_of(key);
        let before = self.ends[group.wrapping_sub(1) % GROUPS] * u16::from(group > 0);
        Landmark { quotient: group * GROUP_QUOTIENTS, entries_before: before.into() }
    }

    /// Returns the run of the key's quotient. That is the first half of a search.
    #[inline(always)]
    pub fn run_from(&self, landmark: Landmark, key: u64, cpu: Cpu) -> Run {
        let quotient = (key >> (64 - QUOTIENT_BITS)) as usize;
        match Run::find_near(&self.words, quotient, landmark, cpu) {
            Some(run) => run,
            None => self.distant_run(landmark, quotient, cpu),
        }
    }

    #[cold]
    #[inline(never)]
    fn distant_run(&self, landmark: Landmark, quotient: usize, cpu: Cpu) -> Run {
        Run::find(&self.words, quotient, landmark, cpu)
    }

    #[inline(always)]
    pub fn search_run(&self, key: u64, width: usize, run: Run) -> Search {
        self.layout(width).search(&self.words, key, run)
    }

    #[inline(always)]
    pub fn search(&self, key: u64, width: usize, cpu: Cpu) -> Search {
        self.search_run(key, width, self.run_from(self.landmark(key), key, cpu))
    }

    /// Prefetches what [`Self::run_from`] reads.
    #[inline(always)]
    pub fn prefetch_bitmap(&self, landmark: Landmark) {
        let start = landmark.position() / 8;
        self.prefetch_byte(start);
        self.prefetch_byte(start + NEAR_BYTES - 1);
    }

    /// Prefetches what [`Self::search_run`] reads.
    #[inline(always)]
    pub fn prefetch_run(&self, width: usize, run: Run) {
        let start = self.layout(width).slot_position(run.first) / 8;
        self.prefetch_byte(start);
        self.prefetch_byte(start + size_of::<Word>() - 1);
    }

    /// Returns the likely byte offsets of a key's run in the bitmap and of its slots. Entries are
    /// spread evenly, so the second is seldom more than twenty bytes off.
    #[inline(always)]
    fn guess(&self, key: u64, width: usize) -> (usize, usize) {
        let layout = self.layout(width);
        let scaled = |bits: usize| (bits * layout.quotient(key)) >> (QUOTIENT_BITS + 3);
        (scaled(layout.bitmap_bits()), layout.bitmap_bits() / 8 + scaled(layout.count * width))
    }

    /// Prefetches what a search for `key` is likely to read.
    #[inline(always)]
    pub fn prefetch(&self, key: u64, width: usize) {
        let (run, slots) = self.guess(key, width);
        for offset in [run.wrapping_sub(8), run + 8, slots - 16, slots + 32] {
            self.prefetch_byte(offset);
        }
    }

    /// Prefetches what an add of `key` is likely to move: the bitmap, and the slots from its own on.
    #[inline(always)]
    pub fn prefetch_for_add(&self, key: u64, width: usize) {
        let (first, last) = (self.guess(key, width).1 - 32, size_of_val(&*self.words) - 8);
        for offset in [0, 64, SHORT_BITMAP - 1, last] {
            self.prefetch_byte(offset);
        }
        for line in 0..6 {
            self.prefetch_byte((first + 64 * line).min(last));
        }
    }

    #[inline(always)]
    fn prefetch_byte(&self, offset: usize) {
        prefetch(self.words.as_ptr().cast::<u8>().wrapping_add(offset), Cache::Second);
    }

    #[inline(always)]
    pub fn has_room(&self, width: usize) -> bool {
        self.layout(width).with_one_more().used_words() <= self.words.len()
    }

    /// Returns how many bytes the page must grow by before it takes another entry.
    #[inline(always)]
    pub fn bytes_lacking(&self, width: usize) -> u64 {
        8 * (self.layout(width).with_one_more().capacity() - self.words.len()) as u64
    }

    /// Moves the page to a block that is larger by `bytes`.
    #[inline(never)]
    pub fn enlarge(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.words = allocate(self.words.len() + bytes as usize / 8, &[&self.words])?;
        Ok(())
    }

    /// Stores the key that `search` did not find. No bytes may be lacking.
    #[inline(always)]
    pub fn insert(&mut self, key: u64, width: usize, search: Search) {
        self.layout(width).insert(&mut self.words, search);
        let raised = i16x8::from_array([0, 1, 2, 3, 4, 5, 6, 7])
            .simd_gt(i16x8::splat(Self::group_of(key) as i16 - 1));
        // A lane that compares true is -1.
        self.ends = cast(cast::<_, i16x8>(self.ends) - raised);
    }

    /// Returns the lower or the upper half of this page, with slots of `new_width`.
    #[inline(never)]
    pub fn half(&self, is_upper: bool, width: usize, new_width: usize) -> Result<Self, Refusal> {
        let middle = self.landmark(1 << 63);
        let (from, end) = match is_upper {
            false => (Landmark::default(), middle.entries_before),
            true => (middle, self.count()),
        };
        accelerated(
            #[inline(always)]
            |cpu| {
                let entries = self.layout(width).entries(&self.words, from, end);
                Self::of_entries(entries.without_first_bit(), new_width, cpu)
            },
        )
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self { words: allocate(self.words.len(), &[&self.words])?, ends: self.ends })
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.slice(&mut self.words);
    }
}
