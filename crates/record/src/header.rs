//! The JSON of the state: the fields of the header, and the `revisions` item.
//!
//! A new field needs a default that means "as before", and is left out while it has that default. Any
//! other change needs a new [format](crate::format), with a migration from the earlier ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use freshet_lifecycle::{
    BoundApproval, HandledTokens, History, HookRun, LaterHooks, Loss, Promotion, PublishedVersion,
    ReleaseNumbers, Rollback, Stored,
};
use freshet_proto::Digest;
use freshet_render::{GeneratedValues, Revision};
use serde::{Deserialize, Serialize};

/// `record.json`: all of [`Stored`] but the revisions of the history.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    cluster: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    applied: Option<Revision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    attempt: Option<Revision>,
    objects: usize,
    #[serde(default)]
    history: History,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rollback: Option<Rollback>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    handled_rollback: Option<(String, Option<String>)>,
    #[serde(default, skip_serializing_if = "HandledTokens::is_empty")]
    spent_rollbacks: HandledTokens,
    #[serde(default, skip_serializing_if = "HandledTokens::is_empty")]
    spent_approvals: HandledTokens,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    republication: Option<PublishedVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bound_approval: Option<BoundApproval>,
    #[serde(default)]
    upgraded: bool,
    /// The pre-hooks, and the post-hooks.
    #[serde(default)]
    hooks: [Option<HookRun>; 2],
    #[serde(default, skip_serializing_if = "LaterHooks::is_empty")]
    later_hooks: LaterHooks,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    ignores_argo_annotations: bool,
    #[serde(default, skip_serializing_if = "GeneratedValues::is_empty")]
    drawn: GeneratedValues,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    staged: Option<(Digest, GeneratedValues)>,
    #[serde(default, skip_serializing_if = "ReleaseNumbers::is_empty")]
    release_numbers: ReleaseNumbers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    loss: Option<Loss>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    from_backup: bool,
}

/// The `revisions` item. Each revision has its inputs, which would make the header too large.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Revisions {
    past: BTreeMap<i64, Revision>,
    pending: Option<Revision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    promotion: Option<Promotion>,
}

fn copy(revision: &Arc<Revision>) -> Revision {
    Revision::clone(revision)
}

impl Header {
    pub fn of(stored: &Stored) -> Self {
        Self {
            cluster: stored.cluster.clone(),
            applied: stored.applied().map(copy),
            attempt: stored.attempted().map(copy),
            objects: stored.objects,
            history: stored.history.clone(),
            rollback: stored.rollback.clone(),
            handled_rollback: stored.last_rollback_request.clone(),
            spent_rollbacks: stored.handled_rollbacks.clone(),
            spent_approvals: stored.handled_approvals.clone(),
            republication: stored.published.clone(),
            bound_approval: stored.bound_approval.clone(),
            upgraded: stored.began_as_upgrade,
            hooks: [stored.pre_hooks.clone(), stored.post_hooks().cloned()],
            later_hooks: stored.later_hooks.clone(),
            ignores_argo_annotations: stored.ignores_argo_annotations,
            drawn: stored.generated_values.clone(),
            staged: stored.staged_values.clone(),
            release_numbers: stored.release_numbers.clone(),
            loss: stored.loss,
            from_backup: stored.is_from_backup,
        }
    }

    pub fn into_stored(self, revisions: Revisions) -> Stored {
        let [pre_hooks, post_hooks] = self.hooks;
        let mut stored = Stored::default();
        stored.cluster = self.cluster;
        stored.objects = self.objects;
        stored.history = self.history;
        stored.rollback = self.rollback;
        stored.last_rollback_request = self.handled_rollback;
        stored.handled_rollbacks = self.spent_rollbacks;
        stored.handled_approvals = self.spent_approvals;
        stored.published = self.republication;
        stored.bound_approval = self.bound_approval;
        stored.began_as_upgrade = self.upgraded;
        stored.pre_hooks = pre_hooks;
        stored.later_hooks = self.later_hooks;
        stored.ignores_argo_annotations = self.ignores_argo_annotations;
        stored.generated_values = self.drawn;
        stored.staged_values = self.staged;
        stored.release_numbers = self.release_numbers;
        stored.loss = self.loss;
        stored.is_from_backup = self.from_backup;
        stored.revisions = revisions.past.into_iter().map(|(n, it)| (n, it.into())).collect();
        stored.pending = revisions.pending.map(Arc::new);
        stored.promotion = revisions.promotion;
        stored.restore_current(self.applied.map(Arc::new), self.attempt.map(Arc::new), post_hooks);
        stored
    }
}

impl Revisions {
    pub fn of(stored: &Stored) -> Self {
        Self {
            past: stored.revisions.iter().map(|(number, it)| (*number, copy(it))).collect(),
            pending: stored.pending.as_ref().map(copy),
            promotion: stored.promotion.clone(),
        }
    }

    pub fn without_pending(self) -> Self {
        Self { pending: None, ..self }
    }

    /// Whether two states have the same item.
    pub fn are_same(a: &Stored, b: &Stored) -> bool {
        let contents =
            |stored: &Stored| stored.all_revisions().map(|it| it.content).collect::<Vec<_>>();
        (&a.revisions, &a.pending, &a.promotion) == (&b.revisions, &b.pending, &b.promotion)
            && contents(a) == contents(b)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn revision(content: &str) -> Value {
        let inputs = json!({"targetNamespace": "shop", "name": "app"});
        json!({"sourceId": "http-0", "digest": Digest::of(content), "inputs": inputs})
    }

    /// A header with every field of format 1, as 8c61ded wrote it.
    fn full_header() -> Value {
        let (one, two) = (Digest::of("one"), Digest::of("two"));
        let attempt: Revision = serde_json::from_value(revision("two")).unwrap();
        let values = json!({"values": {"Secret login /data/password": "c2VjcmV0"}});
        let values: GeneratedValues = serde_json::from_value(values).unwrap();
        assert!(!values.is_empty());
        json!({
            "cluster": "uid",
            "applied": revision("one"),
            "attempt": revision("two"),
            "objects": 3,
            "history": [{
                "revision": 2, "digest": two, "time": "2026-01-01T00:00:00Z", "cause": "Rollback",
                "outcome": "Applying", "healthy": false, "created": 1, "configured": 2, "deleted": 0,
            }],
            "rollback": {"to": 1, "rejected": {"digest": two}, "offered": two, "spec": one, "inputs": two},
            "handledRollback": ["previous", "a refusal"],
            "spentRollbacks": [one],
            "spentApprovals": [two],
            "republication": {"sourceId": "http-0", "version": "v1", "digest": two},
            "upgraded": true,
            "hooks": [
                {"revision": one, "id": "a", "done": 1, "has_started": true, "failure": null},
                {"revision": attempt.key(), "id": "b", "done": 0, "has_started": false, "failure": "why"},
            ],
            "drawn": values,
            "staged": [one, values],
        })
    }

    fn reopened(header: &Value, revisions: &Value) -> (Value, Value) {
        let header: Header = serde_json::from_value(header.clone()).unwrap();
        let stored = header.into_stored(serde_json::from_value(revisions.clone()).unwrap());
        (json!(Header::of(&stored)), json!(Revisions::of(&stored)))
    }

    #[test]
    fn every_field_of_format_1_is_written_back_as_it_was_read() {
        let revisions = json!({"past": {"1": revision("one")}, "pending": revision("three")});
        assert_eq!(reopened(&full_header(), &revisions), (full_header(), revisions));
    }

    #[test]
    fn the_candidates_for_promotion_are_written_back_as_they_were_read() {
        let candidate =
            json!({"number": 4, "began": 9, "revision": revision("four"), "earned": 60});
        let promotion = json!({"leader": "uid", "floor": 3, "candidates": [candidate]});
        let revisions = json!({"past": {}, "pending": null, "promotion": promotion});
        assert_eq!(reopened(&full_header(), &revisions).1, revisions);
    }

    #[test]
    fn a_header_with_nothing_applied_gains_no_field() {
        let header = json!({
            "cluster": "", "objects": 0, "history": [], "upgraded": false,
            "hooks": [null, null],
        });
        assert_eq!(reopened(&header, &json!({})).0, header);
    }
}
