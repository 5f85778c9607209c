//! The steps that get the bytes which another Component has applied, for one that follows it.
//!
//! A digest alone must not open content. So the follower gets only what its own source has had, and an
//! include only if it is in the leader's namespace or can fetch that include itself.

use std::sync::Arc;

use freshet_lifecycle::{CandidateRequest, Head, HeadContent, Outcome};
use freshet_proto::SourceId;
use freshet_reason::{Fault, Reason};
use freshet_record::RecordReader;
use freshet_render::{Revision, RevisionContent};

use super::content::head_of;
use super::{Executor, PassContext};

impl Executor {
    pub(super) async fn keep_candidate(
        &mut self,
        revision: Arc<Revision>,
        pass: PassContext<'_>,
    ) -> Outcome {
        let result = if self.record.has_content(revision.blob_digest()) {
            Ok(())
        } else {
            self.keep_content(&revision, pass).await.map(drop)
        };
        Outcome::CandidateKept(revision, result)
    }

    pub(super) async fn locate_candidate(
        &mut self,
        request: CandidateRequest,
        pass: PassContext<'_>,
    ) -> Outcome {
        let answer = self.find_candidate(&request, pass).await;
        Outcome::CandidateLocated(request, answer)
    }

    async fn find_candidate(
        &mut self,
        CandidateRequest { leader, number, revision: own, own_includes, .. }: &CandidateRequest,
        pass: PassContext<'_>,
    ) -> Result<Option<Head>, Fault> {
        let context = self.context.clone();
        let turn = context.load_turn(&pass.component.namespace).await;
        let mut record =
            RecordReader::open(&context.cluster, &context.args.namespace, leader.clone()).await?;
        drop(turn);
        let theirs = record.past(*number).cloned();
        let theirs = theirs.ok_or_else(|| unavailable("its record does not have that revision"))?;
        let is_near = leader.name.split('/').next() == Some(&pass.component.namespace);
        let has_same_source = theirs.source_id == own.source_id;
        let mut head = head_of(&theirs);

        // The same files need neither the origin nor the cache.
        if has_same_source
            && (is_near || theirs.includes.is_empty())
            && theirs.inputs.read_set_key() == own.inputs.read_set_key()
            && let RevisionContent::ReadSet(digest) = theirs.content
            && let Some(content) = record.content(digest).await?
        {
            self.record.add_content(content, digest, context.args.max_kept_size).await?;
            head.content = Some(HeadContent::new(digest, theirs.includes));
            return Ok(Some(head));
        }

        // The status may show a later state of the source, with the same content for the leader.
        let had = match pass.subscription {
            Some(subscription) => self.heads_of(subscription.id(), pass).await?,
            None => Vec::new(),
        };
        let with_digest = |digest| had.iter().find(|head| head.digest == digest).cloned();
        let found = with_digest(own.digest).or_else(|| with_digest(theirs.digest));
        let Some(mut head) = found.or(has_same_source.then_some(head)) else {
            // The leader may have seen the origin first.
            pass.subscription.map(crate::feed::Subscription::refresh);
            return Ok(None);
        };
        let mut wanted = Revision::clone(own);
        wanted.digest = head.digest;
        wanted.version.clone_from(&head.version);
        wanted.commit.clone_from(&head.commit);
        wanted.submodules.clone_from(&head.submodules);
        wanted.includes.clone_from(&theirs.includes);
        wanted.includes.retain(|it| is_near || own_includes.contains(&it.key));
        let found = self.read_set_of(&wanted, pass).await?;
        let has_moved = |own: &&freshet_render::IncludedSource| {
            theirs.includes.iter().any(|it| it.key == own.key && it.digest != own.digest)
        };
        if let Some(include) = found.includes.iter().find(has_moved) {
            return Err(unavailable(&format!("{} has changed since", include.url)));
        }
        pass.read_sets.memory.keep(found.digest, found.blob);
        head.content = Some(HeadContent::new(found.digest, found.includes));
        Ok(Some(head))
    }

    async fn heads_of(&self, source: &SourceId, pass: PassContext<'_>) -> Result<Vec<Head>, Fault> {
        if let Some(outage) = &pass.source.outage {
            return Err(unavailable(&outage.message));
        }
        self.recent_heads(source).await.map_err(|why| unavailable(&why))
    }
}

fn unavailable(why: &str) -> Fault {
    Fault::new(Reason::ContentUnavailable, format!("cannot get those bytes: {why}"))
}
