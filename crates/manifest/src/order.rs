//! The order in which objects are applied. They are deleted in the reverse order.

use crate::{Object, ObjectId};

/// When an object is applied. One stage ends before the next begins. Within a stage, the order is
/// not defined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Namespaces and CRDs: the server refuses other objects without them.
    Definitions,
    /// Objects that others refer to. A pod needs its account and configuration, a quota limits only
    /// objects created after it, and only an administrator may bind a role that does not exist yet.
    Foundations,
    /// Everything else.
    Main,
    /// Admission webhooks and policies. Applied earlier, a webhook would refuse the other objects
    /// until its own server was running.
    Admission,
}

impl Stage {
    /// The stage in which `object` is applied.
    pub fn of(object: &Object) -> Self {
        // The token controller deletes a token Secret whose account does not exist yet.
        let is_token = object.id().is("", "Secret")
            && object.body()["type"] == "kubernetes.io/service-account-token";
        if is_token { Self::Main } else { Self::of_kind(object.id()) }
    }

    /// The stage by kind alone, for when the object's body is not known.
    pub fn of_kind(id: &ObjectId) -> Self {
        match (id.group.as_str(), id.kind.as_str()) {
            ("", "Namespace") | ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                Self::Definitions
            }
            ("", "ServiceAccount" | "Secret" | "ConfigMap" | "ResourceQuota" | "LimitRange")
            | ("rbac.authorization.k8s.io", "Role" | "ClusterRole")
            | ("scheduling.k8s.io", "PriorityClass")
            | ("storage.k8s.io", "StorageClass")
            | ("node.k8s.io", "RuntimeClass")
            | ("networking.k8s.io", "IngressClass") => Self::Foundations,
            ("admissionregistration.k8s.io", _) => Self::Admission,
            _ => Self::Main,
        }
    }
}
