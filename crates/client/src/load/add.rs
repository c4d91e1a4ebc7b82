//! Adding an input's items to a set, which is created if it is missing.

use bloomline_core::filter::bloom::DEFAULT_EXPANSION;

use super::Load;
use super::claims::{Claims, State};
use super::distinct::measure;
use super::keys::Keys;
use super::stream::{Loaded, send_all};
use crate::error::{ErrorKind, Outcome, Result, fail};
use crate::key_family::KeyFamily;
use crate::set::Pieces;

/// How often a first load may begin, if its keys keep changing under it.
const MAX_ATTEMPTS: u32 = 3;

/// An input, and its number of items once it has been counted. After that it can be read again.
struct Counted<'a, I> {
    input: &'a mut I,
    items: Option<u64>,
}

impl<I: Pieces> Counted<'_, I> {
    fn can_be_read_again(&self) -> bool {
        self.items.is_some() || !self.input.is_stream()
    }
}

impl Load<'_> {
    /// Adds the items. A missing `BF`, `CF` or `CBF` is created, sized for the input, and answers
    /// only once it is whole. An empty input creates nothing.
    pub fn add(&self, input: &mut impl Pieces) -> Result<Loaded> {
        if self.recipe.guard && self.set.family != KeyFamily::Bf {
            fail!(InvalidArgument, "only a BF can be a guard, not a {}", self.set.family);
        }
        let (mut input, mut attempts) = (Counted { input, items: None }, 1);
        loop {
            let keys = Keys::checked(self.set)?;
            if keys.all_exist() && !keys.any_is_in_first_load() {
                return self.add_to_existing(&keys, &mut input);
            }
            self.note_other_layout(&keys);
            let why = match self.first_load(&keys, &mut input) {
                Ok(loaded) if loaded.items == 0 => {
                    let name = self.set.shards.quoted_name();
                    self.notice(format!("the input is empty, so {name} was not loaded"));
                    return Ok(loaded);
                }
                Ok(loaded) => return Ok(loaded),
                Err(why) => why,
            };
            let is_harmless =
                why.outcome() == Outcome::NotApplied || !self.set.family.counts_repeats();
            let may_restart = is_harmless && input.can_be_read_again() && attempts < MAX_ATTEMPTS;
            if why.kind() != ErrorKind::Changed || !may_restart {
                return Err(why);
            }
            self.notice(format!("{why}. Starting again"));
            attempts += 1;
        }
    }

    fn add_to_existing(&self, keys: &Keys, input: &mut Counted<impl Pieces>) -> Result<Loaded> {
        self.recipe.require_of(keys, &self.set.shards)?;
        self.judge(input, false)?;
        let may_restart = input.can_be_read_again();
        send_all(self.set, input.input, may_restart, self.progress)
    }

    /// Counts the input if `must_count` or if it has a bound, and checks that bound.
    fn judge(&self, input: &mut Counted<impl Pieces>, must_count: bool) -> Result<()> {
        let bound = self.min_items.count.unwrap_or(0);
        if input.items.is_some() || !(must_count || bound > 0) {
            return Ok(());
        }
        // Some families store every repeat, so their distinct items need not be counted.
        let length =
            measure(input.input, if self.set.family.counts_repeats() { 0 } else { bound })?;
        input.items = Some(length.items);
        if bound > 0 { self.min_items.require(length, 0) } else { Ok(()) }
    }

    fn first_load(&self, keys: &Keys, input: &mut Counted<impl Pieces>) -> Result<Loaded> {
        let (name, family) = (self.set.shards.quoted_name(), self.set.family);
        if let Some(command) = creating_command(family) {
            fail!(NotFound, "{name} does not exist; create it first, with {family}.{command}");
        } else if family == KeyFamily::Bf {
            return self.first_load_of_bloom(keys, input);
        }
        self.judge(input, self.recipe.capacity.is_none())?;
        self.create_by_renaming(input.input, input.items)
    }

    fn first_load_of_bloom(&self, keys: &Keys, input: &mut Counted<impl Pieces>) -> Result<Loaded> {
        let sample = self.sample()?;
        // With a capacity, a native placeholder is already the filter that is wanted.
        let is_native = sample.stats.get::<String>("format").as_deref() != Some("redisbloom");
        let has_default_growth = sample.stats.get("expansion") == Some(DEFAULT_EXPANSION);
        let fills_placeholder = self.recipe.capacity.is_some() && is_native && has_default_growth;
        let has_data = keys.lists().next().is_some()
            || keys.existing().any(|(_, stats)| stats.get::<u64>("items") > Some(0));
        let is_in_place = has_data || (fills_placeholder && keys.existing().next().is_none());

        let recipe = if has_data { self.recipe.inheriting(keys) } else { self.recipe };
        let hashing = (!is_in_place).then_some(sample.hashing);
        let claims = match Claims::take(self.set, hashing, recipe, self.canceller) {
            // The other loader will make the keys ready, and it keeps these adds like any others.
            // After a lost reply, though, the claim in the way may be this load's own.
            Err(why)
                if (why.kind(), why.outcome()) == (ErrorKind::InProgress, Outcome::NotApplied) =>
            {
                self.judge(input, true)?;
                return self.add_beside_loader(input);
            }
            claims => claims?,
        };
        if claims.found(State::Rebuilding) {
            // Whoever began the rebuild knows when its list is whole, and will commit it.
            drop(claims);
            return self.add_beside_loader(input);
        } else if is_in_place {
            self.recipe.require_of(keys, &self.set.shards)?;
            self.judge(input, self.recipe.capacity.is_none())?;
            let may_restart = input.can_be_read_again();
            return self.finish_first_load(claims, input.input, may_restart);
        } else if claims.found(State::Unfinished) || claims.found(State::Whole) {
            fail!(Changed, "{} has changed meanwhile", self.set.shards.quoted_name());
        }
        self.judge(input, self.recipe.capacity.is_none())?;
        self.create_bloom(claims, input.input, input.items)
    }

    /// Adds to keys whose first load someone else will finish.
    fn add_beside_loader(&self, input: &mut Counted<impl Pieces>) -> Result<Loaded> {
        let (keys, name) = (Keys::read(self.set)?, self.set.shards.quoted_name());
        if !keys.all_exist() {
            fail!(MissingShards, "only some shards of {name} exist, and their first load is open");
        }
        let loaded = self.add_to_existing(&keys, input)?;
        if Keys::read(self.set)?.any_is_in_first_load() {
            self.notice(format!(
                "{name} is not ready until its other load or rebuild is committed"
            ));
        }
        Ok(loaded)
    }
}

/// Returns the command that creates a key, for the families that need more than a rate and a capacity.
fn creating_command(family: KeyFamily) -> Option<&'static str> {
    match family {
        KeyFamily::Bf | KeyFamily::Cf | KeyFamily::Cbf => None,
        KeyFamily::Wbf => Some("RESERVE key error capacity seconds"),
        KeyFamily::Cms => Some("INITBYPROB key error probability"),
        KeyFamily::Topk => Some("RESERVE key k AUTO"),
        KeyFamily::Tdigest => Some("CREATE key"),
    }
}
