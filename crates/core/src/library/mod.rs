//! The crate's public face (docs/library.md). Whatever is visible here is promised for good.

mod builder;
mod error;
mod filter;
mod replace;

pub use builder::{Builder, Draft};
pub use error::Error;
pub use filter::Filter;
