//! A Component's status, and the types of its conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Condition type: the last fetch of the source gave a usable revision.
pub const FETCHED: &str = "Fetched";
/// Condition type: every object of the desired revision is written.
pub const APPLIED: &str = "Applied";
/// Condition type: every object has reached the state that its spec asks for.
pub const HEALTHY: &str = "Healthy";
/// Condition type: some drift is not repaired.
pub const DRIFTED: &str = "Drifted";
/// Condition type: no object is waiting to be deleted.
pub const PRUNED: &str = "Pruned";
/// Condition type: present, and false, only while the source uses a feature that Freshet does not
/// support.
pub const SUPPORTED: &str = "Supported";
/// Condition type: present, and false, only while a patch or an override matches no object.
pub const PATCHED: &str = "Patched";
/// Condition type: present, and false, only while the source's newest revision is held back.
pub const UP_TO_DATE: &str = "UpToDate";
/// Condition type: both `Applied` and `Healthy` are true.
pub const READY: &str = "Ready";

/// What the reconciler last found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComponentStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The Component's state, in one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,

    /// The last revision whose objects were all written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_revision: Option<RevisionStatus>,

    /// The newest revision that the source gave, usable or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_revision: Option<RevisionStatus>,

    /// The available revision while an approval, a pin or a rollback holds it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_revision: Option<PendingRevision>,

    /// The revision that was rolled back. It is not applied again until the source or the spec
    /// changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected_revision: Option<RevisionStatus>,

    /// The last value of the freshet.dev/rollback-to annotation that was acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_rollback: Option<String>,

    /// Why that rollback could not be done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_error: Option<String>,

    /// The progress of an apply that is taking long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<WriteProgress>,

    /// The first 200 objects that are paused by the freshet.dev/pause-until annotation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<PausedObject>,

    /// The namespace of the Secrets that hold the Component's record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record_namespace: Option<String>,

    /// The last value of the freshet.dev/refresh annotation for which the source was fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_refresh: Option<String>,

    /// The number of objects in the desired revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<i64>,

    /// The first 200 objects that could not be written. The reconciler's log has all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<ObjectFailure>,

    /// Deletions that wait for the freshet.dev/approve-prune annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_prune: Option<HeldPrune>,

    /// The last ten revisions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,

    /// Fetched, Applied, Healthy, Drifted, Pruned and Ready. Supported, Patched and UpToDate are
    /// present only while they are false.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// Deletions that wait for approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldPrune {
    /// Identifies exactly these deletions. To approve them, set the freshet.dev/approve-prune
    /// annotation to this value.
    pub id: String,
    /// The number of objects that would be deleted.
    pub objects: i64,
}

/// A revision that is held back, and what applying it would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingRevision {
    /// The SHA-256 of the source's content.
    pub digest: String,
    /// The origin's name for the revision, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The number of objects that it would create.
    pub created: usize,
    /// The number of objects that it would change.
    pub configured: usize,
    /// The number of objects that would leave the source.
    pub deleted: usize,
    /// The number of chart hooks that it would run.
    #[serde(default)]
    pub hooks: usize,
    /// The first 20 of those objects. Each has a prefix: + created, ~ changed, - removed, ! hook.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
}

impl PendingRevision {
    /// The changes, in words that follow "it would": `create 1, change 2 and remove 0`.
    pub fn describe_changes(&self) -> String {
        let Self { created, configured, deleted, hooks, .. } = self;
        let objects = format!("create {created}, change {configured} and remove {deleted}");
        match hooks {
            0 => objects,
            1 => format!("{objects}, and run 1 hook"),
            _ => format!("{objects}, and run {hooks} hooks"),
        }
    }
}

/// The progress of an apply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WriteProgress {
    /// The digest of the revision that is being applied.
    pub digest: String,
    /// The number of objects that are up to date.
    pub written: usize,
    /// The number of objects in the revision.
    pub total: usize,
}

/// An object that Freshet does not write to for now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PausedObject {
    /// The object's kind, namespace and name.
    pub object: String,
    /// When the pause ends.
    pub until: Time,
}

impl ComponentStatus {
    /// The condition whose type is `name`.
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }
}

/// One revision of the source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RevisionStatus {
    /// The SHA-256 of the source's content.
    pub digest: String,

    /// The origin's name for the revision, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,

    /// The ETag with which this content was first fetched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

/// An object that could not be written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectFailure {
    /// The object's apiVersion.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
    /// A stable category, such as Forbidden or Invalid.
    pub reason: String,
    /// The details of the failure.
    pub message: String,
}

/// One revision that Freshet began to apply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// The entry's number, counted from 1. It tells apart revisions that have the same digest.
    #[serde(default)]
    pub revision: i64,
    /// The SHA-256 of the source's content.
    pub digest: String,
    /// The origin's name for the revision, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When the apply began.
    pub time: Time,
    /// Why the revision was applied: Installed, SourceChanged, SpecChanged or Rollback.
    pub cause: String,
    /// Applying, Applied, Failed, RolledBack or Superseded. Superseded means that a later revision
    /// began before this one was fully written.
    pub outcome: String,
    /// Whether all of the revision's objects were healthy at some time.
    #[serde(default)]
    pub healthy: bool,
    /// The number of objects that the revision created.
    pub created: i64,
    /// The number of objects that the revision changed.
    pub configured: i64,
    /// The number of objects that the revision deleted.
    pub deleted: i64,
    /// The id of the trace in which the apply began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
}

impl HistoryEntry {
    /// Whether `name` is this entry's number, its digest, or a prefix of its digest.
    pub fn matches_name(&self, name: &str) -> bool {
        name == self.revision.to_string() || is_digest_prefix(name, &self.digest)
    }
}

/// Whether `name` is a prefix of `digest` with at least six hex digits. `sha256:` is optional in
/// both.
pub fn is_digest_prefix(name: &str, digest: &str) -> bool {
    let [name, hex] = [name, digest].map(|text| text.trim_start_matches("sha256:"));
    name.len() >= 6 && hex.starts_with(name)
}
