//! Where a server listens.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// The address of one server. It holds no password, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Address {
    Tcp(Arc<str>, u16),
    Unix(Arc<Path>),
}

impl Address {
    /// Returns the address of a node that this server has named.
    ///
    /// A cluster gives an empty host for a node that is to be reached as this one is.
    pub(super) fn peer(&self, host: &str, port: u16) -> Self {
        match (self, host) {
            (Self::Tcp(own_host, _), "") => Self::Tcp(Arc::clone(own_host), port),
            (Self::Unix(_), "") => self.clone(),
            _ => Self::Tcp(host.into(), port),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(host, port) => write!(out, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}
