//! How to reach a server. Only its address is ever shown, since the URL can hold a password.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use redis::io::tcp::TcpSettings;
use redis::{Client, ClientTlsConfig, Connection, ConnectionAddr, ConnectionInfo, ErrorKind};
use redis::{IntoConnectionInfo, ProtocolVersion, TlsCertificates};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);

/// Named as `redis-cli` names them.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "TLS, with a rediss:// URL")]
pub struct Certificates {
    /// Trust this authority in place of the system's
    #[arg(long, global = true, value_name = "PEM")]
    cacert: Option<PathBuf>,
    /// The client's certificate, for a server that asks for one
    #[arg(long, global = true, value_name = "PEM", requires = "private_key")]
    cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long = "key", global = true, value_name = "PEM", requires = "cert")]
    private_key: Option<PathBuf>,
}

impl Certificates {
    fn read(&self) -> Result<TlsCertificates> {
        let read = |path: &Option<PathBuf>| {
            let read =
                |path: &PathBuf| std::fs::read(path).with_context(|| path.display().to_string());
            path.as_ref().map(read).transpose()
        };
        let client = read(&self.cert)?.zip(read(&self.private_key)?);
        let client_tls =
            client.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        Ok(TlsCertificates { client_tls, root_cert: read(&self.cacert)? })
    }
}

#[derive(Clone)]
pub struct Endpoint(ConnectionInfo);

impl Endpoint {
    pub fn new(url: &str, certificates: &Certificates) -> Result<Self> {
        const FORM: &str = "write redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, \
            with % escapes for / ? # in a password";
        let parsed = redis::parse_redis_url(url).with_context(|| format!("bad URL: {FORM}"))?;
        // Otherwise the start of the password could be taken for the address, and shown.
        let has_user = !parsed.username().is_empty() || parsed.password().is_some();
        ensure!(has_user || !parsed.has_host() || !url.contains('@'), "bad URL: {FORM}");
        let info =
            parsed.into_connection_info().map_err(|why| anyhow!("bad URL ({why}): {FORM}"))?;

        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        let info = info.set_redis_settings(settings.set_skip_set_lib_name());
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        if !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            return Ok(Self(info));
        }
        let client = Client::build_with_tls(info, certificates.read()?);
        Ok(Self(client.context("cannot use the certificates")?.get_connection_info().clone()))
    }

    pub fn is_tls(&self) -> bool {
        matches!(self.0.addr(), ConnectionAddr::TcpTls { .. })
    }

    /// Another node of the cluster. One that names no host is on this one.
    pub fn at(&self, other_host: &str, other_port: u16) -> Self {
        let mut address = self.0.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                *port = other_port;
                if !other_host.is_empty() {
                    other_host.clone_into(host);
                }
            }
            _ => address = ConnectionAddr::Tcp(other_host.to_owned(), other_port),
        }
        Self(self.0.clone().set_addr(address))
    }

    pub fn in_database(&self, database: i64) -> Self {
        Self(self.0.clone().set_redis_settings(self.0.redis_settings().clone().set_db(database)))
    }

    pub fn connect(&self) -> Result<Connection> {
        let connection =
            match Client::open(self.0.clone())?.get_connection_with_timeout(CONNECT_TIMEOUT) {
                Err(why) if why.kind() == ErrorKind::AuthenticationFailed => {
                    bail!("{self} refused the URL's user or password")
                }
                opened => opened.map_err(|why| anyhow!("cannot connect to {self}: {why}"))?,
            };
        connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
        connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
        Ok(connection)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.addr().fmt(out)
    }
}
