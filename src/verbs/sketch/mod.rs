//! What the families of sketches share.
//!
//! A sketch's key is only made on request. A write to a plain sketch depends on its words and keys
//! alone, so it is propagated as it came. [`window`] has the rules for writes that depend on the time.

mod bulk;
mod family;
mod sources;
pub mod window;
mod words;

pub use bulk::{Stopped, declare_bulk_add};
pub use family::{
    ITEMS, PAIRS, Sketch, check_depth, commit, create, declare, existing, prefault, read,
};
pub use sources::{FIRST_SOURCE, MERGED_KEYS, limit_repeats};
pub use words::{fraction, is_keyword, pairs, parsed};
