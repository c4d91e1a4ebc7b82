//! The stored form of a top-k: RedisBloom's type `TopK-TYPE`, at encoding 0.
//!
//! ```text
//! unsigned k, unsigned width, unsigned depth, double decay
//! string cells    row 0 first; each is u32 fingerprint, u32 count
//! string heap     k entries of 24 bytes:
//!                 u32 fingerprint, u32 name length, u64 address, u32 count, u32 padding
//! k strings       each entry's name, and a NUL
//! ```
//!
//! Numbers within strings are little-endian. RedisBloom saves its heap as it lies in memory, and on
//! loading ignores the length, the address and the padding. So the address is written as 0, and a
//! name is written whole even if it has NULs.
//!
//! The first entry's padding holds the one thing that RedisBloom does not store: the seed of the next
//! random draws, without which a replica would differ from its primary. Any value will do there, and
//! it stays 0 until something is left to chance.

use super::heap::{Heap, Listing};
use super::keeper::Keeper;
use super::{Cell, FAMILY, Shape, TopK};
use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer, narrow};
use crate::codec::value::{Family, Stored, Value};
use crate::sketch::array::Array;

/// A heap entry as six words, three of which are read.
type StoredEntry = [[u8; 4]; 6];
const FINGERPRINT: usize = 0;
const COUNT: usize = 4;
const PADDING: usize = 5;

impl Value for TopK {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        Self::FIXED_BYTES + self.table.len() as u64 + self.heap.bytes()
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        save_shape(self.shape(), out);
        out.string(&self.table);
        save_heap(&self.heap, self.keeper.gambles, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.table.visit_blocks(blocks);
        self.keeper.decay.visit_blocks(blocks);
        self.heap.visit_blocks(blocks);
    }
}

impl Stored for TopK {
    const TYPE_NAME: &'static str = "TopK-TYPE";
    const ENCODING: u32 = 0;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        if encoding > Self::ENCODING {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        let shape = load_shape(input)?;
        let (table, (heap, gambles)) = (load_table(shape, input)?, load_heap(shape.k, input)?);
        Ok(Self { keeper: Keeper::new(shape, gambles)?, table, heap, name_allowance: 0 })
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let table = self.table.try_clone()?;
        Ok(Self { keeper: self.keeper.try_clone()?, table, heap: self.heap.try_clone()?, ..*self })
    }
}

pub(super) fn save_shape(Shape { k, width, depth, decay }: Shape, out: &mut dyn Writer) {
    [k, width, depth].into_iter().for_each(|number| out.unsigned(number.into()));
    out.double(decay);
}

pub(super) fn load_shape(input: &mut dyn Reader) -> Result<Shape, DecodeError> {
    let shape = Shape {
        k: narrow(input.read_unsigned()?)?,
        width: narrow(input.read_unsigned()?)?,
        depth: narrow(input.read_unsigned()?)?,
        decay: input.read_double()?,
    };
    if !Shape::is_valid_decay(shape.decay) {
        Err("the decay is out of range".into())
    } else if shape.grid().is_none() {
        Err("the width or depth is out of range".into())
    } else {
        Ok(shape)
    }
}

pub(super) fn load_table(shape: Shape, input: &mut dyn Reader) -> Result<Array<u8>, DecodeError> {
    let table = input.read_string()?;
    match shape.grid().is_some_and(|grid| grid.bytes(Cell::BYTES) == table.len() as u64) {
        true => Ok(table.into()),
        false => Err("the cells do not match the width and depth".into()),
    }
}

/// Writes a heap's entries and names, with `padding` in the first entry.
pub(super) fn save_heap(heap: &Heap, padding: u32, out: &mut dyn Writer) -> Result<(), Refusal> {
    let mut entries: Box<[StoredEntry]> = budget::collected(heap.listings().map(|it| {
        [it.fingerprint, it.name.len() as u32, 0, 0, it.count, 0].map(u32::to_le_bytes)
    }))?;
    entries[0][PADDING] = padding.to_le_bytes();
    let longest = heap.listings().map(|it| it.name.len()).max().unwrap_or(0);
    let mut terminated = budget::list(longest + 1)?;
    out.string(entries.as_flattened().as_flattened());
    for listing in heap.listings() {
        terminated.clear();
        terminated.extend_from_slice(listing.name);
        terminated.push(0);
        out.string(&terminated);
    }
    Ok(())
}

/// Reads a heap of `k` entries. Also returns the padding of the first.
pub(super) fn load_heap(k: u32, input: &mut dyn Reader) -> Result<(Heap, u32), DecodeError> {
    let entries = input.read_string()?;
    let entries = bytemuck::try_cast_slice::<_, StoredEntry>(&entries).unwrap_or_default();
    if entries.is_empty() || entries.len() != k as usize {
        return Err("the heap does not match k".into());
    }
    let heap = Heap::of(entries.iter().map(|entry| {
        let mut name = input.read_string()?.into_vec();
        name.pop().ok_or("a name has no end")?;
        let [fingerprint, count] = [FINGERPRINT, COUNT].map(|it| u32::from_le_bytes(entry[it]));
        Ok::<_, DecodeError>(Listing { fingerprint, name, count })
    }))?;
    Ok((heap, u32::from_le_bytes(entries[0][PADDING])))
}
