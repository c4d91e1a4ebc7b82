//! RedisBloom's stored forms of a cuckoo filter, `MBbloomCF`, kept exactly so that data moves both ways.
//!
//! ```text
//! dump header: u64 items | u64 buckets | u64 deletes | u64 tables
//!              | u16 bucket size | u16 max iterations | u16 expansion
//! RDB fields:  tables | buckets | items | deletes | bucket size | max iterations | expansion,
//!              then for each table: its buckets | its slots
//! ```
//!
//! A table is one string, so it is held as one flat block. Only encoding 4 loads: earlier ones were
//! hashed differently.

use serde::{Deserialize, Serialize};

use super::table::{BUCKETS_BELOW, Table};
use super::{ClassicCuckoo, MAX_TABLES};
use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, list};
use crate::base::buffer::Buffer;
use crate::base::sizing::require;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer, narrow};
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, REDISBLOOM_ENCODING, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value};
use crate::filter::cuckoo::family::FAMILY;

#[derive(Serialize, Deserialize)]
struct Header {
    items: u64,
    buckets: u64,
    deletes: u64,
    tables: u64,
    bucket_size: u16,
    max_iterations: u16,
    expansion: u16,
}

impl Header {
    fn of(filter: &ClassicCuckoo) -> Self {
        let &ClassicCuckoo { items, deletes, max_iterations, expansion, ref tables, .. } = filter;
        let (buckets, bucket_size) = (tables[0].buckets.get(), tables[0].bucket_size as u16);
        let tables = tables.len() as u64;
        Self { items, buckets, deletes, tables, bucket_size, max_iterations, expansion }
    }

    fn skeleton(&self) -> Result<ClassicCuckoo, DecodeError> {
        let &Self { items, buckets, deletes, max_iterations, expansion, .. } = self;
        let is_sized = buckets.is_power_of_two() && buckets < BUCKETS_BELOW;
        require(is_sized, "the bucket count is out of range")?;
        require((1..=255).contains(&self.bucket_size), "the bucket size is out of range")?;
        require(max_iterations > 0, "max iterations is out of range")?;
        require(expansion <= 32768, "the expansion is out of range")?;
        require((1..=MAX_TABLES).contains(&self.tables), "the number of tables is out of range")?;

        let first = Table::skeleton(buckets, self.bucket_size.into());
        let all = std::iter::successors(Some(first), |table| table.next(expansion));
        let mut tables = list(self.tables as usize)?;
        tables.extend(all.take(self.tables as usize));
        require(tables.len() as u64 == self.tables, "a table's size is out of range")?;
        let stamp = Stamp::default();
        Ok(ClassicCuckoo { items, deletes, max_iterations, expansion, tables, stamp })
    }
}

impl FilterType for ClassicCuckoo {
    const NAME: &'static str = "MBbloomCF";
    const FAMILY: Family = FAMILY;
    const TAG: Option<u8> = None;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let mut fields = Decoder::new(header);
        let header: Header = fields.take()?;
        fields.finish()?;
        header.skeleton()
    }

    fn read(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        if encoding < REDISBLOOM_ENCODING {
            return Err(DecodeError::OldCuckoo(encoding));
        }
        let header = Header {
            tables: input.read_unsigned()?,
            buckets: input.read_unsigned()?,
            items: input.read_unsigned()?,
            deletes: input.read_unsigned()?,
            bucket_size: narrow(input.read_unsigned()?)?,
            max_iterations: narrow(input.read_unsigned()?)?,
            expansion: narrow(input.read_unsigned()?)?,
        };
        let mut filter = header.skeleton()?;
        regions::fill(&mut filter, |_, extent| {
            let (buckets, slots) = (input.read_unsigned()?, input.read_string()?);
            let agrees = buckets == extent.len / u64::from(header.bucket_size)
                && slots.len() as u64 == extent.len;
            require(agrees, "a table's size disagrees with the header")?;
            Ok::<_, DecodeError>(Buffer::Flat(slots))
        })?;
        Ok(filter)
    }
}

impl Regions for ClassicCuckoo {
    fn format(&self) -> Format {
        Format::RedisBloom
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let mut out = Encoder::default();
        out.put(&Header::of(self))?;
        Ok(out.into_bytes())
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        self.tables.get(index).map(|table| &table.slots)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        let table = self.tables.get_mut(index)?;
        Some(RegionMut { extent: table.extent(), buffer: &mut table.slots })
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}

impl Value for ClassicCuckoo {
    fn family(&self) -> Family {
        FAMILY
    }

    /// Returns the size as RedisBloom's `CF.INFO` counts it.
    fn bytes(&self) -> u64 {
        self.slots().saturating_add(40 + 16 * self.tables.len() as u64)
    }

    fn gauges(&self) -> Gauges {
        let (items, layers, capacity) = (self.items, self.tables.len() as u64, self.slots());
        let is_full = self.expansion == 0 && items >= capacity;
        Gauges { bytes: self.bytes(), items, layers, capacity, is_full, is_rebuilding: false }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        let header = Header::of(self);
        let counts = [header.tables, header.buckets, header.items, header.deletes];
        let settings = [header.bucket_size, header.max_iterations, header.expansion];
        counts.into_iter().chain(settings.map(u64::from)).for_each(|field| out.unsigned(field));
        for table in &self.tables {
            out.unsigned(table.buckets.get());
            out.string(table.slots.tail(0));
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.tables);
        self.tables.iter_mut().for_each(|table| table.slots.visit_blocks(blocks));
    }
}
