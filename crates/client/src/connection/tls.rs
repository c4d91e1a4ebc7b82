//! TLS settings, and plain words for the usual faults of certificates.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::client::{Resumption, WebPkiServerVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection};
use rustls::{InconsistentKeys, RootCertStore};

use super::address::Address;
use super::options::TlsOptions;
use super::url::{Entry, ParsedUrl, Security};
use super::verifier::{Trust, Verifier, other_fault};
use crate::error::{Error, ErrorKind, Result, fail};

/// What is needed to start a TLS session with any server of one client.
#[derive(Clone)]
pub(super) struct Tls {
    config: Arc<ClientConfig>,
    server_name: Option<ServerName<'static>>,
}

fn unusable(what: impl Display, why: impl Display) -> Error {
    Error::new(ErrorKind::Tls, format!("cannot use {what}: {why}"))
}

fn server_name(host: &str) -> Result<ServerName<'static>> {
    ServerName::try_from(host.to_owned()).map_err(|why| unusable("the server's name", why))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(path.display(), "it has no PEM certificate")),
        found => found.map_err(|why| unusable(path.display(), why)),
    }
}

impl Tls {
    /// Reads the certificates. Returns `None` if the URL does not ask for TLS.
    pub fn new(url: &ParsedUrl, options: &TlsOptions) -> Result<Option<Self>> {
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but needs only a C compiler"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let trust = match url.security {
            // Otherwise a mistyped scheme would send the password without encryption.
            Security::Plain if *options != TlsOptions::default() => {
                fail!(
                    InvalidArgument,
                    "options for TLS were given, so the URL must start with rediss://"
                )
            }
            Security::Plain => return Ok(None),
            Security::Tls => Some(Trust::new(url, options, &provider)?),
            Security::UncheckedTls if options.ca_certificate.is_some() => {
                fail!(InvalidArgument, "#insecure checks no certificate, so it takes no authority")
            }
            Security::UncheckedTls => None,
        };
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|why| unusable("TLS", why))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                trust,
                provider: Arc::clone(&provider),
            }));
        let mut config = match &options.client_certificate {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let identity = SingleCertAndKey::from(client_key(certificate, key, &provider)?);
                builder.with_client_cert_resolver(Arc::new(identity))
            }
        };
        // The cache of sessions has a lock, which a forked child could inherit in a locked state.
        config.resumption = Resumption::disabled();
        let server_name = options.server_name.as_deref().map(server_name).transpose()?;
        Ok(Some(Self { config: Arc::new(config), server_name }))
    }

    /// Starts a session with one host. The handshake happens when the session is first used.
    pub fn session(&self, host: &str) -> Result<ClientConnection> {
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok)?;
        ClientConnection::new(Arc::clone(&self.config), name).map_err(|why| unusable("TLS", why))
    }
}

/// Loads the client's certificate. It is the server's to judge, so one that `rustls` cannot parse,
/// such as the X.509 v1 certificates that Redis's own script makes, is sent as it is.
fn client_key(certificate: &Path, key: &Path, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|why| unusable(key.display(), why))?;
    let secret = provider.key_provider.load_private_key(secret);
    let secret = secret.map_err(|why| unusable(key.display(), why))?;
    let certified = CertifiedKey::new(read_certificates(certificate)?, secret);
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        fail!(Tls, "{} is not the key of {}", key.display(), certificate.display());
    }
    Ok(certified)
}

impl Trust {
    fn new(url: &ParsedUrl, options: &TlsOptions, provider: &Arc<CryptoProvider>) -> Result<Self> {
        let given = options.ca_certificate.as_deref().map(read_certificates).transpose()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            given.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        );
        let authorities =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        let url_host = match &url.entry {
            Entry::Server(Address::Tcp(host, _)) if options.server_name.is_none() => {
                server_name(host).ok().filter(|name| matches!(name, ServerName::DnsName(_)))
            }
            _ => None,
        };
        Ok(Self {
            authorities: authorities.build().map_err(|why| unusable("the authorities", why))?,
            given: given.unwrap_or_default(),
            url_host,
        })
    }
}

/// Describes an I/O error if TLS caused it.
pub(super) fn describe_failure(why: &io::Error) -> Option<String> {
    let why: &rustls::Error = why.get_ref()?.downcast_ref()?;
    let cause = match why {
        rustls::Error::InvalidCertificate(fault) => match (fault, other_fault(fault)) {
            (CertificateError::NotValidForNameContext { presented, .. }, _)
                if presented.is_empty() =>
            {
                "its certificate has no subjectAltName, and a common name is not enough"
            }
            (_, Some(webpki::Error::UnsupportedCertVersion)) => {
                "its certificate is X.509 v1, and must be v3 with a subjectAltName"
            }
            (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
                "its certificate is marked as an authority, and is not one that was given to trust"
            }
            _ => return Some(why.to_string()),
        },
        rustls::Error::AlertReceived(AlertDescription::CertificateRequired) => {
            "it asks for a client certificate"
        }
        _ => return Some(why.to_string()),
    };
    Some(cause.to_owned())
}
