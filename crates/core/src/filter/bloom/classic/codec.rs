//! RedisBloom's stored forms of a Bloom filter, `MBbloom--`, kept exactly so that data moves both
//! ways.
//!
//! ```text
//! dump header: u64 count | u32 layers | u32 flags | u32 expansion | a layer header for each
//! layer header: u64 bytes | u64 bits | u64 count | f64 error | f64 bits per item | u32 hashes
//!               | u64 capacity | u8 log2 of the positions, or 0
//! RDB fields:  count | layers | flags (from encoding 2) | expansion (from 4), then for each layer:
//!              capacity | error | hashes | bits per item | bits and log2 (from 1) | array | count
//! ```
//!
//! An array is one string, so it is held as one flat block. Encodings 0 to 4 load, and 4 is written.

use serde::{Deserialize, Serialize};

use super::layer::{ClassicLayer, NON_SCALING};
use super::{ClassicBloom, MAX_LAYERS};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, list, total};
use crate::base::buffer::{Buffer, Extent};
use crate::base::sizing::require;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer, narrow};
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value};
use crate::filter::bloom::FAMILY;
use crate::filter::layered::Layered;

const LAYERS_OUT_OF_RANGE: &str = "the number of layers is out of range";

#[derive(Serialize, Deserialize)]
struct Header {
    count: u64,
    layers: u32,
    flags: u32,
    expansion: u32,
}

#[derive(Serialize, Deserialize)]
struct LayerHeader {
    bytes: u64,
    bits: u64,
    count: u64,
    error: f64,
    bits_per_item: f64,
    hashes: u32,
    capacity: u64,
    log2_bits: u8,
}

impl From<&ClassicLayer> for LayerHeader {
    fn from(layer: &ClassicLayer) -> Self {
        let &ClassicLayer { bytes, bits, count, error, bits_per_item, hashes, .. } = layer;
        let (capacity, log2_bits) = (layer.capacity, layer.log2_bits);
        Self { bytes, bits, count, error, bits_per_item, hashes, capacity, log2_bits }
    }
}

impl From<LayerHeader> for ClassicLayer {
    fn from(header: LayerHeader) -> Self {
        let LayerHeader { bytes, bits, count, error, bits_per_item, hashes, .. } = header;
        let (capacity, log2_bits, array) = (header.capacity, header.log2_bits, Buffer::default());
        Self { bytes, bits, count, error, bits_per_item, hashes, capacity, log2_bits, array }
    }
}

impl ClassicBloom {
    fn checked(flags: u32, expansion: u32, layers: Vec<ClassicLayer>) -> Result<Self, DecodeError> {
        require(flags < 2 * NON_SCALING, "unknown flags")?;
        require(!layers.is_empty(), LAYERS_OUT_OF_RANGE)?;
        layers.iter().try_for_each(|layer| layer.validate(flags))?;
        Ok(Self { flags, expansion, layers: layers.into(), stamp: Stamp::default() })
    }

    /// Writes the filter as the old contents in the header of a native filter's rebuild.
    pub(in crate::filter::bloom) fn encode_nested(&self, out: &mut Encoder) -> Result<(), Refusal> {
        out.put(&(self.flags, self.expansion))?;
        out.list(self.layers.iter().map(LayerHeader::from))
    }

    pub(in crate::filter::bloom) fn decode_nested(
        fields: &mut Decoder,
    ) -> Result<Self, DecodeError> {
        let (flags, expansion) = fields.take()?;
        Self::checked(flags, expansion, fields.list::<LayerHeader, _>(MAX_LAYERS)?)
    }
}

impl FilterType for ClassicBloom {
    const NAME: &'static str = "MBbloom--";
    const FAMILY: Family = FAMILY;
    const TAG: Option<u8> = None;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let mut fields = Decoder::new(header);
        let Header { count, layers, flags, expansion } = fields.take()?;
        let layers = fields.elements::<LayerHeader, _>(layers.into(), MAX_LAYERS)?;
        fields.finish()?;
        let filter = Self::checked(flags, expansion, layers)?;
        require(filter.cardinality() == count, "the layers' counts do not add up")?;
        Ok(filter)
    }

    fn read(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        let _total_count = input.read_unsigned()?;
        let layer_count = input.read_unsigned()?;
        let flags = if encoding >= 2 { narrow(input.read_unsigned()?)? } else { 0 };
        let expansion = if encoding >= 4 { narrow(input.read_unsigned()?)? } else { 2 };
        require(layer_count <= MAX_LAYERS as u64, LAYERS_OUT_OF_RANGE)?;
        let mut layers = list(layer_count as usize)?;
        for _ in 0..layer_count {
            layers.push(read_layer(encoding, input)?);
        }
        Self::checked(flags, expansion, layers)
    }
}

fn read_layer(encoding: u32, input: &mut dyn Reader) -> Result<ClassicLayer, DecodeError> {
    let capacity = input.read_unsigned()?;
    let error = input.read_double()?;
    let hashes = narrow(input.read_unsigned()?)?;
    let bits_per_item = input.read_double()?;
    let (bits, log2_bits) = match encoding {
        0 => ((capacity as f64 * bits_per_item) as u64, 0),
        _ => (input.read_unsigned()?, narrow(input.read_unsigned()?)?),
    };
    let array = input.read_string()?;
    let (bytes, count) = (array.len() as u64, input.read_unsigned()?);
    // Releases that sized layers in powers of two left this field at 0.
    let bits = if bits == 0 && log2_bits > 0 { bytes * 8 } else { bits };
    let header =
        LayerHeader { bytes, bits, count, error, bits_per_item, hashes, capacity, log2_bits };
    Ok(ClassicLayer { array: Buffer::Flat(array), ..header.into() })
}

impl Regions for ClassicBloom {
    fn format(&self) -> Format {
        Format::RedisBloom
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let (count, layers) = (self.cardinality(), self.layers.len() as u32);
        let mut out = Encoder::default();
        out.put(&Header { count, layers, flags: self.flags, expansion: self.expansion })?;
        self.layers.iter().try_for_each(|layer| out.put(&LayerHeader::from(layer)))?;
        Ok(out.into_bytes())
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        self.layers.get(index).map(|layer| &layer.array)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        let layer = self.layers.get_mut(index)?;
        Some(RegionMut { extent: Extent::flat(layer.bytes), buffer: &mut layer.array })
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}

impl Value for ClassicBloom {
    fn family(&self) -> Family {
        FAMILY
    }

    /// Returns the size as RedisBloom's `BF.INFO` counts it.
    fn bytes(&self) -> u64 {
        total(self.layers.iter().map(|layer| layer.bytes + 64)).saturating_add(32)
    }

    fn gauges(&self) -> Gauges {
        let capacity = total(self.layers.iter().map(|layer| layer.capacity));
        let (items, layers) = (self.cardinality(), self.layers.len() as u64);
        let is_full = !self.scales() && items >= capacity;
        Gauges { bytes: self.bytes(), items, layers, capacity, is_full, is_rebuilding: false }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        out.unsigned(self.cardinality());
        out.unsigned(self.layers.len() as u64);
        out.unsigned(self.flags.into());
        out.unsigned(self.expansion.into());
        for layer in &self.layers {
            out.unsigned(layer.capacity);
            out.double(layer.error);
            out.unsigned(layer.hashes.into());
            out.double(layer.bits_per_item);
            out.unsigned(layer.bits);
            out.unsigned(layer.log2_bits.into());
            out.string(layer.array.tail(0));
            out.unsigned(layer.count);
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.slice(&mut self.layers);
        self.layers.iter_mut().for_each(|layer| layer.array.visit_blocks(blocks));
    }
}
