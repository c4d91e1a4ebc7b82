//! The commands. `table` lists them; the verbs that families share are written once, and each
//! family has a file for the rest.

mod add;
mod bloom;
mod bulk;
mod counting;
mod cuckoo;
mod delete;
mod dump;
pub mod lax;
pub mod options;
mod read;
mod refusal;
mod table;
mod target;
mod window;

pub(crate) use table::table;

use options::{Opt, Request, Rules, Syntax};

use crate::server::Result;
use bloomline_core::filter::Refusal;
use bloomline_core::format::{Family, Stored};

/// What the shared verbs need to know about a family.
struct Dialect {
    family: Family,
    /// The words after the key of `RESERVE` and, up to `ITEMS`, of `INSERT`.
    reserve: Syntax,
    insert: Syntax,
    /// Refuses settings that cannot go together, before any key is looked at.
    check: fn(&Request, Rules) -> Result,
    /// Fills in the defaults. `None` if the family has none that could suit.
    design: fn(&Request, Rules) -> Result<Option<Design>>,
    /// The capacity that takes so many items at once.
    capacity_for: fn(&Request, u64) -> u64,
    /// The command that adds a list of items, and its words between the key and the items.
    add_command: (&'static str, &'static [&'static str]),
    /// Whether the replies of `ADD` and `INSERT` tell a repeat from a new item.
    replies_tell_repeats: bool,
    events: Events,
}

/// A filter about to be created.
struct Design {
    skeleton: std::result::Result<Box<dyn Stored>, Refusal>,
    /// What follows `RESERVE key` to create the same filter on a server with any settings.
    words: Vec<String>,
}

impl Design {
    fn new<T: Stored>(skeleton: std::result::Result<T, Refusal>, positional: &[String]) -> Self {
        Self { skeleton: skeleton.map(|it| Box::new(it) as _), words: positional.to_vec() }
    }

    fn with(mut self, option: Opt, value: impl ToString) -> Self {
        self.words.extend([option.keyword().to_owned(), value.to_string()]);
        self
    }

    fn native(self, seed: u64) -> Self {
        self.with(Opt::Seed, seed).with(Opt::Format, "V1")
    }
}

/// The shortest text that reads back as the same rate.
fn rate_word(rate: f64) -> String {
    format!("{rate:?}")
}

/// The names of a family's keyspace events.
struct Events {
    reserve: &'static std::ffi::CStr,
    add: &'static std::ffi::CStr,
    reset: &'static std::ffi::CStr,
    loadchunk: &'static std::ffi::CStr,
}
