//! Fulcio's API: a certificate for the holder of an OIDC token, with the timestamp of a certificate log.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DistinguishedName,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData, SanType,
    SignatureAlgorithm,
};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::log::{LogKey, sha256};
use crate::{Reply, Request, Scratch};

const OIDC_ISSUER: [u64; 9] = [1, 3, 6, 1, 4, 1, 57264, 1, 1];
const CERTIFICATE_TIMESTAMPS: [u64; 10] = [1, 3, 6, 1, 4, 1, 11129, 2, 4, 2];

pub struct Fulcio {
    authority: CertifiedIssuer<'static, KeyPair>,
    pub log: LogKey,
}

/// The point of a P-256 key.
struct SignerKey(Vec<u8>);

impl PublicKeyData for SignerKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

/// `bytes` after their length, which takes `width` bytes.
fn with_length(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u64).to_be_bytes()[8 - width..], bytes].concat()
}

impl Fulcio {
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self {
            authority: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?,
            log: LogKey::new()?,
        })
    }

    pub fn root(&self) -> &[u8] {
        self.authority.der()
    }

    /// Writes `tsa.crt` and `tsa.key`, and returns the certificate.
    pub fn issue_for_timestamps(&self, scratch: &Scratch) -> Result<Vec<u8>> {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate()?);
        params.distinguished_name.push(rcgen::DnType::CommonName, "timestamps");
        // The extended key usage for timestamps, which must be critical.
        let mut usage = CustomExtension::from_oid_content(
            &[2, 5, 29, 37],
            hex::decode("300a06082b06010505070308")?,
        );
        usage.set_criticality(true);
        params.custom_extensions.push(usage);
        let certificate = params.signed_by(&key, &self.authority)?;
        scratch.write("tsa.key", key.serialize_pem())?;
        scratch.write("tsa.crt", certificate.pem())?;
        Ok(certificate.der().to_vec())
    }

    pub fn answer(&self, request: &Request) -> Result<Reply> {
        let token = request.header("authorization").and_then(|it| it.split('.').nth(1));
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.context("no token")?)?)?;
        let body: Value = serde_json::from_slice(&request.body)?;
        let of_version_2 = body["publicKeyRequest"]["publicKey"]["content"].as_str();
        let key = match of_version_2 {
            Some(pem) => pem.into(),
            None => {
                BASE64_STANDARD.decode(body["publicKey"]["content"].as_str().context("no key")?)?
            }
        };
        let key = SubjectPublicKeyInfoDer::from_pem_slice(&key).map_or(key, |der| der.to_vec());
        let key = SignerKey(key.last_chunk::<65>().context("no P-256 key")?.to_vec());
        let [issuer, subject] =
            ["iss", "sub"].map(|name| claims[name].as_str().unwrap_or_default());
        let chain = [self.issue(&key, issuer, subject)?, self.authority.pem()];
        Ok(match of_version_2 {
            Some(_) => Reply::ok(
                json!({"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}})
                    .to_string(),
            ),
            None => Reply { status: 201, ..Reply::ok(chain.concat()) },
        })
    }

    fn issue(&self, key: &SignerKey, issuer: &str, subject: &str) -> Result<String> {
        let (mut params, now) = (CertificateParams::default(), SystemTime::now());
        params.distinguished_name = DistinguishedName::new();
        params.not_before = (now - Duration::from_secs(1)).into();
        params.not_after = (now + Duration::from_mins(10)).into();
        let name = if subject.contains("://") { SanType::URI } else { SanType::Rfc822Name };
        params.subject_alt_names = vec![name(subject.try_into()?)];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        params.use_authority_key_identifier_extension = true;
        params.custom_extensions =
            vec![CustomExtension::from_oid_content(&OIDC_ISSUER, issuer.into())];

        // RFC 6962: the log signs the certificate as it is before it has the log's timestamp.
        let draft = params.signed_by(key, &self.authority)?;
        let der = draft.der();
        let to_be_signed = &der[4..8 + usize::from(u16::from_be_bytes([der[6], der[7]]))];
        let time = jiff::Timestamp::now().as_millisecond().to_be_bytes();
        let issuer_key = sha256(self.authority.key().subject_public_key_info());
        let signed =
            [&[0, 0], &time[..], &[0, 1], &issuer_key, &with_length(3, to_be_signed), &[0, 0]];
        let signature = with_length(2, &self.log.sign(signed.concat())?);
        let timestamp = [&[0], &self.log.id()[..], &time, &[0, 0, 4, 3], &signature].concat();
        let list = with_length(2, &with_length(2, &timestamp));
        let octet_string = [vec![4], with_length(1, &list)].concat();
        params
            .custom_extensions
            .push(CustomExtension::from_oid_content(&CERTIFICATE_TIMESTAMPS, octet_string));
        Ok(params.signed_by(key, &self.authority)?.pem())
    }
}
