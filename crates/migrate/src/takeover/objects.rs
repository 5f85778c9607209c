//! Cuts the ties between an old object and the objects that it installed.

use std::sync::Arc;

use freshet_apply::managed_fields_without_tool;
use freshet_manifest::ObjectId;
use serde_json::Value;

use super::Run;
use super::editor::{Editor, remove_marks, retain};
use super::error::TakeoverFailure;
use super::job::Job;
use crate::fields::text;
use crate::kind::{OldKind, needs_old_tool};
use crate::relations::{MARKS, inventory, is_marked_by};
use crate::release::objects_in;
use crate::scan::{REFERRED_BY, ScannedObject};

impl Run<'_> {
    pub(super) fn destination_editor<'j>(&self, job: &'j Job) -> Editor<'j> {
        Editor { client: job.destination.client(), is_dry_run: self.takeover.is_dry_run }
    }

    /// Removes the ownerReferences to the old object, its finalizers and its marks, and transfers
    /// its tool's fields to Freshet.
    pub(super) async fn release_objects(&mut self, job: &Job) -> Result<(), TakeoverFailure> {
        let (takeover, tool) = (self.takeover, job.kind.delivery_tool());
        let home =
            if Arc::ptr_eq(&job.objects, &takeover.objects) { &[][..] } else { &takeover.objects };
        let (own_editor, home_editor) = (self.destination_editor(job), takeover.editor());
        let all = job
            .objects
            .iter()
            .map(|it| (it, own_editor))
            .chain(home.iter().map(|it| (it, home_editor)));
        let old_uid = job.old.as_ref().map(|(_, old)| &old["metadata"]["uid"]);
        let own_finalizer = old_uid.map(|uid| format!("{REFERRED_BY}{}", text(uid)));
        for (scanned, editor) in all {
            let (is_ours, id) = (job.owns(scanned), &scanned.id);
            let is_owned = old_uid.is_some_and(|uid| scanned.old_owners.contains(uid));
            if is_owned && is_operator_cache(job, scanned) {
                editor.delete(&scanned.path, id, |_| {}).await?;
                self.say(format!(
                    "{id}: deleted, because it is the operator's copy of the manifests"
                ));
                continue;
            }
            // Nothing else removes the finalizer of an Object that an earlier takeover has deleted.
            let is_dead = |name: &str| {
                job.kind == OldKind::CrossplaneObject
                    && (Some(name) == own_finalizer.as_deref()
                        || scanned.stale_finalizers.iter().any(|it| it == name))
            };
            let is_marked = is_ours && is_marked_by(&scanned.marks, &job.id);
            let has_fields = is_ours && scanned.tools.contains(&tool);
            if !(is_owned
                || is_marked
                || has_fields
                || scanned.finalizers.iter().any(|it| is_dead(it)))
            {
                continue;
            }
            let cut = |live: &mut Value| {
                if let Some(entries) =
                    managed_fields_without_tool(live, tool.name()).filter(|_| is_ours)
                {
                    live["metadata"]["managedFields"] = entries;
                }
                retain(live, "ownerReferences", |owner| Some(&owner["uid"]) != old_uid);
                retain(live, "finalizers", |name| !is_dead(text(name)));
                remove_marks(live, if is_marked { &MARKS } else { &[] });
            };
            editor.edit(&scanned.path, id, cut).await?;
            let stays = "; the Component does not manage this object, so it stays in the cluster";
            self.say(format!("{id}: released{}", if is_owned && !is_ours { stays } else { "" }));
        }
        Ok(())
    }

    /// Names what the old object has delivered, and no Component manages. `secrets` are its release's.
    pub(super) fn report_unmanaged(&mut self, job: &Job, secrets: &[Value]) {
        if !job.is_applied {
            return self.say(format!(
                "{}: its objects stay as they are until the Component applies them",
                job.id
            ));
        }
        let is_managed = |id: &ObjectId| {
            // A manifest may name a namespace for a cluster-scoped object.
            let wide = ObjectId { namespace: None, ..id.clone() };
            job.objects.iter().any(|it| it.component.is_some() && (it.id == *id || it.id == wide))
        };
        let listed = job.old.as_ref().map(|(_, old)| inventory(old)).unwrap_or_default();
        for id in secrets.last().map_or(listed, objects_in) {
            if !is_managed(&id) && !needs_old_tool(&id) {
                self.say(format!(
                    "{id}: no Component manages this object, so it stays in the cluster"
                ));
            }
        }
    }
}

/// The operator keeps each version's manifests, with the provider's credentials, in a Secret.
fn is_operator_cache(job: &Job, scanned: &ScannedObject) -> bool {
    matches!(job.kind, OldKind::Provider(_))
        && scanned.component.is_none()
        && scanned.id.is("", "Secret")
        && scanned.id.name.ends_with("-cache")
        && !scanned.is_of_provider
}
