//! The task of one source: wait until a poll is due or requested, fetch, and report the outcome.

use std::ops::ControlFlow;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use freshet_proto::{CacheClient, SourceId, v1};
use freshet_service::slowed::Slowed;
use freshet_service::trace::{self, Span, TraceContext};
use futures::FutureExt;
use tokio::time::{Instant, sleep_until, timeout_at};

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
    /// The cache's answer to the last fetch, if that succeeded.
    last_head: Option<v1::GetHeadResponse>,
    slowed_by_rate: Option<Slowed>,
    /// The interval that the rate limit did not hold.
    slowed_interval: Duration,
    slowed_by_minimum: Option<Slowed>,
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
            last_head: None,
            slowed_by_rate: None,
            slowed_interval: Duration::ZERO,
            slowed_by_minimum: None,
        }
    }

    /// The poller and its work are on the heap, so that a sleeping task is small.
    pub async fn run(mut self: Box<Self>) {
        loop {
            self.wait().await;
            if Box::pin(self.poll()).await.is_break() {
                return;
            }
        }
    }

    /// Breaks once no stream tracks the source.
    async fn poll(&mut self) -> ControlFlow<()> {
        self.wait_for_permit().await;
        let inbox = self.inbox.clone();
        let Some(job) = inbox.take() else { return ControlFlow::Break(()) };
        let held = job.urgency < Urgency::Refetch && self.schedule.is_rate_limited(Instant::now());
        let outcome = match &self.failure {
            Some(failure) if held => Err(failure.clone()),
            _ => tokio::select! {
                outcome = Box::pin(self.fetch(&job)) => outcome,
                // A refetch cancels a poll in progress. Nothing cancels a refetch, or a series
                // of refetches would never finish.
                () = until(&inbox, |it| it.urgency() == Urgency::Refetch), if job.urgency < Urgency::Refetch => {
                    return ControlFlow::Continue(());
                }
            },
        };
        inbox.answer(&self.id, job, &outcome);
        ControlFlow::Continue(())
    }

    async fn wait(&mut self) {
        while self.inbox.urgency() == Urgency::Nothing {
            if self.inbox.is_standby() {
                (self.last_head, self.slowed_by_rate, self.slowed_by_minimum) = Default::default();
                self.inbox.changed().await;
                continue;
            }
            let interval = self.interval();
            let is_raised = interval > self.inbox.interval();
            self.context.metrics.slowed_by_minimum.set(&mut self.slowed_by_minimum, is_raised);
            self.slowed_by_rate.take_if(|_| interval > self.slowed_interval);
            let Some(due) = self.schedule.due(interval) else { return };
            tokio::select! {
                () = sleep_until(due) => return,
                () = self.inbox.changed() => {}
            }
        }
    }

    fn interval(&self) -> Duration {
        self.inbox.interval().max(self.context.args.min_interval)
    }

    async fn wait_for_permit(&mut self) {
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
        let (inbox, context, interval) =
            (self.inbox.clone(), self.context.clone(), self.interval());
        let (limiter, namespace) = (&context.rate_limiter, origin::namespace_of(&source));
        // An interval counts as held if the poll is late by no more than a tenth of it.
        let late_at = self.schedule.last_success().map(|at| at + interval + interval / 10);
        let late_at = late_at.unwrap_or_else(Instant::now).max(Instant::now() + interval / 10);
        let permit = async {
            tokio::select! {
                biased;
                () = until(&inbox, |it| it.urgency() > Urgency::Nothing) => {}
                () = limiter.wait_behind_others(host, namespace) => return,
            }
            tokio::select! {
                biased;
                () = until(&inbox, Inbox::has_orders) => {}
                () = limiter.wait(host, namespace) => {}
            }
        };
        let mut permit = pin!(permit);
        let is_late = timeout_at(late_at, &mut permit).await.is_err();
        let is_slowed = is_late && self.schedule.last_success().is_some();
        context.metrics.slowed_by_rate.set(&mut self.slowed_by_rate, is_slowed);
        self.slowed_interval = interval;
        if is_late {
            permit.await;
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
            // Whatever made a fetch urgent, such as a new epoch, may have changed the head.
            let last_head = self.last_head.take().filter(|_| job.urgency == Urgency::Nothing);
            let fetch = fetch(&self.id, &origin, &self.context.cache, last_head, must_refetch);
            let result = catch_panic(Box::pin(fetch)).await;
            self.context.metrics.durations.observe(began.elapsed());
            match result {
                Ok((fetched, head)) => {
                    self.last_head = Some(head);
                    Ok(self.succeeded(fetched, &url))
                }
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

async fn until(inbox: &Inbox, is_met: impl Fn(&Inbox) -> bool) {
    while !is_met(inbox) {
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
