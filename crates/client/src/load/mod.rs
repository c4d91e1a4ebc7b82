//! Loading a list into a set.
//!
//! | The set | [`Load::add`] | [`Load::rebuild`] | [`Load::replace`] |
//! |---|---|---|---|
//! | Is missing | `create` | `replace` | `replace` |
//! | Is whole | `add` | `replace` | `replace` |
//! | Was left unfinished by a first load | `refill` | `refill` | `replace` |
//! | Has a rebuild that `BEGIN` opened | `add` | `refill` | `replace` |
//!
//! `replace` builds Bloom filters in this process and `create` fills filters on the server. Both work
//! under temporary keys, so a failure leaves the set as it was. `add` and `refill` write to the set's
//! own keys. All but `add` hold `claims` on Bloom filters (docs/protocols.md).

mod add;
mod build;
mod claims;
mod create;
mod distinct;
mod eviction;
mod hashes;
mod keys;
mod min_items;
mod push;
mod recipe;
mod refill;
mod replace;
mod spool;
mod stream;
mod upkeep;
mod upload;

pub use build::{Built, build};
use keys::Keys;
pub use min_items::{MinItems, list_length};
pub use push::Push;
pub use recipe::Recipe;
pub use replace::{Replaced, Replacement};
pub use stream::Loaded;
pub use upkeep::Canceller;

use crate::progress::{Event, Progress};
use crate::set::Set;

/// One load of a set.
pub struct Load<'a> {
    pub set: &'a Set,
    pub recipe: Recipe,
    pub min_items: MinItems,
    pub progress: Progress<'a>,
    pub canceller: &'a Canceller,
}

/// How [`Load::rebuild`] has done its work.
pub enum Rebuilt {
    /// No rebuild was open, so the set was replaced.
    Replaced(Replaced),
    /// An open rebuild was filled and committed.
    InPlace {
        loaded: Loaded,
        /// What the keys counted before the rebuild, and what they count now.
        old_items: u64,
        new_items: u64,
    },
}

impl Load<'_> {
    /// Tells the user of a load that creates its keys beside a set of the same name.
    fn note_other_layout(&self, keys: &Keys) {
        if let Some(message) = keys.other_layout(self.set) {
            self.notice(format!(
                "this load creates a separate set. If that is not meant: {message}"
            ));
        }
    }

    fn notice(&self, text: impl AsRef<str>) {
        (self.progress)(Event::Notice(text.as_ref()));
    }
}
