//! The stored form of a native Bloom filter, `BLbloom--`.
//!
//! ```text
//! fields:   chain | u8 1 during a rebuild, else 0 | [previous]
//! chain:    f64 error | u16 expansion (0: fixed) | u64 seed | list of layer
//! previous: u32 0 (the key was missing)
//!           u32 1 (it has been reset since)
//!           u32 2 | chain
//!           u32 3 | u32 flags | u32 expansion | list of RedisBloom's layer headers
//!           u32 4 (the key was missing, and stands in for a list that is being loaded)
//! regions:  one for each layer, oldest first, a rebuild's old contents before the new
//! ```
//!
//! The old contents come first so that growth only ever appends to a dump in progress. The rate and
//! the expansion are stored because they size the next layer; the rate also chooses the hash.

use serde::{Deserialize, Serialize};

use super::{Bloom, Chain, Previous};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed};
use crate::base::buffer::Buffer;
use crate::base::sizing::{MAX_LAYERS, require};
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value};
use crate::filter::bloom::classic::ClassicBloom;
use crate::filter::bloom::layered::FAMILY;
use crate::filter::layers::codec::{LayerHeader, visit_blocks};
use crate::filter::layers::layer::{self, Layer};

const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct ChainHeader {
    error: f64,
    expansion: u16,
    seed: u64,
}

#[derive(Serialize, Deserialize)]
enum PreviousHeader {
    Missing,
    Cleared,
    Native,
    Classic,
    Placeholder,
}

impl Chain {
    pub(in crate::filter::bloom) fn encode(&self, out: &mut Encoder) -> Result<(), Refusal> {
        out.put(&ChainHeader { error: self.error, expansion: self.expansion, seed: self.seed })?;
        out.list(self.layers.iter().map(LayerHeader::from))
    }

    pub(in crate::filter::bloom) fn decode(fields: &mut Decoder) -> Result<Self, DecodeError> {
        let ChainHeader { error, expansion, seed } = fields.take()?;
        let layers = fields.list::<LayerHeader, Layer>(MAX_LAYERS)?.into();
        let chain = Self { error, expansion, seed, layers, stamp: Stamp::default() };
        chain.validate()?;
        Ok(chain)
    }
}

impl Bloom {
    fn old_regions(&self) -> usize {
        match self.previous.as_deref() {
            Some(Previous::Native(old)) => old.layers.len(),
            Some(Previous::Classic(old)) => old.layers.len(),
            _ => 0,
        }
    }
}

impl FilterType for Bloom {
    const NAME: &'static str = "BLbloom--";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, _) = Decoder::native(header, FAMILY.tag, VERSION)?;
        let chain = Chain::decode(&mut fields)?;
        let previous = match fields.take()? {
            None => None,
            Some(PreviousHeader::Missing) => Some(Previous::Missing),
            Some(PreviousHeader::Placeholder) => Some(Previous::Placeholder),
            Some(PreviousHeader::Cleared) => Some(Previous::Cleared),
            Some(PreviousHeader::Native) => Some(Previous::Native(Chain::decode(&mut fields)?)),
            Some(PreviousHeader::Classic) => {
                Some(Previous::Classic(ClassicBloom::decode_nested(&mut fields)?))
            }
        };
        fields.finish()?;
        require(chain.expansion > 0 || previous.is_none(), "a rebuild's filter does not grow")?;
        Ok(Self { chain, previous: previous.map(boxed).transpose()? })
    }
}

impl Regions for Bloom {
    fn format(&self) -> Format {
        Format::V1
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let mut out = Encoder::native(FAMILY.tag, VERSION)?;
        self.chain.encode(&mut out)?;
        match self.previous.as_deref() {
            None => out.put(&None::<PreviousHeader>)?,
            Some(Previous::Missing) => out.put(&Some(PreviousHeader::Missing))?,
            Some(Previous::Placeholder) => out.put(&Some(PreviousHeader::Placeholder))?,
            Some(Previous::Cleared) => out.put(&Some(PreviousHeader::Cleared))?,
            Some(Previous::Native(old)) => {
                out.put(&Some(PreviousHeader::Native))?;
                old.encode(&mut out)?;
            }
            Some(Previous::Classic(old)) => {
                out.put(&Some(PreviousHeader::Classic))?;
                old.encode_nested(&mut out)?;
            }
        }
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        let own = index.checked_sub(self.old_regions());
        match (own, self.previous.as_deref()) {
            (None, Some(Previous::Native(old))) => Some(&old.layers[index].bits),
            (None, Some(Previous::Classic(old))) => old.region(index),
            _ => self.chain.layers.get(own?).map(|layer| &layer.bits),
        }
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        let own = index.checked_sub(self.old_regions());
        match (own, self.previous.as_deref_mut()) {
            (None, Some(Previous::Native(old))) => Some(old.layers[index].region_mut()),
            (None, Some(Previous::Classic(old))) => old.region_mut(index),
            _ => self.chain.layers.get_mut(own?).map(Layer::region_mut),
        }
    }

    fn stamp(&self) -> &Stamp {
        &self.chain.stamp
    }
}

impl Value for Bloom {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        let beside = Self::bytes_beside_layers(self.previous.as_deref());
        beside.saturating_add(layer::bytes(&self.chain.layers))
    }

    fn gauges(&self) -> Gauges {
        Gauges { bytes: self.bytes(), is_rebuilding: self.is_rebuilding(), ..self.chain.gauges() }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        visit_blocks(&mut self.chain.layers, blocks);
        if let Some(previous) = &mut self.previous {
            blocks.boxed(previous);
            match &mut **previous {
                Previous::Native(old) => visit_blocks(&mut old.layers, blocks),
                Previous::Classic(old) => old.visit_blocks(blocks),
                Previous::Missing | Previous::Placeholder | Previous::Cleared => {}
            }
        }
    }
}
