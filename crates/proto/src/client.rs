//! The generated clients, with a deadline and the current trace context on every call.

use std::error::Error;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use freshet_service::trace::TraceContext;
use futures::Stream;

use tonic::{Request, Response, Status, Streaming};

use crate::v1::cache_service_client::CacheServiceClient;
use crate::v1::fetcher_service_client::FetcherServiceClient;
use crate::v1::publish_request::Part;
use crate::{Connection, Digest, Endpoint, SourceId, v1};

/// Blobs travel in pieces of this size, well under gRPC's limit of 4 MiB a message.
pub const CHUNK_BYTES: usize = 1 << 20;

/// For a small call, and for opening a stream.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const BLOB_TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Clone)]
pub struct CacheClient(CacheServiceClient<Connection>);

impl CacheClient {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self(CacheServiceClient::new(endpoint.connect()))
    }

    pub async fn invalidate(
        &self,
        request: v1::InvalidateRequest,
        timeout: Duration,
    ) -> Result<v1::InvalidateResponse, Status> {
        let mut request = traced(request);
        request.set_timeout(timeout);
        within(timeout, self.0.clone().invalidate(request)).await
    }

    pub async fn watch(&self, cursor: String) -> Result<Streaming<v1::WatchResponse>, Status> {
        within(CALL_TIMEOUT, self.0.clone().watch(v1::WatchRequest { cursor })).await
    }

    /// Newest first.
    pub async fn list_revisions(&self, source: &SourceId) -> Result<Vec<v1::Head>, Status> {
        let request = traced(v1::ListRevisionsRequest { source_id: source.to_string() });
        Ok(within(CALL_TIMEOUT, self.0.clone().list_revisions(request)).await?.revisions)
    }

    pub async fn list_sources(&self) -> Result<Vec<v1::SourceInfo>, Status> {
        let (mut all, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = traced(v1::ListSourcesRequest { page_size: 0, page_token });
            let page = within(CALL_TIMEOUT, self.0.clone().list_sources(request)).await?;
            all.extend(page.sources);
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(all);
            }
        }
    }

    pub async fn get_head(&self, source: &SourceId) -> Result<v1::GetHeadResponse, Status> {
        let request = traced(v1::GetHeadRequest { source_id: source.to_string() });
        within(CALL_TIMEOUT, self.0.clone().get_head(request)).await
    }

    /// The blob, checked against `digest`.
    pub async fn read_blob(&self, digest: Digest) -> Result<Bytes, Status> {
        let read = async {
            let request = traced(v1::ReadBlobRequest { digest: digest.to_string() });
            let mut stream = self.0.clone().read_blob(request).await?.into_inner();
            let mut blob = BytesMut::new();
            while let Some(message) = stream.message().await? {
                blob.extend_from_slice(&message.chunk);
            }
            if Digest::of(&blob) != digest {
                return Err(Status::data_loss(format!("the bytes that came are not {digest}")));
            }
            Ok(Response::new(blob.freeze()))
        };
        within(BLOB_TIMEOUT, read).await
    }

    /// `blob` is `None` when the cache is known to hold it.
    pub async fn publish(
        &self,
        header: v1::PublishHeader,
        blob: Option<Bytes>,
    ) -> Result<v1::PublishResponse, Status> {
        let timeout = if blob.is_some() { BLOB_TIMEOUT } else { CALL_TIMEOUT };
        let parts: Vec<_> = std::iter::once(Part::Header(header))
            .chain(blob.into_iter().flat_map(chunks).map(Part::Chunk))
            .map(|part| v1::PublishRequest { part: Some(part) })
            .collect();
        within(timeout, self.0.clone().publish(traced(futures::stream::iter(parts)))).await
    }

    /// How long the blobs now live.
    pub async fn retain(&self, digests: &[Digest]) -> Result<Duration, Status> {
        let digests = digests.iter().map(Digest::to_string).collect();
        let answer =
            within(CALL_TIMEOUT, self.0.clone().retain(v1::RetainRequest { digests })).await?;
        Ok(Duration::from_secs(answer.lifetime_seconds))
    }

    pub async fn attach(
        &self,
        messages: impl Stream<Item = v1::AttachRequest> + Send + 'static,
    ) -> Result<Streaming<v1::AttachResponse>, Status> {
        within(CALL_TIMEOUT, self.0.clone().attach(messages)).await
    }
}

#[derive(Clone)]
pub struct FetcherClient(FetcherServiceClient<Connection>);

impl FetcherClient {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self(FetcherServiceClient::new(endpoint.connect()))
    }

    pub async fn track(
        &self,
        messages: impl Stream<Item = v1::TrackRequest> + Send + 'static,
    ) -> Result<Streaming<v1::TrackResponse>, Status> {
        within(CALL_TIMEOUT, self.0.clone().track(messages)).await
    }
}

/// An empty blob is one empty chunk, so that it differs from no blob.
pub fn chunks(blob: Bytes) -> impl Iterator<Item = Bytes> {
    (0..blob.len().max(1))
        .step_by(CHUNK_BYTES)
        .map(move |start| blob.slice(start..blob.len().min(start + CHUNK_BYTES)))
}

/// A status in words: the server's message, or why the server was not reached.
pub fn describe(status: &Status) -> String {
    match status.source() {
        Some(cause) => freshet_service::root_cause(cause).to_string(),
        None => status.message().into(),
    }
}

fn traced<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    TraceContext::current().add_to(request.metadata_mut());
    request
}

async fn within<T>(
    timeout: Duration,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    match tokio::time::timeout(timeout, call).await {
        Ok(answer) => answer.map(Response::into_inner),
        Err(_) => Err(Status::deadline_exceeded(format!("no answer within {timeout:?}"))),
    }
}
