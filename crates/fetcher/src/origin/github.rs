//! Assets of a GitHub release.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use freshet_proto::{Digest, OriginUrl, v1};
use freshet_service::sync::lock;
use http::header::{ACCEPT, DATE};
use http::{HeaderMap, HeaderValue};
use serde::Deserialize;
use tokio::time::Instant;

use super::api::Api;
use super::release::{Asset, Release};
use super::version::VersionSelector;
use super::{Download, FetchContext, Origin, escape, join_url, verify};
use crate::error::Error;
use crate::web::{LONGEST_RETRY_AFTER, Response};

/// The pause that GitHub recommends after a secondary rate limit that gives no time. It doubles
/// while the limit lasts.
const FIRST_PAUSE: Duration = Duration::from_mins(1);

#[derive(Clone, Deserialize)]
struct ListedRelease {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
    assets: Vec<ListedAsset>,
}

#[derive(Clone, Deserialize)]
struct ListedAsset {
    id: u64,
    name: String,
    size: u64,
    state: String,
    updated_at: Option<String>,
    digest: Option<String>,
}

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
        let (api, releases) =
            (Github(context), format!("repos/{}/{}/releases", escape(owner)?, escape(name)?));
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
        let listed = match VersionSelector::of(self.version.as_ref())? {
            VersionSelector::Exact(tag) => {
                let reduce = |response: Response| async {
                    if response.status == 404 {
                        return Err(Error::Missing(format!(
                            "{} has no published release {tag}, \
                             or the repository is private and the token has no access to it",
                            self.repository
                        )));
                    }
                    let mut release = response.into_json().await?;
                    trim(&mut release);
                    Ok(release)
                };
                context
                    .document(
                        &api,
                        &join_url(&self.api_url, &format!("{releases}/tags/{}", escape(tag)?))?,
                        reduce,
                    )
                    .await?
            }
            VersionSelector::Newest(range) => {
                let all = context.pages(&api, &self.api_url, &format!("{releases}?"), trim).await?;
                let published = all.into_iter().filter(|release| {
                    !release.draft && (!release.prerelease || range.takes_prereleases())
                });
                range.newest(published, |release| release.tag_name.clone(), &self.repository)?
            }
        };
        let asset = |ListedAsset { id, name, size, updated_at, digest, .. }| {
            let (url, upload_id) = (
                join_url(&self.api_url, &format!("{releases}/assets/{id}"))?,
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

struct Github<'a>(&'a FetchContext<'a>);

impl Api for Github<'_> {
    async fn get(&self, url: &OriginUrl, mut headers: HeaderMap) -> Result<Response, Error> {
        let (Self(context), host) = (self, url.expose().origin().ascii_serialization());
        let rate_limits = &context.clients.rate_limits;
        let account = Digest::of(
            [host.as_bytes(), b" ", context.access.authorization().unwrap_or_default()].concat(),
        );
        if let Some(wait) = rate_limits.wait(account) {
            return Err(Error::RateLimited { host, wait });
        }
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/vnd.github+json"));
        headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        let response = context.get(url, headers).await?;
        // A response from the storage behind a redirect says nothing about the token's rate limit.
        if response.last.expose().origin() != url.expose().origin() {
            return Ok(response);
        }
        match rate_limits.record(account, &response).filter(|_| response.status.is_client_error()) {
            Some(wait) => Err(Error::RateLimited { host, wait }),
            None => Ok(response),
        }
    }
}

/// For each token: when its pause ends, and how long that pause is. The key is a digest of the host
/// and the token.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<Digest, (Instant, Duration)>>);

impl RateLimits {
    fn wait(&self, account: Digest) -> Option<Duration> {
        lock(&self.0)
            .get(&account)?
            .0
            .checked_duration_since(Instant::now())
            .map(|wait| wait + Duration::from_secs(1))
    }

    /// Records and returns the pause that `response` requires, if any.
    fn record(&self, account: Digest, response: &Response) -> Option<Duration> {
        let mut pauses = lock(&self.0);
        let is_refusal = matches!(response.status.as_u16(), 403 | 429);
        let reset = response
            .header("x-ratelimit-reset")
            .filter(|_| response.header("x-ratelimit-remaining") == Some("0"));
        let reset = reset.and_then(|seconds| {
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.parse().ok()?))
        });
        // Use the server's clock, because the local clock may differ.
        let now = response
            .header(DATE)
            .and_then(|date| httpdate::parse_http_date(date).ok())
            .unwrap_or_else(SystemTime::now);
        let asked = response
            .retry_after()
            .filter(|_| is_refusal)
            .or(reset.map(|reset| reset.duration_since(now).unwrap_or_default()));
        let doubled =
            pauses.get(&account).map_or(FIRST_PAUSE, |(_, last)| FIRST_PAUSE.max(*last * 2));
        let default_pause = (is_refusal && (response.status == 429 || response.says("rate limit")))
            .then_some(doubled);
        let pause = asked.or(default_pause).map(|pause| pause.min(LONGEST_RETRY_AFTER));
        // Forget an ended pause at the token's next response, or after an hour.
        pauses.retain(|other, (until, _)| {
            until.elapsed()
                < if *other == account { Duration::from_nanos(1) } else { LONGEST_RETRY_AFTER }
        });
        pauses.extend(pause.map(|pause| (account, (Instant::now() + pause, pause))));
        pause
    }
}
