//! Filling Bloom filters where they are, because they hold adds that came before this load.

use super::claims::{Claims, State};
use super::distinct::measure;
use super::keys::Keys;
use super::recipe::Recipe;
use super::stream::{Loaded, send_once};
use super::{Load, Rebuilt};
use crate::connection::{NO_ARGUMENTS, Operation, ReplyMap};
use crate::error::{Error, ErrorKind, Result};
use crate::set::Pieces;

impl Load<'_> {
    /// Replaces the set's list with the input. If a rebuild is open, it finishes that instead, so
    /// that the adds since its `BEGIN` are kept.
    pub fn rebuild(&self, input: &mut impl Pieces) -> Result<Rebuilt> {
        let mut replacement = self.begin_replacement(Recipe::default())?;
        let claims = &replacement.claims;
        if !claims.found(State::Unfinished) && !claims.found(State::Rebuilding) {
            replacement.builder.leaves_room = true;
            return replacement.fill_and_commit(input, self.progress).map(Rebuilt::Replaced);
        }
        let states = claims.states.clone();
        // Those claims record every add, and the whole list would not fit their record.
        drop(replacement);
        self.refill(input, &states)
    }

    fn refill(&self, input: &mut impl Pieces, states: &[State]) -> Result<Rebuilt> {
        let Self { set, .. } = *self;
        let keys = Keys::read(set)?;
        self.recipe.require_of(&keys, &set.shards)?;
        let recipe = self.recipe.inheriting(&keys);
        // An earlier load may have committed some of the shards before it failed.
        for (key, _) in set.shards.keys().iter().zip(states).filter(|it| *it.1 == State::Whole) {
            let begin = Operation::write("BF.REBUILD", key, "BEGIN");
            set.client.call::<()>(begin).map_err(|why| why.for_key(key))?;
        }
        let claims = Claims::take(set, None, recipe, self.canceller)?;
        if claims.found(State::Whole) {
            let message = format!("the rebuild of {} has just ended", set.shards.quoted_name());
            return Err(Error::new(ErrorKind::Changed, message));
        }
        self.notice(format!("continuing the open rebuild of {}", set.shards.quoted_name()));

        // Nothing is sent before the input has been judged, since an add cannot be taken back.
        let old_items = keys.list_length();
        let length = measure(input, self.min_items.bound(old_items));
        let judged = length.and_then(|length| self.min_items.require(length, old_items));
        let filled = judged.and_then(|()| send_once(set, input, false));
        let loaded = filled.map_err(|why| still_open(&claims, why))?;
        let counts: Vec<ReplyMap> = set.read_each("STATS", NO_ARGUMENTS)?;
        let new_items = counts.iter().filter_map(|stats| stats.get::<u64>("items")).sum();
        claims.commit().map(|()| Rebuilt::InPlace { loaded, old_items, new_items })
    }

    /// Adds the input to placeholders, and makes them ready.
    pub(super) fn finish_first_load(
        &self,
        claims: Claims,
        input: &mut impl Pieces,
        may_restart: bool,
    ) -> Result<Loaded> {
        let loaded =
            send_once(self.set, input, may_restart).map_err(|why| still_open(&claims, why))?;
        // After a failed export, an empty filter would answer "absent".
        if loaded.items > 0 {
            claims.commit()?;
        }
        Ok(loaded)
    }
}

/// Adds to a failure that the load can be finished later, unless the keys have changed.
fn still_open(claims: &Claims, why: Error) -> Error {
    let why = claims.explain(why);
    match why.kind() {
        ErrorKind::Changed | ErrorKind::NotFound | ErrorKind::WrongType => why,
        _ if claims.states.iter().all(|&state| state == State::Missing) => {
            why.followed_by("The key does not answer until a load has finished; run this again")
        }
        _ => why.followed_by(
            "The rebuild is still open, so no item is lost; run this again to finish it",
        ),
    }
}
