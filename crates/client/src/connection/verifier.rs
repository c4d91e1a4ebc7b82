//! Deciding whether to trust a server's certificate.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

/// Which certificates a server may show.
#[derive(Debug)]
pub(super) struct Trust {
    pub authorities: Arc<WebPkiServerVerifier>,
    /// The certificates that the user gave. A server that shows exactly one of them is trusted.
    pub given: Vec<CertificateDer<'static>>,
    /// The URL's host. It also serves for the other nodes, which often announce only an IP address.
    pub url_host: Option<ServerName<'static>>,
}

fn is_for_another_name(fault: &CertificateError) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(fault, NotValidForName | NotValidForNameContext { .. })
}

/// Returns the reason for a fault that `rustls` has no name of its own for.
pub(super) fn other_fault(fault: &CertificateError) -> Option<&webpki::Error> {
    match fault {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` accepts any certificate.
    pub trust: Option<Trust>,
    pub provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let verify =
            |name| trust.authorities.verify_server_cert(shown, intermediates, name, ocsp, now);
        let verdict = verify(name);
        let Err(rustls::Error::InvalidCertificate(fault)) = &verdict else { return verdict };
        // `openssl req -x509` marks a self-signed certificate as an authority. Both of these faults
        // are found after the dates have been checked, so an expired certificate is still refused.
        let is_authority = matches!(other_fault(fault), Some(webpki::Error::CaUsedAsEndEntity));
        if (is_authority || is_for_another_name(fault)) && trust.given.contains(shown) {
            return Ok(ServerCertVerified::assertion());
        }
        match (&trust.url_host, name) {
            (Some(host), ServerName::IpAddress(_)) if is_for_another_name(fault) => verify(host),
            _ => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.check_signature(crypto::verify_tls12_signature, message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.check_signature(crypto::verify_tls13_signature, message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

type SignatureCheck = fn(
    &[u8],
    &CertificateDer,
    &DigitallySignedStruct,
    &crypto::WebPkiSupportedAlgorithms,
) -> Result<HandshakeSignatureValid, rustls::Error>;

impl Verifier {
    /// Checks that the server holds its certificate's key, unless any certificate is accepted.
    fn check_signature(
        &self,
        check: SignatureCheck,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        match self.trust {
            Some(_) => check(message, shown, signature, algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }
}
