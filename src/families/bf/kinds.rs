//! A filter of this family, whichever kind it is.

use bloomline_core::codec::format::Format;
use bloomline_core::filter::FilterValue;
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Frozen, Layered, Mergeable};

use crate::server::Result;

pub fn as_layered<'a>(filter: &'a (dyn FilterValue + 'static)) -> &'a dyn Layered {
    match (filter.downcast::<Bloom>(), filter.downcast::<Frozen>()) {
        (Some(native), _) => native,
        (_, Some(frozen)) => frozen,
        _ => filter.downcast::<ClassicBloom>().expect("a filter of this family"),
    }
}

/// For a filter that has passed [`refuse_frozen`].
pub fn as_bloom<'a>(filter: &'a mut (dyn FilterValue + 'static)) -> &'a mut dyn Mergeable {
    match filter.format() {
        Format::V1 | Format::V2 => filter.downcast_mut::<Bloom>().expect("a Bloom filter"),
        Format::RedisBloom => filter.downcast_mut::<ClassicBloom>().expect("a Bloom filter"),
    }
}

pub fn refuse_frozen(filter: &(dyn FilterValue + 'static)) -> Result {
    const FROZEN: &str = "ERR a frozen filter cannot be merged or rebuilt; build it again from \
        the whole list with bloomline load --replace --frozen";
    if filter.is::<Frozen>() { Err(FROZEN.into()) } else { Ok(()) }
}
