//! The settings that a load asks for.

use bloomline_core::base::sizing::MAX_RATE;
use redis::ToRedisArgs;

use super::keys::Keys;
use crate::connection::ReplyMap;
use crate::error::{Result, fail};
use crate::set::Shards;
use crate::text::quoted;

/// The server's default capacity. A smaller filter saves next to nothing.
pub(super) const MIN_CAPACITY: u64 = 100;

/// The settings of a new filter. What is left out comes from the input, the key or the defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct Recipe {
    /// The false-positive rate.
    pub error: Option<f64>,
    /// The items that the whole set takes before it must grow.
    pub capacity: Option<u64>,
    pub seed: Option<u64>,
    pub frozen: bool,
    /// Whether the keys become guards. A key that is a guard stays one in any case.
    pub guard: bool,
}

impl Recipe {
    /// Completes the recipe with the rate and seed of the set. A shard that was lost and created
    /// again may have others, so one that holds a list comes first.
    pub(super) fn inheriting(self, keys: &Keys) -> Self {
        let any_key = keys.existing().map(|(_, stats)| stats);
        keys.lists().chain(any_key).next().map_or(self, |stats| self.completed_by(stats))
    }

    /// Completes the recipe with the rate and seed in a reply to `STATS`.
    pub(crate) fn completed_by(self, stats: &ReplyMap) -> Self {
        let error = self.error.or(stats.get("error_target").map(|it: f64| it.min(MAX_RATE)));
        Self { error, seed: self.seed.or(stats.get("seed")), ..self }
    }

    /// Returns the options with which a command creates one shard.
    pub(super) fn options(self, shards: &Shards) -> impl ToRedisArgs + use<> {
        (
            self.capacity.map(|capacity| ("CAPACITY", shards.capacity_each(capacity))),
            self.error.map(|error| ("ERROR", error)),
            self.seed.map(|seed| ("SEED", seed)),
            self.guard.then_some("GUARD"),
        )
    }

    /// Fails unless the keys that exist already have every setting that is given, since adding to
    /// a key cannot change them.
    pub(super) fn require_of(self, keys: &Keys, shards: &Shards) -> Result<()> {
        let capacity = self.capacity.map(|all| all.div_ceil(shards.keys().len() as u64));
        for (key, stats) in keys.existing() {
            let refuse = |setting: &str, field: &str, wanted: &dyn std::fmt::Display| {
                let key = quoted(key);
                match stats.get::<String>(field) {
                    Some(own) => {
                        fail!(AlreadyExists, "{key} has a {setting} of {own}, not {wanted}")
                    }
                    None => fail!(AlreadyExists, "{key} exists, and takes no {setting}"),
                }
            };
            let has_rate = |wanted: f64| {
                let own = stats.get::<f64>("error_target");
                own == Some(wanted) || own == Some(wanted.min(MAX_RATE))
            };
            if let Some(error) = self.error.filter(|&it| !has_rate(it)) {
                return refuse("rate", "error_target", &error);
            }
            if let Some(seed) = self.seed.filter(|&it| stats.get("seed") != Some(it)) {
                return refuse("seed", "seed", &seed);
            }
            if let Some(capacity) = capacity.filter(|&it| stats.get("capacity") < Some(it)) {
                return refuse("capacity", "capacity", &capacity);
            }
            if self.guard && stats.get("guard") != Some(true) {
                fail!(AlreadyExists, "{} exists, and is not a guard", quoted(key));
            }
        }
        Ok(())
    }
}
