//! The stream to one fetcher. Each is told every source, and which of them are its own to poll.

use std::convert::Infallible;
use std::sync::Arc;

use freshet_proto::v1::track_request::Message;
use freshet_proto::v1::track_response::Outcome;
use freshet_proto::{Endpoint, describe, v1};
use freshet_service::mirror::{self, Edit};
use freshet_service::sync::lock;
use freshet_service::{Backoff, Tally};
use futures::{StreamExt, stream};
use tokio::sync::oneshot;
use tonic::Status;

use super::Feed;
use super::board::Link;
use crate::Problem;

#[derive(Clone)]
pub struct Tracker {
    pub feed: Feed,
    pub shard: String,
    pub answering: Arc<Tally>,
}

/// A fetcher has sources for as long as this lives.
struct Enrolment(Feed, Arc<str>);

impl Drop for Enrolment {
    fn drop(&mut self) {
        lock(&self.0.0).set_fetcher(&self.1, false);
    }
}

impl Tracker {
    pub async fn run(self, fetcher: Endpoint) {
        let (mut backoff, mut is_reported) = (Backoff::reconnect(), false);
        loop {
            let on_open = || {
                backoff.reset();
                is_reported = false;
            };
            let Err(status) = self.track(&fetcher, on_open).await;
            let problem = Problem::new(
                "FetcherUnavailable",
                format!("cannot use the fetcher at {fetcher}: {}", describe(&status)),
            );
            if !std::mem::replace(&mut is_reported, true) {
                tracing::warn!("{problem}");
            }
            self.note_outage(problem);
            backoff.wait().await;
        }
    }

    fn note_outage(&self, problem: Problem) {
        let mut board = lock(&self.feed.0);
        if !board.has_fetcher() {
            board.set_outage(Link::Fetcher, Some(problem));
        }
    }

    async fn track(
        &self,
        fetcher: &Endpoint,
        on_open: impl FnOnce(),
    ) -> Result<Infallible, Status> {
        let (wanted, (tell, told)) = (lock(&self.feed.0).wanted(), oneshot::channel::<Arc<str>>());
        let requests = stream::once(told).flat_map(move |own| {
            let own = own.ok();
            mirror::edits(wanted.clone()).map(move |edit| v1::TrackRequest {
                message: Some(match edit {
                    Edit::Put(_, (poller, source)) => Message::Put(v1::Source {
                        standby: poller != own,
                        ..Arc::unwrap_or_clone(source)
                    }),
                    Edit::Drop(id) => Message::Drop(id.to_string()),
                    Edit::Complete(complete) => Message::Complete(complete),
                }),
            })
        });
        let (instance, mut answers) = freshet_proto::track(fetcher, &self.shard, requests).await?;
        let enrolment = Enrolment(self.feed.clone(), instance.into());
        lock(&self.feed.0).set_fetcher(&enrolment.1, true);
        // It fails only if the stream has, which the next line learns.
        let _ = tell.send(enrolment.1.clone());
        let _counted = self.answering.add();
        on_open();
        loop {
            let answer = answers.message().await?.ok_or_else(super::ended)?;
            match answer.outcome {
                Some(Outcome::Detached(now)) => lock(&self.feed.0).set_detached(&enrolment.1, now),
                _ => lock(&self.feed.0).on_answer(answer),
            }
        }
    }
}
