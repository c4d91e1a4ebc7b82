//! What the packages for Python, Java and Node have in common.
//!
//! A package's classes, types and docs are written in its own language. They reach the client library
//! through a narrow interface, so that each call is translated here once, and not three times:
//!
//! - `open` takes the name of a method and its [`Options`], and returns a new object.
//! - `run` takes the name of a method, and returns [`Figures`].
//! - `each` takes the name of a method and [packed items](items), and returns a flag for each item.
//!
//! The objects are a [`Remote`], whose calls may wait for a server, and a [`Standalone`] filter. Each
//! language adds a direct path for single lookups, where the cost of the call itself matters.

#![deny(missing_docs, unsafe_code)]

mod error;
pub mod items;
mod options;
mod remote;
mod standalone;

pub use bloomline_client::{StatValue, interruptible};
pub use error::{Error, Result, catch_panic};
pub use options::Options;
pub use remote::Remote;
pub use standalone::Standalone;

/// Named values, such as statistics. A call with no result returns none.
pub type Figures = Vec<(String, StatValue)>;
