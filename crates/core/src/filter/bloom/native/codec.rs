//! The stored form of a native Bloom filter, `BLbloom--`.
//!
//! ```text
//! fields:   contents | u8 1 during a rebuild, else 0 | [previous] | guard (from version 2)
//! contents: in version 1: chain
//!           in version 2: u8 0 | chain
//!                         u8 1 | f64 error | u64 seed | u8 1 if there is a base, else 0 | [layer]
//! chain:    f64 error | u16 expansion (0: fixed) | u64 seed | list of layer
//! previous: u32 0 (the key was missing)
//!           u32 1 (it has been reset since)
//!           u32 2 | contents
//!           u32 3 | u32 flags | u32 expansion | list of RedisBloom's layer headers
//!           u32 4 (the key was missing, and stands in for a list that is being loaded)
//! guard:    u8 0, or u8 1 | u32 trust (0: trusted, 1: in doubt, 2: recovering)
//! regions:  one for each layer, oldest first, a rebuild's old contents before the new
//! tables:   the tail of each V2 contents, in the same order, even if it is empty
//! ```
//!
//! A header has version 1 unless it has V2 contents or a guard. The old contents come first so that
//! growth only ever appends to a dump in progress. The rate and the expansion are stored because
//! they size the next layer. The rate also chooses the hash, and the length of a tail's
//! fingerprints.

use serde::{Deserialize, Serialize};

use super::body::Body;
use super::chain::{Chain, DEFAULT_EXPANSION};
use super::previous::Previous;
use super::{Bloom, Extras};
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
use crate::codec::value::{Family, Gauges, Value, visit_all_groups};
use crate::elastic::{Elastic, Precision};
use crate::filter::bloom::FAMILY;
use crate::filter::bloom::classic::ClassicBloom;
use crate::filter::guard::Guard;
use crate::filter::layers::codec::LayerHeader;
use crate::filter::layers::layer::Layer;
use crate::filter::traits::Query;

const NEWEST_VERSION: u8 = 2;

#[derive(Serialize, Deserialize)]
struct ChainHeader {
    error: f64,
    expansion: u16,
    seed: u64,
}

#[derive(Serialize, Deserialize)]
struct V2Header {
    error: f64,
    seed: u64,
    base: Option<LayerHeader>,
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
    /// Writes the contents as a header of this version has them.
    pub(in crate::filter::bloom) fn encode(
        &self,
        version: u8,
        out: &mut Encoder,
    ) -> Result<(), Refusal> {
        let (&Self { error, expansion, seed, .. }, layers) = (self, self.body.layers());
        if version > 1 {
            out.put(&self.body.tail().is_some())?;
        }
        if self.body.tail().is_some() {
            return out.put(&V2Header { error, seed, base: layers.first().map(LayerHeader::from) });
        }
        out.put(&ChainHeader { error, expansion, seed })?;
        out.list(layers.iter().map(LayerHeader::from))
    }

    pub(in crate::filter::bloom) fn decode(
        version: u8,
        fields: &mut Decoder,
    ) -> Result<Self, DecodeError> {
        let stamp = Stamp::default();
        let chain = if version > 1 && fields.take()? {
            let V2Header { error, seed, base } = fields.take()?;
            let body = Body::v2(base.map(Layer::from));
            Self { error, expansion: DEFAULT_EXPANSION, seed, body, stamp }
        } else {
            let ChainHeader { error, expansion, seed } = fields.take()?;
            let body = Body::v1(fields.list::<LayerHeader, Layer>(MAX_LAYERS)?);
            Self { error, expansion, seed, body, stamp }
        };
        chain.validate()?;
        Ok(chain)
    }
}

impl Bloom {
    fn old_regions(&self) -> usize {
        match self.previous() {
            Some(Previous::Native(old)) => old.body.layers().len(),
            Some(Previous::Classic(old)) => old.layers.len(),
            _ => 0,
        }
    }

    /// Returns the old contents of a rebuild, if they have a tail.
    fn old_v2(&self) -> Option<&Chain> {
        match self.previous() {
            Some(Previous::Native(old)) if old.body.tail().is_some() => Some(old),
            _ => None,
        }
    }
}

impl FilterType for Bloom {
    const NAME: &'static str = "BLbloom--";
    const FAMILY: Family = FAMILY;

    fn from_header(header: &[u8]) -> Result<Self, DecodeError> {
        let (mut fields, version) = Decoder::native(header, FAMILY.tag, NEWEST_VERSION)?;
        let chain = Chain::decode(version, &mut fields)?;
        let previous = match fields.take()? {
            None => None,
            Some(PreviousHeader::Missing) => Some(Previous::Missing),
            Some(PreviousHeader::Placeholder) => Some(Previous::Placeholder),
            Some(PreviousHeader::Cleared) => Some(Previous::Cleared),
            Some(PreviousHeader::Native) => {
                Some(Previous::Native(Chain::decode(version, &mut fields)?))
            }
            Some(PreviousHeader::Classic) => {
                Some(Previous::Classic(ClassicBloom::decode_nested(&mut fields)?))
            }
        };
        let guard = if version > 1 { fields.take::<Option<_>>()?.map(Guard::new) } else { None };
        fields.finish()?;
        require(chain.expansion > 0 || previous.is_none(), "a rebuild's filter does not grow")?;
        let extras = (previous.is_some() || guard.is_some()).then_some(Extras { previous, guard });
        Ok(Self { chain, extras: extras.map(boxed).transpose()? })
    }
}

impl Regions for Bloom {
    fn format(&self) -> Format {
        self.chain.body.format()
    }

    fn header(&self) -> Result<Vec<u8>, Refusal> {
        let version = if self.table(0).is_some() || self.guard().is_some() { 2 } else { 1 };
        let mut out = Encoder::native(FAMILY.tag, version)?;
        self.chain.encode(version, &mut out)?;
        match self.previous() {
            None => out.put(&None::<PreviousHeader>)?,
            Some(Previous::Missing) => out.put(&Some(PreviousHeader::Missing))?,
            Some(Previous::Placeholder) => out.put(&Some(PreviousHeader::Placeholder))?,
            Some(Previous::Cleared) => out.put(&Some(PreviousHeader::Cleared))?,
            Some(Previous::Native(old)) => {
                out.put(&Some(PreviousHeader::Native))?;
                old.encode(version, &mut out)?;
            }
            Some(Previous::Classic(old)) => {
                out.put(&Some(PreviousHeader::Classic))?;
                old.encode_nested(&mut out)?;
            }
        }
        if version > 1 {
            out.put(&self.guard().map(Guard::trust))?;
        }
        out.with_checksum()
    }

    fn region(&self, index: usize) -> Option<&Buffer> {
        match (index.checked_sub(self.old_regions()), self.previous()) {
            (None, Some(Previous::Native(old))) => Some(&old.body.layers()[index].bits),
            (None, Some(Previous::Classic(old))) => old.region(index),
            (own, _) => self.chain.body.layers().get(own?).map(|layer| &layer.bits),
        }
    }

    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>> {
        if let Some(own) = index.checked_sub(self.old_regions()) {
            return self.chain.body.layers_mut().get_mut(own).map(Layer::region_mut);
        }
        match self.previous_mut()? {
            Previous::Native(old) => Some(old.body.layers_mut()[index].region_mut()),
            Previous::Classic(old) => old.region_mut(index),
            Previous::Missing | Previous::Placeholder | Previous::Cleared => None,
        }
    }

    fn table(&self, index: usize) -> Option<(&Elastic, Precision)> {
        let chain = self.old_v2().into_iter().chain([&self.chain]).nth(index)?;
        Some((chain.body.tail()?, chain.precision()))
    }

    fn table_mut(&mut self, index: usize) -> Result<&mut Elastic, Refusal> {
        let is_old = index == 0 && self.old_v2().is_some();
        let chain = match self.extras.as_mut().and_then(|extras| extras.previous.as_mut()) {
            Some(Previous::Native(old)) if is_old => old,
            _ => &mut self.chain,
        };
        Ok(chain.body.base_and_tail()?.1)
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
        self.bytes_beside_chain().saturating_add(self.chain.body.bytes())
    }

    fn gauges(&self) -> Gauges {
        let own = self.chain.gauges();
        let bytes = self.bytes_beside_chain().saturating_add(own.bytes);
        Gauges { bytes, is_rebuilding: self.is_rebuilding(), ..own }
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        regions::save(self, out)
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        visit_all_groups(self, blocks);
    }

    fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        if let (0, Some(extras)) = (group, &mut self.extras) {
            blocks.boxed(extras);
        }
        let mut has_more = self.chain.body.visit_block_group(group, blocks);
        match self.previous_mut() {
            Some(Previous::Native(old)) => has_more |= old.body.visit_block_group(group, blocks),
            Some(Previous::Classic(old)) if group == 0 => old.visit_blocks(blocks),
            _ => {}
        }
        has_more
    }
}
