//! Where the built-in kinds have their replica count and their pod. No I/O.

use freshet_manifest::ObjectId;
use serde_json::Value;

use crate::field_path::FieldPath;

/// The two names of a pod's account. The server copies each to the other, and prefers the first.
pub const ACCOUNT_FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];

/// Whether Kubernetes itself defines the kind's API group.
pub fn is_built_in(id: &ObjectId) -> bool {
    freshet_health::is_builtin(&id.group)
}

/// Whether a CRD may define the kind. The group of a CRD has a dot.
pub fn may_be_custom(id: &ObjectId) -> bool {
    id.group.contains('.')
}

/// The replica count of a built-in kind with a `scale` subresource.
pub fn replicas(id: &ObjectId) -> Option<FieldPath> {
    matches!(
        (&*id.group, &*id.kind),
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") | ("", "ReplicationController")
    )
    .then(|| FieldPath::dotted("spec.replicas"))
}

pub fn pod_spec(id: &ObjectId) -> Option<FieldPath> {
    let path = match (&*id.group, &*id.kind) {
        ("", "Pod") => "spec",
        ("batch", "CronJob") => "spec.jobTemplate.spec.template.spec",
        ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => "spec.template.spec",
        _ => return None,
    };
    Some(FieldPath::dotted(path))
}

/// The account that the pods of `object` name. Empty if they name none.
pub fn account<'v>(pod_spec: &FieldPath, object: &'v Value) -> &'v str {
    let named = |name: &&str| pod_spec.field(name).get(object)?.as_str();
    ACCOUNT_FIELDS.iter().filter_map(named).find(|name| !name.is_empty()).unwrap_or_default()
}

/// Each integer of `spec` outside of lists. A CRD can name any of them as its replica count.
pub fn integers(object: &Value) -> Vec<FieldPath> {
    fn walk(value: &Value, path: &FieldPath, out: &mut Vec<FieldPath>) {
        for (name, below) in value.as_object().into_iter().flatten() {
            if below.is_u64() {
                out.push(path.field(name));
            } else if below.is_object() {
                walk(below, &path.field(name), out);
            }
        }
    }
    let mut out = Vec::new();
    walk(&object["spec"], &FieldPath::dotted("spec"), &mut out);
    out
}
