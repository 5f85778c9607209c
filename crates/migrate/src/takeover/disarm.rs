//! Edits an old object so that its tool neither applies nor deletes anything for it. No I/O.
//!
//! A running controller may add its finalizer again, and a parent may restore the spec. So each tool
//! is stopped in more than one way.

use serde_json::{Value, json};

use super::editor::retain;
use crate::fields::{annotation, items, label, text};
use crate::kind::OldKind;
use crate::relations::TRACKING_ID;

const DISARMED: &str = "freshet.dev/taken-over";
const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const NEVER_DELETE: &str = "Prune=false,Delete=false";
pub const FLUX_OPERATOR_LABELS: [&str; 2] =
    ["fluxcd.controlplane.io/name", "resourceset.fluxcd.controlplane.io/name"];

/// Whether an object has a mark that Argo CD tracks by. A chart may set one of those too.
pub fn may_be_tracked_by_argo(object: &Value) -> bool {
    let labels = ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];
    annotation(object, TRACKING_ID).is_some() || labels.iter().any(|it| label(object, it).is_some())
}

pub fn is_disarmed(old: &Value) -> bool {
    annotation(old, DISARMED).is_some()
}

pub fn disarm(kind: OldKind, old: &mut Value) {
    let finalizer = match kind {
        OldKind::Provider(_) => "provider.cluster.x-k8s.io",
        OldKind::Kustomization => {
            (old["spec"]["suspend"], old["spec"]["prune"]) = (true.into(), false.into());
            if old["spec"]["deletionPolicy"].is_string() {
                old["spec"]["deletionPolicy"] = "Orphan".into();
            }
            "finalizers.fluxcd.io"
        }
        // Flux uninstalls no release that is suspended.
        OldKind::HelmRelease => {
            old["spec"]["suspend"] = true.into();
            "finalizers.fluxcd.io"
        }
        OldKind::Application => {
            old["metadata"]["annotations"][SKIP_RECONCILE] = "true".into();
            remove(old, "", "operation");
            remove(old, "/spec/syncPolicy", "automated");
            "argocd.argoproj.io"
        }
        OldKind::CrossplaneObject => {
            old["metadata"]["annotations"]["crossplane.io/paused"] = "true".into();
            old["spec"]["deletionPolicy"] = "Orphan".into();
            // `Delete` in managementPolicies would override deletionPolicy.
            if let Some(Value::Array(actions)) = old["spec"].get_mut("managementPolicies")
                && actions.contains(&json!("Delete"))
            {
                *actions = vec![json!("Observe")];
            }
            "crossplane.io"
        }
        OldKind::Release => return,
    };
    retain(old, "finalizers", |name| !text(name).contains(finalizer));
    keep_parent_away(old);
}

/// A parent in Flux would write its own version of the object again. A parent in Argo CD cannot be kept
/// from that, so it is kept from deleting the object.
fn keep_parent_away(old: &mut Value) {
    if may_be_tracked_by_argo(old) {
        old["metadata"]["annotations"][SYNC_OPTIONS] = NEVER_DELETE.into();
    }
    old["metadata"]["annotations"][DISARMED] = "true".into();
    if label(old, "kustomize.toolkit.fluxcd.io/name").is_some() {
        old["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/reconcile"] = "disabled".into();
    }
    if FLUX_OPERATOR_LABELS.iter().any(|key| label(old, key).is_some()) {
        old["metadata"]["annotations"]["fluxcd.controlplane.io/reconcile"] = "disabled".into();
    }
}

/// Keeps an ApplicationSet from arming the Application `name` again. Its other Applications go on,
/// except that deleting one no longer deletes its objects.
pub fn disarm_set(name: &str, set: &mut Value) {
    set["spec"]["syncPolicy"]["preserveResourcesOnDeletion"] = true.into();
    remove(set, "/spec/template/metadata", "finalizers");
    let ignored = json!({"name": name, "jsonPointers": ["/spec/syncPolicy"]});
    add(&mut set["spec"]["ignoreApplicationDifferences"], ignored);
    for key in [DISARMED, SKIP_RECONCILE] {
        add(&mut set["spec"]["preservedFields"]["annotations"], key.into());
    }
    retain(set, "finalizers", |name| !text(name).contains("argocd.argoproj.io"));
    keep_parent_away(set);
}

fn add(list: &mut Value, item: Value) {
    if !items(list).contains(&item) {
        *list = items(list).iter().cloned().chain([item]).collect();
    }
}

fn remove(object: &mut Value, pointer: &str, field: &str) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.remove(field);
    }
}
