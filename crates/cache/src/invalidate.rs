//! `Invalidate`: find the sources, order a fetch of each, and wait for what came.

use std::collections::BTreeMap;
use std::time::Duration;

use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::v1::{Failure, InvalidateRequest, InvalidateResult, OrderResult, TrackedSource};
use freshet_proto::{Digest, OriginUrl, SourceId};
use freshet_service::{Backoff, trace};
use futures::{StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::{Code, Status};

use crate::fetchers::Fetchers;

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(1);
/// The answer is sent this long before the caller's deadline, so that it can say what happened.
const MARGIN: Duration = Duration::from_millis(250);
const CONCURRENCY: usize = 1024;

pub async fn invalidate(
    fetchers: &Fetchers,
    request: InvalidateRequest,
    timeout: Option<Duration>,
) -> Result<Vec<InvalidateResult>, Status> {
    let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT);
    let deadline = Instant::now() + timeout.saturating_sub(MARGIN.min(timeout / 4));
    let call = Call { fetchers, selector: Selector::parse(request.target)?, deadline };
    call.selector.describe();
    let results = match (&call.selector, request.expected_digest.as_str()) {
        (_, "") => {
            call.fetch().await?.into_iter().map(|(id, order)| to_result(&id, order)).collect()
        }
        (Selector::All, _) => {
            return Err(Status::invalid_argument("expected_digest cannot go with all"));
        }
        (_, digest) => call.fetch_until(digest.parse()?).await?,
    };
    let changed = results.iter().filter(|result| result.changed).count();
    let failed = results.iter().filter(|result| !result.error.is_empty()).count();
    tracing::info!(sources = results.len(), changed, failed, "invalidated");
    Ok(results)
}

pub enum Selector {
    Component(String),
    /// As it may be shown, and the digest of the whole.
    Url(String, Digest),
    /// Whatever lies at one of these, or below it.
    Places(Vec<String>),
    Source(SourceId),
    All,
}

impl Selector {
    pub fn parse(target: Option<Target>) -> Result<Self, Status> {
        match target {
            Some(Target::Component(name)) if name.contains('/') => Ok(Self::Component(name)),
            Some(Target::Component(_)) => {
                Err(Status::invalid_argument("component must be namespace/name"))
            }
            Some(Target::Url(url)) if is_git_or_oci(&url) => {
                Ok(Self::Url(url.clone(), Digest::of(url)))
            }
            Some(Target::Url(url)) => {
                Ok(url.parse().map(|url: OriginUrl| Self::Url(url.to_string(), url.digest()))?)
            }
            Some(Target::SourceId(id)) => Ok(Self::Source(id.parse()?)),
            Some(Target::All(true)) => Ok(Self::All),
            Some(Target::All(false)) | None => {
                Err(Status::invalid_argument("set one of component, url, source_id and all"))
            }
        }
    }

    fn describe(&self) {
        match self {
            Self::Component(name) => trace::set("freshet.component", name),
            Self::Url(url, _) => trace::set("url.full", url),
            Self::Places(places) => trace::set("freshet.places", places.join(" ")),
            Self::Source(id) => trace::set("freshet.source_id", id.as_str()),
            Self::All => trace::set("freshet.all", true),
        }
    }

    pub fn resolve(&self, fetchers: &Fetchers) -> Result<Vec<SourceId>, Status> {
        let tracked = fetchers.tracked();
        // One shard that has no leader need not hold up the Components of another.
        let is_known = |source: &TrackedSource| match self {
            Self::Component(name) => source.components.contains(name),
            Self::Source(id) => source.source_id == id.as_str(),
            _ => false,
        };
        if !tracked.complete && !tracked.rows.values().any(|source| is_known(source)) {
            return Err(Status::unavailable(if fetchers.any_attached() {
                "tracking is being rebuilt: the fetcher waits for a reconciler's sources"
            } else {
                "no fetcher is attached to this cache"
            }));
        }
        let matching = |test: &dyn Fn(&TrackedSource) -> bool| -> Vec<SourceId> {
            tracked
                .rows
                .iter()
                .filter(|(_, source)| test(source))
                .map(|(id, _)| id.clone())
                .collect()
        };
        let (found, missing) = match self {
            Self::All => return Ok(matching(&|_| true)),
            Self::Places(places) => {
                return Ok(matching(&|source| {
                    places.iter().any(|place| place_of(&source.url).starts_with(place))
                }));
            }
            Self::Source(id) => (matching(&is_known), format!("no source {id} is tracked")),
            Self::Component(name) => (
                matching(&is_known),
                format!(
                    "no source is tracked for Component {name}: it does not exist, cannot read its \
                     Secret, or has an inline or configMap source, which is never cached"
                ),
            ),
            Self::Url(url, digest) => {
                // ListSources shows URLs without their query, so that form must work too.
                let (digest, has_no_query) = (digest.to_string(), Digest::of(url) == *digest);
                let exact = matching(&|source| source.url_digest == digest);
                let found = if exact.is_empty() {
                    matching(&|source| has_no_query && source.url == *url)
                } else {
                    exact
                };
                (found, format!("no tracked source has the URL {url}"))
            }
        };
        if found.is_empty() { Err(Status::not_found(missing)) } else { Ok(found) }
    }
}

/// With no password, which must not be quoted.
fn is_git_or_oci(url: &str) -> bool {
    let rest = url.strip_prefix("oci://").or(url.strip_prefix("ssh://"));
    let user = rest.unwrap_or(url).split_once('@').map(|(user, _)| user);
    (rest.is_some() || user.is_some()) && !user.is_some_and(|user| user.contains(':'))
}

/// "host/path/", which is the same for a repository's web page and for each way to clone it.
pub fn place_of(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest).to_lowercase();
    let is_scp = !url.contains("://") && url.contains('@');
    let (authority, path) = rest.split_once(if is_scp { ':' } else { '/' }).unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(host, _)| host);
    format!("{host}/{}/", path.trim_matches('/').trim_end_matches(".git"))
}

struct Call<'a> {
    fetchers: &'a Fetchers,
    selector: Selector,
    deadline: Instant,
}

impl Call<'_> {
    /// One fetch of each source. One that outlasts the deadline fails alone.
    async fn fetch(&self) -> Result<BTreeMap<SourceId, OrderResult>, Status> {
        futures::stream::iter(self.selector.resolve(self.fetchers)?)
            .map(|source| async move {
                let order = timeout_at(self.deadline, self.fetchers.order(&source)).await;
                let order = order.unwrap_or_else(|_| {
                    let failure =
                        Failure::new("Timeout", "the fetch did not end before the call's deadline");
                    Ok(OrderResult { failure: Some(failure), ..OrderResult::default() })
                });
                Ok((source, order?))
            })
            .buffer_unordered(CONCURRENCY)
            .try_collect()
            .await
    }

    async fn fetch_until(&self, expected: Digest) -> Result<Vec<InvalidateResult>, Status> {
        let expected = expected.to_string();
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(5));
        // The heads before the call, so that `changed` covers all of its fetches.
        let mut before = BTreeMap::new();
        let mut seen = String::new();
        loop {
            let mut delay = backoff.next_delay();
            match self.fetch().await {
                Ok(mut orders) => {
                    for (source, order) in orders.iter_mut().filter(|(_, o)| o.failure.is_none()) {
                        let first = before
                            .entry(source.clone())
                            .or_insert_with(|| order.previous_digest.clone());
                        order.previous_digest.clone_from(first);
                    }
                    let Some(wrong) = orders.values().find(|order| order.digest != expected) else {
                        return Ok(orders
                            .into_iter()
                            .map(|(id, order)| to_result(&id, order))
                            .collect());
                    };
                    // A fetch that the deadline cut short says less than the one before it.
                    if seen.is_empty() || Instant::now() < self.deadline {
                        seen = match &wrong.failure {
                            Some(failure) => failure.to_string(),
                            None => format!("the origin serves {}", wrong.digest),
                        };
                    }
                    let pauses = orders.values().filter_map(|order| order.failure.as_ref());
                    let pause =
                        pauses.map(|failure| failure.retry_after_seconds).max().unwrap_or(0);
                    delay = delay.max(Duration::from_secs(pause.into()));
                }
                // A wait that has begun outlasts a restart of the fetcher.
                Err(status) if status.code() == Code::Unavailable && !seen.is_empty() => {}
                Err(status) => return Err(status),
            }
            sleep_until(self.deadline.min(Instant::now() + delay)).await;
            if Instant::now() >= self.deadline {
                return Err(Status::deadline_exceeded(format!(
                    "{expected} did not arrive: {seen}"
                )));
            }
        }
    }
}

fn to_result(source: &SourceId, order: OrderResult) -> InvalidateResult {
    InvalidateResult {
        source_id: source.to_string(),
        changed: order.failure.is_none() && order.digest != order.previous_digest,
        error: order.failure.map(|failure| failure.to_string()).unwrap_or_default(),
        previous_digest: order.previous_digest,
        digest: order.digest,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_of_a_repository_is_one_place() {
        let addresses = [
            "https://A.test/Team/app",
            "https://a.test/team/app.git",
            "ssh://git@a.test:2222/team/app.git",
            "git@a.test:team/app.git",
            "oci://a.test:5000/team/app",
            "a.test:5000/team/app",
        ];
        assert_eq!(addresses.map(place_of), ["a.test/team/app/"; 6]);
    }
}
