//! The stored form of a count-min sketch: RedisBloom's type `CMSk-TYPE`.
//!
//! ```text
//! encoding 0   unsigned width, unsigned depth, unsigned count, string cells [, unsigned cell size]
//! encoding 1   unsigned width, unsigned depth, unsigned count, unsigned cell size, string cells
//! ```
//!
//! The cells are little-endian, row 0 first. They are one string, so in memory they are one block,
//! which a load adopts without copying.
//!
//! Encoding 1 is that of Redis 8.12, and is only read. A type saves a single encoding, and only 0
//! is one that every RedisBloom loads. Its cells have four bytes. Any other size shows in the
//! string's length and is confirmed by the last field, at which RedisBloom's load fails cleanly.

use super::{CellSize, CountMin, FAMILY, MAX_COUNT, Shape};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer};
use crate::codec::value::{Family, Stored, Value};

/// The encoding that has the cell size before the cells.
const WITH_CELL_SIZE: u32 = 1;

impl Value for CountMin {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        self.shape.sketch_bytes()
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        out.unsigned(self.shape.width());
        out.unsigned(self.shape.depth());
        out.unsigned(self.count);
        out.string(&self.table);
        if self.shape.cell_size != CellSize::Four {
            out.unsigned(self.shape.cell_size as u64);
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.table.visit_blocks(blocks);
    }
}

impl Stored for CountMin {
    const TYPE_NAME: &'static str = "CMSk-TYPE";
    const ENCODING: u32 = 0;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        if encoding > WITH_CELL_SIZE {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        let (width, depth) = (input.read_unsigned()?, input.read_unsigned()?);
        // RedisBloom lets the count run on past 2^63.
        let count = MAX_COUNT.min(input.read_unsigned()?);
        let declared = (encoding == WITH_CELL_SIZE).then(|| input.read_unsigned()).transpose()?;
        let table = input.read_string()?;
        let shapes = CellSize::ALL.into_iter().filter_map(|size| Shape::new(width, depth, size));
        let shape = { shapes }
            .find(|shape| shape.table_bytes() == table.len() as u64)
            .ok_or("the cells do not match the width and depth")?;
        let declared = match declared {
            Some(bytes) => bytes,
            None if shape.cell_size == CellSize::Four => CellSize::Four as u64,
            None => input.read_unsigned()?,
        };
        if declared != shape.cell_size as u64 {
            return Err("the cells do not match the cell size".into());
        }
        let is_negative = |cell: &[u8; 8]| i64::from_le_bytes(*cell) < 0;
        if shape.cell_size == CellSize::Eight && table.as_chunks().0.iter().any(is_negative) {
            return Err("a cell is out of range".into());
        }
        Ok(Self { shape, count, table: table.into() })
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        Ok(Self { table: self.table.try_clone()?, ..*self })
    }
}
