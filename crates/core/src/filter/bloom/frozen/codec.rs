//! The stored form of a frozen filter, `BLfrozen-`.
//!
//! ```text
//! fields:  f64 error | u64 seed | u64 items | u64 room | list of shape
//!          | u8 1 if there have been adds, else 0 | [chain, as in a Bloom filter]
//! shape:   u16 blocks | u8 width | u8 attempt
//! regions: the table, then one for each layer of the chain
//! table:   its parts in order, each padded with zeros to 8 bytes, and all to 64
//! part:    blocks × width × u16, as `ribbon.rs` describes
//! ```
//!
//! The table is a ribbon filter and not a binary fuse filter. With 10 M items and 7-bit
//! fingerprints, a four-wise fuse had 7.7% more slots than items where this has 5.5%. Its four
//! scattered reads took twice as long, and it was no quicker to build.
//!
//! No offset is stored: each follows from the shapes, which also give the table's length. So a
//! lookup stays within the table whatever the header and the data say.

use serde::{Deserialize, Serialize};

use super::ribbon::Shape;
use super::table::{MAX_ITEMS, MAX_PARTS, Table};
use super::{EXPANSION, Frozen};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::base::buffer::Buffer;
use crate::base::sizing::require;
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value};
use crate::filter::bloom::layered::FAMILY;
use crate::filter::bloom::native::Chain;
use crate::filter::layers::codec::visit_blocks;
use crate::filter::layers::layer::Layer;

/// The first that no family can have.
const TAG: u8 = 16;
const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    error: f64,
    seed: u64,
    items: u64,
    room: u64,
}

impl FilterType for Frozen {
    const NAME: &'static str = "BLfrozen-";
    const FAMILY: Family = FAMILY;
    const TAG: Option<u8> = Some(TAG);

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, _) = Decoder::native(header, TAG, VERSION)?;
        let Header { error, seed, items, room } = fields.take()?;
        let table = Table::skeleton(error, seed, items, &fields.list::<Shape, _>(MAX_PARTS)?)?;
        let chain = fields.take::<bool>()?.then(|| Chain::decode(&mut fields)).transpose()?;
        fields.finish()?;
        require((1..=MAX_ITEMS).contains(&room), "a capacity is out of range")?;
        if let Some(added) = chain.as_ref().map(Chain::settings) {
            let agrees = (added.capacity, added.expansion, added.seed) == (room, EXPANSION, seed);
            require(agrees, "the list and the later adds differ in their settings")?;
            require(table.rate() + added.error <= error, "the later adds exceed the error rate")?;
        }
        Ok(Self { table, room, chain, stamp: Stamp::default() })
    }
}

impl Regions for Frozen {
    fn format(&self) -> Format {
        Format::V1
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let (table, mut out) = (&self.table, Encoder::native(TAG, VERSION)?);
        let (error, seed, items) = (table.error(), table.seed(), table.items());
        out.put(&Header { error, seed, items, room: self.room })?;
        out.list(table.parts.iter().map(|part| part.shape))?;
        out.put(&self.chain.is_some())?;
        self.chain.iter().try_for_each(|chain| chain.encode(&mut out))?;
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        match index.checked_sub(1) {
            None => Some(&self.table.slots),
            Some(layer) => self.chain.as_ref()?.layers.get(layer).map(|layer| &layer.bits),
        }
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        match index.checked_sub(1) {
            None => Some(RegionMut { extent: self.table.extent(), buffer: &mut self.table.slots }),
            Some(layer) => self.chain.as_mut()?.layers.get_mut(layer).map(Layer::region_mut),
        }
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}

impl Value for Frozen {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        self.gauges().bytes
    }

    /// The table counts as a layer that is full. The room for adds counts before it is allocated.
    fn gauges(&self) -> Gauges {
        let unmade = Gauges { capacity: self.room, ..Gauges::default() };
        let added = self.chain.as_ref().map_or(unmade, Chain::gauges);
        Gauges {
            bytes: added.bytes.saturating_add(self.bytes_beside_chain()),
            items: added.items.saturating_add(self.table.items()),
            layers: added.layers + 1,
            capacity: added.capacity.saturating_add(self.table.items()),
            ..added
        }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.slice(&mut self.table.parts);
        self.table.slots.visit_blocks(blocks);
        self.chain.iter_mut().for_each(|chain| visit_blocks(&mut chain.layers, blocks));
    }
}
