//! One fetch: read the head from the cache, ask the origin, and publish the result.
//!
//! The publish is a compare-and-swap against the head that was read. So a slow fetch cannot
//! overwrite the result of a newer fetch.

use std::time::{Duration, SystemTime};

use freshet_proto::v1::{self, Position};
use freshet_proto::{CacheClient, Digest, SourceId, status_message};
use freshet_service::trace;
use tonic::Code;

use crate::error::Error;
use crate::origin::{Download, OriginClients, SourceMemory, Validators};

/// How many times a fetch is tried while other fetches keep moving the head.
const ATTEMPTS: usize = 4;

/// The result of a fetch that was published.
#[derive(Debug, Clone)]
pub struct Fetched {
    pub position: Position,
    pub digest: String,
    /// Empty if there was no head.
    pub previous_digest: String,
    pub downloaded: bool,
    /// Whether the download was unconditional, that is, sent no validators.
    pub refetched: bool,
}

impl Fetched {
    pub fn outcome(&self) -> &'static str {
        match (self.digest != self.previous_digest, self.downloaded) {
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
/// download without validators.
pub async fn fetch(
    id: &SourceId,
    origin: &OriginRequest<'_>,
    cache: &CacheClient,
    mut must_refetch: impl FnMut(Duration) -> bool,
) -> Result<Fetched, Error> {
    let mut attempts = 1..ATTEMPTS;
    loop {
        let v1::GetHeadResponse { head, position, blob_held } =
            cache.get_head(id).await.map_err(|status| Error::Cache(status_message(&status)))?;
        let expected = position.unwrap_or_default();
        let previous_digest = head.as_ref().map(|head| head.digest.clone()).unwrap_or_default();
        let expected_checked_at = head.as_ref().and_then(|head| head.checked_at);
        let known = head.filter(|head| blob_held && !must_refetch(download_age(head)));
        let refetched = known.is_none();

        let (mut header, download) = ask(origin, known).await?;
        (header.source_id, header.expected) = (id.to_string(), Some(expected.clone()));
        header.expected_checked_at = expected_checked_at;
        let (digest, downloaded) = (header.digest.clone(), download.is_some());
        let blob = download.filter(|_| !blob_held || digest != previous_digest);

        if digest != previous_digest {
            trace::keep();
        }
        match cache.publish(header, blob).await {
            Ok(published) => {
                let position =
                    Position::new(expected.epoch, published.head.unwrap_or_default().sequence);
                return Ok(Fetched { position, digest, previous_digest, downloaded, refetched });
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

async fn ask(
    origin: &OriginRequest<'_>,
    known: Option<v1::Head>,
) -> Result<(v1::PublishHeader, Option<bytes::Bytes>), Error> {
    let validators = known.as_ref().map(|head| Validators {
        etag: head.etag.clone(),
        last_modified: head.last_modified.clone(),
    });
    match (
        origin.clients.fetch(origin.source, origin.memory, validators.as_ref()).await?,
        known.zip(validators),
    ) {
        (Some(Download { content, version, validators }), _) => {
            Ok((header(Digest::of(&content).to_string(), version, validators), Some(content)))
        }
        (None, Some((head, validators))) => Ok((
            v1::PublishHeader {
                not_modified: true,
                ..header(head.digest, head.version, validators)
            },
            None,
        )),
        (None, None) => Err(Error::unexpected_not_modified()),
    }
}

fn header(
    digest: String,
    version: String,
    Validators { etag, last_modified }: Validators,
) -> v1::PublishHeader {
    v1::PublishHeader { digest, version, etag, last_modified, ..Default::default() }
}

fn download_age(head: &v1::Head) -> Duration {
    match head.downloaded_at.map(SystemTime::try_from) {
        Some(Ok(time)) => time.elapsed().unwrap_or_default(),
        _ => Duration::MAX,
    }
}
