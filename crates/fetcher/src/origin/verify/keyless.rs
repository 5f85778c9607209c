//! Verifies keyless cosign signatures against a Sigstore trusted root, with no network.
//!
//! The library checks the certificate, the signature, and the proof that a log has recorded both. This
//! module then checks whose certificate it is.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::{Digest, v1};
use regex::Regex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use sigstore_verify::trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};
use sigstore_verify::types::{Bundle, Sha256Hash, SignatureContent};
use sigstore_verify::{SubjectAltName, VerificationPolicy, VerificationResult, Verifier};

use super::signature::{Detached, SIGNATURE_PREDICATE, Verdict};
use crate::error::Error;

const MAX_SHOWN_CHARS: usize = 300;
const MAX_ROOTS: usize = 16;

pub struct Keyless {
    /// One for each trusted root.
    verifiers: Vec<(Verifier, VerificationPolicy)>,
    /// Each issuer, and its subject.
    signers: Vec<[Regex; 2]>,
}

impl Keyless {
    pub fn new(verify: &v1::Verify) -> Result<Self, Error> {
        let text = match &verify.trusted_root[..] {
            [] => SIGSTORE_PRODUCTION_TRUSTED_ROOT.into(),
            own => freshet_manifest::decode_text(own).unwrap_or_default(),
        };
        // `gh attestation trusted-root` prints several roots, one after another.
        let roots = serde_json::Deserializer::from_str(&text).into_iter::<Value>().take(MAX_ROOTS);
        let verifiers: Option<Vec<_>> = roots.map(|root| verifier_of(&root.ok()?)).collect();
        let verifiers = verifiers.filter(|all| !all.is_empty()).ok_or_else(|| {
            Error::Unsigned(
                "trusted_root.json is not a Sigstore trusted root with a certificate authority"
                    .into(),
            )
        })?;
        let signers =
            verify.keyless.iter().map(|it| Ok([pattern(&it.issuer)?, pattern(&it.subject)?]));
        Ok(Self { verifiers, signers: signers.collect::<Result<_, Error>>()? })
    }

    /// Checks a bundle that should sign the content with `digest`. An attestation does not count.
    pub fn of_bundle(&self, bundle: &[u8], digest: Digest) -> Verdict {
        let Ok(bundle) =
            Bundle::from_json(&freshet_manifest::decode_text(bundle).unwrap_or_default())
        else {
            return Verdict::Invalid(
                "the signature is not a Sigstore bundle that Freshet can read",
            );
        };
        let is_attestation = matches!(&bundle.content, SignatureContent::DsseEnvelope(envelope)
            if !serde_json::from_slice::<Value>(envelope.payload.as_bytes())
                .is_ok_and(|statement| statement["predicateType"] == SIGNATURE_PREDICATE));
        if is_attestation {
            return Verdict::OtherKind("there is an attestation, which is no signature");
        } else if bundle.signing_certificate().is_none() {
            return Verdict::OtherKind(
                "there is a signature by a key, which needs publicKeySecretRef",
            );
        }
        let Ok(digest) = Sha256Hash::from_hex(&digest.hex()) else { return Verdict::Unsigned };
        let verdicts = self.verifiers.iter().map(|(verifier, policy)| {
            match verifier.verify(digest, &bundle, policy) {
                Ok(signer) => self.of_signer(&signer),
                Err(error) => Verdict::Invalid(cause_of(&error)),
            }
        });
        verdicts.max().unwrap_or(Verdict::Unsigned)
    }

    fn of_signer(&self, signer: &VerificationResult) -> Verdict {
        let found = [signer.issuer(), signer.identity().map(SubjectAltName::as_str)]
            .map(Option::unwrap_or_default);
        let is_named = |[issuer, subject]: &[Regex; 2]| {
            issuer.is_match(found[0]) && subject.is_match(found[1])
        };
        if !found.contains(&"") && self.signers.iter().any(is_named) {
            return Verdict::Signed;
        }
        let [issuer, subject] = found.map(|text| text.chars().take(MAX_SHOWN_CHARS).collect());
        Verdict::OtherSigner(issuer, subject)
    }

    pub fn of_detached(&self, message: &[u8], signature: &Detached) -> Verdict {
        let digest = Digest::of(message);
        match bundle_of(signature, digest) {
            Some(bundle) => self.of_bundle(bundle.to_string().as_bytes(), digest),
            None => {
                Verdict::OtherKind("there is no bundle with both a certificate and a log entry")
            }
        }
    }
}

fn verifier_of(root: &Value) -> Option<(Verifier, VerificationPolicy)> {
    let root = TrustedRoot::from_json(&root.to_string()).ok();
    let root = root.filter(|root| !root.certificate_authorities.is_empty())?;
    // A private Sigstore may have no logs. Without a transparency log, a timestamp must date the
    // signature.
    let mut policy = VerificationPolicy::any_identity();
    if root.ctlogs.is_empty() {
        policy = policy.skip_sct();
    }
    if root.tlogs.is_empty() {
        policy = policy.skip_tlog_unsafe();
    }
    Some((Verifier::new(&root).ok()?, policy))
}

/// A value that begins with `^` is a regular expression, which must match from the start.
fn pattern(text: &str) -> Result<Regex, Error> {
    let expression = match text.strip_prefix('^') {
        Some(_) => format!("^(?:{text})"),
        None => format!("^{}$", regex::escape(text)),
    };
    // On its own too, so that an unpaired bracket cannot end the group.
    let is_valid = !text.starts_with('^') || Regex::new(text).is_ok();
    Regex::new(&expression).ok().filter(|_| is_valid).ok_or_else(|| {
        Error::Source(format!("{text:?} in verify.keyless is not a valid regular expression"))
    })
}

/// The same signature as a bundle of version 0.1, which needs only the log's promise.
fn bundle_of(signature: &Detached, digest: Digest) -> Option<Value> {
    let from_hex = |text: &str| hex::decode(text).ok().map(|bytes| BASE64_STANDARD.encode(bytes));
    let certificate = CertificateDer::from_pem_slice(&signature.certificate).ok()?;
    let entry = &signature.log_entry["Payload"];
    let entries = match entry["logID"].as_str() {
        Some(log) => vec![json!({
            "logIndex": entry["logIndex"].to_string(),
            "logId": {"keyId": from_hex(log)?},
            "kindVersion": {"kind": "hashedrekord", "version": "0.0.1"},
            "integratedTime": entry["integratedTime"].to_string(),
            "inclusionPromise": {"signedEntryTimestamp": signature.log_entry["SignedEntryTimestamp"]},
            "canonicalizedBody": entry["body"],
        })],
        None => Vec::new(),
    };
    let timestamp = signature.timestamp["SignedRFC3161Timestamp"].as_str();
    let timestamps = Vec::from_iter(timestamp.map(|it| json!({"signedTimestamp": it})));
    let version = match (entries.is_empty(), timestamps.is_empty()) {
        (true, true) => return None,
        (true, false) => "0.2",
        (false, _) => "0.1",
    };
    Some(json!({
        "mediaType": format!("application/vnd.dev.sigstore.bundle+json;version={version}"),
        "verificationMaterial": {
            "x509CertificateChain": {"certificates": [{"rawBytes": BASE64_STANDARD.encode(certificate)}]},
            "tlogEntries": entries,
            "timestampVerificationData": {"rfc3161Timestamps": timestamps},
        },
        "messageSignature": {
            "messageDigest": {"algorithm": "SHA2_256", "digest": from_hex(&digest.hex())?},
            "signature": signature.signature,
        },
    }))
}

/// The library's own message may quote the bundle.
fn cause_of(error: &sigstore_verify::Error) -> &'static str {
    use sigstore_verify::Error::{
        ArtifactMismatch, Certificate, SignatureInvalid, Timestamp, TransparencyLog,
    };
    match error {
        ArtifactMismatch { .. } | SignatureInvalid { .. } => {
            "the signature does not match the content"
        }
        Certificate(_) => "the trusted root does not vouch for the signature's certificate",
        TransparencyLog(_) | Timestamp(_) => {
            "no log or timestamp authority of the trusted root vouches for the signature"
        }
        _ => "the signature's bundle is incomplete, or has no entry of a transparency log",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_matches_exactly_unless_it_begins_with_a_caret() {
        for (value, text, matches) in [
            ("a+b@example.com", "a+b@example.com", true),
            ("alice@example.com", "malice@example.com", false),
            ("https://issuer.test", "https://issuer.test.evil.test", false),
            ("^https://github.com/acme/", "https://github.com/acme/app/w.yaml@main", true),
            ("^https://github.com/acme/", "https://github.com/acme-evil/app", false),
            ("^a@x.test$|b@x.test$", "bob@x.test", false),
        ] {
            assert_eq!(pattern(value).unwrap().is_match(text), matches, "{value} {text}");
        }
        assert!(pattern("^a)|(b").is_err());
    }

    #[test]
    fn the_built_in_root_has_the_logs_that_make_a_check_complete() {
        let (_, policy) = Keyless::new(&v1::Verify::default()).unwrap().verifiers.remove(0);
        assert!(policy.verifies_tlog());
        assert_eq!(policy.certificate(), VerificationPolicy::any_identity().certificate());
    }
}
