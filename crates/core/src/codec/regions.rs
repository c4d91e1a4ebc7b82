//! A filter seen as a header, byte regions and elastic tables, which is all that persistence needs
//! to know.
//!
//! In an RDB file a native filter is its header, then its regions as strings of at most 64 KiB, so
//! that a load needs no second copy, and then the pieces of its tables as strings of about that
//! size.

use super::error::DecodeError;
use super::fields::{Reader, Writer};
use super::format::Format;
use super::stamp::Stamp;
use super::value::{Family, Stored, Value};
use crate::base::budget::{Budget, Refusal, total};
use crate::base::buffer::{Buffer, Extent, Filling, SEGMENT};
use crate::elastic::{END, Elastic, Loader, Precision};

/// The RDB encoding of every native kind. A new layout takes a new version in its header instead,
/// so that keys which need nothing new still load in an older release.
pub const NATIVE_ENCODING: u32 = 1;
pub const REDISBLOOM_ENCODING: u32 = 4;

/// A filter starts as a *skeleton*: its header, with every region still empty. Constructors and
/// header parsers return skeletons, so the size is known before anything is allocated.
pub trait Regions: Value {
    fn format(&self) -> Format;

    fn header(&self) -> Result<Vec<u8>, Refusal>;

    /// Returns the regions in stored order, and `None` after the last.
    fn region(&self, index: usize) -> Option<&Buffer>;

    /// Returns a region for a change, with the extent that the header gives it.
    fn region_mut(&mut self, index: usize) -> Option<RegionMut<'_>>;

    /// Returns the elastic tables in stored order, and `None` after the last. A skeleton's are empty.
    fn table(&self, _index: usize) -> Option<(&Elastic, Precision)> {
        None
    }

    /// Returns one of those tables for a change. It may have to allocate a place for an empty one
    /// first.
    fn table_mut(&mut self, _index: usize) -> Result<&mut Elastic, Refusal> {
        unreachable!("the filter has no elastic table");
    }

    fn stamp(&self) -> &Stamp;

    /// Turns a skeleton into an empty filter.
    fn allocate(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        let extra = total(extents(self).map(|extent| extent.len));
        budget.allow(self.bytes(), extra)?;
        fill(self, |_, extent| Buffer::zeroed(extent))
    }
}

pub struct RegionMut<'a> {
    pub extent: Extent,
    pub buffer: &'a mut Buffer,
}

/// One type of filter. Implementing this trait also makes it [`Stored`].
pub trait FilterType: Regions + Sized {
    /// The name that `TYPE` shows. It must have nine characters.
    const NAME: &'static str;
    const FAMILY: Family;
    /// The number that tells its native header from all others, or `None` for RedisBloom's formats.
    const TAG: Option<u8> = Some(Self::FAMILY.tag);

    /// Returns the skeleton, after checks that keep later operations from overflowing, looping or
    /// misindexing.
    fn from_header(header: &[u8]) -> Result<Self, DecodeError>;

    /// Reads what [`Value::save`] wrote, at an encoding that is not too new.
    fn read(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        if encoding != NATIVE_ENCODING {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        let mut filter = Self::from_header(&input.read_string()?)?;
        fill(&mut filter, |_, extent| {
            let mut region = Filling::new(extent);
            while region.missing() > 0 {
                let piece = input.read_string()?;
                check_fit(&region, piece.len())?;
                region.adopt(piece)?;
            }
            Ok::<_, DecodeError>(region.finish())
        })?;
        for index in 0..tables(&filter).count() {
            let mut loader = Loader::new(filter.table(index).expect("a table").1);
            while loader.next_position() != END {
                loader.accept(&input.read_string()?)?;
            }
            set_table(&mut filter, index, loader.finish())?;
        }
        Ok(filter)
    }
}

impl<K: FilterType> Stored for K {
    const TYPE_NAME: &'static str = K::NAME;
    const ENCODING: u32 = if K::TAG.is_some() { NATIVE_ENCODING } else { REDISBLOOM_ENCODING };

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        if encoding > Self::ENCODING {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        K::read(encoding, input)
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        let mut copy = K::from_header(&self.header()?)?;
        copy_contents(self, &mut copy)?;
        Ok(copy)
    }
}

pub fn regions(filter: &(impl Regions + ?Sized)) -> impl Iterator<Item = &Buffer> {
    (0..).map_while(|index| filter.region(index))
}

pub fn tables(filter: &(impl Regions + ?Sized)) -> impl Iterator<Item = (&Elastic, Precision)> {
    (0..).map_while(|index| filter.table(index))
}

/// Gives a skeleton one of its tables.
pub fn set_table(skeleton: &mut dyn Regions, index: usize, table: Elastic) -> Result<(), Refusal> {
    if !table.is_empty() {
        *skeleton.table_mut(index)? = table;
    }
    Ok(())
}

/// Gives the skeleton of `source` a copy of its regions and tables.
pub fn copy_contents(source: &dyn Regions, skeleton: &mut dyn Regions) -> Result<(), Refusal> {
    fill(skeleton, |index, extent| {
        let (region, mut copy) = (source.region(index).expect("a region"), Filling::new(extent));
        region.pieces().try_for_each(|piece| copy.append(piece))?;
        Ok::<_, Refusal>(copy.finish())
    })?;
    let mut tables = tables(source).enumerate();
    tables.try_for_each(|(index, (table, _))| set_table(skeleton, index, table.try_clone()?))
}

/// Moves the regions and tables of `source` to a skeleton. Returns false, with nothing moved, if
/// they do not fit it.
pub fn move_contents(
    source: &mut dyn Regions,
    skeleton: &mut dyn Regions,
) -> Result<bool, Refusal> {
    let precision = |(_, precision): (&Elastic, Precision)| precision;
    if !extents(source).eq(extents(skeleton))
        || !tables(source).map(precision).eq(tables(skeleton).map(precision))
    {
        return Ok(false);
    }
    let count = tables(source).count();
    let has_items =
        |source: &dyn Regions, index| source.table(index).is_some_and(|it| !it.0.is_empty());
    // Whatever can fail comes first.
    for index in (0..count).filter(|&index| has_items(source, index)) {
        skeleton.table_mut(index)?;
    }
    for index in 0..count {
        if has_items(source, index) {
            std::mem::swap(source.table_mut(index)?, skeleton.table_mut(index)?);
        }
    }
    let taken = |index, _| source.region_mut(index).map(|it| std::mem::take(it.buffer)).ok_or(());
    fill(skeleton, taken).expect("the same regions");
    Ok(true)
}

pub fn extents(filter: &mut (impl Regions + ?Sized)) -> impl Iterator<Item = Extent> {
    (0..).map_while(|index| filter.region_mut(index).map(|region| region.extent))
}

/// Gives each region of a skeleton the buffer that `make` returns for its index and extent.
pub fn fill<E>(
    skeleton: &mut (impl Regions + ?Sized),
    mut make: impl FnMut(usize, Extent) -> Result<Buffer, E>,
) -> Result<(), E> {
    for index in 0.. {
        let Some(region) = skeleton.region_mut(index) else { break };
        *region.buffer = make(index, region.extent)?;
    }
    Ok(())
}

pub fn check_fit(region: &Filling, len: usize) -> Result<(), DecodeError> {
    let fits = (1..=region.missing()).contains(&(len as u64));
    if fits { Ok(()) } else { Err("the data does not fit the header".into()) }
}

/// Implements [`Value::save`] for a native kind.
pub fn save(filter: &dyn Regions, out: &mut dyn Writer) -> Result<(), Refusal> {
    out.string(&filter.header()?);
    regions(filter).flat_map(Buffer::pieces).for_each(|piece| out.string(piece));
    for piece in tables(filter).flat_map(|(table, precision)| table.pieces(SEGMENT, precision)) {
        out.string(&piece?.bytes);
    }
    Ok(())
}

/// Allocates a region that is about to be added to a filter.
pub fn allocate_more(
    filter: &dyn Regions,
    extent: Extent,
    budget: &dyn Budget,
) -> Result<Buffer, Refusal> {
    budget.allow(filter.bytes().saturating_add(extent.len), extent.len)?;
    Buffer::zeroed(extent)
}
