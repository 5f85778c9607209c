//! The gRPC server. Each `Track` stream adds sources, and receives the outcome of their fetches.

use std::future::ready;
use std::time::Duration;

use freshet_proto::v1::fetcher_service_server::FetcherService;
use freshet_proto::v1::track_request::Message;
use freshet_proto::v1::track_response::Outcome;
use freshet_proto::v1::{TrackRequest, TrackResponse};
use freshet_proto::{INSTANCE_HEADER, SHARD_HEADER};
use freshet_service::grpc::{ResponseStream, until_shutdown};
use freshet_service::replication::Edit;
use freshet_service::{ReadinessGate, ServiceHost};
use futures::{Stream, StreamExt, stream};
use tonic::{Request, Response, Status, Streaming};

use crate::inbox::Reports;
use crate::sources::{Sources, TrackedSet};

/// How long this fetcher may be without a cache before it tells reconcilers to use another fetcher.
const DETACH_DELAY: Duration = Duration::from_secs(3);

pub struct Fetcher {
    pub instance: u64,
    pub attached: ReadinessGate,
    pub sources: Sources,
    pub host: ServiceHost,
}

#[tonic::async_trait]
impl FetcherService for Fetcher {
    type TrackStream = ResponseStream<TrackResponse>;

    async fn track(
        &self,
        request: Request<Streaming<TrackRequest>>,
    ) -> Result<Response<Self::TrackStream>, Status> {
        let reports = Reports::default();
        let answers = reports.edits().filter_map(|edit| {
            ready(match edit {
                Edit::Put(_, response) => Some(Ok(response)),
                Edit::Drop(_) | Edit::Complete(_) => None,
            })
        });
        // The response stream owns the tracked set, so the sources are released however the call
        // ends.
        let shard = request
            .metadata()
            .get(SHARD_HEADER)
            .and_then(|it| it.to_str().ok())
            .filter(|it| !it.is_empty());
        let listening =
            listen(self.sources.open_stream(reports, shard.map(Into::into)), request.into_inner());
        let failure = stream::once(listening).filter_map(|result| ready(result.err().map(Err)));
        let answers = stream::select(answers, detachments(&self.attached).map(Ok));
        let mut response =
            Response::new(until_shutdown(stream::select(answers, failure), &self.host));
        response.metadata_mut().insert(INSTANCE_HEADER, self.instance.into());
        response.metadata_mut().insert(freshet_proto::PROTOCOL_HEADER, 2.into());
        Ok(response)
    }
}

/// A message each time that this fetcher has lost all caches for a while, or has found one again.
fn detachments(attached: &ReadinessGate) -> impl Stream<Item = TrackResponse> + use<> {
    stream::unfold((attached.subscribe(), false), async |(mut attached, was_detached)| {
        loop {
            attached.wait_for(|now| *now == was_detached).await.ok()?;
            if was_detached
                || tokio::time::timeout(DETACH_DELAY, attached.wait_for(|now| *now)).await.is_err()
            {
                break;
            }
        }
        let news = TrackResponse {
            outcome: Some(Outcome::Detached(!was_detached)),
            ..TrackResponse::default()
        };
        Some((news, (attached, !was_detached)))
    })
}

async fn listen(tracked: TrackedSet, mut requests: Streaming<TrackRequest>) -> Result<(), Status> {
    while let Some(TrackRequest { message }) = requests.message().await? {
        match message {
            Some(Message::Put(source)) => tracked.put(&source.source_id.parse()?, source),
            Some(Message::Drop(id)) => tracked.release(&id.parse()?),
            Some(Message::Complete(complete)) => tracked.set_complete(complete),
            None => {}
        }
    }
    Ok(())
}
