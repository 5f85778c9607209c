//! A chart in an OCI registry, which the source or an entry of an index names.

use freshet_manifest::Limits;

use super::package;
use crate::error::Error;
use crate::origin::oci::{self, Descriptor, Manifest, Registry};
use crate::origin::{Blob, Download, FetchContext, Validators};

/// The media types of the layer with the packaged chart. Early versions of Helm wrote the second.
const CHART_LAYERS: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
/// How many manifests of an image index are searched for a chart.
const MAX_MANIFESTS: usize = 16;

/// Splits `host/path:tag@digest` into the repository, and the digest or else the tag.
pub fn split_reference(reference: &str) -> (&str, Option<&str>) {
    let (named, digest) =
        reference.split_once('@').map_or((reference, None), |(named, it)| (named, Some(it)));
    match named.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => (repository, digest.or(Some(tag))),
        _ => (named, digest),
    }
}

/// Downloads the chart `name`. `reference` is a tag or a digest.
pub async fn pull(
    context: &FetchContext<'_>,
    registry: &Registry<'_>,
    name: &str,
    reference: &str,
) -> Result<Option<Download>, Error> {
    let tag = reference.replace('+', "_");
    let Some((digest, manifest)) = oci::changed_manifest(context, registry, &tag).await? else {
        return Ok(None);
    };
    let Some(layer) = chart_layer(registry, &manifest).await? else {
        return oci::download(context, registry, tag, digest, manifest).await.map(Some);
    };
    oci::check_size(context, registry, &tag, std::slice::from_ref(&layer))?;
    let (body, name) = (registry.blob(&layer).await?, name.to_owned());
    let unpack = move |bytes, limits: &Limits, allowance| {
        package::content_of(&name, &bytes, limits, allowance)
    };
    let blob = Blob::unpacked_from(body, context.clients.limits, unpack).await?;
    Ok(Some(Download { blob, version: tag, validators: Validators::tag(digest.to_string()) }))
}

/// `None` for an artifact that Helm did not push.
async fn chart_layer(
    registry: &Registry<'_>,
    manifest: &Manifest,
) -> Result<Option<Descriptor>, Error> {
    let layer_of = |manifest: &Manifest| {
        manifest.layers.iter().rfind(|it| CHART_LAYERS.contains(&&*it.media_type)).cloned()
    };
    for listed in manifest.manifests.iter().rev().take(MAX_MANIFESTS) {
        let inner = registry.manifest(&listed.digest.to_string()).await?;
        if let Some(layer) = inner.as_ref().and_then(layer_of) {
            return Ok(Some(layer));
        }
    }
    Ok(layer_of(manifest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_no_tag_and_a_digest_wins_over_a_tag() {
        for (reference, expected) in [
            ("a.test:5000/b", None),
            ("a.test:5000/b:1.0.0+c", Some("1.0.0+c")),
            ("a.test:5000/b@sha256:00", Some("sha256:00")),
            ("a.test:5000/b:1.0.0@sha256:00", Some("sha256:00")),
        ] {
            assert_eq!(split_reference(reference), ("a.test:5000/b", expected));
        }
    }
}
