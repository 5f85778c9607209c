//! A version with named files, as GitHub and GitLab have them.

use bytes::Bytes;
use freshet_proto::{Digest, OriginUrl};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue};

use super::memory::Api;
use super::verify::{self, Folder};
use super::{Download, Validators, Visit};
use crate::error::Error;

pub struct Asset {
    pub name: String,
    pub url: OriginUrl,
    /// Changes whenever the file is replaced.
    pub mark: String,
    pub size: u64,
    pub digest: Option<Digest>,
}

pub struct Release<'a, A> {
    pub api: &'a A,
    /// For messages.
    pub place: &'a str,
    pub version: String,
    /// Of two with one name, the later counts.
    pub assets: Vec<Asset>,
}

impl<A: Api> Release<'_, A> {
    /// All of `wanted` and what there is of `optional`, unless none of them has changed.
    pub async fn fetch(
        self,
        visit: &Visit<'_>,
        wanted: &[String],
        optional: &[String],
    ) -> Result<Option<Download>, Error> {
        if let Some(name) = wanted.iter().find(|name| self.find(name).is_none()) {
            return Err(Error::Missing(format!(
                "{} of {} has no file {name}",
                self.version, self.place
            )));
        }
        let proofs = verify::names(visit.source);
        let marks: Vec<_> = wanted
            .iter()
            .chain(optional)
            .chain(&proofs)
            .map(|name| {
                self.find(name)
                    .map(|asset| (&asset.mark, asset.size, asset.digest.map(|digest| digest.hex())))
            })
            .collect();
        let etag = Digest::of(serde_json::json!([self.version, marks]).to_string()).hex();
        if visit.knows(&etag) {
            return Ok(None);
        }
        let assets = || wanted.iter().chain(optional).filter_map(|name| self.find(name));
        let limit = visit.web.args.max_download_size;
        if assets().fold(0, |sum, asset| asset.size.saturating_add(sum)) > limit as u64 {
            return Err(Error::TooLarge {
                url: format!("{} of {}", self.version, self.place),
                limit,
            });
        }
        let mut content = Vec::new();
        for asset in assets() {
            content.push((asset.name.clone(), self.download(asset).await?));
        }
        verify::files(visit.source, &content, &self).await?;
        Ok(Some(Download { content, version: self.version, validators: Validators::tag(etag) }))
    }

    fn find(&self, name: &str) -> Option<&Asset> {
        self.assets.iter().rfind(|asset| asset.name == name)
    }

    async fn download(&self, asset: &Asset) -> Result<Bytes, Error> {
        let headers =
            HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/octet-stream"))]);
        let bytes = self.api.get(&asset.url, headers).await?.into_body()?;
        if bytes.len() as u64 != asset.size
            || asset.digest.is_some_and(|digest| digest != Digest::of(&bytes))
        {
            return Err(Error::Mismatch(format!(
                "{} is not the file that {} of {} lists",
                asset.name, self.version, self.place
            )));
        }
        Ok(bytes)
    }
}

impl<A: Api> Folder for Release<'_, A> {
    async fn read(&self, name: &str) -> Result<Option<Bytes>, Error> {
        match self.find(name) {
            Some(asset) => self.download(asset).await.map(Some),
            None => Ok(None),
        }
    }
}
