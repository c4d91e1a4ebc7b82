//! Bloomline's membership filters in your own process, with no server and no round trip.
//!
//! A [`Filter`] starts empty, is built from a list by a [`Builder`], or is opened from the file that `bloomline pull` or
//! `bloomline build` wrote. It is the server's own code, so it gives the server's answers.
//!
//! ```
//! use bloomline_core::{Builder, Filter};
//!
//! let blacklist = ["13800138000", "13900139000"];
//! let path = std::env::temp_dir().join(format!("blacklist-{}.filter", std::process::id()));
//! Builder::bloom(0.0001, 1000).build(blacklist)?.save(&path)?;
//!
//! let filter = Filter::open(&path)?;
//! assert!(filter.contains("13800138000"));
//! assert_eq!(filter.contains_each(&["13900139000", "19900000000"]), [true, false]);
//! # std::fs::remove_file(path).unwrap();
//! # Ok::<(), bloomline_core::Error>(())
//! ```

#![deny(missing_docs, unsafe_code)]

mod library;

pub use base::hashing::Hashing;
pub use library::{Builder, Error, ErrorKind, Filter, Stats};

// The rest is for the module and the tool, and may change in any release.
#[doc(hidden)]
pub use library::Draft;
#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod codec;
#[doc(hidden)]
pub mod elastic;
#[doc(hidden)]
pub mod filter;
#[doc(hidden)]
pub mod sketch;
