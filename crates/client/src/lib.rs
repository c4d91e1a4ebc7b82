//! The client library of Bloomline: filters that are shared through Redis and looked up in the process.
//!
//! A [`Client`] talks to one server, to the primary that Sentinels name, or to a cluster. It creates
//! and opens a [`SharedFilter`], whose calls go to the server. A [`Mirror`] of a Bloom filter is a copy
//! that the server keeps current, so that its lookups do no I/O.
//!
//! ```
//! use bloomline_client::{Client, Settings};
//! # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
//! # let url = &server.url();
//!
//! let client = Client::connect(url)?;
//! let blacklist = client.create("blacklist", &Settings::bloom(0.0001))?;
//! let local = blacklist.mirror()?;
//!
//! blacklist.add_many(&["13800138000", "13900139000"])?;
//! assert!(local.contains("13800138000")?);
//! assert_eq!(local.stats().server_lookups, 0);
//! # Ok::<(), bloomline_client::Error>(())
//! ```
//!
//! Every call blocks. These handles are `Send + Sync`, are cheap to clone, and keep working in a forked
//! child. The client reconnects and follows failovers and slot migrations, and it repeats a command
//! only where that is safe. An [`Error`] has a kind, and tells whether a write was applied.

#![deny(missing_docs, unsafe_code)]

mod error;
mod interrupt;
mod library;
mod mirror;

pub use bloomline_core::Filter;
pub use connection::{Client, Options, TlsOptions};
pub use error::{Error, ErrorKind, Outcome, Result};
pub use interrupt::interruptible;
pub use library::{Family, FilterStats, OpenOptions, Settings, SharedFilter, StatValue};
pub use library::{ReplaceOptions, Replaced, Replacement};
pub use mirror::{Mirror, MirrorOptions, MirrorStats};

const _: () = {
    const fn is_shared<T: Send + Sync>() {}
    is_shared::<(Client, SharedFilter, Mirror, Replacement, Error)>();
};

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
