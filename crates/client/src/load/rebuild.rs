//! Rebuilding a Bloom filter on the server, which keeps the adds that others make meanwhile.

use super::Load;
use super::build::MIN_CAPACITY;
use super::stream::{Loaded, send_all};
use super::upload::confirm_no_failover;
use crate::connection::{NO_ARGUMENTS, Operation, ReplyMap};
use crate::error::{ErrorKind, Result};
use crate::progress::Event;
use crate::set::Pieces;
use crate::text::quoted;

impl Load<'_> {
    /// Begins a rebuild of each key or continues the open one, adds the items, and commits.
    pub fn rebuild(&self, input: &mut impl Pieces) -> Result<Loaded> {
        self.begin_rebuild(self.rebuild_capacity(input)?)?;
        let primary = self.set.client.confirm_primary()?;
        let filled = send_all(self.set, input, false, self.progress);
        let checked = filled.and_then(|loaded| Ok((loaded, self.fresh_counts(loaded)?)));
        let (loaded, counts) = checked.map_err(|why| match why.kind() {
            // The rebuild that was begun may be gone with the key.
            ErrorKind::Changed | ErrorKind::NotFound | ErrorKind::WrongType => why,
            _ => why.followed_by(
                "The rebuild is still open, so no item is lost; run this again to finish it",
            ),
        })?;
        // The server refuses if a key has been emptied since it was counted.
        let commit = |shard: usize, key: &[u8]| {
            Operation::write("BF.REBUILD", key, ("COMMIT", "MINITEMS", counts[shard]))
        };
        self.set.send_each::<()>(commit).map_err(|why| match counts.len() {
            1 => why,
            _ => why.after_writes().followed_by("Other shards may be committed; run this again"),
        })?;
        confirm_no_failover(&self.set.client, primary).map(|()| loaded)
    }

    /// Returns the capacity of the whole set, or `None` to let each key size itself by its count.
    fn rebuild_capacity(&self, input: &mut impl Pieces) -> Result<Option<u64>> {
        let all_exist = self.existing == self.set.shards.keys().len();
        // A query that feeds a stream is already running, so `BEGIN` should not wait for its end.
        if input.is_stream() && (all_exist || self.recipe.capacity.is_some()) {
            return Ok(self.recipe.capacity);
        }
        let items = self.min_items.require(input.count()?)?;
        // An eighth more leaves room for the adds of others.
        Ok(self.recipe.capacity.or(Some((items + items / 8).max(MIN_CAPACITY))))
    }

    fn begin_rebuild(&self, capacity: Option<u64>) -> Result<()> {
        let options = (
            capacity.map(|capacity| ("CAPACITY", self.set.shards.capacity_each(capacity))),
            self.recipe.error.map(|error| ("ERROR", error)),
            self.recipe.seed.map(|seed| ("SEED", seed)),
        );
        for key in self.set.shards.keys() {
            let begin = Operation::write("BF.REBUILD", key, ("BEGIN", options)).repeatable();
            match self.set.client.call::<()>(begin) {
                Err(why) if why.kind() == ErrorKind::InProgress => {
                    let notice = format!("continuing the open rebuild of {}", quoted(key));
                    (self.progress)(Event::Notice(&notice));
                }
                begun => begun.map_err(|why| why.for_key(key))?,
            }
        }
        Ok(())
    }

    /// Returns the count of each key's fresh filter, if they have enough items. The adds of others
    /// count too, so the input is also judged by itself.
    fn fresh_counts(&self, loaded: Loaded) -> Result<Vec<u64>> {
        self.min_items.require(loaded.items)?;
        let stats: Vec<ReplyMap> = self.set.read_each("STATS", NO_ARGUMENTS)?;
        let counts: Vec<u64> = stats.iter().map(|it| it.get("items").unwrap_or(0)).collect();
        let error = stats[0].get("error_target").unwrap_or(0.0);
        self.min_items.require_distinct(counts.iter().sum(), error).map(|()| counts)
    }
}
