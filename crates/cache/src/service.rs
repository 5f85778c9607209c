//! The gRPC server: validates each request, and passes it to the module that does the work.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use freshet_proto::v1::cache_service_server::CacheService;
use freshet_proto::v1::publish_request::Part;
use freshet_proto::v1::put_blob_request::Part as BlobPart;
use freshet_proto::v1::{self, attach_response};
use freshet_proto::{BLOB_SIZE_HEADER, Digest, SourceId};
use freshet_service::grpc::{self, ResponseStream};
use freshet_service::metrics::Outcomes;
use freshet_service::{ReadinessGate, ServiceHost, trace};
use futures::future::{Either, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use tokio_stream::wrappers::WatchStream;
use tonic::{Request, Response, Status, Streaming};

use crate::args::Args;
use crate::blobs::Blobs;
use crate::fetchers::Fetchers;
use crate::heads::Heads;
use crate::incoming::Incoming;
use crate::log_reader::LogReader;
use crate::rpc::{CallResult, traced};
use crate::store::Store;
use crate::{invalidate, page, watch};

const MAX_PAGE: usize = 1000;

pub struct Cache {
    pub args: Args,
    pub store: Arc<dyn Store>,
    pub blobs: Blobs,
    pub heads: Heads,
    pub fetchers: Fetchers,
    pub log_reader: LogReader,
    pub publishes: Outcomes,
    pub has_had_fetcher: Option<ReadinessGate>,
    pub host: ServiceHost,
}

#[tonic::async_trait]
impl CacheService for Cache {
    type WatchStream = ResponseStream<v1::WatchResponse>;
    type ReadBlobStream = ResponseStream<v1::ReadBlobResponse>;
    type AttachStream = ResponseStream<v1::AttachResponse>;

    async fn invalidate(
        &self,
        request: Request<v1::InvalidateRequest>,
    ) -> CallResult<v1::InvalidateResponse> {
        let timeout = grpc::timeout_of(&request);
        traced("Invalidate", request, |request| async move {
            let _busy = self.host.drain_guard().ok_or_else(grpc::shutting_down)?;
            let results = invalidate::invalidate(&self.fetchers, request, timeout);
            let results = self.host.shutdown().run_until_cancelled(results).await;
            let results = results.ok_or_else(grpc::shutting_down)??;
            Ok(v1::InvalidateResponse { results, trace_id: trace::id().unwrap_or_default() })
        })
        .await
    }

    async fn watch(&self, request: Request<v1::WatchRequest>) -> CallResult<Self::WatchStream> {
        let cursor = match request.get_ref().cursor.as_str() {
            "" => None,
            cursor => Some(v1::Position::from_cursor(cursor)?),
        };
        let stream = watch::stream(self.store.clone(), &self.log_reader, cursor, &self.args);
        Ok(Response::new(grpc::until_shutdown(stream, &self.host)))
    }

    async fn get_head(
        &self,
        request: Request<v1::GetHeadRequest>,
    ) -> CallResult<v1::GetHeadResponse> {
        traced("GetHead", request, |request| async move {
            let (position, record) = self.store.get(&request.source_id.parse()?).await?;
            let head = record.map(|record| record.head);
            let blob_held = match &head {
                Some(head) => self.store.has_blob(head.digest.parse()?).await?,
                None => false,
            };
            let max_blob_size = self.args.max_blob_size as u64;
            Ok(v1::GetHeadResponse { head, position: Some(position), blob_held, max_blob_size })
        })
        .await
    }

    async fn list_sources(
        &self,
        request: Request<v1::ListSourcesRequest>,
    ) -> CallResult<v1::ListSourcesResponse> {
        traced("ListSources", request, |request| async move {
            let size = match request.page_size as usize {
                0 => MAX_PAGE,
                size => size.min(MAX_PAGE),
            };
            let all = self.sources().await?.into_values();
            let mut rest = all.filter(|source| source.source_id > request.page_token).peekable();
            let sources = page::take(&mut rest, size);
            let last = rest.next().and(sources.last());
            let next_page_token = last.map(|source| source.source_id.clone()).unwrap_or_default();
            Ok(v1::ListSourcesResponse { sources, next_page_token })
        })
        .await
    }

    async fn list_revisions(
        &self,
        request: Request<v1::ListRevisionsRequest>,
    ) -> CallResult<v1::ListRevisionsResponse> {
        traced("ListRevisions", request, |request| async move {
            let source: SourceId = request.source_id.parse()?;
            let (_, record) = self.store.get(&source).await?;
            let record =
                record.ok_or_else(|| Status::not_found(format!("source {source} has no head")))?;
            let revisions = page::take(&mut record.revisions().cloned().peekable(), usize::MAX);
            Ok(v1::ListRevisionsResponse { revisions })
        })
        .await
    }

    async fn read_blob(
        &self,
        request: Request<v1::ReadBlobRequest>,
    ) -> CallResult<Self::ReadBlobStream> {
        let blob = traced("ReadBlob", request, |request| async move {
            let digest: Digest = request.digest.parse()?;
            trace::set("freshet.digest", digest.to_string());
            self.blobs.get(digest).await
        });
        let blob = blob.await?.into_inner();
        let size = blob.max_size().into();
        let chunks = blob.into_chunks().map_ok(|chunk| v1::ReadBlobResponse { chunk });
        let mut response = Response::new(chunks.boxed());
        response.metadata_mut().insert(BLOB_SIZE_HEADER, size);
        Ok(response)
    }

    async fn publish(
        &self,
        request: Request<Streaming<v1::PublishRequest>>,
    ) -> CallResult<v1::PublishResponse> {
        let answer = traced("Publish", request, |parts| async move {
            let parts = parts.map_ok(|message| match message.part? {
                Part::Header(header) => Some(Either::Left(header)),
                Part::Chunk(chunk) => Some(Either::Right(chunk)),
            });
            let (header, blob) = Incoming::begin(parts, self.args.max_blob_size).await?;
            self.heads.publish(header, blob).await
        })
        .await;
        let outcome = match &answer {
            Ok(response) if response.get_ref().changed => "Changed",
            Ok(_) => "Unchanged",
            Err(status) if status.code() == tonic::Code::Aborted => "Conflict",
            Err(_) => "Failed",
        };
        self.publishes.count(outcome, 1);
        answer
    }

    async fn retain(&self, request: Request<v1::RetainRequest>) -> CallResult<v1::RetainResponse> {
        traced("Retain", request, |v1::RetainRequest { digests }| async move {
            if digests.len() > MAX_PAGE {
                return Err(Status::invalid_argument("one call can name at most 1,000 digests"));
            }
            let digests: Result<Vec<Digest>, _> = digests.iter().map(|text| text.parse()).collect();
            let digests = digests?;
            self.blobs.renew(&digests).await?;
            let held =
                try_join_all(digests.iter().map(|digest| self.store.has_blob(*digest))).await?;
            let missing =
                digests.iter().zip(held).filter(|(_, held)| !held).map(|(it, _)| it.to_string());
            Ok(v1::RetainResponse {
                lifetime_seconds: self.args.retention.as_secs(),
                missing: missing.collect(),
            })
        })
        .await
    }

    async fn put_blob(
        &self,
        request: Request<Streaming<v1::PutBlobRequest>>,
    ) -> CallResult<v1::PutBlobResponse> {
        traced("PutBlob", request, |parts| async move {
            let parts = parts.map_ok(|message| match message.part? {
                BlobPart::Digest(digest) => Some(Either::Left(digest)),
                BlobPart::Chunk(chunk) => Some(Either::Right(chunk)),
            });
            let (digest, blob) = Incoming::begin(parts, self.args.max_blob_size).await?;
            self.blobs.put(digest.parse()?, blob.unwrap_or_else(Incoming::empty)).await?;
            Ok(v1::PutBlobResponse {})
        })
        .await
    }

    async fn attach(
        &self,
        request: Request<Streaming<v1::AttachRequest>>,
    ) -> CallResult<Self::AttachStream> {
        self.has_had_fetcher.as_ref().map(|gate| gate.set(true));
        // The stream of epochs never ends, so end the session when the orders end.
        let orders = self
            .fetchers
            .attach(request.into_inner(), &self.host)
            .map(attach_response::Message::Order);
        let orders =
            orders.map(Ok).chain(stream::iter([Err(Status::aborted("the session has ended"))]));
        let epochs =
            WatchStream::new(self.log_reader.epoch()).filter(|epoch| ready(!epoch.is_empty()));
        let messages = stream::select(epochs.map(attach_response::Message::Epoch).map(Ok), orders)
            .map(|message| Ok(v1::AttachResponse { message: Some(message?) }));
        Ok(Response::new(grpc::until_shutdown(messages, &self.host)))
    }
}

impl Cache {
    async fn sources(&self) -> Result<BTreeMap<String, v1::SourceInfo>, Status> {
        let mut sources = BTreeMap::new();
        for tracked in self.fetchers.tracked().rows.into_values() {
            let v1::TrackedSource { source_id, url, components, .. } =
                Arc::unwrap_or_clone(tracked);
            sources.insert(
                source_id.clone(),
                v1::SourceInfo { source_id, url, components, head: None },
            );
        }
        for record in self.store.snapshot().await?.1 {
            let source = sources.entry(record.head.source_id.clone()).or_default();
            source.source_id.clone_from(&record.head.source_id);
            source.head = Some(record.head);
        }
        Ok(sources)
    }
}
