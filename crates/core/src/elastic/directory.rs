//! The pages of a large table, and how a key finds its page.
//!
//! Pages are the leaves of a binary tree over the keys. The root is node 1, and node `n` has the
//! halves `2n` and `2n + 1`. A table of `N` pages has the nodes `N` to `2N - 1`, so node `N` splits
//! next. This is linear hashing. A lower half keeps its parent's index in the directory, and an
//! upper half is appended.

use super::large_page::Page;
use super::page::size_class;
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, list};

/// The directory is held in segments of 64 KiB, so that its growth never copies more than that.
const SEGMENT_PAGES: usize = 2048;

/// Returns the directory index of a node.
#[inline(always)]
pub fn index_of(node: u64) -> usize {
    (node >> node.trailing_zeros() >> 1) as usize
}

/// Returns the depth of the page at `index` in a table of `pages`.
pub fn depth_at(index: usize, pages: usize) -> u32 {
    let (first_node, level) = (2 * index as u64 + 1, pages.ilog2());
    // The page is the lowest descendant of its first node, at one of two depths.
    let shallow = (first_node << level) >> first_node.ilog2();
    level + u32::from(first_node.ilog2() > level || shallow < pages as u64)
}

/// A list of pages.
#[derive(Default)]
pub struct Directory {
    segments: Vec<Vec<Page>>,
    len: usize,
}

impl Directory {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn page(&self, index: usize) -> &Page {
        &self.segments[index / SEGMENT_PAGES][index % SEGMENT_PAGES]
    }

    #[inline(always)]
    pub fn page_mut(&mut self, index: usize) -> &mut Page {
        &mut self.segments[index / SEGMENT_PAGES][index % SEGMENT_PAGES]
    }

    /// Makes room for `more` pages, so that pushing them cannot fail.
    pub fn reserve(&mut self, more: usize) -> Result<(), Refusal> {
        let wanted = self.len + more;
        for index in self.len / SEGMENT_PAGES..wanted.div_ceil(SEGMENT_PAGES) {
            if index == self.segments.len() {
                // Most tables have one segment, which `try_reserve` would round up to four.
                if index == self.segments.capacity() {
                    self.segments.try_reserve_exact(index.max(1))?;
                }
                self.segments.push(Vec::new());
            }
            let pages = (wanted - index * SEGMENT_PAGES).min(SEGMENT_PAGES);
            let (segment, words) = (&mut self.segments[index], size_of::<Page>() / 8);
            segment.try_reserve_exact(size_class(pages * words).div_ceil(words) - segment.len())?;
        }
        Ok(())
    }

    /// Appends a page for which room was reserved.
    pub fn push(&mut self, page: Page) {
        self.segments[self.len / SEGMENT_PAGES].push(page);
        self.len += 1;
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        let mut copy = Self { segments: list(self.segments.len())?, len: 0 };
        copy.reserve(self.len)?;
        for page in self.segments.iter().flatten() {
            copy.push(page.try_clone()?);
        }
        Ok(copy)
    }

    pub fn segments(&self) -> usize {
        self.segments.len()
    }

    /// Shows the list of segments, without the segments.
    pub fn visit_root(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.segments);
    }

    /// Shows one segment, if it exists, and its pages.
    pub fn visit_segment(&mut self, index: usize, blocks: &mut Blocks) {
        let Some(segment) = self.segments.get_mut(index) else { return };
        blocks.list(segment);
        segment.iter_mut().for_each(|page| page.visit_blocks(blocks));
    }
}
