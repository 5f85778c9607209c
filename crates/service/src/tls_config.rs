//! TLS configurations from PEM files.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

const HTTP2: &[u8] = b"h2";

/// Builds a server configuration from two files: a certificate chain and its key.
pub(crate) fn server(contents: &[Vec<u8>]) -> Result<ServerConfig, String> {
    let [chain, key] = contents else {
        return Err("both a certificate and a key are required".into());
    };
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "no PEM private key was found")?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_no_client_auth()
        .with_single_cert(certificates(chain)?, key)
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => "the key does not match the certificate".into(),
            other => other.to_string(),
        })?;
    config.alpn_protocols = vec![HTTP2.into(), b"http/1.1".into()];
    Ok(config)
}

/// Builds a client configuration that trusts these CA files, or the system's CAs if there is no
/// file.
pub(crate) fn client(contents: &[Vec<u8>]) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore::empty();
    if contents.is_empty() {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    for pem in contents {
        for authority in certificates(pem)? {
            roots.add(authority).map_err(|error| error.to_string())?;
        }
    }
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![HTTP2.into()];
    Ok(config)
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| "no PEM certificate was found".into())
}

fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}
