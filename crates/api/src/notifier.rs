//! The Notifier resource.

use kube::{CustomResource, KubeSchema};
use serde::{Deserialize, Serialize};

/// Which changes to tell of, and whom.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(group = "freshet.dev", version = "v1alpha1", kind = "Notifier", namespaced)]
#[serde(rename_all = "camelCase")]
pub struct NotifierSpec {
    /// The Components to tell of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<crate::LabelSelector>,
}
