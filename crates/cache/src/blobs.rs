//! Stores blobs compressed, and checks them against their digest at every write and read.
//!
//! A blob may take half of the cache's memory, so the plain bytes are freed as they are
//! compressed, and a read decompresses one chunk at a time.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use freshet_proto::{CHUNK_BYTES, Digest};
use freshet_reason::Reason;
use freshet_service::trace::{Span, SpanKind};
use tokio::sync::Semaphore;
use tonic::Status;

use crate::store::{self, Store};

const COMPRESSION_LEVEL: i32 = 3;
/// The most blobs that are compressed or decompressed at one time.
const CONCURRENCY: usize = 8;

#[derive(Clone)]
pub struct Blobs {
    store: Arc<dyn Store>,
    lifetime: Duration,
    permits: Arc<Semaphore>,
}

/// A blob that has been checked against its digest.
pub struct StoredBlob {
    compressed: Vec<Bytes>,
    /// The size once decompressed.
    pub size: u64,
}

impl StoredBlob {
    /// Decompresses each chunk when it is taken.
    pub fn into_chunks(self) -> impl Iterator<Item = Result<Bytes, Status>> {
        let plain = |chunk: Bytes| Ok(zstd::bulk::decompress(&chunk, CHUNK_BYTES)?.into());
        self.compressed.into_iter().map(plain)
    }
}

impl Blobs {
    pub fn new(store: Arc<dyn Store>, lifetime: Duration) -> Self {
        Self { store, lifetime, permits: Arc::new(Semaphore::new(CONCURRENCY)) }
    }

    pub async fn put(&self, digest: Digest, blob: Bytes) -> Result<(), Status> {
        let _permit = self.permits.acquire().await;
        let compressed = blocking(move || compress(digest, blob)).await??;
        let span = Span::child("store blob")
            .kind(SpanKind::Client)
            .with("freshet.digest", digest.to_string())
            .with("freshet.compressed_size", compressed.iter().map(Bytes::len).sum::<usize>());
        Ok(span
            .try_run(self.store.put_blob(digest, compressed, self.lifetime), |_| {
                Reason::CacheUnavailable.as_str()
            })
            .await?)
    }

    pub async fn get(&self, digest: Digest) -> Result<StoredBlob, Status> {
        let _permit = self.permits.acquire().await;
        let Some(compressed) = self.store.get_blob(digest).await? else {
            return Err(Status::not_found(format!("the cache does not hold {digest}")));
        };
        if let Some(blob) = blocking(move || verify(digest, compressed)).await? {
            return Ok(blob);
        }
        tracing::warn!(%digest, "dropping a damaged blob");
        self.store.drop_blob(digest).await?;
        Err(Status::data_loss(format!("the cache's copy of {digest} was damaged")))
    }

    pub async fn renew(&self, digests: &[Digest]) -> Result<(), store::Error> {
        self.store.renew_blobs(digests, self.lifetime).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}

/// Compresses each chunk separately, so that chunks from two concurrent writers of a blob can be
/// mixed.
fn compress(digest: Digest, blob: Bytes) -> Result<Vec<Bytes>, Status> {
    if Digest::of(&blob) != digest {
        return Err(Status::invalid_argument(format!(
            "the content that was sent does not have the digest {digest}"
        )));
    }
    // From the end, so that the plain bytes can shrink. An empty blob has one chunk.
    let (mut rest, mut ranges) = (Vec::from(blob), Vec::new());
    // One large buffer goes back to the system when it is freed. Many small buffers may not.
    let mut compressed = Vec::with_capacity(zstd::zstd_safe::compress_bound(rest.len()));
    for start in (0..rest.len().max(1)).step_by(CHUNK_BYTES).rev() {
        let before = compressed.len();
        compressed.extend(zstd::bulk::compress(&rest[start..], COMPRESSION_LEVEL)?);
        ranges.push(before..compressed.len());
        rest.truncate(start);
        rest.shrink_to_fit();
    }
    let compressed = Bytes::from(compressed);
    Ok(ranges.into_iter().rev().map(|range| compressed.slice(range)).collect())
}

fn verify(digest: Digest, compressed: Vec<Bytes>) -> Option<StoredBlob> {
    let (mut hash, mut size) = (Context::new(&SHA256), 0);
    for chunk in &compressed {
        let plain = zstd::bulk::decompress(chunk, CHUNK_BYTES).ok()?;
        hash.update(&plain);
        size += plain.len() as u64;
    }
    (hex::encode(hash.finish()) == digest.hex()).then_some(StoredBlob { compressed, size })
}
