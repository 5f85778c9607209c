//! The task of one source: wait until it is due or asked for, fetch, answer.

use std::sync::Arc;

use freshet_proto::{CacheClient, SourceId, v1};
use freshet_service::Outcomes;
use freshet_service::trace::record_error;
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use crate::error::Error;
use crate::fetch::{Fetched, fetch};
use crate::inbox::{Demand, Inbox, Job, Outcome};
use crate::schedule::Schedule;
use crate::web::Web;
use crate::{Args, origin};

/// What all pollers share.
pub struct Context {
    pub args: Args,
    pub web: Arc<Web>,
    pub cache: CacheClient,
    pub fetches: Outcomes,
}

pub struct Poller {
    id: SourceId,
    inbox: Arc<Inbox>,
    context: Arc<Context>,
    schedule: Schedule,
    /// A refetch that was asked for is owed until one succeeds.
    owes_refetch: bool,
    failure: Option<v1::Failure>,
}

impl Poller {
    pub fn new(id: SourceId, inbox: Arc<Inbox>, context: Arc<Context>) -> Self {
        let schedule = Schedule::new(context.args.refetch_interval);
        Self { id, inbox, context, schedule, owes_refetch: false, failure: None }
    }

    pub async fn run(mut self) {
        let inbox = self.inbox.clone();
        loop {
            self.wait().await;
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
            let interval = self.inbox.interval().max(self.context.args.min_interval);
            let Some(due) = self.schedule.due(interval) else { return };
            tokio::select! {
                () = sleep_until(due) => return,
                () = self.inbox.changed() => {}
            }
        }
    }

    async fn fetch(&mut self, job: &Job) -> Outcome {
        self.owes_refetch |= job.demand == Demand::Refetch;
        let url = origin::url_of(&job.source).map(|url| url.to_string()).unwrap_or_default();
        let span = tracing::info_span!("fetch", freshet.source_id = %self.id, url.full = url);
        let fetch = async {
            let origin = origin::open(&job.source, self.context.web.clone());
            let must_refetch =
                |age| self.schedule.must_refetch(Instant::now(), age) || self.owes_refetch;
            let result = match origin {
                Ok(origin) => fetch(&self.id, &*origin, &self.context.cache, must_refetch).await,
                Err(error) => Err(error),
            };
            match result {
                Ok(fetched) => Ok(self.succeeded(fetched, &url)),
                Err(error) => Err(self.failed(error)),
            }
        };
        fetch.instrument(job.trace.adopt(span)).await
    }

    fn succeeded(&mut self, fetched: Fetched, url: &str) -> Fetched {
        self.context.fetches.count(fetched.outcome(), 1);
        self.schedule.succeeded(Instant::now(), fetched.refetched);
        self.owes_refetch = false;
        if self.failure.take().is_some() || fetched.digest != fetched.previous_digest {
            tracing::info!(source = %self.id, url, digest = fetched.digest, "fetched");
        }
        fetched
    }

    fn failed(&mut self, error: Error) -> v1::Failure {
        record_error(&error);
        self.context.fetches.count(error.reason(), 1);
        match error {
            Error::Cache(_) => self.schedule.cache_failed(Instant::now()),
            _ => self.schedule.failed(Instant::now(), error.retry_after()),
        }
        let failure = v1::Failure::from(error);
        if self.failure.as_ref().is_none_or(|last| last.message != failure.message) {
            tracing::warn!(source = %self.id, reason = failure.reason, "{}", failure.message);
        }
        self.failure.insert(failure).clone()
    }
}

async fn refetch_demanded(inbox: &Inbox) {
    while inbox.demand() < Demand::Refetch {
        inbox.changed().await;
    }
}
