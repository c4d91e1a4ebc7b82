//! The native cuckoo filter: tables that share an error rate and stay safe to delete from.
//!
//! Deleting X may take the fingerprint of another item Y that matches it. That is harmless only if
//! X's own fingerprint, left behind, matches Y in turn. So a match in a newer table must imply a
//! match in every older one, and deletes go newest first. The implication holds because
//! - each table's bucket count is a multiple of the one before, and buckets are true remainders;
//! - each table's fingerprints extend those of the one before;
//! - the partner bucket depends only on bits that all tables store.

mod codec;
mod slots;
mod table;

use slots::SLOTS;
use table::{Homes, Mark, SEARCH_LIMIT, Table};

use super::tabled::{Report, Tabled};
use crate::base::budget::{Budget, Refusal, Refused, collected, total};
use crate::base::buffer::Extent;
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::Hasher;
use crate::base::pipeline::{Items, Lookup};
use crate::base::sizing::{self, Growth};
use crate::codec::regions::allocate_more;
use crate::codec::stamp::Stamp;
use crate::codec::value::{Gauges, Value};
use crate::filter::copies::{self, Copies};
use crate::filter::stack::{either, keep_first};
use crate::filter::traits::{AddOptions, Insert, Outcome, Query, Remove, Stats};

/// Copies of an item share two buckets, so without a limit repeats would force table after table.
pub const MAX_COPIES: u64 = 4;
/// The chance that look-alikes make a filter refuse any distinct item on the way to its capacity.
const NEGLIGIBLE: f64 = 1e-5;

pub struct Cuckoo {
    error: f64,
    /// 0 for a filter that does not grow.
    expansion: u16,
    seed: u64,
    deletes: u64,
    tables: Vec<Table>,
    stamp: Stamp,
}

impl Cuckoo {
    pub fn skeleton(error: f64, capacity: u64, expansion: u16, seed: u64) -> Result<Self, Refusal> {
        let error = sizing::clamp_rate(error);
        let first = Table::first(capacity, Growth { error, expansion }.error_of(0))?;
        let tables = collected([first].into_iter())?.into();
        Ok(Self { error, expansion, seed, deletes: 0, tables, stamp: Stamp::default() })
    }

    fn growth(&self) -> Growth {
        Growth { error: self.error, expansion: self.expansion }
    }

    #[inline(always)]
    fn stem_bits(&self) -> u8 {
        self.tables[0].stem_bits()
    }

    fn next_table(&self) -> Result<Table, Refusal> {
        let index = self.tables.len();
        let (factor, error) = (self.growth().factor(index)?, self.growth().error_of(index));
        self.tables[index - 1].next(factor, self.stem_bits(), error)
    }

    #[cold]
    fn grow(&mut self, budget: &dyn Budget) -> Result<&mut Table, Refusal> {
        let (index, mut next) = (self.tables.len(), self.next_table()?);
        next.slots.buffer = allocate_more(self, next.extent(), budget)?;
        self.tables.try_reserve_exact(1)?;
        self.tables.push(next);
        budget.note_growth();
        Ok(&mut self.tables[index])
    }

    /// Whether so many matches are too many to be other items that look alike. In a large filter
    /// with short fingerprints, four of those are bound to happen.
    ///
    /// A table with room is also judged by itself, since it is there that copies would pile up.
    #[cold]
    fn is_a_repeat(&self, mark: Mark, copies: u64, cpu: Cpu) -> bool {
        let rate = |table: &Table| table.rate(table.count, self.stem_bits());
        let is_unlikely = |copies: u64, rate: f64, lookups: u64| {
            let expected = (1..=copies).fold(lookups as f64, |it, nth| it * rate / nth as f64);
            copies >= MAX_COPIES && expected < NEGLIGIBLE
        };
        is_unlikely(copies, self.tables.iter().map(rate).sum(), self.gauges().capacity)
            || self.tables.iter().filter(|table| table.has_room()).any(|table| {
                let copies = table.copies(mark, table.homes(mark), cpu);
                is_unlikely(copies.into(), rate(table), table.capacity)
            })
    }

    fn items(&self) -> u64 {
        total(self.tables.iter().map(|table| table.count))
    }
}

/// An item's mark, and its buckets in the one table that every filter has.
#[derive(Clone, Copy, Default)]
pub struct Item {
    mark: Mark,
    first_homes: Homes,
}

impl Lookup for Cuckoo {
    type Hashed = Item;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Item {
        let mark = Mark::of(Hasher::new(self.seed, self.error).hash(item), self.stem_bits());
        Item { mark, first_homes: self.tables[0].homes(mark) }
    }

    #[inline(always)]
    fn prefetch(&self, item: Item) {
        self.tables[0].prefetch(item.first_homes, Cache::Second);
        for table in &self.tables[1..] {
            table.prefetch(table.homes(item.mark), Cache::Second);
        }
    }

    #[inline(always)]
    fn promote(&self, item: Item, _: Cpu) {
        self.tables[0].prefetch(item.first_homes, Cache::First);
    }
}

impl Copies for Cuckoo {
    #[inline(always)]
    fn copies(&self, item: Item, cpu: Cpu) -> u64 {
        let mut copies = self.tables[0].copies(item.mark, item.first_homes, cpu);
        for table in &self.tables[1..] {
            copies += table.copies(item.mark, table.homes(item.mark), cpu);
        }
        copies.into()
    }

    #[inline(always)]
    fn insert(&mut self, item: Item, how: &AddOptions, cpu: Cpu) -> Result<Outcome, Refusal> {
        let (mark, copies) = (item.mark, self.copies(item, cpu));
        if how.only_new && copies > 0 {
            return Ok(Outcome::Present);
        } else if copies >= MAX_COPIES && self.is_a_repeat(mark, copies, cpu) {
            return Err(Refusal::TooManyCopies);
        }
        let stored = Outcome::stored(copies > 0);
        // Any table with room will do, or churn would keep adding tables. Oldest first lets the
        // newest drain.
        let (first, later) = self.tables.split_first_mut().expect("a table");
        if first.has_room() && first.place(mark, item.first_homes, cpu) {
            return Ok(stored);
        }
        for table in later {
            if table.has_room() && table.place(mark, table.homes(mark), cpu) {
                return Ok(stored);
            }
        }
        let stem_bits = self.stem_bits();
        let fill =
            |table: &&mut Table| (u128::from(table.count) << 32) / u128::from(table.capacity);
        let emptiest = match &mut self.tables[..] {
            [only] => only,
            tables => tables.iter_mut().min_by_key(fill).expect("a table"),
        };
        if !(emptiest.has_room() && emptiest.displace(mark, stem_bits, cpu)) {
            let newest = self.grow(how.budget)?;
            newest.place(mark, newest.homes(mark), cpu);
        }
        self.stamp.note_move();
        Ok(stored)
    }

    #[inline(always)]
    fn delete(&mut self, item: Item, cpu: Cpu) -> bool {
        for table in self.tables.iter_mut().rev() {
            if table.delete(item.mark, table.homes(item.mark), cpu) {
                self.deletes = self.deletes.saturating_add(1);
                self.stamp.note_move();
                return true;
            }
        }
        false
    }
}

impl Query for Cuckoo {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        copies::test(self, items, found);
    }

    fn stats(&self, _now: u64) -> Stats {
        let rates = self.tables.iter().map(|table| table.rate(table.count, self.stem_bits()));
        Stats {
            capacity: total(self.tables.iter().map(|table| table.capacity)),
            items: self.items(),
            layers: self.tables.len(),
            error_target: self.error,
            error_now: either(rates),
            details: vec![("expansion", self.expansion.into()), ("seed", self.seed)],
        }
    }
}

impl Insert for Cuckoo {
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused> {
        copies::add(self, items, how, outcomes)
    }

    fn next_region(&self, new_items: u64, _now: u64) -> Option<Extent> {
        let Gauges { items, capacity, .. } = self.gauges();
        Some(
            (items.saturating_add(new_items) > capacity).then(|| self.next_table())?.ok()?.extent(),
        )
    }

    fn recount(&mut self) -> bool {
        let with_room = self.tables.iter_mut().filter(|table| table.has_room());
        with_room.map(Table::recount).filter(|&changed| changed).count() > 0
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.tables, bytes);
        let first = &mut self.tables[0];
        first.slots.buffer.clear(std::mem::take(&mut first.count));
        self.deletes = 0;
        self.stamp.renew();
    }

    fn removal(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }
}

impl Tabled for Cuckoo {
    fn report(&self) -> Report {
        Report {
            buckets: self.tables[0].buckets(),
            tables: self.tables.len() as u64,
            items: self.items(),
            deletes: self.deletes,
            bucket_size: SLOTS as u64,
            expansion: self.expansion.into(),
            max_iterations: SEARCH_LIMIT as u64,
        }
    }

    /// Drops the newest tables if they are empty. Moving items down would take unbounded time.
    fn compact(&mut self) {
        let in_use = self.tables.iter().rposition(|table| !table.is_empty()).unwrap_or(0) + 1;
        self.tables.truncate(in_use);
        self.deletes = 0;
        self.stamp.note_move();
    }
}
