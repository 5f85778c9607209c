//! The task of one source: wait until a poll is due or requested, fetch, and report the outcome.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use freshet_proto::{CacheClient, SourceId, v1};
use freshet_service::trace::{self, Span, TraceContext};
use futures::FutureExt;
use tokio::time::{Instant, sleep_until};

use crate::args::Args;
use crate::error::Error;
use crate::fetch::{Fetched, OriginRequest, fetch};
use crate::inbox::{Inbox, Job, Outcome, Urgency};
use crate::metrics::FetchMetrics;
use crate::origin::{self, OriginClients, SourceMemory};
use crate::rate_limit::PollRateLimiter;
use crate::schedule::Schedule;

/// What all pollers share.
pub struct PollerContext {
    pub args: Args,
    pub clients: OriginClients,
    pub cache: CacheClient,
    pub rate_limiter: PollRateLimiter,
    pub metrics: FetchMetrics,
}

pub struct Poller {
    id: SourceId,
    inbox: Arc<Inbox>,
    context: Arc<PollerContext>,
    schedule: Schedule,
    memory: SourceMemory,
    /// Set from the request of a refetch until a fetch succeeds.
    owes_refetch: bool,
    failure: Option<v1::Failure>,
}

impl Poller {
    pub fn new(id: SourceId, inbox: Arc<Inbox>, context: Arc<PollerContext>) -> Self {
        let schedule = Schedule::new(context.args.refetch_interval);
        Self {
            id,
            inbox,
            context,
            schedule,
            memory: SourceMemory::default(),
            owes_refetch: false,
            failure: None,
        }
    }

    pub async fn run(mut self) {
        let inbox = self.inbox.clone();
        loop {
            self.wait().await;
            self.wait_for_permit().await;
            let Some(job) = inbox.take() else { return };
            let held =
                job.urgency < Urgency::Refetch && self.schedule.is_rate_limited(Instant::now());
            let outcome = match &self.failure {
                Some(failure) if held => Err(failure.clone()),
                _ => tokio::select! {
                    outcome = self.fetch(&job) => outcome,
                    // A refetch cancels a poll in progress. Nothing cancels a refetch, or a series
                    // of refetches would never finish.
                    () = refetch_requested(&inbox), if job.urgency < Urgency::Refetch => continue,
                },
            };
            inbox.answer(&self.id, job, &outcome);
        }
    }

    async fn wait(&self) {
        while self.inbox.urgency() == Urgency::Nothing {
            if self.inbox.is_standby() {
                self.inbox.changed().await;
                continue;
            }
            let interval = self.inbox.interval().max(self.context.args.min_interval);
            let Some(due) = self.schedule.due(interval) else { return };
            tokio::select! {
                () = sleep_until(due) => return,
                () = self.inbox.changed() => {}
            }
        }
    }

    async fn wait_for_permit(&self) {
        let Some(source) = self.inbox.subscriptions().pop() else { return };
        // A poll of such a source sends no request, so it must not delay the polls that do.
        if source.is_immutable() {
            return;
        }
        let (url, _) = origin::url_of(&source);
        let host = url
            .split_once("://")
            .map_or(&*url, |(_, rest)| rest)
            .split('/')
            .next()
            .unwrap_or_default();
        let ordered = async {
            while !self.inbox.has_orders() {
                self.inbox.changed().await;
            }
        };
        tokio::select! {
            biased;
            () = ordered => {}
            () = self.context.rate_limiter.wait(host, origin::namespace_of(&source)) => {}
        }
    }

    async fn fetch(&mut self, job: &Job) -> Outcome {
        self.owes_refetch |= job.urgency == Urgency::Refetch;
        let (url, _) = origin::url_of(&job.source);
        let trigger = match job.urgency {
            Urgency::Refetch if job.trace.is_empty() => "refresh",
            Urgency::Refetch => "invalidation",
            Urgency::Poll | Urgency::Nothing => "poll",
        };
        let span = Span::with_parent("fetch", &job.trace)
            .with("freshet.source_id", self.id.as_str())
            .with("freshet.trigger", trigger)
            .with("url.full", &url);
        let span = if job.urgency == Urgency::Refetch { span } else { span.tentative() };
        let fetch = async {
            let began = Instant::now();
            let origin = OriginRequest {
                clients: &self.context.clients,
                source: &job.source,
                memory: &self.memory,
            };
            let must_refetch =
                |age| self.schedule.must_refetch(Instant::now(), age) || self.owes_refetch;
            let result =
                catch_panic(Box::pin(fetch(&self.id, &origin, &self.context.cache, must_refetch)))
                    .await;
            self.context.metrics.durations.observe(began.elapsed());
            match result {
                Ok(fetched) => Ok(self.succeeded(fetched, &url)),
                Err(error) => Err(self.failed(error)),
            }
        };
        span.run(fetch).await
    }

    fn succeeded(&mut self, fetched: Fetched, url: &str) -> Fetched {
        trace::set("freshet.outcome", fetched.outcome());
        trace::set("freshet.digest", &fetched.digest);
        trace::set("freshet.previous_digest", &fetched.previous_digest);
        self.context.metrics.fetches.count(fetched.outcome(), 1);
        self.schedule.succeeded(Instant::now(), fetched.refetched);
        self.owes_refetch = false;
        if self.failure.take().is_some() || fetched.changed {
            tracing::info!(source = %self.id, url, digest = fetched.digest, "fetched");
        }
        fetched
    }

    fn failed(&mut self, error: Error) -> v1::Failure {
        trace::fail(error.reason().as_str(), &error);
        self.context.metrics.fetches.count(error.reason().as_str(), 1);
        match error {
            Error::Cache(_) => self.schedule.cache_failed(Instant::now()),
            _ => self.schedule.failed(Instant::now(), error.retry_after()),
        }
        let mut failure = v1::Failure::from(error);
        // A repeated failure is logged once, and keeps the trace of its first occurrence.
        failure.traceparent = if let Some(same) =
            self.failure.take().filter(|last| last.message == failure.message)
        {
            same.traceparent
        } else {
            tracing::warn!(source = %self.id, reason = failure.reason, "{}", failure.message);
            TraceContext::current().traceparent
        };
        self.failure.insert(failure).clone()
    }
}

async fn refetch_requested(inbox: &Inbox) {
    while inbox.urgency() < Urgency::Refetch {
        inbox.changed().await;
    }
}

/// Turns a panic into a failure of this one source, which its Components show and which is retried.
/// An origin's answer could cause the panic, and must not stop the fetcher for other sources.
async fn catch_panic<T>(fetch: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    AssertUnwindSafe(fetch).catch_unwind().await.unwrap_or(Err(Error::Panicked))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_a_fetch_is_a_failure_that_does_not_quote_it() {
        let error = catch_panic::<()>(async { panic!("hunter2") }).await.unwrap_err();
        let failure = v1::Failure::from(error);
        assert_eq!(failure.known_reason(), Some(freshet_reason::Reason::InternalError));
        assert!(!failure.message.contains("hunter2"));
    }
}
