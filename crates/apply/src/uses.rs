//! The objects that a workload's pods need, such as a ConfigMap or a ServiceAccount. No I/O.
//!
//! An object that the old pods of a workload need is not pruned until the rollout is complete.

use std::collections::BTreeSet;

use freshet_manifest::{ObjectId, Stage};
use serde_json::Value;

/// Each entry is `Kind/name`, in the workload's namespace unless the kind has none.
pub type Uses = BTreeSet<String>;

/// The fields whose value is the name of an object, each with that object's kind.
const NAMES: [(&str, &str); 9] = [
    ("secretName", "Secret"),
    ("configMapName", "ConfigMap"),
    ("claimName", "PersistentVolumeClaim"),
    ("serviceAccountName", "ServiceAccount"),
    ("serviceAccount", "ServiceAccount"),
    ("priorityClassName", "PriorityClass"),
    ("runtimeClassName", "RuntimeClass"),
    ("resourceClaimTemplateName", "ResourceClaimTemplate"),
    ("secretProviderClass", "SecretProviderClass"),
];

/// The fields whose value has the `name` of an object, or is a list of such values.
const REFERENCES: [(&str, &str); 8] = [
    ("configMap", "ConfigMap"),
    ("configMapRef", "ConfigMap"),
    ("configMapKeyRef", "ConfigMap"),
    ("secret", "Secret"),
    ("secretRef", "Secret"),
    ("secretKeyRef", "Secret"),
    ("nodePublishSecretRef", "Secret"),
    ("imagePullSecrets", "Secret"),
];

/// What the pods of `body` name. Custom resources mostly use the same field names as a pod.
pub fn of(id: &ObjectId, body: &Value) -> Uses {
    let mut uses = Uses::new();
    let is_workload = matches!(&*id.group, "apps" | "batch")
        || matches!(&*id.kind, "Pod" | "ReplicationController");
    if !is_workload && !is_custom(id) {
        return uses;
    }
    let mut open = vec![&body["spec"]];
    while let Some(value) = open.pop() {
        open.extend(value.as_array().into_iter().flatten());
        for (field, value) in value.as_object().into_iter().flatten() {
            let kind_in = |table: &[(&str, &'static str)]| {
                table.iter().find(|(known, _)| known == field).map(|(_, kind)| *kind)
            };
            if let Some((name, kind)) = value.as_str().and_then(|it| Some((it, kind_in(&NAMES)?))) {
                uses.insert(format!("{kind}/{name}"));
            } else if !value.is_string() {
                let references =
                    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                let names = references.iter().filter_map(|it| it["name"].as_str());
                let found =
                    kind_in(&REFERENCES).map(|kind| names.map(move |it| format!("{kind}/{it}")));
                uses.extend(found.into_iter().flatten());
                open.push(value);
            }
        }
    }
    uses
}

/// How [`Uses`] names the object. A `SealedSecret` or an `ExternalSecret` stands for the Secret that
/// goes with it.
pub fn key_of(id: &ObjectId) -> String {
    let kind = if id.kind.ends_with("Secret") { "Secret" } else { &id.kind };
    format!("{kind}/{}", id.name)
}

/// Whether the object's API group is not one of Kubernetes.
pub fn is_custom(id: &ObjectId) -> bool {
    let is_extension = id.group.starts_with("gateway.") || id.group.starts_with("snapshot.");
    Stage::of_kind(id) == Stage::Main
        && id.group.contains('.')
        && (is_extension || !id.group.ends_with(".k8s.io"))
}

#[cfg(test)]
mod tests {
    use freshet_manifest::{Limits, read};

    use super::*;

    fn uses(kind: &str, spec: &str) -> Vec<String> {
        let (version, kind) = kind.split_once(' ').unwrap();
        let text =
            format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}, spec: {spec}}}");
        let object = read(text.as_bytes(), &Limits::default()).unwrap().remove(0);
        of(object.id(), object.body()).into_iter().collect()
    }

    #[test]
    fn every_way_in_which_a_pod_names_an_object_counts() {
        let pod = "{serviceAccountName: a, imagePullSecrets: [{name: a}], \
            initContainers: [{envFrom: [{configMapRef: {name: a}}, {secretRef: {name: b}}]}], \
            containers: [{name: x, env: [{name: x, valueFrom: {secretKeyRef: {name: c}}}]}], \
            volumes: [{name: x, secret: {secretName: d}}, {persistentVolumeClaim: {claimName: a}}, \
              {projected: {sources: [{configMap: {name: b}}, {secret: {name: e}}]}}]}";
        let expected = "ConfigMap/a ConfigMap/b PersistentVolumeClaim/a \
            Secret/a Secret/b Secret/c Secret/d Secret/e ServiceAccount/a";
        let template = format!("{{template: {{spec: {pod}}}}}");
        assert_eq!(uses("apps/v1 Deployment", &template).join(" "), expected);
        assert_eq!(uses("argoproj.io/v1alpha1 Rollout", &template).join(" "), expected);
        let job = format!("{{jobTemplate: {{spec: {template}}}}}");
        assert_eq!(uses("batch/v1 CronJob", &job).join(" "), expected);
    }

    #[test]
    fn a_built_in_kind_without_pods_uses_nothing() {
        assert!(uses("networking.k8s.io/v1 Ingress", "{tls: [{secretName: a}]}").is_empty());
    }
}
