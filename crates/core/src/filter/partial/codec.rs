//! The stored form of an unfinished load, `BLloading`.
//!
//! In an RDB file it is its family's tag, the first chunk as it was sent, the number of bytes that
//! the regions have received, and those bytes as strings of at most 64 KiB. If the filter has
//! elastic tables, their pieces so far follow as strings, and then an empty string.

use super::Partial;
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::base::buffer::SEGMENT;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer};
use crate::codec::regions::{NATIVE_ENCODING, check_fit};
use crate::codec::value::{Family, Stored, Value, visit_all_groups};
use crate::filter::catalog;

impl Value for Partial {
    fn family(&self) -> Family {
        self.family
    }

    fn bytes(&self) -> u64 {
        self.received + self.table_bytes()
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        out.unsigned(self.family.tag.into());
        out.string(&self.first_chunk);
        out.unsigned(self.received);
        self.pieces().for_each(|piece| out.string(piece));
        if !self.tables.is_empty() {
            for (_, piece) in self.table_pieces(SEGMENT) {
                out.string(&piece?.bytes);
            }
            out.string(&[]);
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        visit_all_groups(self, blocks);
    }

    fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        if group == 0 {
            if let Some(skeleton) = &mut self.skeleton {
                skeleton.visit_blocks(blocks);
                blocks.pinned_box(skeleton);
            }
            blocks.slice(&mut self.first_chunk);
            blocks.list(&mut self.regions);
            blocks.list(&mut self.tables);
            self.regions.iter_mut().for_each(|region| region.visit_blocks(blocks));
        }
        let tables = self.tables.iter_mut();
        tables.fold(false, |has_more, table| has_more | table.visit_block_group(group, blocks))
    }
}

impl Stored for Partial {
    const TYPE_NAME: &'static str = "BLloading";
    const ENCODING: u32 = NATIVE_ENCODING;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        const WRONG_LENGTH: &str = "the length of an unfinished load is wrong";
        if encoding != Self::ENCODING {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        let family = catalog::family_tagged(input.read_unsigned()?).ok_or("unknown family")?;
        let mut partial = Self::begin(family, &input.read_string()?)?;
        let received = input.read_unsigned()?;
        while partial.received < received {
            let piece = input.read_string()?;
            check_fit(partial.regions.get(partial.current).ok_or(WRONG_LENGTH)?, piece.len())?;
            partial.append(&piece)?;
        }
        while !partial.tables.is_empty()
            && let piece @ [_, ..] = &*input.read_string()?
        {
            if partial.current < partial.regions.len() {
                return Err(WRONG_LENGTH.into());
            }
            partial.append_to_table(piece)?;
        }
        if partial.received != received || partial.is_complete() {
            return Err(WRONG_LENGTH.into());
        }
        Ok(partial)
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let mut copy = Self::begin(self.family, &self.first_chunk)?;
        self.pieces().try_for_each(|piece| copy.append(piece))?;
        for (_, piece) in self.table_pieces(SEGMENT) {
            copy.append_to_table(&piece?.bytes)?;
        }
        Ok(copy)
    }
}
