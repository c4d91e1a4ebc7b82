//! The stored form of a native cuckoo filter, `BLcuckoo-`.
//!
//! ```text
//! fields:   f64 error | u16 expansion (0: fixed) | u64 seed | u64 deletes | list of table
//!           | in version 2: overflow
//! table:    u64 buckets | u8 fingerprint bits | u64 capacity | u64 count
//! overflow: u64 slots | u64 slots in use | u64 sum of their counts
//! regions:  one for each table, oldest first: its slots packed, 16 spare bytes, zeros to a whole line
//!           | in version 2, one more: the overflow table's slots, each a u128 key and a u64 count
//! ```
//!
//! The header has version 2 exactly when the filter has an overflow table. The spare bytes let a
//! lookup read a whole word at the last slot. Each table has its own count, because its rate, and
//! whether it may take more, follow from that.

use serde::{Deserialize, Serialize};

use super::Cuckoo;
use super::overflow::Overflow;
use super::slots::Slots;
use super::table::Table;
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
use crate::filter::cuckoo::family::FAMILY;

const VERSION_WITHOUT_OVERFLOW: u8 = 1;
const VERSION_WITH_OVERFLOW: u8 = 2;
/// The bytes that the filter and each table are charged beside their slots. Replies show this size,
/// so it is a constant and does not change with the structs.
const FIXED_BYTES: u64 = 56;

#[derive(Serialize, Deserialize)]
struct Header {
    error: f64,
    expansion: u16,
    seed: u64,
    deletes: u64,
}

#[derive(Serialize, Deserialize)]
struct TableHeader {
    buckets: u64,
    bits: u8,
    capacity: u64,
    count: u64,
}

impl From<TableHeader> for Table {
    fn from(TableHeader { buckets, bits, capacity, count }: TableHeader) -> Self {
        let slots = Slots { bits, buffer: Buffer::default() };
        Self { buckets: buckets.into(), slots, capacity, count }
    }
}

#[derive(Serialize, Deserialize)]
struct OverflowHeader {
    slots: u64,
    entries: u64,
    copies: u64,
}

impl From<OverflowHeader> for Overflow {
    fn from(OverflowHeader { slots, entries, copies }: OverflowHeader) -> Self {
        Self { slots, entries, copies, buffer: Buffer::default() }
    }
}

impl FilterType for Cuckoo {
    const NAME: &'static str = "BLcuckoo-";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, version) = Decoder::native(header, FAMILY.tag, VERSION_WITH_OVERFLOW)?;
        let Header { error, expansion, seed, deletes } = fields.take()?;
        let tables = fields.list::<TableHeader, Table>(MAX_LAYERS)?;
        let overflow = match version {
            VERSION_WITHOUT_OVERFLOW => None,
            _ => Some(boxed(Overflow::from(fields.take::<OverflowHeader>()?))?),
        };
        fields.finish()?;
        let stamp = Stamp::default();
        let filter = Self { error, expansion, seed, deletes, tables, overflow, stamp };
        filter.overflow.as_deref().map_or(Ok(()), Overflow::validate)?;
        filter.growth().validate(filter.tables.len())?;
        filter.tables.iter().try_for_each(Table::validate)?;
        let nested = filter.tables.windows(2).all(|pair| pair[0].is_refined_by(&pair[1]));
        require(nested, "a table does not extend the one before")?;
        Ok(filter)
    }
}

impl Regions for Cuckoo {
    fn format(&self) -> Format {
        Format::V1
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let &Self { error, expansion, seed, deletes, .. } = self;
        let version = match self.overflow {
            None => VERSION_WITHOUT_OVERFLOW,
            Some(_) => VERSION_WITH_OVERFLOW,
        };
        let mut out = Encoder::native(FAMILY.tag, version)?;
        out.put(&Header { error, expansion, seed, deletes })?;
        out.list(self.tables.iter().map(|table| TableHeader {
            buckets: table.buckets(),
            bits: table.slots.bits,
            capacity: table.capacity,
            count: table.count,
        }))?;
        if let Some(&Overflow { slots, entries, copies, .. }) = self.overflow.as_deref() {
            out.put(&OverflowHeader { slots, entries, copies })?;
        }
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        if index == self.tables.len() {
            return self.overflow.as_ref().map(|overflow| &overflow.buffer);
        }
        self.tables.get(index).map(|table| &table.slots.buffer)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        if index == self.tables.len() {
            let overflow = self.overflow.as_mut()?;
            return Some(RegionMut { extent: overflow.extent(), buffer: &mut overflow.buffer });
        }
        let table = self.tables.get_mut(index)?;
        Some(RegionMut { extent: table.extent(), buffer: &mut table.slots.buffer })
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}

impl Value for Cuckoo {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        self.gauges().bytes
    }

    /// Every write calls this, so it goes over the tables only once. Their sizes and counts have been
    /// validated, and are too small for these sums to overflow.
    fn gauges(&self) -> Gauges {
        let (mut bytes, mut items, mut capacity) = (FIXED_BYTES, 0, 0);
        for table in &self.tables {
            bytes += FIXED_BYTES + table.extent().len;
            items += table.count;
            capacity += table.capacity;
        }
        let is_full = self.expansion == 0 && items >= capacity;
        if let Some(overflow) = &self.overflow {
            bytes += FIXED_BYTES + overflow.extent().len;
            items = items.saturating_add(overflow.copies);
        }
        let layers = self.tables.len() as u64;
        Gauges { bytes, items, layers, capacity, is_full, is_rebuilding: false }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.tables);
        self.tables.iter_mut().for_each(|table| table.slots.buffer.visit_blocks(blocks));
        if let Some(overflow) = &mut self.overflow {
            blocks.boxed(overflow);
            overflow.buffer.visit_blocks(blocks);
        }
    }
}
