//! Sends requests to GitHub's API, and keeps to its rate limits.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use freshet_proto::{Digest, OriginUrl};
use freshet_service::sync::lock;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue};
use tokio::time::Instant;

use crate::error::Error;
use crate::origin::FetchContext;
use crate::origin::api::Api;
use crate::web::{LONGEST_RETRY_AFTER, Response};

/// The pause that GitHub recommends after a secondary rate limit that gives no time. It doubles
/// while the limit lasts.
const FIRST_PAUSE: Duration = Duration::from_mins(1);

pub struct Github<'a>(pub &'a FetchContext<'a>);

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
        let asked = response.retry_after().filter(|_| is_refusal).or(response.rate_limit_reset());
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
