//! Stores blobs compressed, and checks them against their digest at every write and read.
//!
//! No blob is ever in memory as a whole. A write goes chunk by chunk into an [`Upload`], which
//! becomes the blob once its digest is known to be right. A read goes over the chunks twice: to
//! check them, and to send them. No permit is held while a client is waited for.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use freshet_proto::{CHUNK_BYTES, Digest};
use freshet_reason::Reason;
use freshet_service::trace::{self, Span, SpanKind};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::sync::Semaphore;
use tonic::{Code, Status};

use crate::incoming::Incoming;
use crate::store::{self, Store, Upload};

const COMPRESSION_LEVEL: i32 = 3;
/// The most chunks that are on their way to or from the store at one time.
const CONCURRENCY: usize = 8;
/// How long the store keeps an upload that gets no more chunks.
const UPLOAD_LIFETIME: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub struct Blobs {
    store: Arc<dyn Store>,
    lifetime: Duration,
    permits: Arc<Semaphore>,
}

/// A blob that the store holds.
pub enum StoredBlob {
    /// The checked bytes of a blob that has one chunk.
    Small(Bytes),
    /// A blob with this many chunks, which are not checked yet.
    Large(Blobs, Digest, u32),
}

/// Deletes an upload that was not finished, also when its call is cancelled.
struct Unfinished {
    store: Arc<dyn Store>,
    upload: Upload,
    count: u32,
}

impl StoredBlob {
    /// The size once decompressed. For several chunks, it is rounded up to whole chunks.
    pub fn max_size(&self) -> u64 {
        match self {
            Self::Small(bytes) => bytes.len() as u64,
            Self::Large(_, _, count) => u64::from(*count) * CHUNK_BYTES as u64,
        }
    }

    /// Checks the blob when the first chunk is taken, so a reader that declines the size costs little.
    pub fn into_chunks(self) -> BoxStream<'static, Result<Bytes, Status>> {
        let (blobs, digest, count) = match self {
            Self::Small(bytes) => return stream::iter([Ok(bytes)]).boxed(),
            Self::Large(blobs, digest, count) => (blobs, digest, count),
        };
        let read = move |index| {
            let blobs = blobs.clone();
            async move {
                if index == 0 {
                    blobs.check(digest).await?;
                }
                Ok(blobs.read_chunk(digest, index, None).await?.plain)
            }
        };
        stream::iter(0..count).then(read).boxed()
    }
}

struct ReadChunk {
    plain: Bytes,
    /// How many chunks the blob has.
    count: u32,
    hash: Option<Context>,
}

impl Blobs {
    pub fn new(store: Arc<dyn Store>, lifetime: Duration) -> Self {
        Self { store, lifetime, permits: Arc::new(Semaphore::new(CONCURRENCY)) }
    }

    /// Receives and stores a blob. Returns its size.
    pub async fn put(&self, digest: Digest, blob: Incoming) -> Result<u64, Status> {
        let span = Span::child("store blob").kind(SpanKind::Client);
        span.with("freshet.digest", digest.to_string())
            .try_run(self.write(digest, blob), |status| match status.code() {
                Code::InvalidArgument => Reason::ChecksumMismatch.as_str(),
                Code::OutOfRange => Reason::LimitExceeded.as_str(),
                _ => Reason::CacheUnavailable.as_str(),
            })
            .await
    }

    async fn write(&self, digest: Digest, mut blob: Incoming) -> Result<u64, Status> {
        let upload = Upload::new(digest);
        let mut written = Unfinished { store: self.store.clone(), upload, count: 0 };
        let (mut hash, mut size, mut compressed_size) = (Context::new(&SHA256), 0, 0);
        loop {
            let plain = blob.next_chunk().await?;
            let (length, index) = (plain.len(), written.count);
            let _permit = self.permits.acquire().await;
            let chunk;
            (chunk, hash) = blocking(move || {
                hash.update(&plain);
                zstd::bulk::compress(&plain, COMPRESSION_LEVEL).map(|it| (Bytes::from(it), hash))
            })
            .await??;
            size += length as u64;
            compressed_size += chunk.len();
            let is_last = length < CHUNK_BYTES;
            if is_last && !has_digest(hash.clone(), digest) {
                return Err(Status::invalid_argument(format!(
                    "the content that was sent does not have the digest {digest}"
                )));
            } else if is_last && index == 0 {
                self.store.put_blob(digest, vec![chunk], self.lifetime).await?;
            } else if length > 0 {
                written.count += 1;
                self.store.put_chunk(upload, index, chunk, UPLOAD_LIFETIME).await?;
            }
            if is_last {
                break;
            }
        }
        trace::set("freshet.compressed_size", compressed_size);
        if written.count > 0
            && !self.store.finish_upload(upload, written.count, self.lifetime).await?
        {
            return Err(Status::unavailable(
                "the store lost a part of the blob while it was written; \
                 if this repeats, raise the maxmemory of Redis",
            ));
        }
        written.count = 0;
        Ok(size)
    }

    pub async fn get(&self, digest: Digest) -> Result<StoredBlob, Status> {
        let ReadChunk { plain, count, hash } =
            self.read_chunk(digest, 0, Some(Context::new(&SHA256))).await?;
        if count > 1 {
            Ok(StoredBlob::Large(self.clone(), digest, count))
        } else if hash.is_some_and(|hash| has_digest(hash, digest)) {
            Ok(StoredBlob::Small(plain))
        } else {
            Err(self.drop_damaged(digest).await)
        }
    }

    /// Checks a blob against its digest, and returns its size.
    pub async fn check(&self, digest: Digest) -> Result<u64, Status> {
        let (mut hash, mut size) = (Some(Context::new(&SHA256)), 0);
        for index in 0.. {
            let chunk = self.read_chunk(digest, index, hash).await?;
            size += chunk.plain.len() as u64;
            hash = chunk.hash;
            if index + 1 >= chunk.count {
                break;
            }
        }
        if hash.is_some_and(|hash| has_digest(hash, digest)) {
            Ok(size)
        } else {
            Err(self.drop_damaged(digest).await)
        }
    }

    /// Reads one chunk, and adds its bytes to `hash`.
    async fn read_chunk(
        &self,
        digest: Digest,
        index: u32,
        mut hash: Option<Context>,
    ) -> Result<ReadChunk, Status> {
        let _permit = self.permits.acquire().await;
        let Some((chunk, count)) = self.store.get_chunk(digest, index).await? else {
            return Err(Status::not_found(format!("the cache does not hold {digest}")));
        };
        let decompress = move || {
            let plain = Bytes::from(zstd::bulk::decompress(&chunk, CHUNK_BYTES).ok()?);
            if let Some(hash) = &mut hash {
                hash.update(&plain);
            }
            Some(ReadChunk { plain, count, hash })
        };
        match blocking(decompress).await? {
            Some(chunk) => Ok(chunk),
            None => Err(self.drop_damaged(digest).await),
        }
    }

    async fn drop_damaged(&self, digest: Digest) -> Status {
        tracing::warn!(%digest, "dropping a damaged blob");
        match self.store.drop_blob(digest).await {
            Ok(()) => Status::data_loss(format!("the cache's copy of {digest} was damaged")),
            Err(error) => error.into(),
        }
    }

    pub async fn renew(&self, digests: &[Digest]) -> Result<(), store::Error> {
        self.store.renew_blobs(digests, self.lifetime).await
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        let (store, upload, count) = (self.store.clone(), self.upload, self.count);
        if count > 0 {
            // If this fails, the upload expires.
            tokio::spawn(async move { store.drop_upload(upload, count).await });
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}

fn has_digest(hash: Context, digest: Digest) -> bool {
    hex::encode(hash.finish()) == digest.hex()
}
