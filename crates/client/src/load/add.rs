//! Adding an input's items to a set, which is created if it is missing.

use super::Load;
use super::build::{DEFAULT_ERROR, MIN_CAPACITY, Recipe};
use super::stream::{Loaded, send_all};
use crate::connection::Operation;
use crate::error::{Result, fail};
use crate::key_family::KeyFamily;
use crate::progress::Event;
use crate::set::Pieces;

impl Load<'_> {
    /// Adds the items. A missing `BF`, `CF` or `CBF` is created first, sized for the input.
    pub fn add(&self, input: &mut impl Pieces) -> Result<Loaded> {
        let (Recipe { error, capacity, seed, .. }, existing) = (self.recipe, self.existing);
        let (name, keys) = (self.set.shards.quoted_name(), self.set.shards.keys().len());
        if existing != 0 && existing != keys {
            fail!(MissingShards, "only {existing} of the {keys} shards of {name} exist");
        }
        let family = self.set.family;
        if let Some(command) = creating_command(family).filter(|_| existing == 0) {
            fail!(NotFound, "{name} does not exist; create it first, with {family}.{command}");
        }
        let must_count = self.min_items.count > 0 || (existing == 0 && capacity.is_none());
        let items = must_count.then(|| self.min_items.require(input.count()?)).transpose()?;
        let notice = |text: String| (self.progress)(Event::Notice(&text));
        if existing == 0 && items == Some(0) {
            // After a failed export, an empty filter would answer "absent", while no key is an error.
            notice(format!("the input is empty, so {name} was not created"));
            return Ok(Loaded::default());
        } else if existing == 0 {
            let counted = items.map(|items| items.max(MIN_CAPACITY));
            self.create(capacity.or(counted).expect("given or counted"))?;
        } else if error.is_some() || capacity.is_some() || seed.is_some() {
            notice(format!("{name} exists, and keeps its rate, capacity and seed"));
        }
        let can_read_again = must_count || !input.is_stream();
        send_all(self.set, input, can_read_again, self.progress)
    }

    /// Creates the keys, with room for `items` in all. A `BF` or `CF` that exists is left as it is.
    fn create(&self, items: u64) -> Result<()> {
        let (capacity, family) = (self.set.shards.capacity_each(items), self.set.family);
        let (error, seed) = (self.recipe.error, self.recipe.seed.map(|seed| ("SEED", seed)));
        let create = |_, key: &[u8]| match family {
            KeyFamily::Cbf => Operation::write(
                "CBF.RESERVE",
                key,
                (error.unwrap_or(DEFAULT_ERROR), capacity, seed),
            ),
            // Adding nothing creates the key, with the server's settings for what is left out.
            _ => {
                let options = ("CAPACITY", capacity, error.map(|error| ("ERROR", error)), seed);
                Operation::write(&family.command("BULKADD"), key, (options, "")).repeatable()
            }
        };
        self.set.send_each::<()>(create).map(drop)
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
