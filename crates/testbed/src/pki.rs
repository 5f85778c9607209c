//! Certificates for the servers and clients of a test.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

/// A throwaway certificate authority.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

pub struct KeyPairPem {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Result<Self> {
        Self::with_key(KeyPair::generate()?)
    }

    /// An authority with the same key in every run, so that a fixture can hold its certificate.
    pub fn fixed() -> Result<Self> {
        // The PKCS #8 header of an Ed25519 key, and then a seed of zeros.
        let key = hex::decode(format!("302e020100300506032b657004220420{:064}", 0))?;
        Self::with_key(KeyPair::try_from(key)?)
    }

    fn with_key(key: KeyPair) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        Ok(Self(CertifiedIssuer::self_signed(params, key)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For a server on loopback, or a client.
    pub fn issue(&self) -> Result<KeyPairPem> {
        self.issue_for(&["localhost", "127.0.0.1"])
    }

    pub fn issue_for(&self, names: &[&str]) -> Result<KeyPairPem> {
        let key = KeyPair::generate()?;
        let params =
            CertificateParams::new(names.iter().map(|&name| name.into()).collect::<Vec<_>>())?;
        Ok(KeyPairPem {
            certificate: params.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// A server that takes this authority's client certificates, and also clients with none.
    pub(crate) fn server_config(&self, names: &[&str]) -> Result<Arc<ServerConfig>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .allow_unauthenticated()
            .build()?;
        let KeyPairPem { certificate, key } = self.issue_for(names)?;
        let chain = vec![PemObject::from_pem_slice(certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())?;
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(config.with_client_cert_verifier(clients).with_single_cert(chain, key)?.into())
    }
}
