//! The stored form of a window filter, `BLwindow-`.
//!
//! ```text
//! fields:  f64 error | u64 seed | u64 capacity | u32 seconds | u64 latest generation
//!          | in version 1: 5 × u8 layers in each generation up to it | list of layer
//! data:    in version 1, a region for each layer; in version 2, an elastic table for each generation
//! ```
//!
//! Both are stored oldest first. Generations are numbered from the Unix epoch, so a copy forgets at the
//! same moments wherever and whenever it is loaded.

use serde::{Deserialize, Serialize};

use super::layers::{Layers, MAX_LAYERS_PER_GENERATION};
use super::tables::{MIN_V2_RATE, Tables};
use super::{FAMILY, Frame, GENERATIONS, Generations, Timeline, Window};
use crate::base::blocks::Blocks;
use crate::base::budget::{Budget, Refusal, boxed};
use crate::base::buffer::Buffer;
use crate::base::sizing::{self, require};
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Value, visit_all_groups};
use crate::elastic::{Elastic, Precision};
use crate::filter::layers::codec::{LayerHeader, visit_blocks};
use crate::filter::layers::layer::{self, Layer};

const WITH_LAYERS: u8 = 1;
const WITH_TABLES: u8 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    error: f64,
    seed: u64,
    capacity: u64,
    seconds: u32,
    latest: u64,
}

fn decode_layers(fields: &mut Decoder, frame: &mut Frame) -> Result<Layers, DecodeError> {
    frame.layer_counts = fields.take()?;
    let most = GENERATIONS * usize::from(MAX_LAYERS_PER_GENERATION);
    let layers = fields.list::<LayerHeader, Layer>(most)?;
    let counts = frame.layer_counts.iter().map(|&count| usize::from(count));
    require(counts.sum::<usize>() == layers.len(), "the generations and layers disagree")?;
    let is_bounded = frame.layer_counts.iter().all(|&count| count <= MAX_LAYERS_PER_GENERATION);
    require(is_bounded, "a generation has too many layers")?;
    layers.iter().try_for_each(Layer::validate)?;
    Ok(Layers(layers.into()))
}

impl FilterType for Window {
    const NAME: &'static str = "BLwindow-";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, version) = Decoder::native(header, FAMILY.tag, WITH_TABLES)?;
        let Header { error, seed, capacity, seconds, latest } = fields.take()?;
        sizing::validate_rate(error)?;
        sizing::validate_capacity(capacity, 0)?;
        let mut frame =
            Frame::new(error, capacity, Timeline::from_fields(seconds.into(), latest)?, seed);
        let generations = if version == WITH_LAYERS {
            Generations::V1(decode_layers(&mut fields, &mut frame)?)
        } else {
            require(error >= MIN_V2_RATE, "the error rate is out of range")?;
            Generations::V2(boxed(Tables::default())?)
        };
        fields.finish()?;
        Ok(Self { frame, generations })
    }
}

impl Regions for Window {
    fn format(&self) -> Format {
        match self.generations {
            Generations::V1(_) => Format::V1,
            Generations::V2(_) => Format::V2,
        }
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let Frame { error, seed, capacity, timeline, layer_counts, .. } = self.frame;
        let version = match self.generations {
            Generations::V1(_) => WITH_LAYERS,
            Generations::V2(_) => WITH_TABLES,
        };
        let mut out = Encoder::native(FAMILY.tag, version)?;
        let (seconds, latest) = (timeline.seconds(), timeline.latest());
        out.put(&Header { error, seed, capacity, seconds, latest })?;
        if let Generations::V1(layers) = &self.generations {
            out.put(&layer_counts)?;
            out.list(layers.0.iter().map(LayerHeader::from))?;
        }
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        let Generations::V1(layers) = &self.generations else { return None };
        layers.0.get(index).map(|layer| &layer.bits)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        let Generations::V1(layers) = &mut self.generations else { return None };
        layers.0.get_mut(index).map(Layer::region_mut)
    }

    fn table(&self, index: usize) -> Option<(&Elastic, Precision)> {
        let Generations::V2(tables) = &self.generations else { return None };
        tables.0.get(index).map(|table| (table, self.frame.precision()))
    }

    fn table_mut(&mut self, index: usize) -> Result<&mut Elastic, Refusal> {
        match &mut self.generations {
            Generations::V1(_) => unreachable!("the filter has no elastic table"),
            Generations::V2(tables) => Ok(&mut tables.0[index]),
        }
    }

    fn stamp(&self) -> &Stamp {
        &self.frame.stamp
    }

    /// A generation takes memory only when it is written to. But a filter that could never hold five
    /// generations of the items that it expects is better refused now than a window later.
    fn allocate(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        let generation = match self.generations {
            Generations::V1(_) => layer::bytes(&[self.frame.layer(0)?]),
            Generations::V2(_) => self.frame.expected_table_bytes(),
        };
        let all = generation.saturating_mul(GENERATIONS as u64);
        budget.allow(all.saturating_add(self.bytes()), generation)
    }
}

impl Value for Window {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        match &self.generations {
            Generations::V1(layers) => layers.bytes(),
            Generations::V2(tables) => tables.bytes(),
        }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        visit_all_groups(self, blocks);
    }

    fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        match &mut self.generations {
            Generations::V1(layers) => {
                visit_blocks(&mut layers.0, blocks);
                false
            }
            Generations::V2(tables) => {
                if group == 0 {
                    blocks.boxed(tables);
                }
                let tables = tables.0.iter_mut();
                tables.fold(false, |has_more, table| {
                    has_more | table.visit_block_group(group, blocks)
                })
            }
        }
    }
}
