//! The steps that get a revision's bytes: its read set, or the whole source to find that in.

use std::sync::Arc;

use bytes::Bytes;
use freshet_lifecycle::{Head, HeadContent, Outcome, Stored};
use freshet_proto::{BlobRead, Digest};
use freshet_reason::{Fault, Reason};
use freshet_render::{ReadSet, Revision, refuse_lost_objects};

use super::{Executor, PassContext};
use crate::open_sources::blocking;
use crate::pass_memory::SMALL_BYTES;
use crate::read_set::{Search, read_blob};

impl Executor {
    /// Reads the record, and finds the read set of each revision that the first release stored.
    pub(super) async fn load_record(&mut self, pass: PassContext<'_>) -> Result<Stored, Fault> {
        let mut stored = self.record.load().await?;
        let mut left = Vec::new();
        while let Some(revision) = stored.unmigrated(&left) {
            match self.read_set_of(&revision, pass).await {
                Ok(found) => stored.migrate(&revision, found.digest),
                Err(fault) if fault.reason == Reason::RecordUnavailable => return Err(fault),
                // The next start tries again.
                Err(fault) if fault.reason.retry().delays().is_some() => left.push(revision),
                // The present rules refuse this source, so no later commit is the same revision.
                Err(_) => stored.migrate(&revision, revision.digest),
            }
        }
        Ok(stored)
    }

    pub(super) async fn find_read_set(
        &mut self,
        revision: Arc<Revision>,
        pass: PassContext<'_>,
    ) -> Outcome {
        let found = self.read_set_of(&revision, pass).await;
        Outcome::ReadSetFound(revision, found.map(|it| HeadContent::new(it.digest, it.includes)))
    }

    /// Returns false if the content is too large for the record.
    pub(super) async fn keep_content(
        &mut self,
        revision: &Revision,
        pass: PassContext<'_>,
    ) -> Result<bool, Fault> {
        let content = self.content(revision, pass).await?;
        self.record
            .add_content(content, revision.blob_digest(), self.context.args.max_kept_size)
            .await
    }

    /// The bytes to render. A read set that the record lacks is made again from the cache.
    pub(super) async fn content(
        &mut self,
        revision: &Revision,
        pass: PassContext<'_>,
    ) -> Result<Bytes, Fault> {
        let digest = revision.blob_digest();
        if let Some(content) = self.blob_at_hand(digest, pass).await? {
            return Ok(content);
        } else if digest == revision.digest {
            let (memory, outage) = (&pass.read_sets.memory, pass.source.outage.as_ref());
            loop {
                match read_blob(&self.context, digest, memory, pass.subscription, outage).await? {
                    BlobRead::Blob(blob) => return Ok(blob),
                    BlobRead::Declined(size) => memory.cover(digest, size).await,
                }
            }
        }
        let found = self.read_set_of(revision, pass).await?;
        if found.digest != digest {
            let message = format!("the cache no longer has the files of {}", revision.short());
            return Err(Fault::new(Reason::ContentUnavailable, message));
        }
        pass.read_sets.memory.keep(digest, found.blob.clone());
        Ok(found.blob)
    }

    /// Refuses a render that skipped a file whose objects may be in the cluster.
    pub(super) async fn refuse_lost_objects(
        &mut self,
        skipped: &[String],
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Result<(), Fault> {
        let in_cluster = [stored.applied(), stored.attempted()].into_iter().flatten();
        for earlier in in_cluster.filter(|_| !skipped.is_empty()).cloned().collect::<Vec<_>>() {
            let content = self.content(&earlier, pass).await?;
            let (skipped, limits) = (skipped.to_vec(), self.context.args.limits.limits());
            blocking(move || refuse_lost_objects(&skipped, &earlier, content, &limits)).await??;
        }
        Ok(())
    }

    pub(super) async fn read_set_of(
        &mut self,
        revision: &Revision,
        pass: PassContext<'_>,
    ) -> Result<ReadSet, Fault> {
        // Without the spec it is not known how includes are fetched, and a later spec may say.
        let spec = pass
            .component
            .spec
            .as_ref()
            .map_err(|it| Fault::new(Reason::ContentUnavailable, &it.message))?;
        let head = head_of(revision);
        let search = Search {
            spec,
            head: &head,
            inputs: &revision.inputs,
            blob: self.blob_at_hand(revision.digest, pass).await?,
            local: None,
            frozen: &revision.includes,
            subscription: pass.subscription,
            outage: pass.source.outage.as_ref(),
        };
        pass.read_sets.in_earlier(search).await
    }

    /// The blob with this digest, if this pass or the record has it.
    async fn blob_at_hand(
        &mut self,
        digest: Digest,
        pass: PassContext<'_>,
    ) -> Result<Option<Bytes>, Fault> {
        let memory = &pass.read_sets.memory;
        if let Some(content) = memory.read_set(digest) {
            return Ok(Some(content));
        }
        loop {
            let read = if let Some(local) = pass.source.local_content(digest) {
                Some(local.read(memory).await?)
            } else {
                let _turn = self.context.load_turn(&pass.component.namespace).await;
                let accepts = |size| size <= SMALL_BYTES || memory.try_cover(digest, size);
                self.record.content_if(digest, accepts).await?
            };
            match read {
                None => return Ok(None),
                Some(BlobRead::Blob(content)) => return Ok(Some(content)),
                Some(BlobRead::Declined(size)) => memory.cover(digest, size).await,
            }
        }
    }
}

/// The state of the source that `revision` was read from.
pub(super) fn head_of(revision: &Revision) -> Head {
    let mut head = Head::new(revision.digest);
    head.version.clone_from(&revision.version);
    head.commit.clone_from(&revision.commit);
    head.submodules.clone_from(&revision.submodules);
    head
}
