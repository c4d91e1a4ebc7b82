//! The options of all commands, and the rules by which they are judged.

mod opt;
mod parse;
mod syntax;
mod values;

pub use opt::{FormatChoice, Opt, ReplyForm};
pub use parse::Options;
pub use syntax::{Rules, Syntax, Wording};
pub use values::MAX_EXPANSION;
