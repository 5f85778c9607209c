//! The part of a spec that says when objects are healthy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the health of the objects is judged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthChecks {}
