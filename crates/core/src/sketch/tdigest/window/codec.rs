//! The stored form of a windowed t-digest: the type `BLwdigest`, at encoding 1.
//!
//! ```text
//! unsigned window in seconds, unsigned latest slice, unsigned compression
//! 21 slices, oldest first, each with the fields of a plain digest and its unmerged values
//! ```
//!
//! Nothing is folded for a save, so a loaded digest goes on exactly as the original does.

use super::{WindowedTDigest, empty_slice};
use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer};
use crate::codec::value::{Family, Stored, Value};
use crate::sketch::tdigest::{Compression, FAMILY, MAX_OBSERVATIONS, TDigest};
use crate::sketch::window::{self, load_timeline, save_timeline};

impl Value for WindowedTDigest {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        size_of::<Self>() as u64 + self.slices.iter().map(TDigest::node_bytes).sum::<u64>()
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        save_timeline(self.timeline, out);
        out.unsigned(self.compression.get());
        self.slices.iter().for_each(|slice| slice.save_unfolded(out));
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.slices.iter_mut().for_each(|slice| slice.visit_blocks(blocks));
    }
}

impl Stored for WindowedTDigest {
    const TYPE_NAME: &'static str = "BLwdigest";
    const ENCODING: u32 = window::ENCODING;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        let timeline = load_timeline(encoding, input)?;
        let compression =
            Compression::new(input.read_unsigned()?).ok_or("the compression is out of range")?;
        let mut digest = Self { timeline, ..Self::new(compression, timeline.seconds()) };
        let expected = empty_slice(compression).compression;
        for slice in &mut digest.slices {
            *slice = TDigest::load_with_unmerged(expected.capacity(), input)?;
            if slice.compression != expected {
                return Err("a slice has the wrong compression".into());
            }
        }
        if budget::total(digest.slices.iter().map(TDigest::observations)) > MAX_OBSERVATIONS {
            return Err("the slices have too many observations".into());
        }
        Ok(digest)
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let mut copy = Self::new(self.compression, self.timeline.seconds());
        for (copied, slice) in copy.slices.iter_mut().zip(&self.slices) {
            *copied = slice.try_clone()?;
        }
        Ok(Self { timeline: self.timeline, ..copy })
    }
}
