//! What an old object has delivered, by its status and by the marks on objects. No I/O.

use freshet_manifest::{Object, ObjectId};
use serde_json::Value;

use crate::fields::{annotation, given, items, label, object, object_id, text};
use crate::kind::{ARGO, OldKind};

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The labels and annotations by which the old tools know their objects.
pub const MARKS: [&str; 8] = [
    "argocd.argoproj.io/instance",
    TRACKING_ID,
    "helm.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/namespace",
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    RELEASE_NAME,
    RELEASE_NAMESPACE,
];

/// The objects that the status of an old object lists. Hooks are left out.
pub fn inventory(old: &Value) -> Vec<ObjectId> {
    let status = &old["status"];
    // Flux's ids are `namespace_name_group_kind`.
    let of_flux = items(&status["inventory"]["entries"]).iter().filter_map(|entry| {
        let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(object_id(group, kind, Some(namespace), &name.replace("__", ":")))
    });
    let of_argo = items(&status["resources"]).iter().filter(|it| it["hook"] != true).map(|it| {
        object_id(text(&it["group"]), text(&it["kind"]), given(&it["namespace"]), text(&it["name"]))
    });
    let of_crossplane = object(status["atProvider"]["manifest"].clone()).map(|it| it.id().clone());
    of_flux.chain(of_argo).chain(of_crossplane).collect()
}

/// The ApplicationSet that has generated an Application.
pub fn set_of(id: &ObjectId, application: &Value) -> Option<ObjectId> {
    let owner = items(&application["metadata"]["ownerReferences"])
        .iter()
        .find(|it| it["kind"] == "ApplicationSet")?;
    Some(object_id(ARGO, "ApplicationSet", id.namespace.as_deref(), text(&owner["name"])))
}

pub fn application_set_of(application: &Object) -> Option<ObjectId> {
    set_of(application.id(), application.body())
}

/// Whether `object` has the marks that the old object `old` puts on what it delivers.
pub fn is_marked_by(object: &Value, old: &ObjectId) -> bool {
    let own = (Some(&*old.name), old.namespace.as_deref());
    match OldKind::of(old) {
        Some(OldKind::Kustomization | OldKind::HelmRelease) => {
            let mark = |key| label(object, &format!("{}/{key}", old.group));
            (mark("name"), mark("namespace")) == own
        }
        Some(OldKind::Release) => {
            (annotation(object, RELEASE_NAME), annotation(object, RELEASE_NAMESPACE)) == own
        }
        Some(OldKind::Application) => {
            let tracked = annotation(object, TRACKING_ID).and_then(|id| id.split(':').next());
            // An Application outside Argo CD's own namespace is `namespace_name`.
            tracked
                .or(label(object, "argocd.argoproj.io/instance"))
                .is_some_and(|name| name == old.name || name.split_once('_') == own.1.zip(own.0))
        }
        _ => false,
    }
}
