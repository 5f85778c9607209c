//! The status of a ComponentSet.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HeldPrune, MemberTemplate};

/// How far the rollout has come. The status is written only when it changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSetStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The set's state in one line, as `kubectl get componentsets` shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,

    /// The number of entries.
    #[serde(default)]
    pub members: usize,

    /// The waves, in order. Each member has the number of its wave in the label freshet.dev/set-wave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveStatus>,

    /// The members whose entries are gone, and that were not deleted. Lists at most 200.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_over: Vec<String>,

    /// Deletions of members that wait for approval. Approve them with `freshet approve --prune`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_prune: Option<HeldPrune>,

    /// The templates that the waves last had. A member that joins a wave is made from that wave's
    /// template.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub templates: Vec<WaveTemplate>,

    /// The conditions Ready and Pruned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// One wave.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaveStatus {
    /// `Waiting` for an earlier wave, `Progressing`, `Failed`, `Verifying` while `healthyFor` passes,
    /// or `Done`.
    pub state: String,
    /// The number of members.
    pub members: usize,
    /// The number of members that have the newest template and content.
    pub updated: usize,
    /// The number of members that are Ready, on any revision.
    pub ready: usize,
    /// What the wave waits for, or why it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When `healthyFor` will have passed. Present only while the state is `Verifying`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// A template that some members have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaveTemplate {
    /// Identifies the template. The annotation freshet.dev/template of those members begins with it.
    pub id: String,
    /// The template.
    pub template: MemberTemplate,
}

impl ComponentSetStatus {
    /// The condition whose type is `name`.
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == name)
    }
}
