//! The keys whose page was full.
//!
//! Chance never fills a page, but someone who knows the seed can aim items at one. A page that grew
//! without bound would make each add slower than the last, and refusing would let that person block
//! other people's items. So such keys are kept whole in a sorted list, where they cost more memory
//! and cause no false positives.

use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, list};

/// Blocks are between half full and full, so a key takes this much at most.
pub const BYTES_PER_KEY: u64 = 16;
const BLOCK_KEYS: usize = 512;

/// A sorted list of keys in blocks, none of which is empty.
#[derive(Default)]
pub struct Overflow {
    blocks: Vec<Vec<u64>>,
    len: u64,
}

fn block_of(keys: &[u64]) -> Result<Vec<u64>, Refusal> {
    let mut block = list(BLOCK_KEYS)?;
    block.extend_from_slice(keys);
    Ok(block)
}

impl Overflow {
    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub fn bytes(&self) -> u64 {
        self.len * BYTES_PER_KEY
    }

    pub fn last(&self) -> Option<u64> {
        self.blocks.last()?.last().copied()
    }

    /// Returns the keys in ascending order.
    pub fn keys(&self) -> impl Iterator<Item = &u64> {
        self.blocks.iter().flatten()
    }

    /// Returns the index of the block that has `key` or would get it.
    fn block_for(&self, key: u64) -> usize {
        self.blocks.partition_point(|block| block[0] <= key).saturating_sub(1)
    }

    #[inline(always)]
    pub fn contains(&self, key: u64) -> bool {
        self.len > 0 && self.search(key)
    }

    #[cold]
    fn search(&self, key: u64) -> bool {
        self.blocks[self.block_for(key)].binary_search(&key).is_ok()
    }

    /// Adds a key that is not in the list. A failure changes nothing.
    #[cold]
    pub fn insert(&mut self, key: u64) -> Result<(), Refusal> {
        let Some(block) = self.blocks.get(self.block_for(key)) else { return self.append(&[key]) };
        if block.len() == BLOCK_KEYS {
            let (index, upper) = (self.block_for(key), block_of(&block[BLOCK_KEYS / 2..])?);
            self.blocks.try_reserve(1)?;
            self.blocks[index].truncate(BLOCK_KEYS / 2);
            self.blocks.insert(index + 1, upper);
        }
        let index = self.block_for(key);
        let block = &mut self.blocks[index];
        block.insert(block.partition_point(|&other| other < key), key);
        self.len += 1;
        Ok(())
    }

    /// Adds ascending keys that come after all others. A failure changes nothing.
    pub fn append(&mut self, keys: &[u64]) -> Result<(), Refusal> {
        let room = self.blocks.last().map_or(0, |last| BLOCK_KEYS - last.len());
        let (first, rest) = keys.split_at(room.min(keys.len()));
        let mut blocks = list(rest.len().div_ceil(BLOCK_KEYS))?;
        for keys in rest.chunks(BLOCK_KEYS) {
            blocks.push(block_of(keys)?);
        }
        self.blocks.try_reserve(blocks.len())?;
        if let Some(last) = self.blocks.last_mut() {
            last.extend_from_slice(first);
        }
        self.blocks.append(&mut blocks);
        self.len += keys.len() as u64;
        Ok(())
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        let mut copy = Self::default();
        self.blocks.iter().try_for_each(|block| copy.append(block))?;
        Ok(copy)
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.blocks);
        self.blocks.iter_mut().for_each(|block| blocks.list(block));
    }
}
