//! A filter of this family, whichever kind it is.

use bloomline_core::filter::Filter;
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Mergeable};

pub fn as_bloom<'a>(filter: &'a mut (dyn Filter + 'static)) -> &'a mut dyn Mergeable {
    match filter.is_native() {
        true => filter.downcast_mut::<Bloom>().expect("a Bloom filter"),
        false => filter.downcast_mut::<ClassicBloom>().expect("a Bloom filter"),
    }
}
