//! One fetch: read the head from the cache, ask the origin, and publish the result.
//!
//! The publish is a compare-and-swap against the head that was read. So a slow fetch cannot
//! overwrite the result of a newer fetch. A poll can therefore start from the head that the last fetch
//! left: if that is out of date, the publish is refused, and the fetch starts again with a read.

use std::time::{Duration, SystemTime};

use freshet_proto::v1::{self, Position};
use freshet_proto::{CacheClient, Digest, SourceId, status_message};
use freshet_service::trace;
use tonic::Code;

use crate::blocking::blocking;
use crate::error::Error;
use crate::origin::{Blob, OriginClients, Packed, SourceMemory, Validators};

/// How many times a fetch is tried while other fetches keep moving the head.
const ATTEMPTS: usize = 4;
/// The default of the cache's `--max-blob-size`, for a cache that does not state its limit.
const DEFAULT_MAX_BLOB_SIZE: usize = 256 << 20;

/// The result of a fetch that was published.
#[derive(Debug, Clone)]
pub struct Fetched {
    pub position: Position,
    pub digest: String,
    /// Empty if there was no head.
    pub previous_digest: String,
    /// Whether the head moved. A change of submodules moves it under the same digest.
    pub changed: bool,
    pub downloaded: bool,
    /// Whether the download was unconditional, that is, sent no validators.
    pub refetched: bool,
}

impl Fetched {
    pub fn outcome(&self) -> &'static str {
        match (self.changed, self.downloaded) {
            (true, _) => "Changed",
            (false, true) => "Unchanged",
            (false, false) => "NotModified",
        }
    }
}

/// Everything that is needed to ask one source's origin.
pub struct OriginRequest<'a> {
    pub clients: &'a OriginClients,
    pub source: &'a v1::Source,
    pub memory: &'a SourceMemory,
}

/// Fetches one source. `must_refetch` gets the time since the last download, and returns whether to
/// download without validators. Also returns the head as it is now, for the next `last_head`.
pub async fn fetch(
    id: &SourceId,
    origin: &OriginRequest<'_>,
    cache: &CacheClient,
    mut last_head: Option<v1::GetHeadResponse>,
    mut must_refetch: impl FnMut(Duration) -> bool,
) -> Result<(Fetched, v1::GetHeadResponse), Error> {
    let mut attempts = 1..ATTEMPTS;
    loop {
        let read = match last_head.take() {
            Some(last) => Ok(last),
            None => cache.get_head(id).await,
        };
        let v1::GetHeadResponse { head, position, blob_held, max_blob_size: stated_size } =
            read.map_err(|status| Error::Cache(status_message(&status)))?;
        let expected = position.unwrap_or_default();
        let previous_digest = head.as_ref().map(|head| head.digest.clone()).unwrap_or_default();
        let expected_checked_at = head.as_ref().and_then(|head| head.checked_at);
        let previous_submodules = head.as_ref().map(|head| head.submodules.clone());
        let known = head.filter(|head| {
            blob_held
                && (origin.source.is_immutable()
                    || (!must_refetch(download_age(head)) && is_complete(head, origin.source)))
        });
        let refetched = known.is_none();

        let max_blob_size = match stated_size {
            0 => DEFAULT_MAX_BLOB_SIZE,
            size => size.try_into().unwrap_or(usize::MAX),
        };
        let (mut header, download) = ask(origin, known, max_blob_size).await?;
        (header.source_id, header.expected) = (id.to_string(), Some(expected.clone()));
        header.expected_checked_at = expected_checked_at;
        let (digest, downloaded) = (header.digest.clone(), download.is_some());
        let blob = download.filter(|_| !blob_held || digest != previous_digest);

        if digest != previous_digest || previous_submodules.as_ref() != Some(&header.submodules) {
            trace::keep();
        }
        match cache.publish_parts(header, blob.as_ref().map(|it| it.parts.clone())).await {
            Ok(published) => {
                let sequence = published.head.as_ref().map_or(0, |head| head.sequence);
                let position = Position::new(expected.epoch, sequence);
                let now = v1::GetHeadResponse {
                    head: published.head,
                    position: Some(position.clone()),
                    blob_held: true,
                    max_blob_size: stated_size,
                };
                let changed = published.changed || digest != previous_digest;
                let fetched =
                    Fetched { position, digest, previous_digest, changed, downloaded, refetched };
                return Ok((fetched, now));
            }
            Err(status) => match status.code() {
                // Another fetch won. These bytes may be older than its bytes, so ask the origin
                // again.
                Code::Aborted | Code::FailedPrecondition if attempts.next().is_some() => {}
                Code::OutOfRange => return Err(Error::CacheLimit(status_message(&status))),
                _ => return Err(Error::Publish(status_message(&status))),
            },
        }
    }
}

/// The first release stored a Git head without its commit and its submodules.
fn is_complete(head: &v1::Head, source: &v1::Source) -> bool {
    !matches!(source.origin, Some(v1::source::Origin::Git(_)))
        || head.commit.as_ref().is_some_and(|commit| commit.id == head.etag)
}

async fn ask(
    origin: &OriginRequest<'_>,
    known: Option<v1::Head>,
    max_blob_size: usize,
) -> Result<(v1::PublishHeader, Option<Blob>), Error> {
    let validators = known.as_ref().map(|head| Validators {
        etag: head.etag.clone(),
        last_modified: head.last_modified.clone(),
    });
    let OriginRequest { clients, source, memory } = origin;
    match (clients.fetch(source, memory, validators.as_ref(), max_blob_size).await?, known) {
        (Some(Packed { blob, version, validators, commit, submodules }), _) => {
            let (digest, blob) =
                blocking(move || Ok((Digest::of_parts(&blob.parts), blob))).await?;
            let header = v1::PublishHeader {
                digest: digest.to_string(),
                version,
                etag: validators.etag,
                last_modified: validators.last_modified,
                commit,
                submodules,
                ..Default::default()
            };
            Ok((header, Some(blob)))
        }
        (None, Some(head)) => {
            let header = v1::PublishHeader {
                not_modified: true,
                digest: head.digest,
                version: head.version,
                etag: head.etag,
                last_modified: head.last_modified,
                commit: head.commit,
                submodules: head.submodules,
                ..Default::default()
            };
            Ok((header, None))
        }
        (None, None) => Err(Error::unexpected_not_modified()),
    }
}

fn download_age(head: &v1::Head) -> Duration {
    match head.downloaded_at.map(SystemTime::try_from) {
        Some(Ok(time)) => time.elapsed().unwrap_or_default(),
        _ => Duration::MAX,
    }
}
