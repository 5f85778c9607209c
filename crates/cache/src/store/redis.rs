//! The store on Redis. `state.lua` describes the keys of the heads and the log.
//!
//! A blob is one Redis hash, so that it expires and is evicted as a whole. The hash has a field for
//! each chunk. Its field `chunks` has their number, and is written last. An upload is such a hash
//! under a key of its own, and is renamed when it is complete.

mod checkpoint;
mod client;
mod connection;
mod dialer;
mod redis_url;
mod sentinel;
mod server;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use freshet_proto::v1::Position;
use freshet_proto::{Digest, SourceId};
use freshet_service::trace;
use prost::Message;
use redis::{FromRedisValue, Pipeline, Script, ToRedisArgs, Value};

use self::checkpoint::{Checkpoint, LastSeen};
use self::client::ReconnectingClient;
use self::server::Server;
pub use self::server::{ConfigError, RedisArgs};
use super::{Entry, Error, FORMAT, Record, Store, Upload, Write, entry_from_stored, new_epoch};

// The hash tag keeps these two in one slot of a Redis Cluster.
const STATE: &str = "freshet:{heads}:state";
const LOG: &str = "freshet:{heads}:log";
const CHUNK_COUNT: &str = "chunks";
const SCRIPT: &str = include_str!("redis/state.lua");
/// Its keys are the upload and the blob. Its arguments are the number of chunks and the lifetime.
const FINISH_UPLOAD: &str = "
    if redis.call('HLEN', KEYS[1]) ~= tonumber(ARGV[1]) then return 0 end
    redis.call('HSET', KEYS[1], 'chunks', ARGV[1])
    redis.call('RENAME', KEYS[1], KEYS[2])
    return redis.call('PEXPIRE', KEYS[2], ARGV[2])";
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a blocking read may exceed its timeout before the server counts as frozen.
const BLOCK_GRACE: Duration = Duration::from_secs(3);

/// A [`Store`] on a single Redis server, on a primary that Sentinels name, or on a Redis Cluster.
pub struct Redis {
    calls: ReconnectingClient,
    /// A second connection for `XREAD BLOCK`, which blocks every later command on its connection.
    blocking: ReconnectingClient,
    script: Script,
    last_seen: LastSeen,
    log_length: u64,
}

impl Redis {
    /// Validates the URL, and connects at the first call. The log keeps the last `log_length`
    /// changes.
    pub fn new(url: &str, args: &RedisArgs, log_length: u64) -> Result<Self, ConfigError> {
        let server = Server::new(url, args)?;
        Ok(Self {
            calls: ReconnectingClient::new(server.clone()),
            blocking: ReconnectingClient::new(server),
            script: Script::new(SCRIPT),
            last_seen: LastSeen::default(),
            log_length,
        })
    }

    async fn state<T: FromRedisValue>(
        &self,
        operation: impl ToRedisArgs,
    ) -> Result<(Position, T), Error> {
        let first = (2, STATE, LOG, FORMAT, new_epoch(), self.last_seen.get()).to_redis_args();
        let operation = operation.to_redis_args();
        let command = |name, script: &str, is_reloaded: bool| {
            let mut command = redis::cmd(name);
            command.arg(script).arg(&first).arg(is_reloaded).arg(&operation);
            command
        };
        // The library would load the script on every node of a Cluster, and fail if one is down.
        let call = |mut redis| async move {
            match command("EVALSHA", self.script.get_hash(), false).query_async(&mut redis).await {
                Err(error) if error.code() == Some("NOSCRIPT") => {
                    command("EVAL", SCRIPT, true).query_async(&mut redis).await
                }
                answer => answer,
            }
        };
        let (checkpoint, has_replication_id, answer): (Checkpoint, bool, T) =
            self.calls.run(CALL_TIMEOUT, call).await?;
        let position = Position::new(&checkpoint.2, checkpoint.1);
        if !has_replication_id {
            self.last_seen.advance(checkpoint);
        }
        Ok((position, answer))
    }

    async fn pipeline<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T, Error> {
        self.calls
            .run(CALL_TIMEOUT, |mut redis| async move { commands.query_async(&mut redis).await })
            .await
    }
}

/// Describes a write in the current span.
fn set_span_attributes(operation: &str, key: &str) {
    trace::set("db.system.name", "redis");
    trace::set("db.operation.name", operation);
    trace::set("db.collection.name", key);
}

fn blob_key(digest: Digest) -> String {
    format!("freshet:blob:{{{}}}", digest.hex())
}

/// The hash tag keeps an upload in the slot of its blob.
fn upload_key(upload: Upload) -> String {
    format!("freshet:upload:{{{}}}:{:016x}", upload.digest.hex(), upload.id)
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

fn number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

#[async_trait]
impl Store for Redis {
    async fn position(&self) -> Result<Position, Error> {
        Ok(self.state::<Value>("position").await?.0)
    }

    async fn get(&self, source: &SourceId) -> Result<(Position, Option<Record>), Error> {
        let (end, (sequence, bytes)): (_, (Option<u64>, Option<Vec<u8>>)) =
            self.state(("get", source.as_str())).await?;
        let sequence = sequence.unwrap_or(0);
        let record = bytes.map(|bytes| Record::from_stored(sequence, &bytes)).transpose()?;
        Ok((Position::new(end.epoch, sequence), record))
    }

    async fn snapshot(&self) -> Result<(Position, Vec<Record>), Error> {
        let (end, fields): (_, BTreeMap<String, Vec<u8>>) = self.state("snapshot").await?;
        let records = fields.iter().filter_map(|(field, bytes)| {
            let sequence = fields.get(&format!("s:{}", field.strip_prefix("r:")?));
            let sequence = sequence.and_then(|bytes| number(bytes)).ok_or(Error::Damaged);
            Some(sequence.and_then(|sequence| Record::from_stored(sequence, bytes)))
        });
        Ok((end, records.collect::<Result<_, _>>()?))
    }

    async fn commit(
        &self,
        source: &SourceId,
        expected: &Position,
        write: Write,
    ) -> Result<Option<u64>, Error> {
        let (record, change) = match write {
            Write::Move(record, change) => {
                set_span_attributes("XADD", LOG);
                (record.encode_to_vec(), change.encode_to_vec())
            }
            Write::Touch(record) => (record.encode_to_vec(), Vec::new()),
            Write::Remove(change) => (Vec::new(), change.encode_to_vec()),
        };
        let Position { epoch, sequence } = expected;
        let operation =
            ("commit", source.as_str(), epoch, sequence, record, change, self.log_length);
        let (_, committed): (_, Vec<u64>) = self.state(operation).await?;
        Ok(committed.first().copied())
    }

    async fn changes(&self, after: &Position, limit: usize) -> Result<Option<Vec<Entry>>, Error> {
        let next = after.sequence.saturating_add(1);
        let (end, entries): (_, Vec<(u64, Vec<u8>)>) = self.state(("changes", next, limit)).await?;
        let follows =
            entries.first().map_or(after.sequence == end.sequence, |first| first.0 == next);
        if end.epoch != after.epoch || !follows {
            return Ok(None);
        }
        entries
            .iter()
            .map(|(sequence, bytes)| entry_from_stored(*sequence, bytes).map(Some))
            .collect()
    }

    async fn wait(&self, sequence: u64, timeout: Duration) -> Result<(), Error> {
        let mut read = redis::cmd("XREAD");
        read.arg(("COUNT", 1, "BLOCK", millis(timeout).max(1), "STREAMS", LOG, sequence));
        let read = self.blocking.run(timeout + BLOCK_GRACE, |mut redis| async move {
            read.exec_async(&mut redis).await
        });
        read.await.inspect_err(|error| self.calls.reset(error))
    }

    async fn put_blob(
        &self,
        digest: Digest,
        chunks: Vec<Bytes>,
        lifetime: Duration,
    ) -> Result<(), Error> {
        let key = blob_key(digest);
        set_span_attributes("HSET", &key);
        let count = chunks.len().to_string();
        let fields =
            chunks.iter().enumerate().map(|(index, chunk)| (index.to_string(), &chunk[..]));
        // Write one chunk in each call, so that other commands can run in between. Each call sets
        // the expiry, so that an interrupted write expires too.
        for (field, value) in fields.chain([(CHUNK_COUNT.into(), count.as_bytes())]) {
            let mut write = redis::pipe();
            write
                .atomic()
                .hset(&key, field, value)
                .ignore()
                .pexpire(&key, millis(lifetime))
                .ignore();
            self.pipeline::<()>(&write).await?;
        }
        Ok(())
    }

    async fn get_blob(&self, digest: Digest) -> Result<Option<Vec<Bytes>>, Error> {
        let (mut fields,): (HashMap<String, Vec<u8>>,) =
            self.pipeline(redis::pipe().hgetall(blob_key(digest))).await?;
        let count = fields.get(CHUNK_COUNT).and_then(|bytes| number::<usize>(bytes));
        Ok(count.and_then(|count| {
            (0..count).map(|index| fields.remove(&index.to_string()).map(Bytes::from)).collect()
        }))
    }

    async fn get_chunk(&self, digest: Digest, index: u32) -> Result<Option<(Bytes, u32)>, Error> {
        let key = blob_key(digest);
        let (chunk, count): (Option<Vec<u8>>, Option<Vec<u8>>) =
            self.pipeline(redis::pipe().hget(&key, index).hget(&key, CHUNK_COUNT)).await?;
        Ok(chunk.map(Bytes::from).zip(count.and_then(|bytes| number(&bytes))))
    }

    async fn put_chunk(
        &self,
        upload: Upload,
        index: u32,
        chunk: Bytes,
        lifetime: Duration,
    ) -> Result<(), Error> {
        let (key, mut write) = (upload_key(upload), redis::pipe());
        write
            .atomic()
            .hset(&key, index, &chunk[..])
            .ignore()
            .pexpire(&key, millis(lifetime))
            .ignore();
        drop(chunk);
        self.pipeline(&write).await
    }

    async fn finish_upload(
        &self,
        upload: Upload,
        count: u32,
        lifetime: Duration,
    ) -> Result<bool, Error> {
        let key = blob_key(upload.digest);
        set_span_attributes("HSET", &key);
        let mut finish = redis::cmd("EVAL");
        finish.arg((FINISH_UPLOAD, 2, upload_key(upload), key, count, millis(lifetime)));
        let call = |mut redis| async move { finish.query_async(&mut redis).await };
        self.calls.run(CALL_TIMEOUT, call).await
    }

    async fn drop_upload(&self, upload: Upload, _: u32) -> Result<(), Error> {
        self.pipeline(redis::pipe().unlink(upload_key(upload)).ignore()).await
    }

    async fn has_blob(&self, digest: Digest) -> Result<bool, Error> {
        let key = blob_key(digest);
        let (count, fields): (Option<Vec<u8>>, usize) =
            self.pipeline(redis::pipe().hget(&key, CHUNK_COUNT).hlen(&key)).await?;
        Ok(count.and_then(|bytes| number::<usize>(&bytes)).is_some_and(|count| fields > count))
    }

    async fn drop_blob(&self, digest: Digest) -> Result<(), Error> {
        self.pipeline(redis::pipe().unlink(blob_key(digest)).ignore()).await
    }

    async fn renew_blobs(&self, digests: &[Digest], lifetime: Duration) -> Result<(), Error> {
        for batch in digests.chunks(1000) {
            // One call for each blob, because in a Cluster the keys are on different nodes.
            let renewals = batch.iter().map(|digest| async move {
                self.pipeline::<()>(
                    redis::pipe().pexpire(blob_key(*digest), millis(lifetime)).ignore(),
                )
                .await
            });
            futures::future::try_join_all(renewals).await?;
        }
        Ok(())
    }

    /// Redis frees expired keys by itself.
    async fn reclaim(&self) -> Result<(), Error> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_of_a_blob_is_stable() {
        assert_eq!(
            blob_key(Digest::of("abc")),
            "freshet:blob:{ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad}"
        );
    }
}
