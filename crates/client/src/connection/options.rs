//! The settings of a client that its URL does not carry.

use std::path::PathBuf;
use std::time::Duration;

/// How a [`Client`](crate::Client) connects, and how long it waits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The certificates for a `rediss://` URL.
    pub tls: TlsOptions,
    /// The limit for opening a connection and logging in. The default is ten seconds.
    pub connect_timeout: Duration,
    /// The limit for a server's silence while a reply is due. The default is two minutes.
    pub reply_timeout: Duration,
    /// How long a call keeps trying after a lost connection or during a failover. The default is a
    /// minute, which covers a failover with Sentinel's or the cluster's default settings.
    pub retry_for: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tls: TlsOptions::default(),
            connect_timeout: Duration::from_secs(10),
            reply_timeout: Duration::from_secs(120),
            retry_for: Duration::from_secs(60),
        }
    }
}

/// The certificates for TLS. All files are in PEM format.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TlsOptions {
    /// The authorities to trust in place of the system's, or the server's own certificate.
    pub ca_certificate: Option<PathBuf>,
    /// The client's certificate and its private key, for a server that asks for them.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    /// The name to ask every server for and to check its certificate against, in place of its host.
    pub server_name: Option<String>,
}
