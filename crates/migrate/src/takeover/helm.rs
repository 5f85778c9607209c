//! Keeps a later `helm uninstall` from deleting anything.
//!
//! Helm deletes what the manifest in a release's Secret lists, whatever the live objects say. So the
//! Secrets of a release that is taken over are removed. A release that only holds an old object
//! loses the objects that the Component needs.

use std::collections::BTreeSet;

use freshet_apply::Resource;
use freshet_manifest::{Limits, ObjectId};
use freshet_render::helm_storage::{COPY_OWNER, decode, encode, revision};
use serde_json::{Value, json};

use super::Run;
use super::disarm::{NEVER_DELETE, SYNC_OPTIONS, may_be_tracked_by_argo};
use super::editor::remove_marks;
use super::error::TakeoverFailure;
use super::job::Job;
use crate::fields::{annotation, given, label, namespace_of, object, object_id, text};
use crate::kind::OldKind;
use crate::relations::{RELEASE_NAME, RELEASE_NAMESPACE};
use crate::release::{Storage, objects_in};
use crate::repository::split_documents;

impl Run<'_> {
    /// A Helm that was killed leaves its release pending for ever, so force passes this.
    pub(super) async fn require_settled_release(&self, job: &Job) -> Result<(), TakeoverFailure> {
        let Some(storage) = storage_of(job).filter(|_| !self.is_forced) else { return Ok(()) };
        let secrets = storage.secrets(job.destination.client()).await?;
        let status = secrets.last().and_then(|it| label(it, "status")).unwrap_or_default();
        if status.starts_with("pending") { Err(TakeoverFailure::ReleaseIsChanging) } else { Ok(()) }
    }

    /// The Secrets of the old object's own release, once they are in the backup.
    pub(super) async fn release_secrets(
        &mut self,
        job: &Job,
    ) -> Result<Vec<Value>, TakeoverFailure> {
        let Some(storage) = storage_of(job) else { return Ok(Vec::new()) };
        let secrets = storage.secrets(job.destination.client()).await?;
        let of_helm: Vec<_> = secrets.iter().filter(|it| !is_copy(it)).cloned().collect();
        let cluster = given(&job.components[0]["spec"]["kubeConfig"]["secretRef"]["name"]);
        self.backup.save(&of_helm, cluster, true, self.say)?;
        Ok(secrets)
    }

    /// Removes `secrets`, the oldest first, so that an interrupted takeover leaves no older release
    /// in force.
    pub(super) async fn remove_release(
        &mut self,
        job: &Job,
        secrets: &[Value],
    ) -> Result<(), TakeoverFailure> {
        let (Some(storage), Some(newest)) = (storage_of(job), secrets.last()) else {
            return Ok(());
        };
        let editor = self.destination_editor(job);
        // The Component must still learn the release's number, or it would run the install hooks.
        if !job.is_applied && !secrets.iter().any(is_copy) && !editor.is_dry_run {
            let (name, number) = (&storage.name, revision(&newest["metadata"]).unwrap_or(1));
            let labels = json!({"owner": COPY_OWNER, "name": name, "version": number.to_string()});
            let metadata =
                json!({"name": format!("freshet.takeover.{name}.v{number}"), "labels": labels});
            let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": newest["data"]});
            editor
                .client
                .create::<Value>(&Resource::SECRETS.collection(Some(&storage.namespace)), &copy)
                .await?;
        }
        let removed: Vec<_> = secrets.iter().filter(|it| job.is_applied || !is_copy(it)).collect();
        for secret in &removed {
            editor.delete(&storage.path(secret), &job.id, |_| {}).await?;
        }
        if !editor.is_dry_run && !storage.secrets(editor.client).await?.iter().all(is_copy) {
            return Err(TakeoverFailure::ReleaseIsChanging);
        }
        let (id, count) = (&job.id, removed.len());
        self.say(format!(
            "{id}: removed the release's Secrets ({count}), so helm uninstall deletes nothing"
        ));
        Ok(())
    }

    /// Keeps whatever delivers the old object from deleting the namespaces of the Component's objects.
    pub(super) async fn protect_namespaces(
        &mut self,
        job: &Job,
        old: &Value,
    ) -> Result<(), TakeoverFailure> {
        let spec = &job.components[0]["spec"];
        let own = job.objects.iter().filter(|it| job.owns(it)).map(|it| namespace_of(&it.id));
        let namespaces: BTreeSet<_> = own.chain(given(&spec["targetNamespace"])).collect();
        if matches!(job.kind, OldKind::Provider(_)) {
            let id = object_id("", "Namespace", None, namespace_of(&job.id));
            let path = Resource::NAMESPACES.object(None, &id.name);
            self.takeover.editor().edit(&path, &id, forbid_pruning).await?;
        }
        let Some((name, namespace)) =
            annotation(old, RELEASE_NAME).zip(annotation(old, RELEASE_NAMESPACE))
        else {
            return Ok(());
        };
        if label(old, "helm.toolkit.fluxcd.io/name").is_some() {
            // Flux would upgrade a release that someone else has edited.
            return Ok(());
        }
        let is_needed = |id: &ObjectId| {
            let is_read = ["ConfigMap", "Secret"].contains(&&*id.kind)
                && spec.to_string().contains(&json!(id.name).to_string());
            id.group.is_empty()
                && (id.kind == "Namespace" && namespaces.contains(&*id.name)
                    || is_read && id.namespace == job.id.namespace)
        };
        self.take_out_of(&Storage { namespace: namespace.into(), name: name.into() }, is_needed)
            .await
    }

    /// Takes objects out of every revision of a release. Without Helm's marks, they cannot come back
    /// with an upgrade either.
    async fn take_out_of(
        &mut self,
        storage: &Storage,
        is_needed: impl Fn(&ObjectId) -> bool,
    ) -> Result<(), TakeoverFailure> {
        let editor = self.takeover.editor();
        let mut secrets = storage.secrets(editor.client).await?;
        secrets.retain(|it| objects_in(it).iter().any(&is_needed));
        self.backup.save(&secrets, None, true, self.say)?;
        let needed: BTreeSet<_> = secrets.iter().flat_map(objects_in).filter(&is_needed).collect();
        for id in &needed {
            let Some((path, _)) = self.get(id).await? else { continue };
            let keep = |live: &mut Value| {
                remove_marks(
                    live,
                    &[RELEASE_NAME, RELEASE_NAMESPACE, "app.kubernetes.io/managed-by"],
                );
                live["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
            };
            editor.edit(&path, id, keep).await?;
        }
        let release = object_id("helm.sh", "Release", Some(&storage.namespace), &storage.name);
        for secret in &secrets {
            let data = without(secret, &needed)
                .map_err(|it| TakeoverFailure::Backup(release.to_string(), it))?;
            editor
                .edit(&storage.path(secret), &release, |it| {
                    it["data"]["release"] = data.as_str().into();
                })
                .await?;
        }
        for id in needed {
            self.say(format!(
                "{id}: taken out of the Helm release {}, so helm uninstall keeps it",
                storage.name
            ));
        }
        Ok(())
    }
}

fn is_copy(secret: &Value) -> bool {
    label(secret, "owner") == Some(COPY_OWNER)
}

fn storage_of(job: &Job) -> Option<Storage> {
    let spec = &job.components[0]["spec"];
    match (job.kind, &job.old) {
        (OldKind::Release, _) => Some(Storage::of_release(&job.id)),
        (OldKind::HelmRelease, Some((_, old))) => Storage::of(&object(old.clone())?),
        (OldKind::HelmRelease, None) => Some(Storage {
            namespace: given(&spec["helmRelease"]["storageNamespace"])
                .or(given(&spec["targetNamespace"]))?
                .into(),
            name: given(&spec["helmRelease"]["name"])?.into(),
        }),
        _ => None,
    }
}

/// The `data.release` of a release's Secret, without `ids` in its manifest.
fn without(secret: &Value, ids: &BTreeSet<ObjectId>) -> std::io::Result<String> {
    let mut release = decode(secret, &Limits::default()).ok_or(std::io::ErrorKind::InvalidData)?;
    let stays = |document: &&str| {
        let mut objects =
            freshet_manifest::read(document.as_bytes(), &Limits::default()).unwrap_or_default();
        freshet_manifest::assign_namespaces(&mut objects, text(&release["namespace"]));
        !objects.iter().any(|it| ids.contains(it.id()))
    };
    let manifest: String =
        split_documents(text(&release["manifest"])).into_iter().filter(stays).collect();
    release["manifest"] = manifest.into();
    encode(&release)
}

/// Flux, Argo CD and an upgrade of Helm read these annotations on the live object.
fn forbid_pruning(namespace: &mut Value) {
    if annotation(namespace, RELEASE_NAME).is_some() {
        namespace["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
    }
    if label(namespace, "kustomize.toolkit.fluxcd.io/name").is_some() {
        namespace["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/prune"] =
            "disabled".into();
    }
    if may_be_tracked_by_argo(namespace) {
        namespace["metadata"]["annotations"][SYNC_OPTIONS] = NEVER_DELETE.into();
    }
}
