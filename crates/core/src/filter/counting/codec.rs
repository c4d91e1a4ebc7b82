//! The stored form of a counting filter, `BLcount--`.
//!
//! ```text
//! fields: f64 error | u64 seed | geometry | u64 capacity | u64 count | u64 saturated counters
//! region: the parts in order, each its lines of 128 four-bit counters
//! ```
//!
//! The counts are stored so that `STATS` need not read the counters.

use serde::{Deserialize, Serialize};

use super::{Counting, FAMILY};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::base::buffer::Buffer;
use crate::base::sizing::{self, Geometry};
use crate::codec::damage::Damage;
use crate::codec::fields::Writer;
use crate::codec::header::{Decoder, Encoder};
use crate::codec::regions::{self, Kind, Regions, Vacancy};
use crate::codec::stamp::Stamp;
use crate::codec::value::{Family, Tally, Value};
use crate::filter::layers::codec::GeometryHeader;

const VERSION: u8 = 1;
/// What a filter counts for beside its counters. Replies show it, so it does not follow the struct.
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

impl Kind for Counting {
    const NAME: &'static str = "BLcount--";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, Damage> {
        let (mut fields, _) = Decoder::native(header, FAMILY.tag, VERSION)?;
        let Header { error, seed, geometry, capacity, count, saturated } = fields.take()?;
        fields.finish()?;
        let geometry = Geometry::from(geometry);
        sizing::validate_rate(error)?;
        sizing::validate_capacity(capacity, count)?;
        geometry.validate()?;
        let (counters, stamp) = Default::default();
        Ok(Self { error, seed, geometry, capacity, count, saturated, counters, stamp })
    }
}

impl Regions for Counting {
    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let &Self { error, seed, geometry, capacity, count, saturated, .. } = self;
        let mut out = Encoder::native(FAMILY.tag, VERSION)?;
        out.put(&Header { error, seed, geometry: geometry.into(), capacity, count, saturated })?;
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        (index == 0).then_some(&self.counters)
    }

    fn vacancy(&mut self, index: usize) -> Option<Vacancy<'_>> {
        (index == 0).then(|| Vacancy { extent: self.geometry.extent(), buffer: &mut self.counters })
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
        FIXED_BYTES + self.geometry.extent().len
    }

    fn tally(&self) -> Tally {
        let (items, capacity) = (self.count, self.capacity);
        let is_full = items >= capacity;
        Tally { bytes: self.bytes(), items, layers: 1, capacity, is_full, is_rebuilding: false }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.counters.visit_blocks(blocks);
    }
}
