//! Supplies what a cluster has, and what no old object of the repository delivers.

use std::collections::BTreeMap;

use freshet_manifest::{Object, ObjectId};
use serde_json::{Value, json};

use super::super::estate::Origin;
use super::super::follow::Walk;
use crate::fields::{clean_path, given, object, text};
use crate::import::is_referenced_kind;
use crate::input::put_into_argo_namespace;
use crate::tool::{FLUX, FLUX_SOURCES};

/// The name and the namespace of what Flux's installation creates.
const FLUX_SYSTEM: &str = "flux-system";

impl Walk<'_> {
    /// Makes the Kustomization that delivers `folder` the first to be followed.
    pub(super) fn put_root_first(&mut self, folder: &str) {
        let delivers_folder = |id: &ObjectId| {
            let path =
                self.estate.input.get(id).map(|it| clean_path(text(&it.body()["spec"]["path"])));
            id.kind == "Kustomization" && path.as_deref() == Some(folder)
        };
        if let Some(at) = self.queue.iter().position(delivers_folder) {
            return self.queue.rotate_left(at);
        }
        let kind = given(&self.flux_sync()["kind"]).unwrap_or("GitRepository");
        let spec = json!({"path": format!("./{folder}"), "prune": true, "sourceRef": {"kind": kind, "name": FLUX_SYSTEM}});
        let root = in_flux_system(FLUX, "Kustomization", &spec)
            .filter(|_| self.follower.adds_root && !self.queue.is_empty());
        if let Some((root, delivery)) = root.zip(self.estate.deliveries.last().cloned()) {
            self.estate.implied_root = Some(root.id().clone());
            self.add_old(root, Origin { delivery, document: None, set: None, depth: 0 });
            self.queue.rotate_right(1);
        }
    }

    fn flux_sync(&self) -> &Value {
        let mut syncs = self.follower.repository.flux_syncs();
        syncs.find(|it| clean_path(text(&it["path"])) == self.estate.folder).unwrap_or(&Value::Null)
    }

    /// Adds the sources, Secrets and ConfigMaps that one file declares and that someone applies by
    /// hand, and the source that Flux's installation creates.
    pub(in crate::repository) fn add_undelivered(&mut self) {
        let repository = self.follower.repository;
        let mut declared = BTreeMap::<ObjectId, Vec<Object>>::new();
        let usable = repository.documents.iter().filter(|it| !it.is_patch && !it.is_encrypted());
        for document in usable
            .filter(|it| is_referenced_kind(it.object.id()) && it.object.id().kind != "Component")
        {
            let mut object = document.object.clone();
            put_into_argo_namespace(&mut object);
            declared.entry(object.id().clone()).or_default().push(object);
        }
        let agreed =
            declared.into_values().filter(|all| all.iter().all(|it| it.body() == all[0].body()));
        for object in
            agreed.filter_map(|mut all| all.pop()).chain(self.own_source()).collect::<Vec<_>>()
        {
            if self.estate.input.get(object.id()).is_none() {
                self.estate.input.objects.push(object);
            }
        }
    }

    fn own_source(&self) -> Option<Object> {
        let (repository, sync) = (self.follower.repository, self.flux_sync());
        let kind = given(&sync["kind"]).unwrap_or("GitRepository");
        let url = given(&sync["url"]).map(Into::into).or_else(|| repository.url())?;
        let reference = given(&sync["ref"]).map_or_else(|| repository.branch(), Into::into);
        let field = if kind == "OCIRepository" { "tag" } else { "name" };
        let secret =
            given(&sync["pullSecret"]).or(url.starts_with("ssh://").then_some(FLUX_SYSTEM));
        let spec = json!({"url": url, "ref": {field: reference}, "interval": sync["interval"], "secretRef": {"name": secret}});
        in_flux_system(FLUX_SOURCES, kind, &spec)
    }
}

fn in_flux_system(group: &str, kind: &str, spec: &Value) -> Option<Object> {
    let metadata = json!({"name": FLUX_SYSTEM, "namespace": FLUX_SYSTEM});
    object(
        json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "spec": spec}),
    )
}
