//! The stored form of a frozen filter, `BLfrozen-`.
//!
//! ```text
//! version 2: f64 error | u64 seed | u64 items | list of shape | guard, as in a Bloom filter
//! version 1: f64 error | u64 seed | u64 items | u64 room | list of shape
//!            | u8 1 if there have been adds, else 0 | [chain, as in a Bloom filter]
//! shape:     u16 blocks | u8 width | u8 attempt
//! regions:   the table, and in version 1 one for each layer of the chain
//! tables:    in version 2 the tail, even if it is empty
//! table:     its parts in order, each padded with zeros to 8 bytes, and all to 64
//! part:      blocks × width × u16, as `ribbon.rs` describes
//! ```
//!
//! The table is a ribbon filter and not a binary fuse filter. With 10 M items and 7-bit
//! fingerprints, a four-wise fuse had 7.7% more slots than items where this has 5.5%. Its four
//! scattered reads took twice as long, and it was no quicker to build.
//!
//! No offset is stored: each follows from the shapes, which also give the table's length. So a
//! lookup stays within the table whatever the header and the data say.

use serde::{Deserialize, Serialize};

use super::chained::Chained;
use super::ribbon::Shape;
use super::table::{MAX_ITEMS, MAX_PARTS, Table};
use super::{Added, Frozen};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed};
use crate::base::buffer::Buffer;
use crate::base::sizing::require;
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value, visit_all_groups};
use crate::elastic::{Elastic, Precision};
use crate::filter::bloom::FAMILY;
use crate::filter::bloom::native::{Chain, DEFAULT_EXPANSION};
use crate::filter::guard::Guard;
use crate::filter::layers::layer::Layer;

/// The first tag that no family can have.
const TAG: u8 = 16;
const NEWEST_VERSION: u8 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    error: f64,
    seed: u64,
    items: u64,
}

impl FilterType for Frozen {
    const NAME: &'static str = "BLfrozen-";
    const FAMILY: Family = FAMILY;
    const TAG: Option<u8> = Some(TAG);

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, version) = Decoder::native(header, TAG, NEWEST_VERSION)?;
        let Header { error, seed, items } = fields.take()?;
        let room = (version == 1).then(|| fields.take()).transpose()?;
        let table = Table::skeleton(error, seed, items, &fields.list::<Shape, _>(MAX_PARTS)?)?;
        let added = match room {
            Some(room) => Added::V1(decode_chained(&table, room, &mut fields)?),
            None => {
                let guard = fields.take::<Option<_>>()?.map(Guard::new);
                Added::V2 { tail: Elastic::EMPTY, guard }
            }
        };
        fields.finish()?;
        Ok(Self { table, added, stamp: Stamp::default() })
    }
}

fn decode_chained(table: &Table, room: u64, fields: &mut Decoder) -> Result<Chained, DecodeError> {
    let chain = fields.take::<bool>()?.then(|| Chain::decode(1, fields)).transpose()?;
    require((1..=MAX_ITEMS).contains(&room), "a capacity is out of range")?;
    if let Some(added) = chain.as_ref().map(Chain::settings) {
        let expected = (room, DEFAULT_EXPANSION, table.seed());
        let agrees = (added.capacity, added.expansion, added.seed) == expected;
        require(agrees, "the list and the later adds differ in their settings")?;
        let keeps_rate = table.rate() + added.error <= table.error();
        require(keeps_rate, "the later adds exceed the error rate")?;
    }
    Ok(Chained { room, chain: chain.map(boxed).transpose()? })
}

impl Regions for Frozen {
    fn format(&self) -> Format {
        match self.added {
            Added::V1(_) => Format::V1,
            Added::V2 { .. } => Format::V2,
        }
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let (table, shapes) = (&self.table, self.table.parts.iter().map(|part| part.shape));
        let header = Header { error: table.error(), seed: table.seed(), items: table.items() };
        let mut out;
        match &self.added {
            Added::V1(Chained { room, chain }) => {
                out = Encoder::native(TAG, 1)?;
                out.put(&(header, room))?;
                out.list(shapes)?;
                out.put(&chain.is_some())?;
                chain.iter().try_for_each(|chain| chain.encode(1, &mut out))?;
            }
            Added::V2 { guard, .. } => {
                out = Encoder::native(TAG, 2)?;
                out.put(&header)?;
                out.list(shapes)?;
                out.put(&guard.map(Guard::trust))?;
            }
        }
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        match (index.checked_sub(1), &self.added) {
            (None, _) => Some(&self.table.slots),
            (Some(layer), Added::V1(Chained { chain: Some(chain), .. })) => {
                chain.body.layers().get(layer).map(|layer| &layer.bits)
            }
            _ => None,
        }
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        match (index.checked_sub(1), &mut self.added) {
            (None, _) => {
                Some(RegionMut { extent: self.table.extent(), buffer: &mut self.table.slots })
            }
            (Some(layer), Added::V1(Chained { chain: Some(chain), .. })) => {
                chain.body.layers_mut().get_mut(layer).map(Layer::region_mut)
            }
            _ => None,
        }
    }

    fn table(&self, index: usize) -> Option<(&Elastic, Precision)> {
        match &self.added {
            Added::V2 { tail, .. } if index == 0 => Some((tail, self.precision())),
            _ => None,
        }
    }

    fn table_mut(&mut self, _index: usize) -> Result<&mut Elastic, Refusal> {
        let Added::V2 { tail, .. } = &mut self.added else { unreachable!("V1 has no tail") };
        Ok(tail)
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

    /// The table counts as a layer that is full.
    fn gauges(&self) -> Gauges {
        let added = match &self.added {
            Added::V1(chained) => chained.gauges(),
            Added::V2 { tail, .. } => Gauges {
                bytes: tail.bytes(),
                items: tail.items(),
                layers: u64::from(!tail.is_empty()),
                capacity: tail.capacity(),
                ..Gauges::default()
            },
        };
        Gauges {
            bytes: added.bytes.saturating_add(self.bytes_of_list()),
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
        visit_all_groups(self, blocks);
    }

    fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        if group == 0 {
            blocks.slice(&mut self.table.parts);
            self.table.slots.visit_blocks(blocks);
        }
        match &mut self.added {
            Added::V1(Chained { chain: Some(chain), .. }) if group == 0 => {
                blocks.boxed(chain);
                chain.body.visit_block_group(group, blocks)
            }
            Added::V1(_) => false,
            Added::V2 { tail, .. } => tail.visit_block_group(group, blocks),
        }
    }
}
