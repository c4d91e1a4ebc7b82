//! The stored form of a native cuckoo filter, `BLcuckoo-`.
//!
//! ```text
//! fields:  f64 error | u16 expansion (0: fixed) | u64 seed | u64 deletes | list of table
//! table:   u64 buckets | u8 fingerprint bits | u64 capacity | u64 count
//! regions: one for each table, oldest first: its slots packed, 16 spare bytes, zeros to a whole line
//! ```
//!
//! The spare bytes let a lookup read a whole word at the last slot. Each table has its own count,
//! because its rate, and whether it may take more, follow from that.

use serde::{Deserialize, Serialize};

use super::Cuckoo;
use super::slots::Slots;
use super::table::Table;
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, total};
use crate::base::buffer::Buffer;
use crate::base::sizing::{MAX_LAYERS, require};
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value};
use crate::filter::cuckoo::tabled::FAMILY;

const VERSION: u8 = 1;
/// What the filter and each table count for. Replies show it, so it does not follow the structs.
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

impl FilterType for Cuckoo {
    const NAME: &'static str = "BLcuckoo-";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, _) = Decoder::native(header, FAMILY.tag, VERSION)?;
        let Header { error, expansion, seed, deletes } = fields.take()?;
        let tables = fields.list::<TableHeader, Table>(MAX_LAYERS)?;
        fields.finish()?;
        let filter = Self { error, expansion, seed, deletes, tables, stamp: Stamp::default() };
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
        let mut out = Encoder::native(FAMILY.tag, VERSION)?;
        out.put(&Header { error, expansion, seed, deletes })?;
        out.list(self.tables.iter().map(|table| TableHeader {
            buckets: table.buckets(),
            bits: table.slots.bits,
            capacity: table.capacity,
            count: table.count,
        }))?;
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        self.tables.get(index).map(|table| &table.slots.buffer)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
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
        FIXED_BYTES + total(self.tables.iter().map(|table| FIXED_BYTES + table.extent().len))
    }

    fn gauges(&self) -> Gauges {
        let capacity = total(self.tables.iter().map(|table| table.capacity));
        let (items, layers) = (self.items(), self.tables.len() as u64);
        let is_full = self.expansion == 0 && items >= capacity;
        Gauges { bytes: self.bytes(), items, layers, capacity, is_full, is_rebuilding: false }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.tables);
        self.tables.iter_mut().for_each(|table| table.slots.buffer.visit_blocks(blocks));
    }
}
