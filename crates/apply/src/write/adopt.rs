//! Objects that someone else made.

use serde_json::Value;

use crate::Failure;
use crate::fields::{Manager, managers};

/// A delivery tool, the labels or annotations that it marks with, and how its managers' names begin.
const TOOLS: [(&str, &[&str], &[&str]); 5] = [
    (
        "Flux",
        &["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"],
        &["kustomize-controller", "helm-controller"],
    ),
    ("Helm", &["meta.helm.sh/release-name"], &["helm"]),
    (
        "Argo CD",
        &["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"],
        &["argocd-controller", "argocd-application-controller"],
    ),
    (
        "Crossplane",
        &["crossplane.io/composite"],
        &["provider-kubernetes", "crossplane-kubernetes-provider"],
    ),
    ("Cluster API Operator", &[], &["capi-operator"]),
];

pub fn is_new_to_us(live: &Value) -> bool {
    !managers(live).any(Manager::is_ours)
}

/// Whether it delivered the object before us. A controller's fields stay its own.
pub fn is_former_manager(manager: Manager<'_>) -> bool {
    manager.is_person()
        || manager.name() == "before-first-apply"
        || TOOLS.iter().flat_map(|tool| tool.2).any(|prefix| manager.name().starts_with(prefix))
}

/// A mark that the manifest has too says nothing.
pub fn refuse_if_marked(live: &Value, manifest: &Value) -> Result<(), Failure> {
    let has = |object: &Value, key: &str| {
        ["labels", "annotations"].iter().any(|map| !object["metadata"][map][key].is_null())
    };
    let mut owners = live["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let by_operator = owners.any(|owner| {
        owner["apiVersion"].as_str().is_some_and(|v| v.starts_with("operator.cluster.x-k8s.io/"))
    });
    let marked = TOOLS.iter().find(|(_, marks, prefixes)| {
        marks.iter().any(|mark| has(live, mark) && !has(manifest, mark))
            || managers(live)
                .any(|manager| prefixes.iter().any(|prefix| manager.name().starts_with(prefix)))
    });
    match marked.map(|tool| tool.0).or(by_operator.then_some("Cluster API Operator")) {
        Some(tool) => Err(Failure::new(
            "OwnedByAnotherTool",
            format!("{tool} manages it; set spec.adopt to take it"),
        )),
        None => Ok(()),
    }
}
