//! Connections to a server, to the primary that Sentinels name, or to a cluster.
//!
//! A [`Client`] sends batches of [`Operation`]s. Each says whether it reads or writes, and whether it
//! is safe to repeat, so that the client knows what it may do after a failure.
//!
//! The `redis` crate encodes commands and parses replies, but its connections do not fit:
//!
//! - Its cluster client sends a command again after a lost connection, which would count items twice.
//! - It does not tell whether an idle connection has been closed, or how much of a batch was sent.
//!   Without that, every write on such a connection has an unknown outcome.
//! - Its TLS takes no server name, no self-signed certificate and no X.509 v1 client certificate.
//!   Its Sentinel client is built on those connections.

mod address;
mod backoff;
mod batch;
mod client;
mod closing;
mod connector;
mod dedicated;
mod delivery;
mod lane;
mod limits;
mod operation;
mod options;
mod per_process;
mod primary;
mod reply;
mod routes;
mod sentinel;
mod sentinel_watch;
mod singles;
mod socket;
mod state;
mod stream;
mod tls;
mod url;
mod verifier;

pub use address::Address;
pub use client::Client;
pub use dedicated::Dedicated;
pub use delivery::{Delivery, SingleLookup, Write};
pub use operation::{NO_ARGUMENTS, Operation, slot_ignoring_tags};
pub use options::{Options, TlsOptions};
pub use per_process::{PerProcess, lock};
pub use reply::{Info, Reply, ReplyMap, parse};
pub use sentinel_watch::Standing;
pub use singles::parse_answers;
pub use state::Close;
pub use stream::Interrupter;
