//! `TopK-TYPE`, RedisBloom's type, at encoding 0.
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
//! loading ignores the length, the address and the padding. So the address is written as 0, a name
//! is written whole even if it has NULs, and the first entry's padding has room for the one thing
//! that RedisBloom does not store: the seed of the next random draws, without which a replica would
//! part from its primary. Any value will do there, and it stays 0 until something is left to chance.

use super::decay::Decay;
use super::heap::{Heap, Listing};
use super::{Cell, FAMILY, Shape, TopK};
use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer, narrow};
use crate::codec::value::{Family, Stored, Value};

type StoredEntry = [[u8; 4]; 6];
const FINGERPRINT: usize = 0;
const COUNT: usize = 4;
const PADDING: usize = 5;

impl Value for TopK {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        Self::bytes_without_names(self.table.len(), self.heap.k()) + self.heap.name_bytes()
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        let mut entries: Box<[StoredEntry]> = budget::collected(self.heap.listings().map(|it| {
            [it.fingerprint, it.name.len() as u32, 0, 0, it.count, 0].map(u32::to_le_bytes)
        }))?;
        entries[0][PADDING] = self.gambles.to_le_bytes();
        let longest = self.heap.listings().map(|it| it.name.len()).max().unwrap_or(0);
        let mut terminated = budget::list(longest + 1)?;

        let Shape { k, width, depth, decay } = self.shape();
        [k, width, depth].into_iter().for_each(|number| out.unsigned(number.into()));
        out.double(decay);
        out.string(&self.table);
        out.string(entries.as_flattened().as_flattened());
        for listing in self.heap.listings() {
            terminated.clear();
            terminated.extend_from_slice(listing.name);
            terminated.push(0);
            out.string(&terminated);
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.slice(&mut self.table);
        self.decay.visit_blocks(blocks);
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
        let shape = Shape {
            k: narrow(input.read_unsigned()?)?,
            width: narrow(input.read_unsigned()?)?,
            depth: narrow(input.read_unsigned()?)?,
            decay: input.read_double()?,
        };
        if !Shape::is_valid_decay(shape.decay) {
            return Err("the decay is out of range".into());
        }
        let table = input.read_string()?;
        let grid = shape.grid().filter(|grid| grid.bytes(Cell::BYTES) == table.len() as u64);
        let grid = grid.ok_or("the cells do not match the width and depth")?;

        let entries = input.read_string()?;
        let entries = bytemuck::try_cast_slice::<_, StoredEntry>(&entries).unwrap_or_default();
        if entries.is_empty() || entries.len() != shape.k as usize {
            return Err("the heap does not match k".into());
        }
        let heap = Heap::of(entries.iter().map(|entry| {
            let mut name = input.read_string()?.into_vec();
            name.pop().ok_or("a name has no end")?;
            let [fingerprint, count] = [FINGERPRINT, COUNT].map(|it| u32::from_le_bytes(entry[it]));
            Ok::<_, DecodeError>(Listing { fingerprint, name, count })
        }))?;
        let gambles = u32::from_le_bytes(entries[0][PADDING]);
        Ok(Self { grid, table, heap, decay: Decay::new(shape.decay)?, gambles, name_allowance: 0 })
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let copied = |bytes: &[u8]| budget::collected(bytes.iter().copied());
        let heap = Heap::of(self.heap.listings().map(|Listing { fingerprint, name, count }| {
            copied(name).map(|name| Listing { fingerprint, name: name.into_vec(), count })
        }))?;
        let decay = Decay::new(self.decay.base())?;
        Ok(Self { table: copied(&self.table)?, heap, decay, ..*self })
    }
}
