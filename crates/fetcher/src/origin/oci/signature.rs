//! The signatures that cosign keeps beside an artifact.

use freshet_proto::Digest;
use serde_json::Value;

use super::registry::Registry;
use crate::error::Error;
use crate::origin::verify::{Detached, Signers, Verdict};

/// How many signatures of each format are tried, newest first.
const MAX_SIGNATURES: usize = 50;

pub async fn check(
    registry: &Registry<'_>,
    digest: Digest,
    signers: &Signers,
) -> Result<(), Error> {
    let mut verdict = of_bundles(registry, digest, signers).await?;
    if verdict != Verdict::Signed {
        verdict = verdict.max(of_tag(registry, digest, signers).await?);
    }
    signers.refusal(verdict).map_or(Ok(()), |by| {
        Err(Error::Unsigned(format!("{digest} of {} is not signed {by}", registry.name)))
    })
}

/// Looks for a signature in the format of cosign 3: a bundle that refers to the artifact.
async fn of_bundles(
    registry: &Registry<'_>,
    digest: Digest,
    signers: &Signers,
) -> Result<Verdict, Error> {
    let mut best = Verdict::Unsigned;
    for referrer in registry.referrers(digest).await?.iter().rev().take(MAX_SIGNATURES) {
        let layers = registry
            .manifest(&referrer.digest.to_string())
            .await?
            .map(|manifest| manifest.layers)
            .unwrap_or_default();
        if let Some(bundle) = layers
            .iter()
            .find(|layer| layer.media_type.starts_with("application/vnd.dev.sigstore.bundle"))
        {
            best = best.max(signers.of_bundle(&registry.blob(bundle).await?.read().await?, digest));
        }
        if best == Verdict::Signed {
            break;
        }
    }
    Ok(best)
}

/// Looks for a signature in the format of cosign 2: a manifest under a `.sig` tag.
async fn of_tag(
    registry: &Registry<'_>,
    digest: Digest,
    signers: &Signers,
) -> Result<Verdict, Error> {
    let manifest = registry.manifest(&format!("sha256-{}.sig", digest.hex())).await?;
    let mut best = Verdict::Unsigned;
    for layer in manifest.iter().flat_map(|it| it.layers.iter().rev().take(MAX_SIGNATURES)) {
        let annotation = |name| layer.annotations.get(name).map_or("", String::as_str);
        let parsed = |name| serde_json::from_str(annotation(name)).unwrap_or_default();
        let signature = Detached {
            signature: annotation("dev.cosignproject.cosign/signature").into(),
            certificate: annotation("dev.sigstore.cosign/certificate").into(),
            log_entry: parsed("dev.sigstore.cosign/bundle"),
            timestamp: parsed("dev.sigstore.cosign/rfc3161timestamp"),
        };
        if signature.signature.is_empty() {
            continue;
        }
        let payload = registry.blob(layer).await?.read().await?;
        let about = serde_json::from_slice::<Value>(&payload).unwrap_or_default();
        // Without this, the signature of any other artifact could be copied here.
        if about["critical"]["image"]["docker-manifest-digest"] == digest.to_string() {
            best = best.max(signers.of_detached(&payload, &signature));
        }
        if best == Verdict::Signed {
            break;
        }
    }
    Ok(best)
}
