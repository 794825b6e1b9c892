//! libpq's TLS modes, on rustls.

use std::error::Error;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::options::Options;

/// The keywords that this module reads.
pub(crate) const TLS_KEYWORDS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// `None` if the connections are not to use TLS. `is_local` is whether every host is this machine.
pub(crate) fn create_connector(
    options: &Options,
    is_local: bool,
) -> Result<Option<MakeRustlsConnect>, Box<dyn Error>> {
    let root_path = options.get("sslrootcert");
    let (checks_chain, checks_name) = match options.get("sslmode").map(String::as_str) {
        Some("disable") => return Ok(None),
        None | Some("allow" | "prefer") if is_local => return Ok(None),
        // Stricter than libpq, whose default would accept any server, or no TLS.
        None | Some("allow" | "prefer" | "verify-full") => (true, true),
        Some("require") => (root_path.is_some(), false),
        Some("verify-ca") => (true, false),
        Some(_) => {
            return Err("`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full".into());
        }
    };
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut verifier = Verifier {
        chain: None,
        pinned: Vec::new(),
        checks_name,
        algorithms: provider.signature_verification_algorithms,
    };
    match root_path.filter(|path| *path != "system") {
        Some(path) => {
            verifier.pinned = read_certificates("sslrootcert", path)?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(verifier.pinned.clone());
            verifier.chain =
                Some(WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?);
        }
        // Anyone can get a certificate from a public authority, so only the name identifies the server.
        None if checks_chain => {
            verifier.chain = Some(Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?));
            verifier.checks_name = true;
        }
        None => {}
    }
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match (options.get("sslcert"), options.get("sslkey")) {
        (Some(certificate_path), Some(key_path)) => {
            let key = PrivateKeyDer::from_pem_file(key_path)
                .map_err(|error| format!("cannot read `sslkey` {key_path}: {error}"))?;
            builder.with_client_auth_cert(read_certificates("sslcert", certificate_path)?, key)?
        }
        (None, None) => builder.with_no_client_auth(),
        _ => return Err("`sslcert` and `sslkey` must be given together".into()),
    };
    Ok(Some(MakeRustlsConnect::new(config)))
}

fn read_certificates(keyword: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| format!("cannot read `{keyword}` {path}: {error}"))?;
    if certificates.is_empty() {
        Err(format!("`{keyword}` {path} has no PEM certificate"))
    } else {
        Ok(certificates)
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate.
    chain: Option<Arc<dyn ServerCertVerifier>>,
    /// A server may present one of these itself. Web PKI refuses a self-signed one that is marked as an authority.
    pinned: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(chain) = self.chain.as_ref().filter(|_| !self.pinned.contains(end_entity)) else {
            return Ok(ServerCertVerified::assertion());
        };
        match chain.verify_server_cert(end_entity, intermediates, name, ocsp_response, now) {
            // The name is checked last.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
