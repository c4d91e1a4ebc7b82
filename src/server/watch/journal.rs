//! The hashes of a filter's adds, in order.

use std::collections::VecDeque;

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::pipeline::Items;

/// The hashes are kept in blocks of so many, so that growing never copies much.
const BLOCK_HASHES: usize = 8192;

/// Hashes are numbered from 0 in the order of their adds, and keep their *position* when older ones
/// are dropped.
pub struct Journal {
    hashing: Hashing,
    /// Every block but the last is full.
    blocks: VecDeque<Vec<u8>>,
    start: u64,
    end: u64,
}

impl Journal {
    pub fn new(hashing: Hashing) -> Self {
        Self { hashing, blocks: VecDeque::new(), start: 0, end: 0 }
    }

    pub fn hashing(&self) -> Hashing {
        self.hashing
    }

    /// Returns the position of the oldest hash that is kept.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Returns the position that the next hash will have.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn bytes(&self) -> u64 {
        (self.end - self.start) * self.hashing.width().get() as u64
    }

    /// Appends the items' hashes. `given` is the hashing of items that are hashes already. Returns
    /// false if some could not be recorded, after which the journal is of no use.
    #[must_use]
    pub fn append(&mut self, items: Items, given: Option<Hashing>) -> bool {
        given.is_none_or(|given| given == self.hashing)
            && self.try_append(items, given.is_some()).is_ok()
    }

    fn try_append(&mut self, mut items: Items, is_hashed: bool) -> Result<(), Refusal> {
        let width = self.hashing.width().get();
        while !items.is_empty() {
            if self.blocks.back().is_none_or(|last| last.len() == BLOCK_HASHES * width) {
                self.blocks.try_reserve(1)?;
                self.blocks.push_back(Vec::new());
            }
            let block = self.blocks.back_mut().expect("a block with room");
            let room = BLOCK_HASHES - block.len() / width;
            let fitting = items.split_off(..room.min(items.len())).expect("so many items");
            let hashes = (block.len() / width + fitting.len()).next_power_of_two();
            block.try_reserve_exact(hashes * width - block.len())?;
            if is_hashed {
                fitting.iter().for_each(|hash| block.extend_from_slice(hash));
            } else {
                self.hashing.write(fitting, block);
            }
            self.end += fitting.len() as u64;
        }
        Ok(())
    }

    /// Returns the hashes from `position` to the end of their block, and the position after them.
    pub fn read(&self, position: u64) -> (&[u8], u64) {
        let (offset, width) = ((position - self.start) as usize, self.hashing.width().get());
        let block = self.blocks.get(offset / BLOCK_HASHES).map_or(&[][..], Vec::as_slice);
        let hashes = &block[offset % BLOCK_HASHES * width..];
        (hashes, position + (hashes.len() / width) as u64)
    }

    /// Frees the blocks that lie wholly before `position`.
    pub fn trim(&mut self, position: u64) {
        while let Some(first) = self.blocks.front()
            && let after = self.start + (first.len() / self.hashing.width()) as u64
            && after <= position
        {
            self.blocks.pop_front();
            self.start = after;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_reads_back_what_a_plain_list_holds() {
        let mut random = fastrand::Rng::with_seed(1);
        for hashing in [Hashing::Narrow(3), Hashing::Both(3), Hashing::Murmur64] {
            let (mut journal, mut model) = (Journal::new(hashing), Vec::new());
            for _ in 0..20 {
                let items: Vec<_> =
                    (0..random.usize(..5000)).map(|_| random.u64(..).to_le_bytes()).collect();
                let items: Vec<&[u8]> = items.iter().map(|item| &item[..]).collect();
                assert!(journal.append(&items, None));
                hashing.write(&items, &mut model);

                let from = random.u64(journal.start()..=journal.end());
                journal.trim(from);
                let (mut position, mut read) = (from, Vec::<u8>::new());
                while position < journal.end() {
                    let (hashes, next) = journal.read(position);
                    read.extend(hashes);
                    position = next;
                }
                assert!(read == model[from as usize * hashing.width().get()..]);
            }
            assert!(!journal.append(&[&[0; 8]], Some(Hashing::Narrow(4))));
        }
    }
}
