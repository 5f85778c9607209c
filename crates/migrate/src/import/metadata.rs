//! Gives a Component the labels of its old object.

use freshet_manifest::Object;
use serde_json::{Map, Value, json};

use super::ImportContext;
use crate::fields::entries;
use crate::kind::{IMPORTED_FROM, imported_from};
use crate::spec_reader::Note;

/// Labels that are not copied: a tool would treat a Component with such a label as its own, and
/// prune it.
const TOOL_LABELS: [&str; 9] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "crossplane.io/",
    "fluxcd.controlplane.io/",
    "freshet.dev/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
];
/// Labels and annotations that say how the old object itself was delivered, or that a tool writes
/// for itself. They are dropped without a note.
const BOOKKEEPING: [&str; 17] = [
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/manifest-generate-paths",
    "argocd.argoproj.io/refresh",
    "argocd.argoproj.io/skip-reconcile",
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/tracking-id",
    "crossplane.io/external-",
    "crossplane.io/paused",
    "freshet.dev/",
    "helm.sh/hook",
    "helm.toolkit.fluxcd.io/name",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    "notified.notifications.argoproj.io",
    "operator.cluster.x-k8s.io/applied-spec-hash",
    "reconcile.fluxcd.io/",
];

pub fn is_label_of_tool(key: &str) -> bool {
    TOOL_LABELS.iter().any(|it| key.starts_with(it))
}

/// The metadata, without a name.
pub fn of(object: &Object, context: &ImportContext<'_>) -> (Value, Vec<Note>) {
    let (mut labels, mut notes, old) = (Map::new(), Vec::new(), &object.body()["metadata"]);
    let is_among = |key: &str, prefixes: &[&str]| prefixes.iter().any(|it| key.starts_with(it));
    let mut note = |field: String, why| {
        notes.push(Note {
            field: format!("metadata.{field}"),
            text: format!("not carried over: {why}"),
        });
    };
    for (key, value) in entries(&old["labels"]).filter(|(key, _)| !is_among(key, &BOOKKEEPING)) {
        if is_label_of_tool(key) {
            note(
                format!("labels.{key}"),
                "the label belongs to the tool that delivers the old object",
            );
        } else {
            labels.insert(key.clone(), value.clone());
        }
    }
    for (key, _) in entries(&old["annotations"]).filter(|(key, _)| !is_among(key, &BOOKKEEPING)) {
        note(format!("annotations.{key}"), "the annotation applies only to the old object");
    }
    match old["ownerReferences"][0]["kind"].as_str() {
        None => {}
        Some("ApplicationSet") => note(
            "ownerReferences".into(),
            "the Component does not follow the ApplicationSet's generators, template and strategy",
        ),
        Some(_) => note(
            "ownerReferences".into(),
            "the owner would create the old object again, so remove the old object from its owner",
        ),
    }
    let mut metadata = json!({
        "namespace": context.options.namespace,
        "annotations": {IMPORTED_FROM: imported_from(object.id())},
    });
    if !labels.is_empty() {
        metadata["labels"] = labels.into();
    }
    (metadata, notes)
}
