//! Downloads the named assets of one release. GitHub and GitLab share this code.

use freshet_proto::{Digest, OriginUrl};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue};
use serde_json::json;

use super::api::Api;
use super::files::Files;
use super::verify::{self, ProofFiles};
use super::{Download, FetchContext, Validators};
use crate::error::Error;
use crate::web::Body;

pub struct Asset {
    pub name: String,
    pub url: OriginUrl,
    /// Changes whenever the file is replaced.
    pub upload_id: String,
    pub size: u64,
    pub digest: Option<Digest>,
}

pub struct Release<'a, A> {
    pub api: &'a A,
    /// Names the repository or the package in messages.
    pub origin_name: &'a str,
    pub version: String,
    /// If two assets have the same name, the later asset is used.
    pub assets: Vec<Asset>,
}

impl<A: Api> Release<'_, A> {
    /// Downloads every `wanted` asset, and the `optional` assets that exist. `None` if no asset has
    /// changed.
    pub async fn fetch(
        self,
        context: &FetchContext<'_>,
        wanted: &[String],
        optional: &[String],
    ) -> Result<Option<Download>, Error> {
        if let Some(name) = wanted.iter().find(|name| self.find(name).is_none()) {
            return Err(Error::Missing(format!(
                "{} of {} has no file {name}",
                self.version, self.origin_name
            )));
        }
        let proofs = verify::names(context.source);
        let names = wanted.iter().chain(optional).chain(&proofs);
        let etag = release_etag(&self.version, names.map(|name| self.find(name)));
        if context.has_etag(&etag) {
            return Ok(None);
        }
        let assets = || wanted.iter().chain(optional).filter_map(|name| self.find(name));
        let limit = context.web.args.max_download_size;
        if assets().fold(0, |sum, asset| asset.size.saturating_add(sum)) > limit as u64 {
            return Err(Error::TooLarge {
                url: format!("{} of {}", self.version, self.origin_name),
                limit,
            });
        }
        let mut files = Files::new(context.web);
        for asset in assets() {
            files.add(asset.name.clone(), self.download(asset).await?).await?;
        }
        verify::files(context.source, &files.digests(), &self).await?;
        let blob = files.into_blob(context.clients.limits).await?;
        Ok(Some(Download { blob, version: self.version, validators: Validators::tag(etag) }))
    }

    fn find(&self, name: &str) -> Option<&Asset> {
        self.assets.iter().rfind(|asset| asset.name == name)
    }

    async fn download(&self, asset: &Asset) -> Result<(Body, Digest), Error> {
        let headers =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/octet-stream"))]);
        let (body, actual) = self.api.get(&asset.url, headers).await?.into_body_and_digest()?;
        if body.len() as u64 != asset.size || asset.digest.is_some_and(|digest| digest != actual) {
            return Err(Error::Mismatch(format!(
                "{} does not have the size or the digest that {} of {} lists",
                asset.name, self.version, self.origin_name
            )));
        }
        Ok((body, actual))
    }
}

impl<A: Api> ProofFiles for Release<'_, A> {
    async fn read(&self, name: &str) -> Result<Option<Body>, Error> {
        match self.find(name) {
            Some(asset) => Ok(Some(self.download(asset).await?.0)),
            None => Ok(None),
        }
    }
}

/// The validator of a release: a hash of its version and of each requested asset, present or not.
///
/// The cache stores this value. If the formula changed, an upgrade would download every release again.
fn release_etag<'a>(version: &str, assets: impl Iterator<Item = Option<&'a Asset>>) -> String {
    let entry =
        |asset: &Asset| json!([asset.upload_id, asset.size, asset.digest.map(|it| it.hex())]);
    let entries: Vec<_> = assets.map(|asset| asset.map(entry)).collect();
    Digest::of(json!([version, entries]).to_string()).hex()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_etag_of_a_release_is_stable() {
        let asset = |upload_id: &str, size, digest| Asset {
            name: "a.yaml".into(),
            url: "https://a.test/a.yaml".parse().unwrap(),
            upload_id: upload_id.into(),
            size,
            digest,
        };
        let first = asset("7 2024-04-01T10:00:00Z", 3, Some(Digest::of("abc")));
        let last = asset("8", 0, None);
        assert_eq!(
            release_etag("v1.2.3", [Some(&first), None, Some(&last)].into_iter()),
            "2ee8a3c1a280679646cfa581a356b8c298d9b2c706b4e0a5fb460f570744e2bc"
        );
    }
}
