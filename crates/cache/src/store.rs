//! The [`Store`] trait, and its two implementations: [`Redis`], and [`Embedded`] for one process.
//!
//! A store holds a [`Record`] for each source, a log of changes, and blobs with a lifetime. Each
//! change has the next sequence number. Sequence numbers can be compared only within one epoch.

mod embedded;
mod redis;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use freshet_proto::v1::{Change, Head, Position};
use freshet_proto::{Digest, SourceId};
use prost::Message;

pub use self::embedded::Embedded;
pub use self::redis::{ConfigError, Redis, RedisArgs};

/// The version of the stored format. A store with another version is refused, and is never written.
pub const FORMAT: u64 = 1;

/// Why a call to the store failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The store cannot be reached, or refuses the call.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The store has this format, which is not [`FORMAT`].
    #[error(
        "the store has format {0}, but this version of Freshet reads format {FORMAT}: \
         run a newer Freshet, or empty the store"
    )]
    Format(String),
    /// Redis has reached `maxmemory`.
    #[error(
        "Redis is full: raise its maxmemory, or let it evict with maxmemory-policy volatile-lru"
    )]
    Full,
    /// A stored value cannot be decoded.
    #[error("the store holds damaged data; empty the store")]
    Damaged,
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        Self::unavailable(error.to_string())
    }
}

/// What the cache stores for one source: its head and its history.
#[derive(Clone, PartialEq, Message)]
pub struct Record {
    /// The current head.
    #[prost(message, required, tag = "1")]
    pub head: Head,
    /// The earlier heads, newest first.
    #[prost(message, repeated, tag = "2")]
    pub earlier: Vec<Head>,
}

impl Record {
    /// The current head, then the earlier heads.
    pub fn revisions(&self) -> impl Iterator<Item = &Head> {
        std::iter::once(&self.head).chain(&self.earlier)
    }

    /// The sequence is assigned during the commit, after the record was encoded. So it is stored
    /// beside the bytes.
    fn from_stored(sequence: u64, bytes: &[u8]) -> Result<Self, Error> {
        let mut record = Self::decode(bytes).map_err(|_| Error::Damaged)?;
        record.head.sequence = sequence;
        Ok(record)
    }
}

/// What a commit does to one source.
#[derive(Debug, Clone)]
#[expect(clippy::large_enum_variant, reason = "passed once, and never kept")]
pub enum Write {
    /// Replaces the record, gives it the next sequence, and logs the change.
    Move(Record, Change),
    /// Replaces the record, keeps its sequence, and logs nothing.
    Touch(Record),
    /// Drops the record, and logs the change.
    Remove(Change),
}

/// An entry of the log: a sequence and its change.
pub type Entry = (u64, Change);

fn entry_from_stored(sequence: u64, bytes: &[u8]) -> Result<Entry, Error> {
    let mut change = Change::decode(bytes).map_err(|_| Error::Damaged)?;
    if let Some(head) = &mut change.head {
        head.sequence = sequence;
    }
    Ok((sequence, change))
}

/// Names a blob that is written chunk by chunk, and is not checked against its digest yet.
#[derive(Debug, Clone, Copy)]
pub struct Upload {
    digest: Digest,
    id: u64,
}

impl Upload {
    /// A new upload, which is apart from all others of the same blob.
    pub fn new(digest: Digest) -> Self {
        Self { digest, id: rand::random() }
    }

    /// The digest that the blob is said to have.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Where the default methods of [`Store`] keep a chunk.
    fn digest_of_chunk(&self, index: u32) -> Digest {
        Digest::of(format!("upload {} {index}", self.id))
    }
}

fn new_epoch() -> String {
    format!("{:016x}", rand::random::<u64>())
}

/// The database of the cache. Each call is atomic. A blob may take several writes, but is not
/// visible until it is complete.
#[async_trait]
pub trait Store: Send + Sync {
    /// The end of the log.
    async fn position(&self) -> Result<Position, Error>;

    /// A source's record, and the position to pass to [`Self::commit`]: the epoch with the head's
    /// sequence, or with 0 if there is no record.
    async fn get(&self, source: &SourceId) -> Result<(Position, Option<Record>), Error>;

    /// Every record, sorted by source id, and the position of the log that they reflect.
    async fn snapshot(&self) -> Result<(Position, Vec<Record>), Error>;

    /// Compare-and-swap: writes only if [`Self::get`] would still give `expected`. Returns the
    /// sequence, or `None` if nothing was written.
    async fn commit(
        &self,
        source: &SourceId,
        expected: &Position,
        write: Write,
    ) -> Result<Option<u64>, Error>;

    /// Up to `limit` changes that directly follow `after`. `None` if the log no longer has them, or
    /// if `after` is from another epoch.
    async fn changes(&self, after: &Position, limit: usize) -> Result<Option<Vec<Entry>>, Error>;

    /// Returns once the log has grown past `sequence`, or after `timeout`. Only one task may call
    /// this at a time.
    async fn wait(&self, sequence: u64, timeout: Duration) -> Result<(), Error>;

    /// Stores a blob's chunks for `lifetime`.
    async fn put_blob(
        &self,
        digest: Digest,
        chunks: Vec<Bytes>,
        lifetime: Duration,
    ) -> Result<(), Error>;

    /// A blob's chunks. `None` if the blob is missing, incomplete or expired.
    async fn get_blob(&self, digest: Digest) -> Result<Option<Vec<Bytes>>, Error>;

    /// One chunk of a blob, and how many chunks the blob has. `None` if the blob or the chunk is
    /// missing. The default reads the whole blob.
    async fn get_chunk(&self, digest: Digest, index: u32) -> Result<Option<(Bytes, u32)>, Error> {
        let chunks = self.get_blob(digest).await?.unwrap_or_default();
        Ok(chunks.get(index as usize).cloned().zip(chunks.len().try_into().ok()))
    }

    /// Adds a chunk to an upload. The upload expires if it is not continued within `lifetime`.
    async fn put_chunk(
        &self,
        upload: Upload,
        index: u32,
        chunk: Bytes,
        lifetime: Duration,
    ) -> Result<(), Error> {
        self.put_blob(upload.digest_of_chunk(index), vec![chunk], lifetime).await
    }

    /// Makes the `count` chunks of an upload its blob, for `lifetime`. Returns false, and changes no
    /// blob, if a chunk has been lost. The default holds the whole blob in memory.
    async fn finish_upload(
        &self,
        upload: Upload,
        count: u32,
        lifetime: Duration,
    ) -> Result<bool, Error> {
        let mut chunks = Vec::new();
        for index in 0..count {
            let Some(chunk) = self.get_blob(upload.digest_of_chunk(index)).await? else {
                return Ok(false);
            };
            chunks.extend(chunk);
        }
        self.put_blob(upload.digest, chunks, lifetime).await?;
        self.drop_upload(upload, count).await.map(|()| true)
    }

    /// Deletes an upload that has up to `count` chunks.
    async fn drop_upload(&self, upload: Upload, count: u32) -> Result<(), Error> {
        for index in 0..count {
            self.drop_blob(upload.digest_of_chunk(index)).await?;
        }
        Ok(())
    }

    /// Whether [`Self::get_blob`] would find the blob.
    async fn has_blob(&self, digest: Digest) -> Result<bool, Error>;

    /// Deletes a blob.
    async fn drop_blob(&self, digest: Digest) -> Result<(), Error>;

    /// Restarts the lifetime of each blob. Missing blobs are skipped.
    async fn renew_blobs(&self, digests: &[Digest], lifetime: Duration) -> Result<(), Error>;

    /// Frees the space of expired blobs.
    async fn reclaim(&self) -> Result<(), Error>;
}
