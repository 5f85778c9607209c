//! Deletes a disarmed old object, unless something would create it again with its cleanup enabled.

use std::sync::Arc;

use freshet_apply::{Owner, marking_tool};
use freshet_manifest::{Object, ObjectId};
use freshet_ops::COMPONENTS;
use serde_json::Value;

use super::Run;
use super::disarm::{FLUX_OPERATOR_LABELS, disarm, disarm_set, is_disarmed};
use super::error::TakeoverFailure;
use super::job::Job;
use crate::fields::{given, items, label, object, object_id, text};
use crate::kind::{ARGO, FLUX_HELM, IMPORTED_FROM, OldKind, parse_imported_from};
use crate::relations::{inventory, is_marked_by, set_of};
use crate::release::Storage;
use crate::tool::FLUX;

impl Run<'_> {
    pub(super) async fn delete_unless_delivered(
        &mut self,
        job: &Job,
    ) -> Result<(), TakeoverFailure> {
        let Some((path, old)) = &job.old else { return Ok(()) };
        let (id, editor) = (&job.id, self.takeover.editor());
        let remove_there = |it: String| (it, "Remove the object there");
        let deliverer = match set_of(id, old) {
            Some(set) => self.delete_set_if_done(job, &set).await?,
            None => self.deliverer_of(job, id, old).await?.map(remove_there),
        };
        if let Some((deliverer, advice)) = deliverer {
            self.say(format!(
                "{id}: not deleted, because {deliverer} would create it again. \
                 {advice}, and repeat the takeover. Until then, do not resume the object or its \
                 controller, because that would enable its cleanup again"
            ));
        } else {
            editor.delete(path, id, |old| disarm(job.kind, old)).await?;
            self.say(format!("{id}: deleted"));
        }
        Ok(())
    }

    /// Refuses an old object whose deliverer could still make the old tool delete something.
    pub(super) async fn require_harmless_deliverer(
        &self,
        job: &Job,
        old: &Value,
    ) -> Result<(), TakeoverFailure> {
        let release = flux_parent(old, FLUX_HELM, "HelmRelease");
        match (job.kind, Owner::of(old), release) {
            (OldKind::HelmRelease | OldKind::Application, Some(owner), _) => {
                Err(TakeoverFailure::Delivered(owner.name))
            }
            (OldKind::Provider(_), _, Some(id)) if !self.is_retired(&id).await? => {
                Err(TakeoverFailure::HeldByHelmRelease(id.to_string()))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn disarm_application_set(
        &mut self,
        job: &Job,
        old: &Value,
    ) -> Result<(), TakeoverFailure> {
        let Some(id) = set_of(&job.id, old) else { return Ok(()) };
        let Some((path, set)) = self.get(&id).await? else { return Ok(()) };
        self.back_up_old(true, &set)?;
        Ok(self.takeover.editor().edit(&path, &id, |set| disarm_set(&job.id.name, set)).await?)
    }

    /// Deletes an ApplicationSet once all of its Applications are taken over. Else names it, with
    /// what to do.
    async fn delete_set_if_done(
        &mut self,
        job: &Job,
        id: &ObjectId,
    ) -> Result<Option<(String, &'static str)>, TakeoverFailure> {
        let Some((path, set)) = self.get(id).await?.filter(|_| !self.disarmed.contains(id)) else {
            return Ok(None);
        };
        let all = self.applications().await?;
        let own: Vec<_> =
            all.iter().filter(|it| set_of(it.id(), it.body()).as_ref() == Some(id)).collect();
        if !own.iter().all(|it| is_disarmed(it.body()) || self.disarmed.contains(it.id())) {
            return Ok(Some((id.to_string(), "Import its other Applications")));
        } else if let Some(deliverer) = self.deliverer_of(job, id, &set).await? {
            return Ok(Some((
                format!("{id}, from {deliverer},"),
                "Remove the ApplicationSet there",
            )));
        }
        let editor = self.takeover.editor();
        for application in &own {
            if let Some((path, _)) = self.get(application.id()).await? {
                editor.edit(&path, application.id(), |it| disarm(OldKind::Application, it)).await?;
            }
        }
        editor.delete(&path, id, |set| disarm_set(&job.id.name, set)).await?;
        self.disarmed.insert(id.clone());
        self.say(format!("{id}: deleted"));
        Ok(None)
    }

    /// Names whatever would create the object `id` again.
    async fn deliverer_of(
        &mut self,
        job: &Job,
        id: &ObjectId,
        live: &Value,
    ) -> Result<Option<String>, TakeoverFailure> {
        if let Some(owner) = Owner::of(live) {
            return Ok(Some(format!("the Component {}", owner.name)));
        } else if let Some(kind) = given(&live["metadata"]["ownerReferences"][0]["kind"]) {
            return Ok(Some(format!("its {kind}")));
        } else if FLUX_OPERATOR_LABELS.iter().any(|key| label(live, key).is_some()) {
            return Ok(Some("Flux Operator".into()));
        }
        // Argo CD may track by a label that charts set too, so only its own list can tell.
        let all = self.applications().await?;
        let mut parents = Vec::new();
        let mut was_dropped = false;
        for application in all.iter().filter(|it| inventory(it.body()).contains(id)) {
            let is_extra = |it: &Value| {
                it["requiresPruning"] == true && it["kind"] == *id.kind && it["name"] == *id.name
            };
            let is_dropped = items(&application.body()["status"]["resources"]).iter().any(is_extra);
            was_dropped |= is_dropped;
            parents.extend((!is_dropped).then(|| application.id().clone()));
        }
        if let Some(parent) = flux_parent(live, FLUX, "Kustomization")
            && let Some((_, parent)) = self.get(&parent).await?
        {
            was_dropped |=
                parent["status"]["inventory"].is_object() && !inventory(&parent).contains(id);
        }
        if was_dropped && parents.is_empty() {
            return Ok(None);
        }
        let home = COMPONENTS.collection(Some(text(&job.components[0]["metadata"]["namespace"])));
        let imported = self.takeover.cluster.client().list_metadata(&home, "").await?;
        let imported = imported
            .iter()
            .filter_map(|it| parse_imported_from(text(&it["annotations"][IMPORTED_FROM])));
        parents.extend(imported.map(|(_, id)| id).filter(|it| is_marked_by(live, it)));
        for parent in &parents {
            if !self.is_retired(parent).await? {
                return Ok(Some(parent.to_string()));
            }
        }
        Ok(marking_tool(live, &Value::Null).filter(|_| parents.is_empty()).map(Into::into))
    }

    async fn is_retired(&self, id: &ObjectId) -> Result<bool, TakeoverFailure> {
        if self.disarmed.contains(id) {
            Ok(true)
        } else if OldKind::of(id) == Some(OldKind::Release) {
            let storage = Storage::of_release(id);
            Ok(storage.secrets(self.takeover.cluster.client()).await?.is_empty())
        } else {
            Ok(self.get(id).await?.is_none_or(|(_, it)| is_disarmed(&it)))
        }
    }

    async fn applications(&mut self) -> Result<Arc<[Object]>, TakeoverFailure> {
        let served = self
            .takeover
            .kinds
            .iter()
            .find(|it| it.resource.group == ARGO && it.kind == "Application");
        if let Some(served) = served.filter(|_| self.applications.is_none()) {
            let collection = served.resource.collection(None);
            let all = self.takeover.cluster.client().list_objects(&collection, "").await?;
            self.applications = Some(all.into_iter().filter_map(object).collect());
        }
        Ok(self.applications.clone().unwrap_or_default())
    }
}

/// The Kustomization or the HelmRelease whose labels an object has.
fn flux_parent(live: &Value, group: &str, kind: &str) -> Option<ObjectId> {
    let mark = |key| label(live, &format!("{group}/{key}"));
    Some(object_id(group, kind, mark("namespace"), mark("name")?))
}
