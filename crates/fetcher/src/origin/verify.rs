//! Verifies downloaded files against a checksums file, and verifies cosign's key-based signatures.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey, VerificationAlgorithm,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_proto::{Digest, v1};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use crate::error::Error;
use crate::web::Body;

/// The suffixes that turn the name of the checksums file into the name of its signature.
const SIGNATURES: [&str; 3] = [".sig", ".bundle", ".sigstore.json"];
/// In base64. The longest signature, of RSA with 8192 bits, has less than half.
const MAX_SIGNATURE_BYTES: usize = 4096;

/// Reads the checksums and signatures that are published beside a source's files.
pub trait ProofFiles: Sync {
    /// `None` if there is no such file.
    fn read(&self, name: &str) -> impl Future<Output = Result<Option<Body>, Error>> + Send;
}

/// The names of the checksums and signatures that [`files`] may read.
pub fn names(source: &v1::Source) -> Vec<String> {
    let checksums = source.verify.iter().map(|verify| &verify.checksums);
    checksums
        .flat_map(|name| [""].into_iter().chain(SIGNATURES).map(move |end| format!("{name}{end}")))
        .collect()
}

/// Checks `files` as the source's `verify` says. Does nothing if `verify` is not set.
pub async fn files(
    source: &v1::Source,
    files: &[(&str, Digest)],
    folder: &impl ProofFiles,
) -> Result<(), Error> {
    let Some(v1::Verify { checksums: name, .. }) = &source.verify else { return Ok(()) };
    let sums = folder
        .read(name)
        .await?
        .ok_or_else(|| Error::Missing(format!("the checksum file {name} was not found")))?;
    if let Some(keys) = Keys::of(source)? {
        check_signature(&keys, name, &sums, folder).await?;
    }
    let sums = sums.read().await?;
    let sums = String::from_utf8_lossy(&sums);
    for (file, digest) in files {
        let (listed, actual) = (listed(&sums, file, files.len() == 1), digest.hex());
        if listed.is_empty() {
            return Err(Error::Mismatch(format!("{name} has no SHA-256 for {file}")));
        } else if !listed.iter().all(|sum| sum.eq_ignore_ascii_case(&actual)) {
            return Err(Error::Mismatch(format!(
                "{file} has the digest sha256:{actual}, which does not match the checksum in {name}"
            )));
        }
    }
    Ok(())
}

async fn check_signature(
    keys: &Keys,
    name: &str,
    sums: &Body,
    folder: &impl ProofFiles,
) -> Result<(), Error> {
    let mut why = format!("{name} has no signature: there is no {name}{}", SIGNATURES.join(" or "));
    for end in SIGNATURES {
        let Some(file) = folder.read(&format!("{name}{end}")).await? else { continue };
        let signature = signature_in(&file.read().await?);
        if keys.signed(&sums.read().await?, &signature) {
            return Ok(());
        }
        why = format!("{name}{end} is not a signature of {name} by any key in publicKeySecretRef");
    }
    Err(Error::Unsigned(why))
}

/// The signature in a bundle, or else the file's text. Empty if that is too long for a signature.
fn signature_in(file: &[u8]) -> String {
    let (bundle, text) =
        (serde_json::from_slice::<Value>(file).unwrap_or_default(), String::from_utf8_lossy(file));
    let signature =
        bundle["messageSignature"]["signature"].as_str().or(bundle["base64Signature"].as_str());
    Some(signature.unwrap_or(&text).trim())
        .filter(|it| it.len() <= MAX_SIGNATURE_BYTES)
        .unwrap_or_default()
        .into()
}

/// The checksums of `file`, in the format of `sha256sum` with or without `--tag`. A line may have a
/// folder before the name. If the source has only one file, a line may have no name.
fn listed<'a>(sums: &'a str, file: &str, is_only: bool) -> Vec<&'a str> {
    let entries = sums.trim_start_matches('\u{feff}').lines().map(str::trim).map(|line| match line
        .strip_prefix("SHA256 (")
        .and_then(|rest| rest.rsplit_once(") = "))
    {
        Some(tagged) => tagged,
        None => line
            .split_once([' ', '\t'])
            .map_or(("", line), |(sum, name)| (name.trim_start().trim_start_matches('*'), sum)),
    });
    let entries: Vec<_> = entries.filter(|(_, sum)| sum.len() == 64).collect();
    let those = |is_it: &dyn Fn(&str) -> bool| {
        entries.iter().filter(|(name, _)| is_it(name)).map(|entry| entry.1).collect::<Vec<_>>()
    };
    let exact = those(&|name| name.trim_start_matches("./") == file);
    if exact.is_empty() {
        those(&|name| name.rsplit('/').next() == Some(file) || name.is_empty() && is_only)
    } else {
        exact
    }
}

pub struct Keys(Vec<SubjectPublicKeyInfoDer<'static>>);

impl Keys {
    /// `None` if the source asks for no signature.
    pub fn of(source: &v1::Source) -> Result<Option<Self>, Error> {
        let Some(pem) =
            source.verify.as_ref().map(|verify| &verify.public_keys).filter(|pem| !pem.is_empty())
        else {
            return Ok(None);
        };
        let keys = SubjectPublicKeyInfoDer::pem_slice_iter(pem)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|keys| !keys.is_empty());
        keys.map(Self).map(Some).ok_or_else(|| {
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
        statement["predicateType"] == "https://sigstore.dev/cosign/sign/v1"
            && all(&statement["subject"])
                .iter()
                .any(|subject| subject["digest"]["sha256"] == digest.hex())
            && all(&envelope["signatures"])
                .iter()
                .any(|one| self.signed(&message, one["sig"].as_str().unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_found_in_every_common_form() {
        let (sum, other) = ("a".repeat(64), "b".repeat(64));
        let forms = [
            format!("{other}  b.yaml\n{sum}  a b.yaml\n"),
            format!("\u{feff}{sum} *./a b.yaml\r\n"),
            format!("SHA256 (a b.yaml) = {sum}"),
            format!("{sum}  dist/a b.yaml"),
            format!("{other}  old/a b.yaml\n{sum}  a b.yaml"),
            format!("{sum}\n"),
        ];
        for sums in forms {
            assert_eq!(listed(&sums, "a b.yaml", true), [&sum], "{sums}");
        }
        assert!(
            listed(&sum, "a.yaml", false).is_empty()
                && listed(&format!("{sum}  not-a.yaml"), "a.yaml", true).is_empty()
        );
    }
}
