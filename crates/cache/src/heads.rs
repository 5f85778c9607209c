//! `Publish`: applies the result of a fetch to a source's head.
//!
//! A new digest, or a change of Git submodules, moves the head and logs a change. Any other fetch
//! updates only the head's times, version, validators and commit.

use std::sync::Arc;
use std::time::SystemTime;

use freshet_proto::v1::{Change, Head, Position, PublishHeader, PublishResponse};
use freshet_proto::{Digest, SourceId};
use freshet_reason::Reason;
use freshet_service::trace::{self, Span, SpanKind, TraceContext};
use tonic::Status;

use crate::blobs::Blobs;
use crate::incoming::Incoming;
use crate::store::{self, Record, Store, Write};

/// The limit for a version, a validator, and each field of a commit.
const MAX_TEXT_BYTES: usize = 1024;

pub struct Heads {
    store: Arc<dyn Store>,
    blobs: Blobs,
    keep_revisions: usize,
}

impl Heads {
    pub fn new(store: Arc<dyn Store>, blobs: Blobs, keep_revisions: usize) -> Self {
        Self { store, blobs, keep_revisions }
    }

    pub async fn publish(
        &self,
        header: PublishHeader,
        blob: Option<Incoming>,
    ) -> Result<PublishResponse, Status> {
        check_sizes(&header)?;
        let PublishHeader {
            source_id,
            expected,
            digest,
            version,
            etag,
            last_modified,
            not_modified,
            expected_checked_at,
            commit,
            submodules,
        } = header;
        let (source, digest): (SourceId, Digest) = (source_id.parse()?, digest.parse()?);
        trace::set("freshet.source_id", source.as_str());
        trace::set("freshet.digest", digest.to_string());
        let expected = expected.ok_or_else(|| {
            Status::invalid_argument("set `expected` to the position that GetHead returned")
        })?;
        let conflict =
            || Status::aborted("the head has moved, or the epoch has changed: fetch again");
        // Store the blob first, so that a head never names a blob that was not stored. An upload
        // may be slow, so the head is read only after it.
        let sent_size = match blob {
            Some(blob) => Some(self.blobs.put(digest, blob).await?),
            None => None,
        };
        let (position, record) = self.store.get(&source).await?;
        if position != expected {
            return Err(conflict());
        }
        let same_blob = record.as_ref().map(|r| &r.head).filter(|h| h.digest == digest.to_string());
        // Without a commit, the fetch has not looked at the submodules.
        let (commit, submodules) = match same_blob {
            Some(head) if not_modified || commit.is_none() => {
                (head.commit.clone(), head.submodules.clone())
            }
            _ => (commit, submodules),
        };
        let unchanged = same_blob.filter(|head| head.submodules == submodules);
        let checked_at = record.as_ref().and_then(|record| record.head.checked_at);
        if unchanged.is_none() && expected_checked_at.is_some() && expected_checked_at != checked_at
        {
            return Err(conflict());
        }
        if not_modified && unchanged.is_none() {
            return Err(Status::invalid_argument("not_modified needs the digest of the head"));
        }

        let size = match (sent_size, same_blob) {
            (Some(size), _) => size,
            (None, Some(head)) if self.store.has_blob(digest).await? => head.size,
            (None, _) => self.size_of_stored_blob(digest).await?,
        };

        let now = Some(SystemTime::now().into());
        let mut head = Head {
            commit,
            submodules,
            source_id,
            digest: digest.to_string(),
            size,
            version,
            etag,
            last_modified,
            sequence: 0,
            changed_at: unchanged.map_or(now, |head| head.changed_at),
            checked_at: now,
            downloaded_at: unchanged
                .filter(|_| not_modified)
                .map_or(now, |head| head.downloaded_at),
            trace_id: unchanged
                .map_or_else(|| trace::id().unwrap_or_default(), |head| head.trace_id.clone()),
        };
        let changed = unchanged.is_none();
        trace::set("freshet.changed", changed);
        let committed = match record {
            Some(Record { earlier, .. }) if !changed => {
                self.store
                    .commit(
                        &source,
                        &expected,
                        Write::Touch(Record { head: head.clone(), earlier }),
                    )
                    .await
            }
            record => {
                let span = Span::child("append to change log").kind(SpanKind::Producer);
                span.try_run(self.move_to(&source, &expected, &head, record.as_ref()), |_| {
                    Reason::CacheUnavailable.as_str()
                })
                .await
            }
        };
        head.sequence = committed?.ok_or_else(conflict)?;
        Ok(PublishResponse { head: Some(head), changed })
    }

    async fn size_of_stored_blob(&self, digest: Digest) -> Result<u64, Status> {
        self.blobs.renew(&[digest]).await?;
        match self.blobs.check(digest).await {
            Ok(size) => Ok(size),
            Err(status) if status.code() == tonic::Code::Unavailable => Err(status),
            Err(status) => Err(Status::failed_precondition(format!(
                "{}: send the content with the call",
                status.message()
            ))),
        }
    }

    /// Moves the head and logs the change. The change carries the current span, so that subscribers
    /// continue the trace.
    async fn move_to(
        &self,
        source: &SourceId,
        expected: &Position,
        head: &Head,
        record: Option<&Record>,
    ) -> Result<Option<u64>, store::Error> {
        let TraceContext { traceparent, tracestate } = TraceContext::current();
        let change = Change {
            source_id: head.source_id.clone(),
            head: Some(head.clone()),
            previous_digest: record.map(|record| record.head.digest.clone()).unwrap_or_default(),
            traceparent,
            tracestate,
        };
        let earlier = record.into_iter().flat_map(Record::revisions);
        let earlier = earlier.take(self.keep_revisions.saturating_sub(1)).cloned().collect();
        let write = Write::Move(Record { head: head.clone(), earlier }, change);
        let sequence = self.store.commit(source, expected, write).await?;
        trace::set("freshet.epoch", &expected.epoch);
        sequence.inspect(|sequence| trace::set("freshet.sequence", *sequence));
        Ok(sequence)
    }
}

fn check_sizes(header: &PublishHeader) -> Result<(), Status> {
    let is_long = |text: &&String| text.len() > MAX_TEXT_BYTES;
    let mut of_commit = header.commit.iter().flat_map(|it| [&it.id, &it.subject, &it.author]);
    let submodule_bytes: usize =
        header.submodules.iter().map(|(path, commit)| path.len() + commit.len()).sum();
    let problem = if [&header.version, &header.etag, &header.last_modified].iter().any(is_long) {
        "the version, ETag or Last-Modified is longer than 1 KiB"
    } else if of_commit.any(|text| is_long(&text)) {
        "the commit's id, subject or author is longer than 1 KiB"
    } else if submodule_bytes > Head::MAX_SUBMODULE_BYTES {
        "the paths and commits of the submodules are larger than 256 KiB"
    } else {
        return Ok(());
    };
    Err(Status::invalid_argument(problem))
}
