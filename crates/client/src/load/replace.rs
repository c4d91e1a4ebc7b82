//! Replacing a set with Bloom filters that are built here, so that the server never sees the items.

use bloomline_core::base::sizing::MAX_RATE;

use super::Load;
use super::build::{Built, Recipe};
use super::upload::upload;
use crate::connection::{Operation, ReplyMap};
use crate::error::{ErrorKind, Result};
use crate::set::Pieces;

impl Load<'_> {
    /// Builds a filter for each shard, and swaps them in one by one.
    pub fn replace(&self, input: &mut impl Pieces) -> Result<Built> {
        let built = self.inherited_recipe()?.build(input, &self.set.shards)?;
        let stats: Vec<_> = built.filters.iter().map(|filter| filter.stats()).collect();
        self.min_items.require(built.items)?;
        let distinct = stats.iter().map(|it| it.items).sum();
        self.min_items.require_distinct(distinct, stats[0].error_target)?;
        for (shard, (key, filter)) in self.set.shards.keys().iter().zip(&built.filters).enumerate()
        {
            upload(&self.set.client, key, filter, true, self.progress).map_err(
                |why| match shard {
                    0 => why,
                    _ => why.after_writes().followed_by("The shards before it have been replaced"),
                },
            )?;
        }
        Ok(built)
    }

    /// Completes the recipe with the rate and seed of the first key that exists.
    fn inherited_recipe(&self) -> Result<Recipe> {
        let recipe = self.recipe;
        for key in self.set.shards.keys() {
            let stats = match self.set.client.call::<ReplyMap>(Operation::read_key("BF.STATS", key))
            {
                Err(why) if why.kind() == ErrorKind::NotFound => continue,
                stats => stats.map_err(|why| why.for_key(key))?,
            };
            let error = recipe.error.or(stats.get("error_target").map(|it: f64| it.min(MAX_RATE)));
            return Ok(Recipe { error, seed: recipe.seed.or(stats.get("seed")), ..recipe });
        }
        Ok(recipe)
    }
}
