//! The stored form of a layer.
//!
//! ```text
//! layer:    geometry | u64 capacity | u64 count
//! geometry: u32 lines in a part | u8 parts | u8 probes in a line
//! ```
//!
//! Its region is the parts in order, each its lines of 64 bytes.

use serde::{Deserialize, Serialize};

use super::layer::Layer;
use crate::base::blocks::Blocks;
use crate::base::buffer::Buffer;
use crate::base::sizing::Geometry;
use crate::codec::regions::RegionMut;

#[derive(Serialize, Deserialize)]
pub struct GeometryHeader {
    lines_per_part: u32,
    parts: u8,
    probes: u8,
}

#[derive(Serialize, Deserialize)]
pub struct LayerHeader {
    geometry: GeometryHeader,
    capacity: u64,
    count: u64,
}

impl From<Geometry> for GeometryHeader {
    fn from(Geometry { lines_per_part, parts, probes }: Geometry) -> Self {
        Self { lines_per_part, parts, probes }
    }
}

impl From<GeometryHeader> for Geometry {
    fn from(GeometryHeader { lines_per_part, parts, probes }: GeometryHeader) -> Self {
        Self { lines_per_part, parts, probes }
    }
}

impl From<&Layer> for LayerHeader {
    fn from(layer: &Layer) -> Self {
        Self { geometry: layer.geometry.into(), capacity: layer.capacity, count: layer.count }
    }
}

impl From<LayerHeader> for Layer {
    fn from(LayerHeader { geometry, capacity, count }: LayerHeader) -> Self {
        Self { geometry: geometry.into(), capacity, count, bits: Buffer::default() }
    }
}

impl Layer {
    pub fn region_mut(&mut self) -> RegionMut<'_> {
        RegionMut { extent: self.geometry.extent(), buffer: &mut self.bits }
    }
}

pub fn visit_blocks(layers: &mut Box<[Layer]>, blocks: &mut Blocks) {
    blocks.slice(layers);
    layers.iter_mut().for_each(|layer| layer.bits.visit_blocks(blocks));
}
