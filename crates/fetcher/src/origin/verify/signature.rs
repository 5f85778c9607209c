//! A cosign signature that is not in a Sigstore bundle, and what the check of any signature finds.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

/// The predicate of a statement that only signs its subject. Any other is an attestation.
pub const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// A signature with its certificate and its log entry has about 5 KiB.
const MAX_FILE_BYTES: usize = 1 << 20;

/// Of several signatures, the greatest verdict counts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unsigned,
    /// There is this, in place of a keyless signature.
    OtherKind(&'static str),
    /// There is a keyless signature, and this is wrong with it.
    Invalid(&'static str),
    /// A valid signature has this issuer and this subject.
    OtherSigner(String, String),
    Signed,
}

/// A signature in the format of cosign 2. All but `signature` is for keyless signatures.
#[derive(Default)]
pub struct Detached {
    /// In base64.
    pub signature: String,
    /// In PEM.
    pub certificate: Vec<u8>,
    /// The transparency log's signed promise to include the signature.
    pub log_entry: Value,
    pub timestamp: Value,
}

impl Detached {
    /// From what `cosign sign-blob` wrote: a bundle of either format, or the bare signature.
    pub fn in_file(file: &[u8]) -> Self {
        if file.len() > MAX_FILE_BYTES {
            return Self::default();
        }
        let text = freshet_manifest::decode_text(file).unwrap_or_default();
        let bundle = serde_json::from_str::<Value>(&text).unwrap_or_default();
        let signature =
            bundle["messageSignature"]["signature"].as_str().or(bundle["base64Signature"].as_str());
        let certificate = BASE64_STANDARD.decode(bundle["cert"].as_str().unwrap_or_default());
        Self {
            signature: signature.unwrap_or(&text).trim().into(),
            certificate: certificate.unwrap_or_default(),
            log_entry: bundle["rekorBundle"].clone(),
            timestamp: Value::Null,
        }
    }
}
