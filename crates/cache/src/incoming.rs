//! Reads an upload as it arrives: one header, then the chunks of an optional blob.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use freshet_proto::CHUNK_BYTES;
use futures::future::Either;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use tonic::Status;

/// How long a publisher may pause between two messages.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

/// A header or a chunk. `None` is a message with neither.
type Message<H> = Option<Either<H, Bytes>>;

/// A blob whose bytes are still to be received.
pub struct Incoming {
    messages: BoxStream<'static, Result<Bytes, Status>>,
    /// The part of the last message that has not been taken.
    rest: Bytes,
    received: usize,
    max_size: usize,
}

impl Incoming {
    /// Reads the header, and finds out whether a blob follows.
    pub async fn begin<H: Send + 'static>(
        messages: impl Stream<Item = Result<Message<H>, Status>> + Send + 'static,
        max_size: usize,
    ) -> Result<(H, Option<Self>), Status> {
        let mut messages = messages.boxed();
        let Some(Some(Either::Left(header))) = next(&mut messages).await? else {
            return Err(malformed());
        };
        let chunks = messages.map(|message| match message? {
            Some(Either::Right(chunk)) => Ok(chunk),
            _ => Err(malformed()),
        });
        let mut blob = Self { messages: chunks.fuse().boxed(), max_size, ..Self::empty() };
        Ok((header, blob.receive().await?.then_some(blob)))
    }

    pub fn empty() -> Self {
        Self { messages: stream::empty().boxed(), rest: Bytes::new(), received: 0, max_size: 0 }
    }

    /// The next [`CHUNK_BYTES`], however the publisher has split the blob. Fewer bytes mean that
    /// the blob has ended.
    pub async fn next_chunk(&mut self) -> Result<Bytes, Status> {
        let mut chunk = BytesMut::new();
        while chunk.len() < CHUNK_BYTES && (!self.rest.is_empty() || self.receive().await?) {
            let part = self.rest.split_to(self.rest.len().min(CHUNK_BYTES - chunk.len()));
            if part.len() == CHUNK_BYTES {
                return Ok(part);
            }
            chunk.extend_from_slice(&part);
        }
        Ok(chunk.freeze())
    }

    /// Returns false at the end of the blob.
    async fn receive(&mut self) -> Result<bool, Status> {
        // The stream can use its buffer again only if nothing refers to the last message.
        self.rest = Bytes::new();
        let Some(message) = next(&mut self.messages).await? else { return Ok(false) };
        self.received += message.len();
        if self.received > self.max_size {
            return Err(Status::out_of_range(format!(
                "the blob is larger than {} bytes (the cache's --max-blob-size)",
                self.max_size
            )));
        }
        self.rest = message;
        Ok(true)
    }
}

async fn next<T>(messages: &mut BoxStream<'_, Result<T, Status>>) -> Result<Option<T>, Status> {
    let message = tokio::time::timeout(IDLE_LIMIT, messages.try_next()).await;
    message.map_err(|_| Status::deadline_exceeded("the publisher stopped sending the blob"))?
}

fn malformed() -> Status {
    Status::invalid_argument("send one header, then chunks")
}
