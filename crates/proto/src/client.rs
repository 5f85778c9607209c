//! The generated clients, with a deadline and the current trace context on every call.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use freshet_service::sync::lock;
use freshet_service::trace::TraceContext;
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::{Code, Request, Response, Status, Streaming};

use crate::v1::cache_service_client::CacheServiceClient;
use crate::v1::fetcher_service_client::FetcherServiceClient;
use crate::v1::publish_request::Part;
use crate::v1::put_blob_request::Part as BlobPart;
use crate::{
    BLOB_SIZE_HEADER, Connection, Digest, Endpoint, INSTANCE_HEADER, Replicas, SHARD_HEADER,
    SourceId, v1,
};

/// Blobs travel in pieces of this size, well under gRPC's limit of 4 MiB a message.
pub const CHUNK_BYTES: usize = 1 << 20;

/// For a small call, and for opening a stream.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const BLOB_TIMEOUT: Duration = Duration::from_mins(2);
/// Each transfer takes a few chunks of the cache's memory. So a client runs only this many reads at
/// once, and this many uploads of more than one chunk.
const CONCURRENT_TRANSFERS: usize = 16;

/// The result of [`CacheClient::read_blob_if`].
#[derive(Debug)]
pub enum BlobRead {
    /// The blob, checked against its digest.
    Blob(Bytes),
    /// The blob has up to this size, which the caller has declined.
    Declined(usize),
}

/// A client for the cache. It uses one replica until that replica fails, and then tries the others.
/// Every call is safe to repeat.
#[derive(Clone)]
pub struct CacheClient {
    replicas: Replicas,
    /// The current replica comes first.
    connections: Arc<Mutex<VecDeque<(Endpoint, GrpcClient)>>>,
    transfers: Arc<Semaphore>,
    /// When a read last found no replica that works, and why.
    last_outage: Arc<Mutex<Option<(Instant, Status)>>>,
}

type GrpcClient = CacheServiceClient<Connection>;

impl CacheClient {
    /// A client for a single replica.
    pub fn new(endpoint: &Endpoint) -> Self {
        Self::with_replicas(Replicas::single(endpoint.clone()))
    }

    /// A client that fails over between `replicas`.
    pub fn with_replicas(replicas: Replicas) -> Self {
        Self {
            replicas,
            connections: Arc::default(),
            transfers: Semaphore::new(CONCURRENT_TRANSFERS).into(),
            last_outage: Arc::default(),
        }
    }

    fn connections(&self) -> Vec<(Endpoint, GrpcClient)> {
        let (now, mut known) = (self.replicas.current(), lock(&self.connections));
        known.retain(|(replica, _)| now.contains(replica));
        for replica in now {
            if known.iter().all(|(other, _)| *other != replica) {
                let connection = CacheServiceClient::new(replica.connect());
                known.push_back((replica, connection));
            }
        }
        known.iter().cloned().collect()
    }

    /// The replica that the next call tries first.
    pub fn current_replica(&self) -> Option<Endpoint> {
        self.connections().into_iter().next().map(|(replica, _)| replica)
    }

    /// Makes `replica` the last one to try. Call this when a stream from it has failed.
    pub fn demote(&self, replica: &Endpoint) {
        lock(&self.connections).make_contiguous().sort_by_key(|(known, _)| known == replica);
    }

    async fn call<T, F>(
        &self,
        timeout: Duration,
        call: impl Fn(GrpcClient) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let mut outcome = Err(Status::unavailable("no cache address is configured"));
        for (replica, connection) in self.connections() {
            outcome = within(timeout, call(connection)).await;
            match &outcome {
                Err(status) if is_outage(status) => self.demote(&replica),
                _ => break,
            }
        }
        outcome
    }

    /// Has sources fetched again, and waits up to `timeout` for the results.
    pub async fn invalidate(
        &self,
        request: v1::InvalidateRequest,
        timeout: Duration,
    ) -> Result<v1::InvalidateResponse, Status> {
        self.call(timeout, |mut cache| {
            let mut request = traced(request.clone());
            request.set_timeout(timeout);
            async move { cache.invalidate(request).await }
        })
        .await
    }

    /// Opens the stream of changes after `cursor`. With an empty cursor, a snapshot comes first.
    pub async fn watch(&self, cursor: String) -> Result<Streaming<v1::WatchResponse>, Status> {
        let request = &v1::WatchRequest { cursor };
        self.call(CALL_TIMEOUT, |mut cache| async move { cache.watch(request.clone()).await }).await
    }

    /// The recent heads of a source, newest first.
    pub async fn list_revisions(&self, source: &SourceId) -> Result<Vec<v1::Head>, Status> {
        let request = || traced(v1::ListRevisionsRequest { source_id: source.to_string() });
        let call = |mut cache: GrpcClient| async move { cache.list_revisions(request()).await };
        Ok(self.call(CALL_TIMEOUT, call).await?.revisions)
    }

    /// Every source that has a head or is tracked, from all pages.
    pub async fn list_sources(&self) -> Result<Vec<v1::SourceInfo>, Status> {
        let (mut all, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = &v1::ListSourcesRequest { page_size: 0, page_token };
            let call = |mut cache: GrpcClient| async move {
                cache.list_sources(traced(request.clone())).await
            };
            let page = self.call(CALL_TIMEOUT, call).await?;
            all.extend(page.sources);
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(all);
            }
        }
    }

    /// The head of a source, and the position that a later publish must expect.
    pub async fn get_head(&self, source: &SourceId) -> Result<v1::GetHeadResponse, Status> {
        let request = || traced(v1::GetHeadRequest { source_id: source.to_string() });
        self.call(CALL_TIMEOUT, |mut cache| async move { cache.get_head(request()).await }).await
    }

    /// Downloads a blob, and checks it against `digest`.
    pub async fn read_blob(&self, digest: Digest) -> Result<Bytes, Status> {
        match self.read_blob_if(digest, |_| true).await? {
            BlobRead::Blob(blob) => Ok(blob),
            BlobRead::Declined(_) => Err(Status::cancelled("the blob was declined")),
        }
    }

    /// As [`Self::read_blob`], but first asks `accepts` with the most bytes that the blob has.
    ///
    /// `accepts` cannot wait, because a stream that is not read stalls the others on its connection.
    pub async fn read_blob_if(
        &self,
        digest: Digest,
        accepts: impl Fn(usize) -> bool,
    ) -> Result<BlobRead, Status> {
        let accepts = &accepts;
        let read = |mut cache: GrpcClient| async move {
            let request = traced(v1::ReadBlobRequest { digest: digest.to_string() });
            let response = cache.read_blob(request).await?;
            // A cache of an earlier release states no size.
            let size = response.metadata().get(BLOB_SIZE_HEADER);
            let size = size.and_then(|size| size.to_str().ok()?.parse().ok()).unwrap_or(0);
            if !accepts(size) {
                return Ok(Response::new(BlobRead::Declined(size)));
            }
            let (mut stream, mut blob) = (response.into_inner(), Vec::new());
            blob.try_reserve_exact(size)
                .map_err(|_| Status::resource_exhausted("there is no memory for the blob"))?;
            while let Some(message) = stream.message().await? {
                blob.extend_from_slice(&message.chunk);
            }
            if Digest::of(&blob) != digest {
                return Err(Status::data_loss(format!(
                    "the content that the cache sent does not have the digest {digest}"
                )));
            }
            Ok(Response::new(BlobRead::Blob(blob.into())))
        };
        let asked_at = Instant::now();
        let _turn = self.transfers.acquire().await;
        // Otherwise a long queue would wait for a cache that hangs again and again.
        if let Some((_, status)) = lock(&self.last_outage).clone().filter(|(at, _)| *at > asked_at)
        {
            return Err(status);
        }
        let outcome = self.call(BLOB_TIMEOUT, read).await;
        if let Some(status) = outcome.as_ref().err().filter(|status| is_outage(status)) {
            *lock(&self.last_outage) = Some((Instant::now(), status.clone()));
        }
        outcome
    }

    /// Records the result of a fetch. Pass no `blob` if the cache is known to have it.
    pub async fn publish(
        &self,
        header: v1::PublishHeader,
        blob: Option<Bytes>,
    ) -> Result<v1::PublishResponse, Status> {
        self.publish_parts(header, blob.map(|blob| vec![blob])).await
    }

    /// As [`Self::publish`], for a blob that is in memory in several parts.
    pub async fn publish_parts(
        &self,
        header: v1::PublishHeader,
        blob: Option<Vec<Bytes>>,
    ) -> Result<v1::PublishResponse, Status> {
        let timeout = if blob.is_some() { BLOB_TIMEOUT } else { CALL_TIMEOUT };
        let size = blob.iter().flatten().map(Bytes::len).sum();
        let _turn = self.turn_to_upload(size).await;
        let request = || traced(publish_messages(header.clone(), blob.clone()));
        self.call(timeout, |mut cache| async move { cache.publish(request()).await }).await
    }

    /// Uploads a blob that the cache has lost. No head changes.
    pub async fn put_blob(&self, digest: Digest, blob: Bytes) -> Result<(), Status> {
        let _turn = self.turn_to_upload(blob.len()).await;
        let parts: Vec<_> = std::iter::once(BlobPart::Digest(digest.to_string()))
            .chain(chunks(blob).map(BlobPart::Chunk))
            .map(|part| v1::PutBlobRequest { part: Some(part) })
            .collect();
        let request = || futures::stream::iter(parts.clone());
        self.call(BLOB_TIMEOUT, |mut cache| async move { cache.put_blob(request()).await })
            .await
            .map(drop)
    }

    /// The deadline of an upload starts after this wait.
    async fn turn_to_upload(&self, size: usize) -> Option<SemaphorePermit<'_>> {
        if size > CHUNK_BYTES { self.transfers.acquire().await.ok() } else { None }
    }

    /// Renews the lifetime of blobs. Returns the new lifetime, and the digests that the cache
    /// lacks.
    pub async fn retain(&self, digests: &[Digest]) -> Result<(Duration, Vec<Digest>), Status> {
        let request =
            || v1::RetainRequest { digests: digests.iter().map(Digest::to_string).collect() };
        let answer = self
            .call(CALL_TIMEOUT, |mut cache| async move { cache.retain(request()).await })
            .await?;
        let missing = answer.missing.iter().filter_map(|digest| digest.parse().ok());
        Ok((Duration::from_secs(answer.lifetime_seconds), missing.collect()))
    }
}

/// Whether the replica itself failed, so that another replica is worth a try.
fn is_outage(status: &Status) -> bool {
    status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded)
}

/// Opens a fetcher's `Attach` stream to one replica of the cache.
pub async fn open_attach_stream(
    cache: &Endpoint,
    messages: impl Stream<Item = v1::AttachRequest> + Send + 'static,
) -> Result<Streaming<v1::AttachResponse>, Status> {
    within(CALL_TIMEOUT, CacheServiceClient::new(cache.connect()).attach(messages)).await
}

/// Opens a reconciler's `Track` stream to one fetcher. Also returns that fetcher's instance id.
///
/// A fetcher of an earlier release would ignore a short-lived login, and a keyless or Git signature. It
/// gets such a source with no origin, and answers that it needs an upgrade.
pub async fn open_track_stream(
    fetcher: &Endpoint,
    shard: &str,
    messages: impl Stream<Item = v1::TrackRequest> + Send + 'static,
) -> Result<(String, Streaming<v1::TrackResponse>), Status> {
    let (tell, told) = tokio::sync::oneshot::channel();
    let messages =
        async { (told.await.unwrap_or(false), messages) }.map(|(is_current, messages)| {
            messages
                .map(move |message| if is_current { message } else { for_earlier_fetcher(message) })
        });
    let mut request = Request::new(messages.flatten_stream());
    let shard = shard.parse().map_err(|_| {
        Status::invalid_argument("the shard's name is not a valid gRPC header value")
    })?;
    request.metadata_mut().insert(SHARD_HEADER, shard);
    let call = async {
        let response = FetcherServiceClient::new(fetcher.connect()).track(request).await?;
        // This fails only if the stream has ended, which the caller notices.
        let _ = tell.send(response.metadata().contains_key(crate::PROTOCOL_HEADER));
        let instance = response.metadata().get(INSTANCE_HEADER).and_then(|it| it.to_str().ok());
        let instance = instance.map_or_else(|| fetcher.to_string(), str::to_owned);
        Ok(response.map(|answers| (instance, answers)))
    };
    within(CALL_TIMEOUT, call).await
}

fn for_earlier_fetcher(mut request: v1::TrackRequest) -> v1::TrackRequest {
    if let Some(v1::track_request::Message::Put(source)) = &mut request.message
        && (source.identity.is_some()
            || source.is_github_app()
            || source
                .verify
                .as_ref()
                .is_some_and(|it| !it.keyless.is_empty() || !it.git_keys.is_empty()))
    {
        source.origin = None;
    }
    request
}

/// Splits a blob for a stream. An empty blob gives one empty chunk, so that it differs from no
/// blob.
pub fn chunks(blob: Bytes) -> impl Iterator<Item = Bytes> {
    (0..blob.len().max(1))
        .step_by(CHUNK_BYTES)
        .map(move |start| blob.slice(start..blob.len().min(start + CHUNK_BYTES)))
}

fn publish_messages(
    header: v1::PublishHeader,
    blob: Option<Vec<Bytes>>,
) -> impl Stream<Item = v1::PublishRequest> + Send + 'static {
    let (mut header, mut chunks) = (Some(Part::Header(header)), blob.map(Rechunked::new));
    futures::stream::iter(std::iter::from_fn(move || {
        let part = header.take().or_else(|| chunks.as_mut()?.next().map(Part::Chunk))?;
        Some(v1::PublishRequest { part: Some(part) })
    }))
}

/// Gives what [`chunks`] gives for the parts joined, and copies one chunk at a time.
struct Rechunked {
    parts: VecDeque<Bytes>,
    left: usize,
    is_first: bool,
}

impl Rechunked {
    fn new(parts: Vec<Bytes>) -> Self {
        Self { left: parts.iter().map(Bytes::len).sum(), parts: parts.into(), is_first: true }
    }
}

impl Iterator for Rechunked {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        if !std::mem::take(&mut self.is_first) && self.left == 0 {
            return None;
        }
        let size = self.left.min(CHUNK_BYTES);
        self.left -= size;
        if let Some(part) = self.parts.front_mut().filter(|part| part.len() >= size) {
            return Some(part.split_to(size));
        }
        let mut chunk = BytesMut::with_capacity(size);
        while chunk.len() < size {
            let part = self.parts.front_mut()?;
            chunk.extend_from_slice(&part.split_to(part.len().min(size - chunk.len())));
            self.parts.pop_front_if(|part| part.is_empty());
        }
        Some(chunk.freeze())
    }
}

/// The text to show for a status: the server's message, or why the server was not reached.
pub fn status_message(status: &Status) -> String {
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
        Err(_) => Err(Status::deadline_exceeded(format!("no response within {timeout:?}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_in_parts_has_the_chunks_and_the_digest_of_the_whole_blob() {
        for sizes in [&[][..], &[0], &[3, 0, 5], &[CHUNK_BYTES], &[1, 2 * CHUNK_BYTES, 0, 7, 0]] {
            let parts: Vec<Bytes> =
                (1..).zip(sizes).map(|(it, size)| vec![it; *size].into()).collect();
            let whole = Bytes::from(parts.concat());
            assert_eq!(Digest::of_parts(&parts), Digest::of(&whole));
            assert!(Rechunked::new(parts).eq(chunks(whole)), "{sizes:?}");
        }
    }

    #[test]
    fn an_earlier_fetcher_gets_no_origin_whose_signature_it_would_not_check() {
        use v1::track_request::Message::Put;
        let keeps_origin = |verify| {
            let origin = Some(v1::source::Origin::Git(v1::GitOrigin::default()));
            let message =
                Some(Put(v1::Source { origin, verify: Some(verify), ..Default::default() }));
            matches!(for_earlier_fetcher(v1::TrackRequest { message }).message, Some(Put(it)) if it.origin.is_some())
        };
        assert!(keeps_origin(v1::Verify { public_keys: "key".into(), ..Default::default() }));
        assert!(!keeps_origin(v1::Verify {
            git_keys: [("a.pub".into(), "key".into())].into(),
            ..Default::default()
        }));
        assert!(!keeps_origin(v1::Verify {
            keyless: vec![v1::KeylessSigner::default()],
            ..Default::default()
        }));
    }
}
