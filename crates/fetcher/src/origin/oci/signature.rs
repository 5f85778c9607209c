//! The signatures that cosign keeps beside an artifact.

use freshet_proto::Digest;
use serde_json::Value;

use super::registry::Registry;
use crate::error::Error;
use crate::origin::verify::Keys;

/// How many signatures of each format are tried, newest first.
const MAX_SIGNATURES: usize = 50;

pub async fn check(registry: &Registry<'_>, digest: Digest, keys: &Keys) -> Result<(), Error> {
    if has_bundle(registry, digest, keys).await? || has_tag(registry, digest, keys).await? {
        return Ok(());
    }
    Err(Error::Unsigned(format!(
        "{digest} of {} is not signed by any key in publicKeySecretRef",
        registry.name
    )))
}

/// Looks for a signature in the format of cosign 3: a bundle that refers to the artifact.
async fn has_bundle(registry: &Registry<'_>, digest: Digest, keys: &Keys) -> Result<bool, Error> {
    for referrer in registry.referrers(digest).await?.iter().rev().take(MAX_SIGNATURES) {
        let layers = registry
            .manifest(&referrer.digest.to_string())
            .await?
            .map(|manifest| manifest.layers)
            .unwrap_or_default();
        if let Some(bundle) = layers
            .iter()
            .find(|layer| layer.media_type.starts_with("application/vnd.dev.sigstore.bundle"))
            && keys.signed_in_bundle(&registry.blob(bundle).await?.read().await?, digest)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Looks for a signature in the format of cosign 2: a manifest under a `.sig` tag.
async fn has_tag(registry: &Registry<'_>, digest: Digest, keys: &Keys) -> Result<bool, Error> {
    let Some(manifest) = registry.manifest(&format!("sha256-{}.sig", digest.hex())).await? else {
        return Ok(false);
    };
    for layer in manifest.layers.iter().rev().take(MAX_SIGNATURES) {
        let Some(signature) = layer.annotations.get("dev.cosignproject.cosign/signature") else {
            continue;
        };
        let payload = registry.blob(layer).await?.read().await?;
        let about = serde_json::from_slice::<Value>(&payload).unwrap_or_default();
        // Without this, the signature of any other artifact could be copied here.
        if about["critical"]["image"]["docker-manifest-digest"] == digest.to_string()
            && keys.signed(&payload, signature)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
