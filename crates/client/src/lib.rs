//! The client library of Bloomline.
//!
//! A [`Client`] talks to one server, to the primary that Sentinels name, or to a cluster. It
//! reconnects and follows failovers and slot migrations, and it repeats a command only where that is
//! safe. Every call blocks, and one client serves any number of threads.
//!
//! ```no_run
//! let client = bloomline_client::Client::connect("redis://127.0.0.1:6379")?;
//! let snapshot = client.pull("blacklist")?;
//! assert!(snapshot.contains("13800138000"));
//! # Ok::<(), bloomline_client::Error>(())
//! ```

#![deny(unsafe_code)]

mod error;

pub use connection::{Client, Options, TlsOptions};
pub use error::{Error, ErrorKind, Outcome, Result};

// The rest is for the tool, and may change in any release.
#[doc(hidden)]
pub mod connection;
#[doc(hidden)]
pub mod key_family;
#[doc(hidden)]
pub mod load;
#[doc(hidden)]
pub mod progress;
#[doc(hidden)]
pub mod pull;
#[doc(hidden)]
pub mod set;
#[doc(hidden)]
pub mod survey;
#[doc(hidden)]
pub mod text;
