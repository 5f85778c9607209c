//! Recognises objects that another delivery tool manages, by its labels, annotations and field
//! managers.

use freshet_reason::Reason;
use serde_json::Value;

use crate::Failure;
use crate::managed_fields::{FieldManager, managers, take_over};

/// Each delivery tool's name, its label or annotation keys, and the prefixes of its field managers.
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
/// The operator installs with clusterctl's library, whose field manager is the name of the calling
/// program. So it is recognised by this label.
const INSTALLED_BY_CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";

pub fn is_new_to_us(live: &Value) -> bool {
    !managers(live).any(FieldManager::is_ours)
}

fn tool_of(manager: FieldManager<'_>) -> Option<&'static str> {
    let named = TOOLS.iter().find(|tool| tool.2.iter().any(|it| manager.name().starts_with(it)));
    let is_installer =
        !manager.is_ours() && !manager.is_manual() && manager.owns_label(INSTALLED_BY_CLUSTERCTL);
    named.map(|tool| tool.0).or(is_installer.then_some(OPERATOR))
}

pub fn is_tool(manager: FieldManager<'_>) -> bool {
    tool_of(manager).is_some()
}

/// Whether `manager` delivered the object before us, so that adoption takes its fields. A
/// controller keeps its fields.
pub fn is_former_manager(manager: FieldManager<'_>, only: Option<&str>) -> bool {
    match only {
        Some(_) => tool_of(manager) == only,
        None => {
            manager.is_manual()
                || manager.name() == "before-first-apply"
                || tool_of(manager).is_some()
        }
    }
}

/// Returns the `managedFields` of `live` with the fields of `tool` given to Freshet. `None` if the
/// tool owns no field.
pub fn managed_fields_without_tool(live: &Value, tool: &str) -> Option<Value> {
    take_over(live, |manager| tool_of(manager) == Some(tool))
}

/// The delivery tool whose label or annotation is on `live`. A key that `manifest` also has does
/// not count.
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
            format!("{tool} manages the object; set spec.adopt to take it over"),
        )),
        None => Ok(()),
    }
}
