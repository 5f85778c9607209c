use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The condition that says whether the source gave a usable revision when it was last asked.
pub const FETCHED: &str = "Fetched";
/// The condition that says whether every object of the wanted revision is written.
pub const APPLIED: &str = "Applied";
/// The condition that says whether every object has become what its spec asks.
pub const HEALTHY: &str = "Healthy";
/// The condition that says whether any drift is left unrepaired.
pub const DRIFTED: &str = "Drifted";
/// The condition that says whether nothing waits to be deleted.
pub const PRUNED: &str = "Pruned";
/// The condition that is there, and false, while a source uses something that it does not get.
pub const SUPPORTED: &str = "Supported";
/// The condition that is there, and false, while a patch or an override matches nothing.
pub const PATCHED: &str = "Patched";
/// The condition that is there, and false, while what the source has is held back.
pub const UP_TO_DATE: &str = "UpToDate";
/// The condition that is `Applied` and `Healthy`.
pub const READY: &str = "Ready";

/// What the reconciler last found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComponentStatus {
    /// The generation of the spec that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// One line on the Component's state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,

    /// The last revision of which every object was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied_revision: Option<RevisionStatus>,

    /// The newest revision that the source gave, usable or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_revision: Option<RevisionStatus>,

    /// The available revision while an approval, a pin or a rollback holds it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_revision: Option<PendingRevision>,

    /// The one that was rolled back from. It is not applied again until the source or the spec changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected_revision: Option<RevisionStatus>,

    /// The last value of the freshet.dev/rollback-to annotation that was acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_rollback: Option<String>,

    /// Why that could not be done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_error: Option<String>,

    /// How far a slow apply has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<WriteProgress>,

    /// The objects that are left alone for now: the first 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paused: Vec<PausedObject>,

    /// Where the Component's record is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record_namespace: Option<String>,

    /// The last value of the freshet.dev/refresh annotation that was answered by a fetch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_refresh: Option<String>,

    /// How many objects the wanted revision has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objects: Option<i64>,

    /// The objects that could not be written: the first 200, of which the log has all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<ObjectFailure>,

    /// Deletions that wait for the freshet.dev/approve-prune annotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_prune: Option<HeldPrune>,

    /// The last ten revisions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,

    /// Fetched, Applied, Healthy, Drifted, Pruned and Ready, and while they are false Supported, Patched and
    /// UpToDate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldPrune {
    /// Names exactly these objects.
    pub id: String,
    pub objects: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingRevision {
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// How many objects it would create.
    pub created: usize,
    /// How many it would change.
    pub configured: usize,
    /// How many would leave the source.
    pub deleted: usize,
    /// How many hooks of a chart it would run.
    #[serde(default)]
    pub hooks: usize,
    /// The first 20 of all those, each after +, ~, - or, for a hook, !.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<String>,
}

impl PendingRevision {
    /// In words that follow "it would".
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WriteProgress {
    pub digest: String,
    pub written: usize,
    pub total: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PausedObject {
    pub object: String,
    pub until: Time,
}

impl ComponentStatus {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RevisionStatus {
    /// The SHA-256 of the source's content.
    pub digest: String,

    /// The origin's name for it, where it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,

    /// The ETag that it first came with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectFailure {
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// A stable category, such as Forbidden or Invalid.
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// Counts from 1, and tells apart revisions with one digest.
    #[serde(default)]
    pub revision: i64,
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When its apply began.
    pub time: Time,
    /// Installed, SourceChanged, SpecChanged or Rollback.
    pub cause: String,
    /// Applying, Applied, Failed, RolledBack, or Superseded by a later one before it was whole.
    pub outcome: String,
    /// Whether all of its objects have been healthy.
    #[serde(default)]
    pub healthy: bool,
    /// How many objects it created.
    pub created: i64,
    /// How many it changed.
    pub configured: i64,
    /// How many it deleted.
    pub deleted: i64,
    /// The trace in which its apply began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace_id: Option<String>,
}

impl HistoryEntry {
    /// By its number, or by its digest or the start of that.
    pub fn matches_name(&self, name: &str) -> bool {
        name == self.revision.to_string() || is_digest_prefix(name, &self.digest)
    }
}

/// Whether `name` is at least six hex digits from the start of `digest`, with `sha256:` or without.
pub fn is_digest_prefix(name: &str, digest: &str) -> bool {
    let [name, hex] = [name, digest].map(|text| text.trim_start_matches("sha256:"));
    name.len() >= 6 && hex.starts_with(name)
}
