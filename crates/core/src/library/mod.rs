//! The crate's public face (docs/library.md). Whatever is visible here is promised for good.

mod builder;
mod draft;
mod error;
mod file;
mod filter;
mod replace;

pub use builder::Builder;
pub use draft::Draft;
pub use error::{Error, ErrorKind};
pub use filter::{Filter, Stats};
