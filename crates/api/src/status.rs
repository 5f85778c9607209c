//! A Component's status, and the types of its conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CandidateStatus;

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

/// What the reconciler last found. The status is written only when it changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComponentStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The Component's state in one line, as `kubectl get components` shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,

    /// The last revision for which Freshet wrote every object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_revision: Option<RevisionStatus>,

    /// The newest revision that was fetched from the source, even if the revision cannot be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_revision: Option<RevisionStatus>,

    /// The revision that waits, and what applying it would change. Present only while an
    /// approval, a promotion, a window, a pin or a rollback holds the revision back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_revision: Option<PendingRevision>,

    /// The content that Freshet has stored because it may be promoted to this Component, oldest first.
    /// Present only with `revision.follow`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<CandidateStatus>,

    /// The revision that a rollback replaced. Freshet does not apply this revision again until the
    /// source or the spec changes, or until you approve the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected_revision: Option<RevisionStatus>,

    /// The last value of the freshet.dev/rollback-to annotation that Freshet handled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_rollback: Option<String>,

    /// Why the rollback in `lastHandledRollback` was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_error: Option<String>,

    /// The progress of an apply that has taken more than 2 seconds, updated every second. If more
    /// than 8 such applies run at once, they take turns to report, so this field and the reason
    /// Applying appear later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<WriteProgress>,

    /// The objects that the freshet.dev/pause-until annotation pauses. Lists at most 200 objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<PausedObject>,

    /// The namespace of the Component's record: the Secrets in which Freshet stores what it
    /// applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record_namespace: Option<String>,

    /// Names the Component's record, as the freshet.dev/record annotation does. The record stays the
    /// same if someone removes or changes that annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,

    /// Present only while the Component waits for its record to be restored, or for an approval to
    /// go on without the record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_record: Option<LostRecord>,

    /// The last value of the freshet.dev/refresh annotation for which Freshet fetched the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_refresh: Option<String>,

    /// The number of objects in the desired revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<i64>,

    /// The objects that Freshet could not write, each with a reason. Lists at most 200 objects. The
    /// reconciler's log has all failures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<ObjectFailure>,

    /// The files under `path` that Freshet skipped, because they have neither `apiVersion` nor
    /// `kind`. Lists at most 200 files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_files: Vec<String>,

    /// Deletions that wait for approval. Approve them with `freshet approve --prune`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_prune: Option<HeldPrune>,

    /// The last ten revisions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,

    /// The conditions Fetched, Applied, Healthy, Drifted, Pruned and Ready. The conditions
    /// Supported, Patched and UpToDate are present only while they are False.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// The wait for a record that is lost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LostRecord {
    /// The value that the freshet.dev/approve annotation had when the wait began. Only another value
    /// ends the wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_approval: Option<String>,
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
#[serde(rename_all = "camelCase")]
pub struct PendingRevision {
    /// The SHA-256 digest of the whole source.
    pub digest: String,
    /// The SHA-256 digest of the files that the Component reads from the source, and of its
    /// includes. A change to any other file of the source leaves this digest as it is. Absent if
    /// the source is one file, because the two digests are then the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,
    /// The commit that has this content. Present only for a Git source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// The version that the source gives for this content, such as a release tag. Absent if the
    /// source gives no version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The remote content that the revision has besides the source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<IncludeStatus>,
    /// When the next window opens. Present only while the revision waits for that window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_until: Option<Time>,
    /// The number of objects that the revision would create.
    pub created: usize,
    /// The number of objects that the revision would change.
    pub configured: usize,
    /// The number of applied objects that the revision no longer has.
    pub deleted: usize,
    /// The number of Helm hooks that the revision would run.
    #[serde(default)]
    pub hooks: usize,
    /// The first 20 objects that the revision would affect. Each has a prefix: `+` created, `~`
    /// changed, `-` removed, `!` hook.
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
    /// The number of objects that are already up to date.
    pub written: usize,
    /// The number of objects in the revision.
    pub total: usize,
}

/// An object that Freshet does not write to for now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PausedObject {
    /// The kind, namespace and name of the paused object.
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
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionStatus {
    /// The SHA-256 digest of the whole source.
    pub digest: String,

    /// The SHA-256 digest of the files that the Component reads from the source, and of its
    /// includes. A change to any other file of the source leaves this digest as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,

    /// The commit that has this content. Present only for a Git source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,

    /// The remote content that the revision has besides the source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<IncludeStatus>,

    /// The version that the source gives for this content, such as a release tag. Absent if the
    /// source gives no version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,

    /// The ETag that this content had when Freshet first fetched it. For a Git source, this is the
    /// commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

/// A Git commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// The full id of the commit.
    pub id: String,
    /// The first line of the commit's message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The name of the commit's author.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub author: String,
}

impl Commit {
    /// The first 12 digits of the id.
    pub fn short_id(&self) -> &str {
        self.id.get(..12).unwrap_or(&self.id)
    }
}

/// A remote base or file, a chart or a submodule that is part of a revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IncludeStatus {
    /// Where the include comes from, without any query that may hold a credential.
    pub url: String,
    /// The SHA-256 digest of the whole include.
    pub digest: String,
}

/// An object that could not be written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectFailure {
    /// The object's apiVersion.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Absent for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
    /// Why the write failed, as a stable name such as Forbidden or Invalid.
    pub reason: String,
    /// The details of the failure.
    pub message: String,
}

/// One revision that Freshet began to apply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// The number of the revision, counted from 1. Commands accept this number in place of a
    /// digest. Two revisions can have the same digest, but not the same number.
    #[serde(default)]
    pub revision: i64,
    /// The SHA-256 digest of the whole source. In the newest entry, this digest follows the source
    /// for as long as `contentDigest` stays the same.
    pub digest: String,
    /// The SHA-256 digest of the files that the Component reads from the source, and of its
    /// includes. A change to any other file of the source leaves this digest as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,
    /// The commit that began the revision. Present only for a Git source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// The version that the source gives for this content, such as a release tag. Absent if the
    /// source gives no version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When Freshet began to apply the revision.
    pub time: Time,
    /// Why the revision was applied: `Installed`, `SourceChanged`, `SpecChanged`, `ClusterChanged`,
    /// `LookupChanged` or `Rollback`.
    pub cause: String,
    /// The result: `Applying`, `Applied`, `Failed`, `RolledBack` or `Superseded`. `Superseded`
    /// means that a later revision began before this revision was fully written.
    pub outcome: String,
    /// True if all objects of the revision have been healthy at the same time.
    #[serde(default)]
    pub healthy: bool,
    /// For how many seconds the revision had been healthy without a break when the next revision began.
    /// Absent if it was not healthy then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_seconds: Option<i64>,
    /// The number of objects that the revision created.
    pub created: i64,
    /// The number of objects that the revision changed.
    pub configured: i64,
    /// The number of objects that the revision deleted.
    pub deleted: i64,
    /// The id of the trace in which Freshet began to apply the revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
}

impl HistoryEntry {
    /// Whether `name` is this entry's number, one of its two digests, or a prefix of one.
    pub fn matches_name(&self, name: &str) -> bool {
        let mut digests = [&self.digest].into_iter().chain(&self.content_digest);
        name == self.revision.to_string() || digests.any(|digest| is_digest_prefix(name, digest))
    }
}

/// Whether `name` is a prefix of `digest` with at least six hex digits. `sha256:` is optional in
/// both.
pub fn is_digest_prefix(name: &str, digest: &str) -> bool {
    let [name, hex] = [name, digest].map(|text| text.trim_start_matches("sha256:"));
    name.len() >= 6 && hex.starts_with(name)
}
