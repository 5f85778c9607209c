//! Objects that someone else made.

use freshet_reason::Reason;
use serde_json::Value;

use crate::Failure;
use crate::fields::{Manager, managers, take_over};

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
    (OPERATOR, &[], &["capi-operator"]),
];

const OPERATOR: &str = "Cluster API Operator";
/// clusterctl's library, which the operator installs with, writes under the name of its program.
const INSTALLED_BY_CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";

pub fn is_new_to_us(live: &Value) -> bool {
    !managers(live).any(Manager::is_ours)
}

fn tool_of(manager: Manager<'_>) -> Option<&'static str> {
    let named = TOOLS.iter().find(|tool| tool.2.iter().any(|it| manager.name().starts_with(it)));
    let is_installer =
        !manager.is_ours() && !manager.is_person() && manager.owns_label(INSTALLED_BY_CLUSTERCTL);
    named.map(|tool| tool.0).or(is_installer.then_some(OPERATOR))
}

/// Whether it delivered the object before us. A controller's fields stay its own.
pub fn is_former_manager(manager: Manager<'_>, only: Option<&str>) -> bool {
    match only {
        Some(_) => tool_of(manager) == only,
        None => {
            manager.is_person()
                || manager.name() == "before-first-apply"
                || tool_of(manager).is_some()
        }
    }
}

/// Its `managedFields` with what the tool of this name owns made ours, if it owns anything.
pub fn managed_fields_without_tool(live: &Value, tool: &str) -> Option<Value> {
    take_over(live, |manager| tool_of(manager) == Some(tool))
}

/// The tool whose label or annotation it has. A mark that the manifest has too says nothing.
pub fn marking_tool(live: &Value, manifest: &Value) -> Option<&'static str> {
    let has = |object: &Value, key: &str| {
        ["labels", "annotations"].iter().any(|map| !object["metadata"][map][key].is_null())
    };
    let is_marked = |mark: &&str| has(live, mark) && !has(manifest, mark);
    TOOLS.iter().find(|tool| tool.1.iter().any(is_marked)).map(|tool| tool.0)
}

pub fn refuse_if_marked(live: &Value, manifest: &Value) -> Result<(), Failure> {
    let mut owners = live["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let by_operator = owners.any(|owner| {
        owner["apiVersion"].as_str().is_some_and(|v| v.starts_with("operator.cluster.x-k8s.io/"))
    });
    let tool = marking_tool(live, manifest).or(by_operator.then_some(OPERATOR));
    match tool.or_else(|| managers(live).find_map(tool_of)) {
        Some(tool) => Err(Failure::with_reason(
            Reason::OwnedByAnotherTool,
            format!("{tool} manages it; set spec.adopt to take it"),
        )),
        None => Ok(()),
    }
}
