//! The elastic table: a set of fingerprints that grows a page at a time.
//!
//! Its bits per item and the cost of a lookup do not depend on how far it has grown. It works on
//! 64-bit hashes, and its contents depend only on the order of the adds. `docs/format.md` gives its
//! bytes, and `docs/sizing.md` the argument for its error rate.
//!
//! A hash is first turned into a *key*. The table stores a prefix of each key, called an *entry*,
//! and a key tests positive if it starts with any entry. The leading bits of an entry choose its
//! page, the next eight its *quotient* within the page, and only the rest, the *fingerprint*, is
//! written down. When a page splits, each of its fingerprints gives up one bit to choose a half. An
//! entry that has none left goes to both halves. New entries always start at full length. This is
//! the idea of InfiniFilter and the Aleph filter (arXiv 2404.04703), whose tables double all at
//! once.
//!
//! | File | Job |
//! |---|---|
//! | `precision.rs` | How long fingerprints are, and the error rate that follows |
//! | `bits.rs`, `run.rs`, `page.rs`, `recode.rs` | One page: searching it, adding to it, and splitting it |
//! | `small.rs` | The forms of a table of up to 128 items |
//! | `large_page.rs`, `directory.rs`, `large.rs`, `overflow.rs` | A table of many pages |
//! | `batch.rs` | Prefetching for batches |
//! | `whole.rs` | The union of small tables, and the size that a table will have |
//! | `codec.rs`, `loader.rs` | Writing a table in pieces, and reading them |

mod batch;
mod bits;
mod codec;
mod directory;
mod large;
mod large_page;
mod loader;
mod overflow;
mod page;
mod precision;
mod recode;
mod run;
mod small;
mod whole;

#[cfg(test)]
mod tests;

pub use codec::{END, Piece};
use large::Large;
pub use loader::{LoadError, Loader};
pub use precision::{MAX_SMALL_ITEMS, MIN_RATE, Precision};
use small::{Small, Tiny};
pub use whole::UnionError;

use crate::base::blocks::Blocks;
use crate::base::budget::{Budget, Refusal, boxed};
use crate::base::cpu::{Cpu, accelerated};
use crate::base::hash::reduce;

/// An elastic table. It takes three words, and allocates nothing for its first five items.
///
/// The owner keeps the [`Precision`], so that many small tables can share one. It must pass the same
/// value to every call.
pub struct Elastic(Form);

enum Form {
    Tiny(Tiny),
    Small(Small),
    Large(Box<Large>),
}

impl Default for Elastic {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// What an add needs to know in case the table has to grow.
#[derive(Clone, Copy)]
pub struct Growth<'a> {
    pub precision: Precision,
    pub budget: &'a dyn Budget,
    /// The size of everything else in the value that owns the table.
    pub other_bytes: u64,
}

impl Growth<'_> {
    /// Asks whether a table of `bytes` may take `extra` more.
    fn allow(&self, bytes: u64, extra: u64) -> Result<(), Refusal> {
        self.budget.allow(self.other_bytes.saturating_add(bytes + extra), extra)
    }
}

/// Turns a hash into a key.
///
/// The multiplication spreads hashes that arrive sorted. The curve after it makes low keys twice as
/// dense as high ones, as in spiral hashing. Pages split from low keys to high, so at any moment
/// they are spread evenly between half full and full. Otherwise all pages would pass through the
/// allocator's size classes together, and leave half-empty slabs behind.
#[inline(always)]
fn key_of(hash: u64) -> u64 {
    let even = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    even - reduce(even, !even) / 3
}

impl Elastic {
    pub const EMPTY: Self = Self(Form::Tiny(Tiny::EMPTY));

    /// Returns whether the item with this hash tests positive.
    #[inline]
    pub fn contains(&self, hash: u64) -> bool {
        accelerated(
            #[inline(always)]
            |cpu| self.contains_with(hash, cpu),
        )
    }

    /// The same as [`Self::contains`], for a caller that is already inside [`accelerated`].
    #[inline(always)]
    pub fn contains_with(&self, hash: u64, cpu: Cpu) -> bool {
        let key = key_of(hash);
        match &self.0 {
            Form::Tiny(tiny) => tiny.contains(key),
            Form::Small(small) => small.contains(key, cpu),
            Form::Large(large) => large.contains(key, cpu),
        }
    }

    /// Adds the item with this hash unless it tests positive, and returns whether it was added. A
    /// refusal changes nothing.
    #[inline]
    pub fn add(&mut self, hash: u64, growth: &Growth) -> Result<bool, Refusal> {
        accelerated(
            #[inline(always)]
            |cpu| match &mut self.0 {
                Form::Large(large) => large.add(key_of(hash), growth, cpu),
                _ => self.add_while_small(key_of(hash), growth, cpu),
            },
        )
    }

    #[inline(always)]
    fn add_while_small(&mut self, key: u64, growth: &Growth, cpu: Cpu) -> Result<bool, Refusal> {
        match &mut self.0 {
            Form::Tiny(tiny) if tiny.contains(key) => return Ok(false),
            Form::Tiny(tiny) if tiny.has_room(growth.precision) => tiny.add(key, growth.precision),
            Form::Small(small) if small.has_room => return small.add(key, growth, cpu),
            Form::Small(small) if small.contains(key, cpu) => return Ok(false),
            _ => self.0 = self.next_form(key, growth, cpu)?,
        }
        Ok(true)
    }

    /// Returns a copy of the table in its next larger form, with `key` added.
    #[cold]
    fn next_form(&self, key: u64, growth: &Growth, cpu: Cpu) -> Result<Form, Refusal> {
        match &self.0 {
            Form::Tiny(tiny) => {
                let mut small = Small::of_entries(tiny.entries(), growth.precision)?;
                growth.allow(0, small.bytes())?;
                small.add(key, growth, cpu)?;
                Ok(Form::Small(small))
            }
            Form::Small(small) => {
                let mut large = boxed(Large::from_small(small, growth.precision)?)?;
                growth.allow(small.bytes(), large.bytes() - small.bytes())?;
                large.add(key, growth, cpu)?;
                Ok(Form::Large(large))
            }
            Form::Large(_) => unreachable!("a large table grows by itself"),
        }
    }

    /// Returns how many adds have stored something.
    #[inline]
    pub fn items(&self) -> u64 {
        match &self.0 {
            Form::Tiny(tiny) => tiny.entries().len() as u64,
            Form::Small(small) => small.page().count as u64,
            Form::Large(large) => large.items,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Form::Tiny(tiny) if tiny.is_empty())
    }

    /// Returns how many items the table holds before it next grows. It is never below
    /// [`Self::items`].
    #[inline]
    pub fn capacity(&self) -> u64 {
        match &self.0 {
            Form::Large(large) => large.items.max(large.entries_before_split()),
            // A new key has always reported a capacity of 100, and clients show that.
            _ if self.items() <= 100 => 100,
            _ => MAX_SMALL_ITEMS as u64,
        }
    }

    /// Returns the size of the table's heap blocks, in constant time. Equal tables have equal sizes.
    #[inline]
    pub fn bytes(&self) -> u64 {
        match &self.0 {
            Form::Tiny(_) => 0,
            Form::Small(small) => small.bytes(),
            Form::Large(large) => large.bytes(),
        }
    }

    /// Returns the expected false-positive rate.
    pub fn error_now(&self, precision: Precision) -> f64 {
        precision.error_at(self.items())
    }

    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(Self(match &self.0 {
            Form::Tiny(tiny) => Form::Tiny(*tiny),
            Form::Small(small) => Form::Small(small.try_clone()?),
            Form::Large(large) => Form::Large(boxed(large.try_clone()?)?),
        }))
    }

    /// Shows one group of the table's heap blocks, and returns whether another follows. A group has
    /// about two thousand blocks at most, so that a large table can be defragmented in short steps.
    pub fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        match (&mut self.0, group.checked_sub(1)) {
            (Form::Small(small), None) => small.visit_blocks(blocks),
            (Form::Large(large), None) => {
                blocks.boxed(large);
                large.overflow.visit_blocks(blocks);
                large.directory.visit_root(blocks);
            }
            (Form::Large(large), Some(segment)) => large.directory.visit_segment(segment, blocks),
            _ => {}
        }
        matches!(&self.0, Form::Large(large) if group < large.directory.segments())
    }
}
