//! The sources of a `MERGE`, which may repeat and may name its destination.

use std::collections::BTreeMap;

use bloomline_core::base::budget::total;

use crate::server::{Call, Param, Result, ValueType};

/// The parameters with which a `MERGE` starts.
pub const MERGED_KEYS: [Param; 3] = [
    Param::new("destination", ValueType::Key(0)),
    Param::new("numkeys", ValueType::Integer),
    Param::new("source", ValueType::Key(1)).multiple(),
];
/// The index of the argument that names the first source.
pub const FIRST_SOURCE: usize = 3;

/// A merge that reads more than this may read its sources only [`MAX_REPEATS`] times over.
const ALWAYS_ALLOWED_BYTES: u64 = 8 << 20;
const MAX_REPEATS: u64 = 8;

/// Refuses a merge that names large sources so often that a short command would run for a long time.
///
/// `named` has an element for each time that a source is named: something that tells it from the
/// other sources, and its size.
pub fn limit_repeats<K: Ord>(call: &Call, named: impl Iterator<Item = (K, u64)> + Clone) -> Result {
    let read = total(named.clone().map(|(_, bytes)| bytes));
    if read <= ALWAYS_ALLOWED_BYTES {
        return Ok(());
    }
    let distinct = total(BTreeMap::from_iter(named).into_values());
    if read <= distinct.saturating_mul(MAX_REPEATS) || call.is_upstream() {
        return Ok(());
    }
    Err(format!(
        "ERR the sources repeat too often: the merge would read {read} bytes from {distinct}, and \
         above {ALWAYS_ALLOWED_BYTES} bytes it may read them at most {MAX_REPEATS} times over"
    )
    .into())
}
