//! The stored form of a window filter, `BLwindow-`.
//!
//! ```text
//! fields:  f64 error | u64 seed | u64 capacity | u32 seconds | u64 latest generation
//!          | 5 × u8 layers in each generation up to it | list of layer
//! regions: one for each layer, oldest first
//! ```
//!
//! Generations are numbered from the Unix epoch, so a copy forgets at the same moments wherever and
//! whenever it is loaded.

use serde::{Deserialize, Serialize};

use super::{FAMILY, GENERATIONS, LATEST_TIME, MAX_LAYERS_PER_GENERATION, Window};
use crate::base::blocks::Blocks;
use crate::base::budget::{Budget, Refusal};
use crate::base::buffer::Buffer;
use crate::base::sizing::{self, MAX_WINDOW, require};
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Value};
use crate::filter::layers::codec::{LayerHeader, visit_blocks};
use crate::filter::layers::layer::{self, Layer};

const VERSION: u8 = 1;
/// What a filter counts for beside its layers. Replies show it, so it does not follow the struct.
const FIXED_BYTES: u64 = 64;

#[derive(Serialize, Deserialize)]
struct Header {
    error: f64,
    seed: u64,
    capacity: u64,
    seconds: u32,
    latest: u64,
    layer_counts: [u8; GENERATIONS],
}

impl Window {
    fn validate(&self) -> Result<(), &'static str> {
        sizing::validate_rate(self.error)?;
        sizing::validate_capacity(self.capacity, 0)?;
        let seconds = u64::from(self.seconds);
        require((1..=MAX_WINDOW).contains(&seconds), "the window is out of range")?;
        require(self.latest <= LATEST_TIME / self.quarter(), "the latest write is out of range")?;
        let counts = self.layer_counts.iter().map(|&n| usize::from(n));
        require(counts.sum::<usize>() == self.layers.len(), "the generations and layers disagree")?;
        let bounded = self.layer_counts.iter().all(|&n| n <= MAX_LAYERS_PER_GENERATION);
        require(bounded, "a generation has too many layers")?;
        self.layers.iter().try_for_each(Layer::validate)
    }
}

impl FilterType for Window {
    const NAME: &'static str = "BLwindow-";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, _) = Decoder::native(header, FAMILY.tag, VERSION)?;
        let Header { error, seed, capacity, seconds, latest, layer_counts } = fields.take()?;
        let most = GENERATIONS * usize::from(MAX_LAYERS_PER_GENERATION);
        let (layers, stamp) = (fields.list::<LayerHeader, Layer>(most)?.into(), Stamp::default());
        fields.finish()?;
        let filter = Self { error, seed, capacity, seconds, latest, layer_counts, layers, stamp };
        filter.validate()?;
        Ok(filter)
    }
}

impl Regions for Window {
    fn format(&self) -> Format {
        Format::V1
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let &Self { error, seed, capacity, seconds, latest, layer_counts, .. } = self;
        let mut out = Encoder::native(FAMILY.tag, VERSION)?;
        out.put(&Header { error, seed, capacity, seconds, latest, layer_counts })?;
        out.list(self.layers.iter().map(LayerHeader::from))?;
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        self.layers.get(index).map(|layer| &layer.bits)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        self.layers.get_mut(index).map(Layer::region_mut)
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    /// Generations are allocated when first written, but a filter that could never hold five of
    /// them is better refused now than a window later.
    fn allocate(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        let generation = layer::bytes(&[self.layer(0)?]);
        budget.allow(self.bytes() + GENERATIONS as u64 * generation, generation)
    }
}

impl Value for Window {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        FIXED_BYTES + layer::bytes(&self.layers)
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        visit_blocks(&mut self.layers, blocks);
    }
}
