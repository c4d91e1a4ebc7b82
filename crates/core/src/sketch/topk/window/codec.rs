//! The stored form of a windowed top-k: the type `BLwtopk--`, at encoding 1.
//!
//! ```text
//! unsigned window in seconds, unsigned latest slice
//! unsigned k, unsigned width, unsigned depth, double decay, unsigned seed of the next draws
//! the list, then the contenders
//! 21 slices, oldest first, each either unsigned 0, or:
//!     unsigned 1, unsigned ranked adds, string cells, the leaders
//! ```
//!
//! Cells and heaps are stored as in a plain top-k. The list has k entries, and other heaps 2k + 8.

use super::ranking::{Ranking, candidates_for};
use super::slice::Slice;
use super::{WindowedTopK, bytes_of};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer, narrow};
use crate::codec::value::{Family, Stored, Value};
use crate::sketch::MAX_DEPTH;
use crate::sketch::topk::FAMILY;
use crate::sketch::topk::codec::{load_heap, load_shape, load_table, save_heap, save_shape};
use crate::sketch::topk::keeper::Keeper;
use crate::sketch::window::{self, SLICES, load_timeline, save_timeline};

impl Value for WindowedTopK {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        self.total_bytes()
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        save_timeline(self.timeline, out);
        save_shape(self.shape(), out);
        out.unsigned(self.keeper.gambles.into());
        save_heap(&self.ranking.list, 0, out)?;
        save_heap(&self.ranking.contenders, 0, out)?;
        for slice in &self.slices {
            out.unsigned(slice.is_some().into());
            if let Some(Slice { table, leaders, ranked_adds }) = slice {
                out.unsigned(*ranked_adds);
                out.string(table);
                save_heap(leaders, 0, out)?;
            }
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.keeper.decay.visit_blocks(blocks);
        self.ranking.list.visit_blocks(blocks);
        self.ranking.contenders.visit_blocks(blocks);
        self.renewed_list.iter_mut().for_each(|(_, list)| list.visit_blocks(blocks));
        self.spares.iter_mut().for_each(|spare| blocks.list(spare));
        for slice in self.slices.iter_mut().flatten() {
            slice.table.visit_blocks(blocks);
            slice.leaders.visit_blocks(blocks);
        }
    }
}

impl Stored for WindowedTopK {
    const TYPE_NAME: &'static str = "BLwtopk--";
    const ENCODING: u32 = window::ENCODING;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        let (timeline, shape) = (load_timeline(encoding, input)?, load_shape(input)?);
        // Without slices, a few bytes could claim a depth at which every command takes seconds.
        if u64::from(shape.depth) > MAX_DEPTH {
            return Err("the depth is out of range".into());
        }
        let keeper = Keeper::new(shape, narrow(input.read_unsigned()?)?)?;
        let candidates = candidates_for(shape.k);
        let (list, contenders) = (load_heap(shape.k, input)?.0, load_heap(candidates, input)?.0);
        let mut slices: [Option<Slice>; SLICES] = Default::default();
        for slice in &mut slices {
            *slice = match input.read_unsigned()? {
                0 => None,
                1 => Some(Slice {
                    ranked_adds: input.read_unsigned()?,
                    table: load_table(shape, input)?,
                    leaders: load_heap(candidates, input)?.0,
                }),
                _ => return Err("a slice is neither present nor absent".into()),
            };
        }
        Ok(Self {
            timeline,
            keeper,
            closed_bytes: bytes_of(&slices[..SLICES - 1]),
            slices,
            ranking: Ranking { list, contenders },
            renewed_list: None,
            spares: Default::default(),
            allowed_bytes: 0,
        })
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let mut slices: [Option<Slice>; SLICES] = Default::default();
        for (copy, slice) in slices.iter_mut().zip(&self.slices) {
            *copy = slice.as_ref().map(Slice::try_clone).transpose()?;
        }
        let (keeper, ranking) = (self.keeper.try_clone()?, self.ranking.try_clone()?);
        let (renewed_list, spares) = Default::default();
        Ok(Self { keeper, slices, ranking, renewed_list, spares, ..*self })
    }
}
