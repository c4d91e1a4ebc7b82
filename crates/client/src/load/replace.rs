//! Replacing a set with Bloom filters that are built here, so that the server never sees the items.

use bloomline_core::filter::bloom::DEFAULT_EXPANSION;

use super::Load;
use super::build::{Built, SetBuilder};
use super::claims::{Claims, State};
use super::keys::Keys;
use super::min_items::MinItems;
use super::recipe::Recipe;
use super::upkeep::Canceller;
use super::upload::{unchanged, upload_all};
use crate::error::{Result, fail};
use crate::key_family::KeyFamily;
use crate::progress::Progress;
use crate::set::{Pieces, Set};

/// A new list for a set of Bloom filters, which readers see only once it is committed.
///
/// Every add that the set acknowledges after [`Self::begin`] is in the new filters too. Dropping a
/// replacement leaves the set as it was, plus those adds.
pub struct Replacement {
    pub(super) claims: Claims,
    pub(super) builder: SetBuilder,
    min_items: MinItems,
    old_items: u64,
}

/// The result of a replacement.
pub struct Replaced {
    pub built: Built,
    /// What the keys counted when the replacement began.
    pub old_items: u64,
}

impl Replacement {
    /// Claims every shard. Call this before the query or the export that gives the list begins.
    /// `former` has the rate and seed for a set that does not exist any more.
    pub fn begin(set: &Set, recipe: Recipe, former: Recipe, min_items: MinItems) -> Result<Self> {
        let canceller = &Canceller::default();
        Load { set, recipe, min_items, progress: &|_| {}, canceller }.begin_replacement(former)
    }

    /// Adds items to the new list. It does no I/O with the server, but fails if a claim was lost.
    pub fn add(&mut self, items: &[&[u8]]) -> Result<()> {
        self.claims.upkeep.check()?;
        self.builder.add(items)
    }

    /// Adds all the items of an input, hashing them on its threads, and commits.
    pub(super) fn fill_and_commit(
        mut self,
        input: &mut impl Pieces,
        progress: Progress,
    ) -> Result<Replaced> {
        let read = input.read(self.builder.piece_hasher(), |_, hashes| {
            self.claims.upkeep.check()?;
            self.builder.add_hashes(&hashes)
        });
        read.map_err(|why| unchanged(self.claims.set(), why))?;
        self.commit(progress)
    }

    /// Judges the list's length, uploads every shard's filter, and only then swaps them in. When it
    /// returns, every mirror has seen that.
    pub fn commit(self, progress: Progress) -> Result<Replaced> {
        let Self { claims, builder, min_items, old_items } = self;
        let upload = || {
            claims.upkeep.check()?;
            let built = builder.finish(min_items, old_items)?;
            let filters: Vec<_> = built.filters.iter().collect();
            Ok((upload_all(claims.set(), &filters, &claims.upkeep, progress)?, built))
        };
        let (uploads, built) =
            upload().map_err(|why| unchanged(claims.set(), claims.explain(why)))?;
        claims.swap(&uploads).map(|()| Replaced { built, old_items })
    }
}

impl Load<'_> {
    /// Replaces the set's list with the input.
    pub fn replace(&self, input: &mut impl Pieces) -> Result<Replaced> {
        let replacement = self.begin_replacement(Recipe::default())?;
        if replacement.claims.found(State::Rebuilding) {
            let name = self.set.shards.quoted_name();
            self.notice(format!("{name} has a rebuild open, which the new list will end"));
        }
        replacement.fill_and_commit(input, self.progress)
    }

    pub(super) fn begin_replacement(&self, former: Recipe) -> Result<Replacement> {
        let Self { set, min_items, .. } = *self;
        if set.family != KeyFamily::Bf {
            fail!(WrongType, "only a BF can be replaced or rebuilt, not a {}", set.family);
        }
        let keys = Keys::checked(set)?;
        keys.refuse_forgotten_shards(set)?;
        self.note_other_layout(&keys);
        let own = self.recipe.inheriting(&keys);
        let recipe =
            Recipe { error: own.error.or(former.error), seed: own.seed.or(former.seed), ..own };
        let builder = SetBuilder::new(recipe, self.expansion(&keys, recipe)?, set.shards.clone())?;
        let claims = Claims::take(set, Some(builder.hasher.hashing), recipe, self.canceller)?;
        Ok(Replacement { claims, builder, min_items, old_items: keys.list_length() })
    }

    /// Returns the expansion of the new filters if they are to be V1, as a rebuild's would be: the
    /// key has an expansion of its own choice, or the server's settings ask for that format.
    fn expansion(&self, keys: &Keys, recipe: Recipe) -> Result<Option<u16>> {
        let own = keys.existing().find_map(|(_, stats)| stats.get("expansion"));
        if recipe.frozen || !matches!(own, None | Some(0 | DEFAULT_EXPANSION)) {
            return Ok(own);
        }
        let stats = Load { recipe, ..*self }.sample()?.stats;
        let is_v1 = stats.get::<String>("format").as_deref() == Some("v1");
        Ok(is_v1.then_some(DEFAULT_EXPANSION))
    }
}
