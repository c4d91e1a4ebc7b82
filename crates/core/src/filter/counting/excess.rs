//! The excess table, which keeps how far past 15 a four-bit counter has gone.
//!
//! Few counters reach 15, so they are kept in sorted lists. Each segment of the filter has its own
//! list, which keeps an insertion short.

use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, list};
use crate::base::buffer::SEGMENT;

const COUNTERS_IN_A_LIST: u64 = 2 * SEGMENT as u64;
const ENTRY_BYTES: u64 = 8;

#[derive(Clone, Copy)]
struct Entry {
    /// The counter's number within the list's segment.
    counter: u32,
    excess: u32,
}

#[derive(Default)]
pub struct Excess {
    /// Each list with the number of its segment, in ascending order.
    lists: Vec<(u64, Vec<Entry>)>,
    len: u64,
}

impl Excess {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn bytes(&self) -> u64 {
        self.len * ENTRY_BYTES
    }

    pub fn bytes_of(entries: usize) -> u64 {
        entries as u64 * ENTRY_BYTES
    }

    /// Makes sure that [`Self::enter`] needs no memory for `entries` more counters in the segment of
    /// `counter`.
    pub fn reserve(&mut self, counter: u64, entries: usize) -> Result<(), Refusal> {
        let index = self.list_of(counter).or_else(|index| {
            self.lists.try_reserve(1)?;
            self.lists.insert(index, (counter / COUNTERS_IN_A_LIST, Vec::new()));
            Ok::<_, Refusal>(index)
        })?;
        Ok(self.lists[index].1.try_reserve(entries)?)
    }

    fn list_of(&self, counter: u64) -> Result<usize, usize> {
        self.lists.binary_search_by_key(&(counter / COUNTERS_IN_A_LIST), |list| list.0)
    }

    /// Returns the counter's list, and where its entry is or would be.
    fn search(&mut self, counter: u64) -> Option<(&mut Vec<Entry>, Result<usize, usize>)> {
        let index = self.list_of(counter).ok()?;
        let list = &mut self.lists[index].1;
        let within = (counter % COUNTERS_IN_A_LIST) as u32;
        let place = list.binary_search_by_key(&within, |entry| entry.counter);
        Some((list, place))
    }

    /// Lists a counter for which room has been reserved.
    pub fn enter(&mut self, counter: u64, excess: u32) {
        let entry = Entry { counter: (counter % COUNTERS_IN_A_LIST) as u32, excess };
        match self.search(counter).expect("reserved") {
            (list, Ok(place)) => list[place] = entry,
            (list, Err(place)) => {
                list.insert(place, entry);
                self.len += 1;
            }
        }
    }

    /// Adds one to a counter at 15. Returns false if it is not listed, and so is stuck.
    pub fn raise(&mut self, counter: u64) -> bool {
        let Some((list, Ok(place))) = self.search(counter) else { return false };
        match list[place].excess.checked_add(1) {
            Some(excess) => list[place].excess = excess,
            None => {
                list.remove(place);
                self.len -= 1;
            }
        }
        true
    }

    /// Takes one from a counter at 15. Returns true if that leaves it at 14.
    pub fn lower(&mut self, counter: u64) -> bool {
        let Some((list, Ok(place))) = self.search(counter) else { return false };
        if let Some(excess) = list[place].excess.checked_sub(1) {
            list[place].excess = excess;
            return false;
        }
        list.remove(place);
        self.len -= 1;
        if self.len == 0 {
            *self = Self::default();
        }
        true
    }

    /// Returns each counter and its excess, in order.
    pub fn entries(&self) -> Result<Vec<(u64, u32)>, Refusal> {
        let mut entries = list(self.len as usize)?;
        for (segment, list) in &self.lists {
            let first = segment * COUNTERS_IN_A_LIST;
            entries
                .extend(list.iter().map(|entry| (first + u64::from(entry.counter), entry.excess)));
        }
        Ok(entries)
    }

    pub fn total(&self) -> u64 {
        self.lists.iter().flat_map(|it| &it.1).map(|entry| u64::from(entry.excess)).sum()
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.lists);
        self.lists.iter_mut().for_each(|(_, list)| blocks.list(list));
    }
}
