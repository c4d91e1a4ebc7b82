//! The first load of a missing set, whose keys answer only once they are whole.
//!
//! The server creates and fills temporary keys, so they get the format and the defaults that are in
//! force there. A Bloom filter has a placeholder meanwhile, and keeps the adds that it gets.

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::sizing::DEFAULT_RATE;

use super::Load;
use super::claims::Claims;
use super::recipe::{MIN_CAPACITY, Recipe};
use super::stream::{Loaded, send_once};
use super::upkeep::Upkeep;
use super::upload::{
    confirm_no_failover, expire, gone, rename_to_missing, switch_each, temporary_key,
    temporary_name, unchanged, unlink,
};
use crate::connection::{Operation, ReplyMap};
use crate::error::{Error, ErrorKind, Outcome, Result, fail};
use crate::key_family::KeyFamily;
use crate::set::{Pieces, Set};

/// What the server would make of a new Bloom filter.
pub(super) struct Sample {
    pub stats: ReplyMap,
    pub hashing: Hashing,
}

impl Load<'_> {
    /// Asks the server how it would create the set's Bloom filters, by creating a small one and
    /// deleting it in the same transaction. That needs no right which a load does not need anyway.
    pub(super) fn sample(&self) -> Result<Sample> {
        let key = &self.set.shards.keys()[0];
        let temporary = temporary_name(key);
        let (create, _) = self.creation(&temporary, Some(MIN_CAPACITY));
        let [stats, hashing] =
            [None, Some("HASHING")].map(|field| Operation::read("BF.STATS", &temporary, field));
        let all = Operation::transaction([create, stats, hashing, unlink(&temporary)]).repeatable();
        let ((), stats, name, ()): (_, _, Vec<u8>, _) =
            self.set.client.call(all).map_err(|why| unchanged(self.set, why.for_key(key)))?;
        match Hashing::parse(&name) {
            Some(hashing) => Ok(Sample { stats, hashing }),
            None => fail!(InvalidData, "the server names a hashing that this release lacks"),
        }
    }

    /// Fills temporary keys and swaps them for the placeholders that `claims` has made.
    pub(super) fn create_bloom(
        &self,
        claims: Claims,
        input: &mut impl Pieces,
        counted: Option<u64>,
    ) -> Result<Loaded> {
        let staged = self.stage(&claims.upkeep, input, counted);
        let (uploads, loaded) = staged.map_err(|why| unchanged(self.set, claims.explain(why)))?;
        if loaded.items > 0 {
            claims.swap(&uploads)?;
        }
        Ok(loaded)
    }

    /// Fills temporary keys and renames them, for a family that has no placeholders.
    pub(super) fn create_by_renaming(
        &self,
        input: &mut impl Pieces,
        counted: Option<u64>,
    ) -> Result<Loaded> {
        let Self { set, .. } = *self;
        let (primary, upkeep) =
            (set.client.confirm_primary()?, Upkeep::start(&set.client, self.canceller)?);
        let (uploads, loaded) =
            self.stage(&upkeep, input, counted).map_err(|why| unchanged(set, why))?;
        if loaded.items > 0 {
            switch_each(
                set,
                &upkeep,
                unchanged,
                || upkeep.check(),
                |shard, key| {
                    rename_to_missing(&set.client, &uploads[shard], key)
                        .map(|()| upkeep.forget(&uploads[shard]))
                },
            )?;
            confirm_no_failover(&set.client, primary.as_ref())?;
        }
        Ok(loaded)
    }

    /// Creates a temporary key for each shard, and adds the input to them.
    fn stage(
        &self,
        upkeep: &Upkeep,
        input: &mut impl Pieces,
        counted: Option<u64>,
    ) -> Result<(Vec<Vec<u8>>, Loaded)> {
        let uploads: Vec<_> =
            self.set.shards.keys().iter().map(|key| temporary_key(key, upkeep)).collect();
        let capacity = self.recipe.capacity.or(counted.map(|items| items.max(MIN_CAPACITY)));
        self.set.send_each::<()>(|shard, _| {
            let (create, is_repeatable) = self.creation(&uploads[shard], capacity);
            let create = Operation::transaction([create, expire(&uploads[shard])]);
            if is_repeatable { create.repeatable() } else { create }
        })?;
        let staged = Set { shards: self.set.shards.with_keys(&uploads), ..self.set.clone() };
        let may_restart = counted.is_some() || !input.is_stream();
        let loaded =
            send_once(&staged, input, may_restart).map_err(|why: Error| match why.kind() {
                ErrorKind::Changed | ErrorKind::NotFound => gone(),
                // The server's message would name the temporary key, which the user has never seen.
                ErrorKind::Refused
                    if self.set.family == KeyFamily::Cbf
                        && why.outcome() == Outcome::PartlyApplied =>
                {
                    Error::new(ErrorKind::Refused, "the input does not fit; give a larger capacity")
                }
                _ => why,
            })?;
        Ok((uploads, loaded))
    }

    /// Returns the command that creates one shard of a set with this capacity, and whether it can
    /// be repeated.
    fn creation(&self, key: &[u8], capacity: Option<u64>) -> (Operation, bool) {
        let (recipe, shards) = (Recipe { capacity, ..self.recipe }, &self.set.shards);
        if self.set.family == KeyFamily::Cbf {
            let capacity = shards.capacity_each(capacity.unwrap_or(MIN_CAPACITY));
            let (error, seed) = (recipe.error.unwrap_or(DEFAULT_RATE), recipe.seed);
            let arguments = (error, capacity, seed.map(|seed| ("SEED", seed)));
            return (Operation::write("CBF.RESERVE", key, arguments), false);
        }
        // Adding nothing creates the key, with the server's settings for what is left out.
        let command = self.set.family.command("BULKADD");
        (Operation::write(&command, key, (recipe.options(shards), "")), true)
    }
}
