//! The three ways to load a set: adding to it, rebuilding it on the server, and replacing it with
//! filters that are built here.

mod add;
mod build;
mod rebuild;
mod replace;
mod stream;
mod upload;

pub use build::{Built, Recipe};
pub use stream::Loaded;
pub use upload::push;

use crate::error::{Result, fail};
use crate::progress::Progress;
use crate::set::Set;
use crate::text::counted;

/// One load of a set.
pub struct Load<'a> {
    pub set: &'a Set,
    /// How many of the set's keys exist, from [`Shards::look_up`](crate::set::Shards::look_up).
    pub existing: usize,
    pub recipe: Recipe,
    pub min_items: MinItems,
    pub progress: Progress<'a>,
}

/// The fewest items that a load's input may have.
#[derive(Clone, Copy)]
pub struct MinItems {
    pub count: u64,
    /// What the caller's users call this setting, for messages.
    pub name: &'static str,
}

impl MinItems {
    /// Fails if the input has too few items, counting repeats. Otherwise returns their number.
    fn require(self, items: u64) -> Result<u64> {
        if items < self.count {
            let found = counted(items, "item");
            fail!(TooFew, "the input has {found}, and {} is {}", self.name, self.count);
        }
        Ok(items)
    }

    /// Fails if filters with this error rate count too few items. The bound allows for the items
    /// that were false positives when they were added, which a filter does not count.
    fn require_distinct(self, items: u64, error: f64) -> Result<()> {
        let uncounted = (self.count as f64 * error).ceil() as u64;
        if items < self.count.saturating_sub(uncounted).max(self.count.min(1)) {
            let found = counted(items, "distinct item");
            fail!(TooFew, "there are {found}, and {} is {}", self.name, self.count);
        }
        Ok(())
    }
}
