//! What a client keeps in each process.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::address::Address;
use super::delivery::Lanes;
use super::routes::Routes;
use super::sentinel_watch::SentinelWatch;
use super::socket::Connection;

/// Something that is closed together with the client that it uses.
pub trait Close: Send + Sync {
    fn close(&self);
}

/// Bounds on the time limits in a client's options, for callers who cannot wait that long.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Limits {
    pub timeout: Duration,
    pub retry_for: Duration,
}

impl Limits {
    pub const NONE: Self = Self { timeout: Duration::MAX, retry_for: Duration::MAX };
}

/// The lock on this is never held during I/O.
#[derive(Default)]
pub(super) struct State {
    /// `None` means that the URL, or its Sentinels, must be consulted again.
    pub routes: Option<Routes>,
    pub idle: HashMap<Address, Vec<Connection>>,
    pub lanes: HashMap<(Option<Address>, Limits), Arc<Lanes>>,
    pub watch: Option<SentinelWatch>,
    /// The watch's count of changes when the routes were looked up.
    pub known_changes: u64,
    /// When the server was last asked for its role, and was a primary.
    pub was_primary_at: Option<Instant>,
    pub dependents: Vec<Weak<dyn Close>>,
}
