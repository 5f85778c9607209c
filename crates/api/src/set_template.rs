//! The template of a ComponentSet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::schema::any_mapping;

/// A Component with placeholders.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemberTemplate {
    /// The name, the labels and the annotations of each member.
    #[serde(default)]
    pub metadata: MemberMetadata,

    /// The `spec` of each member. Freshet checks it after replacing the placeholders.
    #[schemars(schema_with = "any_mapping")]
    pub spec: Map<String, Value>,
}

/// The metadata of a member.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemberMetadata {
    /// The name. Defaults to the set's name, a dash, and `{{name}}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// If set, it must be the set's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}
