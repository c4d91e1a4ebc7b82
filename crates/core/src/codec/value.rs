//! What a key holds. These two traits are all that a type needs to be saved, copied and measured.

use std::any::Any;

use super::error::DecodeError;
use super::fields::{Reader, Writer};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;

/// The types that share a prefix of commands.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// Unique, and below [`Self::MAX_COUNT`]. Native headers store it.
    pub tag: u8,
    pub prefix: &'static str,
    /// As in keyspace events and `INFO`.
    pub name: &'static str,
}

impl Family {
    pub const MAX_COUNT: usize = 16;
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.tag == other.tag
    }
}

/// What `INFO` adds up over all keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauges {
    pub bytes: u64,
    pub items: u64,
    pub layers: u64,
    pub capacity: u64,
    /// It cannot grow, and is at its capacity.
    pub is_full: bool,
    pub is_rebuilding: bool,
}

pub trait Value: Any + Send + Sync {
    fn family(&self) -> Family;

    /// The size before the allocator's rounding, in time that does not grow with it.
    fn bytes(&self) -> u64;

    /// Taken before and after every write, so it must be as quick as [`Self::bytes`].
    fn gauges(&self) -> Gauges {
        Gauges { bytes: self.bytes(), ..Gauges::default() }
    }

    /// Writes the fields that [`Stored::load`] reads. Digests are taken of the same.
    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal>;

    /// Shows every heap block that the value owns, and changes nothing else.
    fn visit_blocks(&mut self, blocks: &mut Blocks);

    /// Shows one group of those blocks, and returns whether another follows. A value that can have very
    /// many blocks splits them into groups, so that it can be defragmented in short steps. The value may
    /// have changed since the last group, or be another one.
    fn visit_block_group(&mut self, _group: usize, blocks: &mut Blocks) -> bool {
        self.visit_blocks(blocks);
        false
    }
}

/// Implements [`Value::visit_blocks`] for a value that has its own [`Value::visit_block_group`].
pub fn visit_all_groups(value: &mut dyn Value, blocks: &mut Blocks) {
    let mut group = 0;
    while value.visit_block_group(group, blocks) {
        group += 1;
    }
}

pub trait Stored: Value + Sized {
    /// Nine characters, as `TYPE` shows them.
    const TYPE_NAME: &'static str;
    /// The encoding version that [`Value::save`] writes.
    const ENCODING: u32;

    /// Applies no configured limit: it cannot tell a user's `RESTORE` from a primary's, and a
    /// refusal would lose the key. It validates the structure, and allocates only as data arrives.
    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError>;

    fn duplicate(&self) -> Result<Self, DecodeError>;
}

impl dyn Value {
    pub fn is<V: Value>(&self) -> bool {
        (self as &dyn Any).is::<V>()
    }

    pub fn downcast<V: Value>(&self) -> Option<&V> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<V: Value>(&mut self) -> Option<&mut V> {
        (self as &mut dyn Any).downcast_mut()
    }
}
