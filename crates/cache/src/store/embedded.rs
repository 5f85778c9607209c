//! The store in one redb file, for a single process.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use freshet_proto::v1::Position;
use freshet_proto::{Digest, SourceId};
use prost::Message;
use redb::{
    Database, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction,
};
use tokio::sync::watch;

use super::{Entry, Error, FORMAT, Record, Store, Upload, Write, entry_from_stored, new_epoch};

/// `format` and `sequence`.
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// Source id to sequence and record.
const RECORDS: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("records");
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
/// Digest to the blob's expiry time, in Unix milliseconds.
const EXPIRY: TableDefinition<&str, u128> = TableDefinition::new("expiry");
const CHUNKS: TableDefinition<(&str, u32), &[u8]> = TableDefinition::new("chunks");

/// The library's default is 1 GiB.
const PAGE_CACHE_BYTES: usize = 8 << 20;

/// A [`Store`] in one local file, which only one process can open.
pub struct Embedded {
    database: Arc<Database>,
    /// A new epoch is chosen at each start, because the file may have been restored from a backup.
    epoch: String,
    log_length: u64,
    logged: watch::Sender<u64>,
}

macro_rules! unavailable_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::Unavailable(error.to_string())
            }
        }
    )*};
}
unavailable_from!(
    redb::CommitError,
    redb::StorageError,
    redb::TableError,
    redb::TransactionError,
    tokio::task::JoinError
);

impl Embedded {
    /// Opens or creates the database in `folder`. The log keeps the last `log_length` changes.
    pub fn open(folder: &Path, log_length: u64) -> Result<Self, Error> {
        let path = folder.join("cache.redb");
        let cannot_open = |error: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot open {}: {error}", path.display()))
        };
        let mut folders = std::fs::DirBuilder::new();
        // Manifests may hold Secrets.
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(folder).map_err(|error| cannot_open(&error))?;
        let database = Database::builder()
            .set_cache_size(PAGE_CACHE_BYTES)
            .create(&path)
            .map_err(|error| cannot_open(&error))?;

        let transaction = database.begin_write()?;
        let sequence = {
            let mut meta = transaction.open_table(META)?;
            match meta.insert("format", FORMAT)?.map(|stored| stored.value()) {
                None | Some(FORMAT) => {}
                Some(other) => return Err(Error::Format(other.to_string())),
            }
            last_sequence(&meta)?
        };
        transaction.open_table(RECORDS)?;
        transaction.open_table(LOG)?;
        transaction.open_table(EXPIRY)?;
        transaction.open_table(CHUNKS)?;
        transaction.commit()?;
        let logged = watch::Sender::new(sequence);
        Ok(Self { database: database.into(), epoch: new_epoch(), log_length, logged })
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&ReadTransaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let database = self.database.clone();
        tokio::task::spawn_blocking(move || read(&database.begin_read()?)).await?
    }

    async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&WriteTransaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let database = self.database.clone();
        tokio::task::spawn_blocking(move || {
            let transaction = database.begin_write()?;
            let answer = write(&transaction)?;
            transaction.commit()?;
            Ok(answer)
        })
        .await?
    }

    fn at(&self, sequence: u64) -> Position {
        Position::new(&self.epoch, sequence)
    }
}

fn last_sequence(meta: &impl ReadableTable<&'static str, u64>) -> Result<u64, Error> {
    Ok(meta.get("sequence")?.map_or(0, |stored| stored.value()))
}

fn millis_from_now(duration: Duration) -> u128 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + duration).as_millis()
}

fn is_alive(expiry: &impl ReadableTable<&'static str, u128>, blob: &str) -> Result<bool, Error> {
    Ok(expiry.get(blob)?.is_some_and(|end| end.value() > millis_from_now(Duration::ZERO)))
}

fn remove_blob(transaction: &WriteTransaction, blob: &str) -> Result<(), Error> {
    transaction.open_table(EXPIRY)?.remove(blob)?;
    Ok(transaction.open_table(CHUNKS)?.retain_in((blob, 0)..=(blob, u32::MAX), |_, _| false)?)
}

/// An upload is stored as a blob is, under a name that no digest has.
fn name_of(upload: Upload) -> String {
    format!("upload-{:016x}", upload.id)
}

fn append(transaction: &WriteTransaction, change: &[u8], log_length: u64) -> Result<u64, Error> {
    let mut meta = transaction.open_table(META)?;
    let sequence = last_sequence(&meta)? + 1;
    meta.insert("sequence", sequence)?;
    let mut log = transaction.open_table(LOG)?;
    log.insert(sequence, change)?;
    log.retain_in(..=sequence.saturating_sub(log_length), |_, _| false)?;
    Ok(sequence)
}

#[async_trait]
impl Store for Embedded {
    async fn position(&self) -> Result<Position, Error> {
        Ok(self.at(self.read(|read| last_sequence(&read.open_table(META)?)).await?))
    }

    async fn get(&self, source: &SourceId) -> Result<(Position, Option<Record>), Error> {
        let source = source.clone();
        let record = self.read(move |read| {
            let records = read.open_table(RECORDS)?;
            let stored = records.get(source.as_str())?;
            stored.map(|stored| Record::from_stored(stored.value().0, stored.value().1)).transpose()
        });
        let record = record.await?;
        Ok((self.at(record.as_ref().map_or(0, |record| record.head.sequence)), record))
    }

    async fn snapshot(&self) -> Result<(Position, Vec<Record>), Error> {
        let all = self.read(|read| {
            let mut records = Vec::new();
            for row in read.open_table(RECORDS)?.iter()? {
                let (_, stored) = row?;
                records.push(Record::from_stored(stored.value().0, stored.value().1)?);
            }
            Ok((last_sequence(&read.open_table(META)?)?, records))
        });
        let (sequence, records) = all.await?;
        Ok((self.at(sequence), records))
    }

    async fn commit(
        &self,
        source: &SourceId,
        expected: &Position,
        write: Write,
    ) -> Result<Option<u64>, Error> {
        if expected.epoch != self.epoch {
            return Ok(None);
        }
        let (source, expected, log_length) = (source.clone(), expected.sequence, self.log_length);
        let committed = self.write(move |transaction| {
            let mut records = transaction.open_table(RECORDS)?;
            if records.get(source.as_str())?.map_or(0, |stored| stored.value().0) != expected {
                return Ok(None);
            }
            let sequence = match &write {
                Write::Touch(_) => expected,
                Write::Move(_, change) | Write::Remove(change) => {
                    append(transaction, &change.encode_to_vec(), log_length)?
                }
            };
            match write {
                Write::Move(record, _) | Write::Touch(record) => {
                    records.insert(source.as_str(), (sequence, &record.encode_to_vec()[..]))?
                }
                Write::Remove(_) => records.remove(source.as_str())?,
            };
            Ok(Some(sequence))
        });
        let committed = committed.await?;
        if let Some(sequence) = committed {
            self.logged.send_modify(|last| *last = sequence.max(*last));
        }
        Ok(committed)
    }

    async fn changes(&self, after: &Position, limit: usize) -> Result<Option<Vec<Entry>>, Error> {
        if after.epoch != self.epoch {
            return Ok(None);
        }
        let (after, next) = (after.sequence, after.sequence.saturating_add(1));
        self.read(move |read| {
            let mut entries = Vec::new();
            for row in read.open_table(LOG)?.range(next..)?.take(limit) {
                let (sequence, bytes) = row?;
                entries.push(entry_from_stored(sequence.value(), bytes.value())?);
            }
            let end = last_sequence(&read.open_table(META)?)?;
            Ok(entries.first().map_or(after == end, |first| first.0 == next).then_some(entries))
        })
        .await
    }

    async fn wait(&self, sequence: u64, timeout: Duration) -> Result<(), Error> {
        let mut logged = self.logged.subscribe();
        let _ = tokio::time::timeout(timeout, logged.wait_for(|last| *last > sequence)).await;
        Ok(())
    }

    async fn put_blob(
        &self,
        digest: Digest,
        chunks: Vec<Bytes>,
        lifetime: Duration,
    ) -> Result<(), Error> {
        self.write(move |transaction| {
            let blob = digest.hex();
            remove_blob(transaction, &blob)?;
            let mut table = transaction.open_table(CHUNKS)?;
            for (index, chunk) in (0..).zip(&chunks) {
                table.insert((&*blob, index), &chunk[..])?;
            }
            transaction.open_table(EXPIRY)?.insert(&*blob, millis_from_now(lifetime))?;
            Ok(())
        })
        .await
    }

    async fn get_blob(&self, digest: Digest) -> Result<Option<Vec<Bytes>>, Error> {
        self.read(move |read| {
            let blob = digest.hex();
            if !is_alive(&read.open_table(EXPIRY)?, &blob)? {
                return Ok(None);
            }
            let table = read.open_table(CHUNKS)?;
            let rows = table.range((&*blob, 0)..=(&*blob, u32::MAX))?;
            rows.map(|row| Ok(Some(Bytes::copy_from_slice(row?.1.value())))).collect()
        })
        .await
    }

    async fn get_chunk(&self, digest: Digest, index: u32) -> Result<Option<(Bytes, u32)>, Error> {
        self.read(move |read| {
            let blob = digest.hex();
            if !is_alive(&read.open_table(EXPIRY)?, &blob)? {
                return Ok(None);
            }
            let table = read.open_table(CHUNKS)?;
            let last = table.range((&*blob, 0)..=(&*blob, u32::MAX))?.next_back().transpose()?;
            let chunk = table.get((&*blob, index))?.map(|it| Bytes::copy_from_slice(it.value()));
            Ok(chunk.zip(last.map(|(key, _)| key.value().1.saturating_add(1))))
        })
        .await
    }

    async fn put_chunk(
        &self,
        upload: Upload,
        index: u32,
        chunk: Bytes,
        lifetime: Duration,
    ) -> Result<(), Error> {
        self.write(move |transaction| {
            let name = name_of(upload);
            transaction.open_table(CHUNKS)?.insert((&*name, index), &chunk[..])?;
            transaction.open_table(EXPIRY)?.insert(&*name, millis_from_now(lifetime))?;
            Ok(())
        })
        .await
    }

    async fn finish_upload(
        &self,
        upload: Upload,
        count: u32,
        lifetime: Duration,
    ) -> Result<bool, Error> {
        self.write(move |transaction| {
            let (name, blob) = (name_of(upload), upload.digest.hex());
            let found =
                transaction.open_table(CHUNKS)?.range((&*name, 0)..(&*name, count))?.count();
            if found != count as usize {
                return Ok(false);
            }
            remove_blob(transaction, &blob)?;
            let (mut table, mut expiry) =
                (transaction.open_table(CHUNKS)?, transaction.open_table(EXPIRY)?);
            for index in 0..count {
                let chunk = table.remove((&*name, index))?.ok_or(Error::Damaged)?.value().to_vec();
                table.insert((&*blob, index), &chunk[..])?;
            }
            expiry.remove(&*name)?;
            expiry.insert(&*blob, millis_from_now(lifetime))?;
            Ok(true)
        })
        .await
    }

    async fn drop_upload(&self, upload: Upload, _: u32) -> Result<(), Error> {
        self.write(move |transaction| remove_blob(transaction, &name_of(upload))).await
    }

    async fn has_blob(&self, digest: Digest) -> Result<bool, Error> {
        self.read(move |read| is_alive(&read.open_table(EXPIRY)?, &digest.hex())).await
    }

    async fn drop_blob(&self, digest: Digest) -> Result<(), Error> {
        self.write(move |transaction| remove_blob(transaction, &digest.hex())).await
    }

    async fn renew_blobs(&self, digests: &[Digest], lifetime: Duration) -> Result<(), Error> {
        let blobs: Vec<_> = digests.iter().map(Digest::hex).collect();
        self.write(move |transaction| {
            let mut expiry = transaction.open_table(EXPIRY)?;
            for blob in &blobs {
                if is_alive(&expiry, blob)? {
                    expiry.insert(&**blob, millis_from_now(lifetime))?;
                }
            }
            Ok(())
        })
        .await
    }

    async fn reclaim(&self) -> Result<(), Error> {
        self.write(|transaction| {
            let now = millis_from_now(Duration::ZERO);
            let mut expired = Vec::new();
            for row in transaction.open_table(EXPIRY)?.iter()? {
                let (blob, end) = row?;
                if end.value() <= now {
                    expired.push(blob.value().to_owned());
                }
            }
            expired.iter().try_for_each(|blob| remove_blob(transaction, blob))
        })
        .await
    }
}
