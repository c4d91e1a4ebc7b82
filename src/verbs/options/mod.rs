//! The options of all commands, and the rules by which they are judged.

mod opt;
mod request;
mod syntax;
mod values;

pub use opt::{Format, Opt, ReplyForm};
pub use request::Request;
pub use syntax::{Rules, Syntax, Wording};
pub use values::MOST_EXPANSION;
