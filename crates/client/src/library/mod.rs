//! The library's calls on filters: creating and opening them, adds, lookups and the rest.

mod adds;
mod filter;
mod lookups;
mod opening;
mod pieces;
mod replace;
mod settings;
mod shard_count;
mod stats;

pub use filter::SharedFilter;
pub use replace::{ReplaceOptions, Replaced, Replacement};
pub use settings::{Family, OpenOptions, Settings};
pub use stats::{FilterStats, StatValue};
