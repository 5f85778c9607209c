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

    /// Fetched, Applied, Healthy, Drifted, Pruned and Ready, and while they are false Supported and Patched.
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
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When its apply began.
    pub time: Time,
    /// Installed, SourceChanged or SpecChanged.
    pub cause: String,
    /// Applying, Applied, Failed, or Superseded by a later one before it was whole.
    pub outcome: String,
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
