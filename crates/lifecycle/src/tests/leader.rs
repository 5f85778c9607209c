//! The Component that the simulated one follows. It is a world of its own, with the same source.

use std::sync::Arc;

use freshet_api::PROMOTED_ANNOTATION;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use serde_json::json;

use super::action::{Action, Part};
use super::content;
use super::world::World;
use crate::{CandidateRequest, Leader, Outcome};

impl World {
    /// Gives the leader what happens to the source.
    pub fn share_with_leader(&mut self, action: Action) {
        if matches!(action, Action::Publish(_)) && self.leader.is_some() {
            self.in_leader(action);
        }
    }

    pub fn in_leader(&mut self, action: Action) {
        let mut leader = self.leader.take().unwrap_or_else(|| {
            let mut leader = Self::new();
            leader.component["metadata"]["name"] = "staging".into();
            leader.component["metadata"]["uid"] = "2".into();
            (leader.start, leader.elapsed) = (self.start, self.elapsed);
            leader.published.clone_from(&self.published);
            leader.reconcile();
            leader.into()
        });
        leader.wait(self.elapsed.saturating_sub(leader.elapsed));
        leader.act(action);
        leader.note_health();
        self.promises.leader = leader.health_log.clone();
        self.elapsed = self.elapsed.max(leader.elapsed);
        self.leader = Some(leader);
    }

    pub fn observe_leader(&mut self) -> Option<Result<Leader, Fault>> {
        self.observed().following(self.process.state.stored())?;
        self.in_leader(Action::Wait(0));
        let leader = Arc::new(self.leader.as_ref()?.observed());
        Some(if self.down.contains(&Part::Leader) {
            Err(Fault::new(Reason::Forbidden, "it may not be read"))
        } else {
            Ok(Leader::new(leader, !self.down.contains(&Part::LeaderCheck)))
        })
    }

    pub fn locate_candidate(&self, request: CandidateRequest) -> Outcome {
        let record = self.leader.as_ref().and_then(|it| it.record.as_ref()).unwrap();
        let theirs = &record.stored.revisions[&request.number];
        let found = self.published.iter().rfind(|(source, it)| {
            source.as_str() == request.revision.source_id
                && Digest::of(content::read(it)) == theirs.content_digest()
        });
        let answer = if self.down.contains(&Part::Cache) {
            Err(Fault::new(Reason::ContentUnavailable, "the cache is down"))
        } else {
            Ok(found.map(|(_, it)| content::head(it)))
        };
        Outcome::CandidateLocated(request, answer)
    }

    pub fn keep_candidate(&mut self, revision: Arc<freshet_render::Revision>) -> Outcome {
        let result = self.keep_content(revision.blob_digest());
        Outcome::CandidateKept(revision, result)
    }

    /// Promotes `content` as a ComponentSet does. With `None`, the Component leaves the set.
    pub fn promote(&mut self, content: Option<&str>) {
        let digest = content.map(|it| Digest::of(content::read(it)).to_string());
        let mut annotations = self.observed_annotations();
        annotations.remove(PROMOTED_ANNOTATION);
        annotations.extend(digest.map(|it| (PROMOTED_ANNOTATION.into(), json!(it))));
        self.metadata()["annotations"] = annotations.into();
    }

    fn observed_annotations(&self) -> serde_json::Map<String, serde_json::Value> {
        self.component["metadata"]["annotations"].as_object().cloned().unwrap_or_default()
    }
}
