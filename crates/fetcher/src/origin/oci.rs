//! An artifact in an OCI registry.

mod login;
mod registry;
mod signature;

use async_trait::async_trait;
use freshet_proto::{Digest, v1};

pub(super) use self::registry::{Descriptor, Manifest, Registry};
use super::files::Files;
use super::verify::Signers;
use super::version::VersionSelector;
use super::{Download, FetchContext, Origin, Validators};
use crate::error::Error;

/// The media type of a chart's provenance layer, which is not part of the chart.
const PROVENANCE: &str = "application/vnd.cncf.helm.chart.provenance.v1.prov";

#[async_trait]
impl Origin for v1::OciOrigin {
    fn url(&self) -> Result<String, Error> {
        Ok(format!("oci://{}", self.repository))
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let registry = Registry::new(context, &self.repository, self.plain_http).await?;
        // An OCI tag cannot contain `+`, so Helm writes `_` in its place.
        let tag = match VersionSelector::of(self.version.as_ref())? {
            VersionSelector::Exact(tag) => tag.replace('+', "_"),
            VersionSelector::Newest(range) => range.newest(
                registry.tags().await?,
                |tag| tag.replace('_', "+"),
                &self.repository,
            )?,
        };
        let Some((digest, manifest)) = changed_manifest(context, &registry, &tag).await? else {
            return Ok(None);
        };
        download(context, &registry, tag, digest, manifest).await.map(Some)
    }
}

/// The manifest of `tag` and its digest, with the signature checked. `None` if the head has it.
pub(super) async fn changed_manifest(
    context: &FetchContext<'_>,
    registry: &Registry<'_>,
    tag: &str,
) -> Result<Option<(Digest, Manifest)>, Error> {
    let missing = || Error::Missing(format!("{} has no {tag}", registry.name));
    let digest = registry.resolve(tag).await?.ok_or_else(missing)?;
    if context.has_etag(&digest.to_string()) {
        return Ok(None);
    }
    if let Some(signers) = Signers::of(context.source)? {
        signature::check(registry, digest, &signers).await?;
    }
    Ok(Some((digest, registry.manifest(&digest.to_string()).await?.ok_or_else(missing)?)))
}

/// Downloads the layers of `manifest`, which has `tag` and `digest`.
pub(super) async fn download(
    context: &FetchContext<'_>,
    registry: &Registry<'_>,
    tag: String,
    digest: Digest,
    mut manifest: Manifest,
) -> Result<Download, Error> {
    if !manifest.manifests.is_empty() {
        return Err(Error::Source(format!(
            "{tag} of {} is an index of several manifests, not a single artifact",
            registry.name
        )));
    }
    manifest.layers.retain(|layer| layer.media_type != PROVENANCE);
    check_size(context, registry, &tag, &manifest.layers)?;
    let mut files = Files::new(context.web);
    for (number, layer) in manifest.layers.iter().enumerate() {
        files.add(name_of(layer, number), (registry.blob(layer).await?, layer.digest)).await?;
    }
    let blob = files.into_blob(context.clients.limits).await?;
    Ok(Download { blob, version: tag, validators: Validators::tag(digest.to_string()) })
}

/// Refuses layers that are together larger than one download may be.
pub(super) fn check_size(
    context: &FetchContext<'_>,
    registry: &Registry<'_>,
    tag: &str,
    layers: &[Descriptor],
) -> Result<(), Error> {
    let limit = context.web.args.max_download_size;
    if layers.iter().fold(0, |sum, layer| layer.size.saturating_add(sum)) > limit as u64 {
        return Err(Error::TooLarge { url: format!("{tag} of {}", registry.name), limit });
    }
    Ok(())
}

fn name_of(layer: &Descriptor, number: usize) -> String {
    layer
        .annotations
        .get("org.opencontainers.image.title")
        .cloned()
        .unwrap_or_else(|| format!("layer-{number:03}.yaml"))
}
