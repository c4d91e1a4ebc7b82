//! A filter of this family, whichever kind it is.

use bloomline_core::filter::FilterValue;
use bloomline_core::filter::bloom::{Layered, Mergeable};

use crate::server::Result;

pub fn as_layered(filter: &dyn FilterValue) -> &dyn Layered {
    filter.layered().expect("a filter of this family")
}

/// Refuses a frozen filter, which can be neither merged nor rebuilt.
pub fn as_bloom(filter: &mut dyn FilterValue) -> Result<&mut dyn Mergeable> {
    const FROZEN: &str = "ERR a frozen filter cannot be merged or rebuilt; build it again from \
        the whole list with bloomline load --replace --frozen";
    filter.mergeable().ok_or(FROZEN.into())
}
