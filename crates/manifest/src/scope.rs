//! Decides which objects are namespaced, as far as that is possible without a cluster.

use std::collections::HashSet;

use crate::read::refuse_duplicates;
use crate::{Error, Object, ObjectId};

/// What a CRD says about the kind that it defines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CrdSummary {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The resource's name in request paths.
    pub plural: String,
    /// False for a cluster-scoped kind.
    pub namespaced: bool,
    /// The served versions.
    pub versions: Vec<String>,
}

impl CrdSummary {
    /// `None` unless `object` is a CRD that names its group, kind and plural.
    pub fn of(object: &Object) -> Option<Self> {
        if !object.id().is_crd() {
            return None;
        }
        let spec = &object.body()["spec"];
        let served = spec["versions"].as_array()?.iter().filter(|v| v["served"] == true);
        Some(Self {
            group: spec["group"].as_str()?.into(),
            kind: spec["names"]["kind"].as_str()?.into(),
            plural: spec["names"]["plural"].as_str()?.into(),
            namespaced: spec["scope"] != "Cluster",
            versions: served.filter_map(|v| Some(v["name"].as_str()?.into())).collect(),
        })
    }
}

/// As [`assign_namespaces`], and then fails if two objects have the same identity.
pub fn assign_namespaces_checked(objects: &mut [Object], default: &str) -> Result<(), Error> {
    assign_namespaces(objects, default);
    refuse_duplicates(objects)
}

/// Puts objects that name no namespace into `default`, and removes the namespace of cluster-scoped
/// objects.
///
/// A kind that is neither built in nor defined in `objects` is assumed to be namespaced. The
/// applier corrects that with the cluster's discovery.
pub fn assign_namespaces(objects: &mut [Object], default: &str) {
    let defined: Vec<_> = objects.iter().filter_map(CrdSummary::of).collect();
    let cluster_scoped: HashSet<_> =
        defined.iter().filter(|d| !d.namespaced).map(|d| (&*d.group, &*d.kind)).collect();
    for object in objects {
        let id = object.id();
        if is_built_in_cluster_kind(id) || cluster_scoped.contains(&(&*id.group, &*id.kind)) {
            object.set_namespace(None);
        } else if id.namespace.is_none() {
            object.set_namespace(Some(default));
        }
    }
}

fn is_built_in_cluster_kind(id: &ObjectId) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("", "Namespace" | "Node" | "PersistentVolume")
            | (
                "admissionregistration.k8s.io"
                    | "apiextensions.k8s.io"
                    | "apiregistration.k8s.io"
                    | "flowcontrol.apiserver.k8s.io",
                _
            )
            | ("certificates.k8s.io", "CertificateSigningRequest" | "ClusterTrustBundle")
            | ("networking.k8s.io", "IngressClass" | "IPAddress" | "ServiceCIDR")
            | ("node.k8s.io", "RuntimeClass")
            | ("rbac.authorization.k8s.io", "ClusterRole" | "ClusterRoleBinding")
            | ("resource.k8s.io", "DeviceClass" | "ResourceSlice")
            | ("scheduling.k8s.io", "PriorityClass")
            | (
                "storage.k8s.io",
                "CSIDriver"
                    | "CSINode"
                    | "StorageClass"
                    | "VolumeAttachment"
                    | "VolumeAttributesClass"
            )
    )
}
