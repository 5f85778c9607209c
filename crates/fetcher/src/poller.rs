//! The task of one source: wait until it is due or asked for, fetch, answer.

use std::sync::Arc;

use freshet_proto::{CacheClient, SourceId, v1};
use freshet_service::trace::{self, Span, TraceContext};
use tokio::time::{Instant, sleep_until};

use crate::error::Error;
use crate::fetch::{Asker, Fetched, fetch};
use crate::inbox::{Demand, Inbox, Job, Outcome};
use crate::metrics::Meters;
use crate::origin::{Memory, Origins};
use crate::pace::Pace;
use crate::schedule::Schedule;
use crate::{Args, origin};

/// What all pollers share.
pub struct Context {
    pub args: Args,
    pub origins: Origins,
    pub cache: CacheClient,
    pub pace: Pace,
    pub meters: Meters,
}

pub struct Poller {
    id: SourceId,
    inbox: Arc<Inbox>,
    context: Arc<Context>,
    schedule: Schedule,
    memory: Memory,
    /// A refetch that was asked for is owed until one succeeds.
    owes_refetch: bool,
    failure: Option<v1::Failure>,
}

impl Poller {
    pub fn new(id: SourceId, inbox: Arc<Inbox>, context: Arc<Context>) -> Self {
        let schedule = Schedule::new(context.args.refetch_interval);
        Self {
            id,
            inbox,
            context,
            schedule,
            memory: Memory::default(),
            owes_refetch: false,
            failure: None,
        }
    }

    pub async fn run(mut self) {
        let inbox = self.inbox.clone();
        loop {
            self.wait().await;
            self.wait_for_turn().await;
            let Some(job) = inbox.take() else { return };
            let held = job.demand < Demand::Refetch && self.schedule.is_held(Instant::now());
            let outcome = match &self.failure {
                Some(failure) if held => Err(failure.clone()),
                _ => tokio::select! {
                    outcome = self.fetch(&job) => outcome,
                    // A slow poll gives way. A refetch never does, or a stream of them would starve.
                    () = refetch_demanded(&inbox), if job.demand < Demand::Refetch => continue,
                },
            };
            inbox.answer(&self.id, job, &outcome);
        }
    }

    async fn wait(&self) {
        while self.inbox.demand() == Demand::Nothing {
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

    async fn wait_for_turn(&self) {
        let Some(source) = self.inbox.wants().pop() else { return };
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
        tokio::select! { biased; () = ordered => {} () = self.context.pace.wait(host, origin::namespace_of(&source)) => {} }
    }

    async fn fetch(&mut self, job: &Job) -> Outcome {
        self.owes_refetch |= job.demand == Demand::Refetch;
        let (url, _) = origin::url_of(&job.source);
        let trigger = match job.demand {
            Demand::Refetch if job.trace.is_empty() => "refresh",
            Demand::Refetch => "invalidation",
            Demand::Poll | Demand::Nothing => "poll",
        };
        let span = Span::with_parent("fetch", &job.trace)
            .with("freshet.source_id", self.id.as_str())
            .with("freshet.trigger", trigger)
            .with("url.full", &url);
        let span = if job.demand == Demand::Refetch { span } else { span.tentative() };
        let fetch = async {
            let began = Instant::now();
            let origin =
                Asker { origins: &self.context.origins, source: &job.source, memory: &self.memory };
            let must_refetch =
                |age| self.schedule.must_refetch(Instant::now(), age) || self.owes_refetch;
            let result = fetch(&self.id, &origin, &self.context.cache, must_refetch).await;
            self.context.meters.durations.observe(began.elapsed());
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
        self.context.meters.fetches.count(fetched.outcome(), 1);
        self.schedule.succeeded(Instant::now(), fetched.refetched);
        self.owes_refetch = false;
        if self.failure.take().is_some() || fetched.digest != fetched.previous_digest {
            tracing::info!(source = %self.id, url, digest = fetched.digest, "fetched");
        }
        fetched
    }

    fn failed(&mut self, error: Error) -> v1::Failure {
        trace::fail(error.reason(), &error);
        self.context.meters.fetches.count(error.reason(), 1);
        match error {
            Error::Cache(_) => self.schedule.cache_failed(Instant::now()),
            _ => self.schedule.failed(Instant::now(), error.retry_after()),
        }
        let mut failure = v1::Failure::from(error);
        // A failure that lasts is one line and one trace.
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

async fn refetch_demanded(inbox: &Inbox) {
    while inbox.demand() < Demand::Refetch {
        inbox.changed().await;
    }
}
