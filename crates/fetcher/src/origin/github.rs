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

use super::memory::Api;
use super::release::{Asset, Release};
use super::version::Wanted;
use super::{Download, Origin, Visit, escape, under, verify};
use crate::error::Error;
use crate::web::{Answer, LONGEST_RETRY_AFTER};

/// What GitHub asks for after a secondary limit that names no time. It doubles while that lasts.
const FIRST_PAUSE: Duration = Duration::from_mins(1);

#[derive(Clone, Deserialize)]
struct Listed {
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

    async fn fetch(&self, visit: &Visit<'_>) -> Result<Option<Download>, Error> {
        let (owner, name) = self
            .repository
            .split_once('/')
            .ok_or_else(|| Error::Source("repository must be owner/name".into()))?;
        let (api, releases) =
            (Github(visit), format!("repos/{}/{}/releases", escape(owner)?, escape(name)?));
        let proofs = verify::names(visit.source);
        // One that is still being uploaded is listed too.
        let trim = |release: &mut Listed| {
            release.assets.retain(|asset| {
                asset.state == "uploaded"
                    && [&self.assets, &self.optional_assets, &proofs]
                        .iter()
                        .any(|names| names.contains(&asset.name))
            });
        };
        let listed = match Wanted::of(self.version.as_ref())? {
            Wanted::Exact(tag) => {
                let reduce = |answer: Answer| async {
                    if answer.status == 404 {
                        return Err(Error::Missing(format!(
                            "{} has no published release {tag}, or it is private and the token cannot see it",
                            self.repository
                        )));
                    }
                    let mut release = answer.into_json()?;
                    trim(&mut release);
                    Ok(release)
                };
                visit
                    .document(
                        &api,
                        &under(&self.api_url, &format!("{releases}/tags/{}", escape(tag)?))?,
                        reduce,
                    )
                    .await?
            }
            Wanted::Newest(range) => {
                let all = visit.pages(&api, &self.api_url, &format!("{releases}?"), trim).await?;
                let published = all.into_iter().filter(|release| {
                    !release.draft && (!release.prerelease || range.takes_prereleases())
                });
                range.newest(published, |release| release.tag_name.clone(), &self.repository)?
            }
        };
        let asset = |ListedAsset { id, name, size, updated_at, digest, .. }| {
            let (url, mark) = (
                under(&self.api_url, &format!("{releases}/assets/{id}"))?,
                format!("{id} {}", updated_at.unwrap_or_default()),
            );
            Ok(Asset {
                name,
                url,
                mark,
                size,
                digest: digest.and_then(|digest| digest.parse().ok()),
            })
        };
        let assets = listed.assets.into_iter().map(asset).collect::<Result<_, Error>>()?;
        Release { api: &api, place: &self.repository, version: listed.tag_name, assets }
            .fetch(visit, &self.assets, &self.optional_assets)
            .await
    }
}

struct Github<'a>(&'a Visit<'a>);

impl Api for Github<'_> {
    async fn get(&self, url: &OriginUrl, mut headers: HeaderMap) -> Result<Answer, Error> {
        let (Self(visit), host) = (self, url.expose().origin().ascii_serialization());
        let quotas = &visit.origins.quotas;
        let account = Digest::of(
            [host.as_bytes(), b" ", visit.access.authorization().unwrap_or_default()].concat(),
        );
        if let Some(wait) = quotas.wait(account) {
            return Err(Error::RateLimited { host, wait });
        }
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/vnd.github+json"));
        headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        let answer = visit.get(url, headers).await?;
        // The storage behind a redirect says nothing of the token.
        if answer.last.expose().origin() != url.expose().origin() {
            return Ok(answer);
        }
        match quotas.note(account, &answer).filter(|_| answer.status.is_client_error()) {
            Some(wait) => Err(Error::RateLimited { host, wait }),
            None => Ok(answer),
        }
    }
}

/// Until when each token is to make no request, and how long it last paused unasked.
#[derive(Default)]
pub struct Quotas(Mutex<HashMap<Digest, (Instant, Duration)>>);

impl Quotas {
    fn wait(&self, account: Digest) -> Option<Duration> {
        lock(&self.0)
            .get(&account)?
            .0
            .checked_duration_since(Instant::now())
            .map(|wait| wait + Duration::from_secs(1))
    }

    /// The pause that `answer` calls for.
    fn note(&self, account: Digest, answer: &Answer) -> Option<Duration> {
        let mut pauses = lock(&self.0);
        let is_refusal = matches!(answer.status.as_u16(), 403 | 429);
        let reset = answer
            .header("x-ratelimit-reset")
            .filter(|_| answer.header("x-ratelimit-remaining") == Some("0"));
        let reset = reset.and_then(|seconds| {
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.parse().ok()?))
        });
        // By the server's own clock.
        let now = answer
            .header(DATE)
            .and_then(|date| httpdate::parse_http_date(date).ok())
            .unwrap_or_else(SystemTime::now);
        let asked = answer
            .retry_after()
            .filter(|_| is_refusal)
            .or(reset.map(|reset| reset.duration_since(now).unwrap_or_default()));
        let doubled =
            pauses.get(&account).map_or(FIRST_PAUSE, |(_, last)| FIRST_PAUSE.max(*last * 2));
        let unasked =
            (is_refusal && (answer.status == 429 || answer.says("rate limit"))).then_some(doubled);
        let pause = asked.or(unasked).map(|pause| pause.min(LONGEST_RETRY_AFTER));
        // A pause that is over is kept only until a request of that token passes, or for an hour.
        pauses.retain(|other, (until, _)| {
            until.elapsed()
                < if *other == account { Duration::from_nanos(1) } else { LONGEST_RETRY_AFTER }
        });
        pauses.extend(pause.map(|pause| (account, (Instant::now() + pause, pause))));
        pause
    }
}
