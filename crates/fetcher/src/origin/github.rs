//! Assets of a GitHub release.

mod client;
mod releases;

use async_trait::async_trait;
use freshet_proto::{OriginUrl, v1};

use self::client::Github;
pub use self::client::RateLimits;
use self::releases::{ListedAsset, ListedRelease, Releases};
use super::release::{Asset, Release};
use super::version::VersionSelector;
use super::{Download, FetchContext, Origin, escape, join_url, verify};
use crate::error::Error;

#[async_trait]
impl Origin for v1::GithubOrigin {
    fn url(&self) -> Result<String, Error> {
        let api = self.api_url.parse::<OriginUrl>()?.expose().origin().ascii_serialization();
        Ok(format!("{}/{}", api.replacen("://api.", "://", 1), self.repository))
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let (owner, name) = self
            .repository
            .split_once('/')
            .ok_or_else(|| Error::Source("repository must be owner/name".into()))?;
        let (api, repository) =
            (Github(context), format!("repos/{}/{}", escape(owner)?, escape(name)?));
        let proofs = verify::names(context.source);
        // GitHub also lists assets that are still being uploaded.
        let trim = |release: &mut ListedRelease| {
            release.assets.retain(|asset| {
                asset.state == "uploaded"
                    && [&self.assets, &self.optional_assets, &proofs]
                        .iter()
                        .any(|names| names.contains(&asset.name))
            });
        };
        let lister = Releases { origin: self, api: &api, repository: &repository, trim: &trim };
        let listed = match VersionSelector::of(self.version.as_ref())? {
            VersionSelector::Exact(tag) => lister.by_tag(tag).await?.ok_or_else(|| {
                Error::Missing(format!(
                    "{} has no published release {tag}, \
                     or the repository is private and the token has no access to it",
                    self.repository
                ))
            })?,
            VersionSelector::Newest(range) => lister.newest(&range).await?,
        };
        let asset = |ListedAsset { id, name, size, updated_at, digest, .. }| {
            let (url, upload_id) = (
                join_url(&self.api_url, &format!("{repository}/releases/assets/{id}"))?,
                format!("{id} {}", updated_at.unwrap_or_default()),
            );
            Ok(Asset {
                name,
                url,
                upload_id,
                size,
                digest: digest.and_then(|digest| digest.parse().ok()),
            })
        };
        let assets = listed.assets.into_iter().map(asset).collect::<Result<_, Error>>()?;
        Release { api: &api, origin_name: &self.repository, version: listed.tag_name, assets }
            .fetch(context, &self.assets, &self.optional_assets)
            .await
    }
}
