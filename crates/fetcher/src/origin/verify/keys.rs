//! Verifies cosign's key-based signatures.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey, VerificationAlgorithm,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::Digest;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::signature::SIGNATURE_PREDICATE;
use crate::error::Error;

pub struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl Keys {
    pub fn new(pem: &[u8]) -> Result<Self, Error> {
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(pem)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|keys| !keys.is_empty());
        keys.map(Self).ok_or_else(|| {
            Error::Unsigned(
                "the Secret of publicKeySecretRef has no PEM block of type PUBLIC KEY".into(),
            )
        })
    }

    /// Whether any of the keys signed `message`. `signature` is in base64.
    pub fn signed(&self, message: &[u8], signature: &str) -> bool {
        let Ok(signature) = BASE64_STANDARD.decode(signature.trim()) else { return false };
        let algorithms: [&'static dyn VerificationAlgorithm; 2] =
            [&ECDSA_P256_SHA256_ASN1, &RSA_PKCS1_2048_8192_SHA256];
        self.0.iter().any(|key| {
            algorithms.iter().any(|&algorithm| {
                UnparsedPublicKey::new(algorithm, key).verify(message, &signature).is_ok()
            })
        })
    }

    /// Whether a cosign 3 bundle signs the manifest `digest`. An attestation does not count.
    pub fn signed_in_bundle(&self, bundle: &[u8], digest: Digest) -> bool {
        const KIND: &str = "application/vnd.in-toto+json";
        let envelope = &serde_json::from_slice::<Value>(bundle).unwrap_or_default()["dsseEnvelope"];
        let payload = BASE64_STANDARD
            .decode(envelope["payload"].as_str().unwrap_or_default())
            .unwrap_or_default();
        let message =
            [format!("DSSEv1 {} {KIND} {} ", KIND.len(), payload.len()).as_bytes(), &payload]
                .concat();
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let all = |list: &Value| list.as_array().cloned().unwrap_or_default();
        statement["predicateType"] == SIGNATURE_PREDICATE
            && all(&statement["subject"])
                .iter()
                .any(|subject| subject["digest"]["sha256"] == digest.hex())
            && all(&envelope["signatures"])
                .iter()
                .any(|one| self.signed(&message, one["sig"].as_str().unwrap_or_default()))
    }
}
