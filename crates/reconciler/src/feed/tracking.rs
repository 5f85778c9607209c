//! The stream to one fetcher. Every fetcher is told all sources, and which of them it must poll.

use std::convert::Infallible;
use std::sync::Arc;

use freshet_proto::v1::track_request::Message;
use freshet_proto::v1::track_response::Outcome;
use freshet_proto::{Endpoint, status_message, v1};
use freshet_reason::{Fault, Reason};
use freshet_service::replication::Edit;
use freshet_service::sync::lock;
use freshet_service::{Backoff, ReadinessCounter};
use futures::{StreamExt, stream};
use tokio::sync::oneshot;
use tonic::Status;

use super::Feed;
use super::index::Service;

#[derive(Clone)]
pub struct Tracker {
    pub feed: Feed,
    pub shard: String,
    pub answering: Arc<ReadinessCounter>,
}

/// A fetcher is given sources to poll until this is dropped.
struct Registration(Feed, Arc<str>);

impl Drop for Registration {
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
            let fault = Fault::new(
                Reason::FetcherUnavailable,
                format!("cannot use the fetcher at {fetcher}: {}", status_message(&status)),
            );
            if !std::mem::replace(&mut is_reported, true) {
                tracing::warn!("{fault}");
            }
            self.note_outage(fault);
            backoff.wait().await;
        }
    }

    fn note_outage(&self, fault: Fault) {
        let mut index = lock(&self.feed.0);
        if !index.has_fetcher() {
            index.set_outage(Service::Fetcher, Some(fault));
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
            wanted.edits().map(move |edit| v1::TrackRequest {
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
        let (instance, mut answers) =
            freshet_proto::open_track_stream(fetcher, &self.shard, requests).await?;
        let registration = Registration(self.feed.clone(), instance.into());
        lock(&self.feed.0).set_fetcher(&registration.1, true);
        // This fails only if the stream has ended, and the loop below notices that.
        let _ = tell.send(registration.1.clone());
        let _counted = self.answering.add();
        on_open();
        loop {
            let answer = answers.message().await?.ok_or_else(super::ended)?;
            match answer.outcome {
                Some(Outcome::Detached(now)) => {
                    lock(&self.feed.0).set_detached(&registration.1, now);
                }
                _ => lock(&self.feed.0).on_answer(answer),
            }
        }
    }
}
