//! The stored form of a counting filter, `BLcount--`.
//!
//! ```text
//! fields: f64 error | u64 seed | geometry | u64 capacity | u64 count | u64 counters at 15
//!         | list of (u64 counter, u32 excess), ascending
//! region: the parts in order, each its lines of 128 four-bit counters
//! ```
//!
//! The counts are stored so that `STATS` need not read the counters. Counter n is nibble n of the
//! region. The header is written at version 2. Version 1, which has no list, is still read.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::{Counting, FAMILY};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::base::buffer::Buffer;
use crate::base::sizing::{self, Geometry, require};
use crate::codec::error::DecodeError;
use crate::codec::fields::Writer;
use crate::codec::format::Format;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, FilterType, RegionMut, Regions};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Gauges, Value};
use crate::filter::layers::codec::GeometryHeader;

const VERSION_WITHOUT_EXCESS: u8 = 1;
const VERSION: u8 = 2;
/// The bytes that a filter is charged beside its counters. Replies show this size, so it is a
/// constant and does not change with the struct.
const FIXED_BYTES: u64 = 72;

#[derive(Serialize, Deserialize)]
struct Header {
    error: f64,
    seed: u64,
    geometry: GeometryHeader,
    capacity: u64,
    count: u64,
    saturated: u64,
}

impl FilterType for Counting {
    const NAME: &'static str = "BLcount--";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, version) = Decoder::native(header, FAMILY.tag, VERSION)?;
        let Header { error, seed, geometry, capacity, count, saturated } = fields.take()?;
        let entries = match version {
            VERSION_WITHOUT_EXCESS => Vec::new(),
            _ => fields.list::<(u64, u32), (u64, u32)>(usize::MAX)?,
        };
        fields.finish()?;
        let geometry = Geometry::from(geometry);
        sizing::validate_rate(error)?;
        sizing::validate_capacity(capacity, count)?;
        geometry.validate()?;
        require(entries.is_sorted_by(|a, b| a.0 < b.0), "the counters at 15 are out of order")?;
        let mut filter = Self { count, saturated, ..Self::empty(error, seed, geometry, capacity) };
        for (counter, excess) in entries {
            require(counter / 2 < geometry.extent().len, "a counter is out of range")?;
            filter.excess.reserve(counter, 1)?;
            filter.excess.enter(counter, excess);
        }
        Ok(filter)
    }
}

impl Regions for Counting {
    fn format(&self) -> Format {
        Format::V1
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let &Self { error, seed, geometry, capacity, count, saturated, .. } = self;
        let mut out = Encoder::native(FAMILY.tag, VERSION)?;
        out.put(&Header { error, seed, geometry: geometry.into(), capacity, count, saturated })?;
        out.list(self.excess.entries()?.into_iter())?;
        if self.excess.len() > 0 {
            self.is_excess_dumped.store(true, Relaxed);
        }
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        (index == 0).then_some(&self.counters)
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        (index == 0)
            .then(|| RegionMut { extent: self.geometry.extent(), buffer: &mut self.counters })
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }
}

impl Value for Counting {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        FIXED_BYTES + self.geometry.extent().len + self.excess.bytes()
    }

    fn gauges(&self) -> Gauges {
        let (items, capacity) = (self.count, self.capacity);
        let is_full = items >= capacity;
        Gauges { bytes: self.bytes(), items, layers: 1, capacity, is_full, is_rebuilding: false }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.counters.visit_blocks(blocks);
        self.excess.visit_blocks(blocks);
    }
}
