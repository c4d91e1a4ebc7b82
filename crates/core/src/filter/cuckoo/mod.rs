//! Cuckoo filters: the native one, which keeps to a chosen error rate, and RedisBloom's.

mod classic;
mod native;
mod slots;
mod table;

pub use classic::ClassicCuckoo;
pub use native::{Cuckoo, MOST_COPIES};

/// What `CF.INFO` and `CF.DEBUG` show.
pub struct Report {
    /// Of the first table.
    pub buckets: u64,
    pub tables: u64,
    pub items: u64,
    /// Since the last compaction.
    pub deletes: u64,
    pub bucket_size: u64,
    pub expansion: u64,
    pub max_iterations: u64,
}

/// What the `CF` commands ask of either format.
pub trait Tabled {
    fn report(&self) -> Report;

    /// Gives back tables that are no longer needed.
    fn compact(&mut self);
}
