//! What the `CF` commands ask of either format.

use crate::codec::value::Family;

pub const FAMILY: Family = Family { tag: 1, prefix: "CF", name: "cuckoo" };

/// What `CF.INFO` and `CF.DEBUG` show.
pub struct Report {
    /// The number of buckets in the first table.
    pub buckets: u64,
    pub tables: u64,
    pub items: u64,
    /// The number of deletes since the last compaction.
    pub deletes: u64,
    pub bucket_size: u64,
    pub expansion: u64,
    pub max_iterations: u64,
}

/// A cuckoo filter in either format.
pub trait CuckooFilter {
    fn report(&self) -> Report;

    /// Gives back tables that are no longer needed.
    fn compact(&mut self);
}
