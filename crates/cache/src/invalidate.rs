//! `Invalidate`: finds the sources, orders a fetch of each, and waits for the results.

use std::collections::BTreeMap;
use std::time::Duration;

use freshet_proto::v1::{InvalidateRequest, InvalidateResult, OrderResult};
use freshet_proto::{Digest, SourceId};
use freshet_reason::{Fault, Reason};
use freshet_service::Backoff;
use futures::{StreamExt, TryStreamExt};
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::{Code, Status};

use crate::fetchers::Fetchers;
use crate::selector::{Selection, Selector};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);
const LONGEST_TIMEOUT: Duration = Duration::from_hours(1);
/// The response is sent this long before the caller's deadline, so that the caller learns what
/// happened.
const MARGIN: Duration = Duration::from_millis(250);
const CONCURRENCY: usize = 1024;

pub async fn invalidate(
    fetchers: &Fetchers,
    request: InvalidateRequest,
    timeout: Option<Duration>,
) -> Result<Vec<InvalidateResult>, Status> {
    let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT);
    let deadline = Instant::now() + timeout.saturating_sub(MARGIN.min(timeout / 4));
    let call = Invalidation { fetchers, selector: Selector::parse(request.target)?, deadline };
    call.selector.set_span_attributes();
    let results = match (&call.selector, request.expected_digest.as_str()) {
        (_, "") => {
            let Selection { targets, includes, .. } = call.selector.resolve(fetchers)?;
            let (targets, includes) = tokio::try_join!(call.fetch(targets), call.fetch(includes))?;
            to_results(targets, includes)
        }
        (Selector::All, _) => {
            return Err(Status::invalid_argument("expected_digest cannot be combined with all"));
        }
        (_, digest) => call.fetch_until(digest.parse()?).await?,
    };
    let changed = results.iter().filter(|result| result.changed).count();
    let failed = results.iter().filter(|result| !result.error.is_empty()).count();
    tracing::info!(sources = results.len(), changed, failed, "invalidated");
    Ok(results)
}

type Orders = BTreeMap<SourceId, OrderResult>;

struct Invalidation<'a> {
    fetchers: &'a Fetchers,
    selector: Selector,
    deadline: Instant,
}

impl Invalidation<'_> {
    /// Fetches each source once. A fetch that misses the deadline fails without affecting the
    /// others.
    async fn fetch(&self, sources: Vec<SourceId>) -> Result<Orders, Status> {
        futures::stream::iter(sources)
            .map(|source| async move {
                let order = timeout_at(self.deadline, self.fetchers.order(&source)).await;
                let order = order.unwrap_or_else(|_| {
                    let failure = Fault::new(
                        Reason::Timeout,
                        "the fetch did not finish before the call's deadline",
                    )
                    .into();
                    Ok(OrderResult { failure: Some(failure), ..OrderResult::default() })
                });
                Ok((source, order?))
            })
            .buffer_unordered(CONCURRENCY)
            .try_collect()
            .await
    }

    async fn fetch_targets(&self) -> Result<(Orders, Selection), Status> {
        let selection = self.selector.resolve(self.fetchers)?;
        Ok((self.fetch(selection.targets.clone()).await?, selection))
    }

    /// Fetches again and again until every target has the `expected` digest. Then fetches the
    /// includes once.
    async fn fetch_until(&self, expected: Digest) -> Result<Vec<InvalidateResult>, Status> {
        let expected = expected.to_string();
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(5));
        // The heads before the call, so that `changed` covers all of its fetches.
        let mut before = BTreeMap::new();
        let mut seen = String::new();
        loop {
            let mut delay = backoff.next_delay();
            match self.fetch_targets().await {
                Ok((mut orders, Selection { includes, is_ambiguous, .. })) => {
                    for (source, order) in orders.iter_mut().filter(|(_, o)| o.failure.is_none()) {
                        let (first, changed) = before
                            .entry(source.clone())
                            .or_insert_with(|| (order.previous_digest.clone(), false));
                        // Only a change of submodules does not show in the digests.
                        *changed |= order.changed && order.digest == order.previous_digest;
                        order.previous_digest.clone_from(first);
                        order.changed = *changed;
                    }
                    let has_it = |order: &OrderResult| order.digest == expected;
                    let is_enough = is_ambiguous && orders.values().any(has_it);
                    let Some(wrong) = orders.values().find(|order| !is_enough && !has_it(order))
                    else {
                        return Ok(to_results(orders, self.fetch(includes).await?));
                    };
                    // Keep the earlier result if the deadline interrupted this fetch: it says more.
                    if seen.is_empty() || Instant::now() < self.deadline {
                        seen = match &wrong.failure {
                            Some(failure) => failure.to_string(),
                            None => format!("the source has {}", wrong.digest),
                        };
                    }
                    let pauses = orders.values().filter_map(|order| order.failure.as_ref());
                    let pause =
                        pauses.map(|failure| failure.retry_after_seconds).max().unwrap_or(0);
                    delay = delay.max(Duration::from_secs(pause.into()));
                }
                // After the first result, keep waiting through a restart of the fetcher.
                Err(status) if status.code() == Code::Unavailable && !seen.is_empty() => {}
                Err(status) => return Err(status),
            }
            sleep_until(self.deadline.min(Instant::now() + delay)).await;
            if Instant::now() >= self.deadline {
                return Err(Status::deadline_exceeded(format!(
                    "timed out waiting for the digest {expected}: {seen}"
                )));
            }
        }
    }
}

/// The targets come first.
fn to_results(targets: Orders, includes: Orders) -> Vec<InvalidateResult> {
    let targets = targets.into_iter().map(|(id, order)| to_result(&id, order, false));
    targets.chain(includes.into_iter().map(|(id, order)| to_result(&id, order, true))).collect()
}

fn to_result(source: &SourceId, order: OrderResult, include: bool) -> InvalidateResult {
    InvalidateResult {
        source_id: source.to_string(),
        include,
        // A fetcher of the first release does not set `changed`.
        changed: order.failure.is_none()
            && (order.changed || order.digest != order.previous_digest),
        error: order.failure.map(|failure| failure.to_string()).unwrap_or_default(),
        previous_digest: order.previous_digest,
        digest: order.digest,
    }
}
