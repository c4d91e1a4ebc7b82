//! Every kind of filter, for when only stored bytes tell which one is meant.

use super::bloom::{Bloom, ClassicBloom, Frozen};
use super::counting::Counting;
use super::cuckoo::{ClassicCuckoo, Cuckoo};
use super::traits::FilterValue;
use super::window::Window;
use crate::base::budget::{Refusal, boxed};
use crate::codec::error::DecodeError;
use crate::codec::fields::Reader;
use crate::codec::header::tag_of;
use crate::codec::regions::{FilterType, copy_contents};
use crate::codec::value::{Family, Stored};

/// Every kind of filter. A family's usual native kind comes before its others.
pub static KINDS: &[Entry] = &[
    Entry::of::<Bloom>(),
    Entry::of::<Cuckoo>(),
    Entry::of::<Counting>(),
    Entry::of::<Window>(),
    Entry::of::<Frozen>(),
    Entry::of::<ClassicBloom>(),
    Entry::of::<ClassicCuckoo>(),
];

type Loaded = Result<Box<dyn FilterValue>, DecodeError>;

pub struct Entry {
    pub type_name: &'static str,
    pub family: Family,
    /// The tag in its header, or `None` for RedisBloom's formats.
    pub tag: Option<u8>,
    pub encoding: u32,
    pub from_header: fn(&[u8]) -> Loaded,
    pub load: fn(u32, &mut dyn Reader) -> Loaded,
}

impl Entry {
    const fn of<K: FilterType + FilterValue>() -> Self {
        Self {
            type_name: K::NAME,
            family: K::FAMILY,
            tag: K::TAG,
            encoding: K::ENCODING,
            load: |encoding, input| Ok(boxed(K::load(encoding, input)?)?),
            from_header: |header| Ok(boxed(K::from_header(header)?)?),
        }
    }
}

/// Returns the kind of filter that `TYPE` shows under this name.
pub fn kind_named(type_name: &[u8]) -> Option<&'static Entry> {
    KINDS.iter().find(|kind| kind.type_name.as_bytes() == type_name)
}

pub fn family_tagged(tag: u64) -> Option<Family> {
    KINDS.iter().map(|kind| kind.family).find(|family| u64::from(family.tag) == tag)
}

/// Returns the kind that a header claims to be. If the family has none such, its usual one will say
/// why.
pub fn kind_of(family: Family, header: &[u8]) -> &'static Entry {
    let kinds = || KINDS.iter().filter(|kind| kind.family == family);
    let claimed = kinds().find(|kind| kind.tag == tag_of(header));
    claimed.or_else(|| kinds().next()).expect("a family of filters")
}

pub fn kind_holding(filter: &dyn FilterValue) -> Result<&'static Entry, Refusal> {
    Ok(kind_of(filter.family(), &filter.header()?))
}

pub fn skeleton_of(filter: &dyn FilterValue) -> Result<Box<dyn FilterValue>, DecodeError> {
    let header = filter.header()?;
    (kind_of(filter.family(), &header).from_header)(&header)
}

/// Returns a copy of a filter of any kind.
pub fn duplicate(filter: &dyn FilterValue) -> Result<Box<dyn FilterValue>, DecodeError> {
    let mut copy = skeleton_of(filter)?;
    copy_contents(filter, &mut *copy)?;
    Ok(copy)
}
