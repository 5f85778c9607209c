//! What the cache needs of a database, and the two that provide it.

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

/// The version of what is stored. A store that holds another is refused, and never written.
pub const FORMAT: u64 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    #[error(
        "the store holds format {0}, and this build reads format {FORMAT}: run a newer Freshet, \
         or empty the store"
    )]
    Format(String),
    #[error(
        "Redis is full: raise its maxmemory, or let it evict with maxmemory-policy volatile-lru"
    )]
    Full,
    #[error("the store holds damaged data; empty it")]
    Damaged,
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        Self::unavailable(error.to_string())
    }
}

/// A source's head, and the heads before it, newest first.
#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(message, required, tag = "1")]
    pub head: Head,
    #[prost(message, repeated, tag = "2")]
    pub earlier: Vec<Head>,
}

impl Record {
    pub fn revisions(&self) -> impl Iterator<Item = &Head> {
        std::iter::once(&self.head).chain(&self.earlier)
    }

    /// The store gives out the sequence as it commits, so it keeps that beside the bytes.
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
    /// Replaces the record under the next sequence, and logs the change.
    Move(Record, Change),
    /// Replaces the record under the sequence that it has.
    Touch(Record),
    /// Drops the record, and logs the change.
    Remove(Change),
}

/// A change, and its sequence.
pub type Entry = (u64, Change);

fn entry_from_stored(sequence: u64, bytes: &[u8]) -> Result<Entry, Error> {
    let mut change = Change::decode(bytes).map_err(|_| Error::Damaged)?;
    if let Some(head) = &mut change.head {
        head.sequence = sequence;
    }
    Ok((sequence, change))
}

fn new_epoch() -> String {
    format!("{:016x}", rand::random::<u64>())
}

/// Each call is atomic, except that a blob is absent until the whole of it is written.
#[async_trait]
pub trait Store: Send + Sync {
    /// The end of the log.
    async fn position(&self) -> Result<Position, Error>;

    /// The epoch with the head's sequence, or with 0 if the source has no record.
    async fn get(&self, source: &SourceId) -> Result<(Position, Option<Record>), Error>;

    /// Every record, by source id, as of the position.
    async fn snapshot(&self) -> Result<(Position, Vec<Record>), Error>;

    /// Writes if `get` would still give `expected`, and returns the sequence. Else `None`.
    async fn commit(
        &self,
        source: &SourceId,
        expected: &Position,
        write: Write,
    ) -> Result<Option<u64>, Error>;

    /// The changes right after `after`. `None` if the log cannot say what they are.
    async fn changes(&self, after: &Position, limit: usize) -> Result<Option<Vec<Entry>>, Error>;

    /// Returns once the log has grown past `sequence`, or after `patience`. For one caller.
    async fn wait(&self, sequence: u64, patience: Duration) -> Result<(), Error>;

    async fn put_blob(
        &self,
        digest: Digest,
        chunks: Vec<Bytes>,
        lifetime: Duration,
    ) -> Result<(), Error>;

    async fn get_blob(&self, digest: Digest) -> Result<Option<Vec<Bytes>>, Error>;

    async fn has_blob(&self, digest: Digest) -> Result<bool, Error>;

    async fn drop_blob(&self, digest: Digest) -> Result<(), Error>;

    /// Starts the lifetime of those that are held anew.
    async fn renew_blobs(&self, digests: &[Digest], lifetime: Duration) -> Result<(), Error>;

    /// Frees the space of blobs whose lifetime is over.
    async fn reclaim(&self) -> Result<(), Error>;
}
