//! Changes first what keeps a new revision out: a webhook or an admission policy of the same owner.
//!
//! This is the one exception to pruning last. Only objects that the inventory has are written, so no record
//! is needed first. Each is then left alone by the revision before, which would otherwise put it back.

use std::sync::Arc;

use freshet_manifest::{ForeignAnnotations, ObjectId};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Applier;
use crate::admission::{AdmissionRefusal, Change};
use crate::bundle::DesiredObject;
use crate::decision::Precondition;
use crate::live::version_of;
use crate::prune::{PruneInput, PruneScope, needs_approval};
use crate::write::{Outcome, WriteStep, Writer};
use crate::{Bundle, Failure, Inventory, Resource};

/// An object of the inventory, as the server has it.
struct Found {
    id: ObjectId,
    resource: Resource,
    live: Value,
}

impl Applier {
    /// Drops, relaxes or repairs the rule of `refusal`, as far as `bundle` does that. Returns the objects
    /// that it has changed. `may_delete` is false while another owner may be about to claim the rule.
    pub async fn unblock(
        &self,
        bundle: &Bundle,
        refusal: &AdmissionRefusal,
        inventory: &mut Inventory,
        may_delete: bool,
    ) -> Result<Vec<ObjectId>, Failure> {
        let ids = inventory.objects().map(|(id, _)| id).filter(|id| refusal.may_be_in(id));
        let mut changed = Vec::new();
        for id in ids.cloned().collect::<Vec<_>>() {
            let desired = desired_in(bundle, &id);
            let found = match self.find(&id, inventory).await? {
                Some(found) if refusal.is_in(&found.live) => found,
                // A person has deleted what the bundle drops too.
                None if desired.is_none() => {
                    inventory.yield_to_hook(&id);
                    continue;
                }
                _ => continue,
            };
            let Some(desired) = desired else {
                // If the rule has to stay, a person may delete or relax it at any moment from now.
                inventory.yield_to_hook(&id);
                if self.remove_rule(&found, refusal, bundle, inventory, may_delete).await? {
                    changed.push(id);
                }
                continue;
            };
            let webhook = refusal.webhook_in(&found.live).cloned().unwrap_or_default();
            if let Change::Relaxes(body) = refusal.change(&found.live, desired.body())
                && is_new(desired, &id, inventory)
            {
                let (json, owner) = (body.to_string().into(), &self.context.owner);
                let part = DesiredObject::from_sent(id, json, owner, ForeignAnnotations::None)?;
                // What differs may be a field of another controller, which the write leaves as it is.
                if let Some(id) = self.write_first(found, part.into(), inventory).await? {
                    changed.push(id);
                    continue;
                }
            }
            if matches!(refusal, AdmissionRefusal::WebhookDown(_)) {
                changed.extend(self.mend_server(&webhook, bundle, inventory).await?);
            }
        }
        Ok(changed)
    }

    /// Deletes the object if a prune would. If that prune would have to wait, a webhook that is down is
    /// only made to fail open. Returns whether the object was changed.
    async fn remove_rule(
        &self,
        Found { id, live, .. }: &Found,
        refusal: &AdmissionRefusal,
        bundle: &Bundle,
        inventory: &Inventory,
        may_delete: bool,
    ) -> Result<bool, Failure> {
        let Some(entry) = inventory.0.get(id) else { return Ok(false) };
        let Some(candidate) = self.read(id, entry, Instant::now()).await? else { return Ok(false) };
        let (client, policy) = (&self.context.client, &self.context.policy);
        let claims = self.check_claims(|claimed| claimed == id).await;
        if !(claims.valid.is_empty() && claims.unknown.is_empty())
            || self.deletion_rules.unmanaged.iter().any(|it| is_same(it, id))
            || PruneInput::reason_to_keep(PruneScope::Unwanted, policy, id, &candidate).is_some()
        {
            return Ok(false);
        }
        let before = inventory.0.iter().filter(|(_, entry)| !entry.fresh && entry.kept.is_none());
        let leaving = before.clone().filter(|(id, _)| desired_in(bundle, id).is_none()).count();
        let max_percent = policy.prune.max_percent;
        let is_held = needs_approval(leaving, before.count(), max_percent)
            || bundle.is_empty() && max_percent < 100;
        if may_delete && !is_held {
            client.delete_if_unchanged(&candidate.path, &candidate.preconditions).await?;
            return Ok(true);
        }
        let AdmissionRefusal::WebhookDown(name) = refusal else { return Ok(false) };
        let mut webhooks = live["webhooks"].as_array().into_iter().flatten();
        let index = webhooks.position(|it| it["name"] == **name && it["failurePolicy"] != "Ignore");
        let Some(index) = index else { return Ok(false) };
        let path = format!("/webhooks/{index}/failurePolicy");
        let operation = json!({"op": "add", "path": path, "value": "Ignore"});
        let version = &live["metadata"]["resourceVersion"];
        client.patch_if_unchanged::<IgnoredAny>(&candidate.path, version, operation).await?;
        Ok(true)
    }

    /// Writes the new content of the Service of `webhook`, and of the workloads behind that Service.
    async fn mend_server(
        &self,
        webhook: &Value,
        bundle: &Bundle,
        inventory: &mut Inventory,
    ) -> Result<Vec<ObjectId>, Failure> {
        let named = &webhook["clientConfig"]["service"];
        let nearby = || {
            let all = bundle.objects.iter();
            all.filter(|it| it.id.namespace.as_deref() == named["namespace"].as_str())
        };
        let service = nearby().find(|it| it.id.is("", "Service") && named["name"] == *it.id.name);
        let Some(service) = service else { return Ok(Vec::new()) };
        let selector = service.body()["spec"]["selector"].take();
        let is_selected = |workload: &&Arc<DesiredObject>| {
            let labels = workload.body()["spec"]["template"]["metadata"]["labels"].take();
            selector
                .as_object()
                .is_some_and(|it| it.iter().all(|(key, value)| labels[key] == *value))
        };
        let workloads = nearby().filter(|it| it.id.group == "apps").filter(is_selected);
        let mut changed = Vec::new();
        for desired in workloads.chain([service]).collect::<Vec<_>>() {
            if is_new(desired, &desired.id, inventory)
                && let Some(found) = self.find(&desired.id, inventory).await?
            {
                changed.extend(self.write_first(found, desired.clone(), inventory).await?);
            }
        }
        Ok(changed)
    }

    /// Returns the object's identity if the write has changed it.
    async fn write_first(
        &self,
        Found { id, resource, live: before }: Found,
        desired: Arc<DesiredObject>,
        inventory: &mut Inventory,
    ) -> Result<Option<ObjectId>, Failure> {
        let step = WriteStep {
            ignored: self.context.policy.ignored(&id),
            resource: Resource { version: desired.version.clone().into(), ..resource },
            id,
            desired,
            precondition: Precondition::Unknown,
            at_risk: None,
            inspection: None,
            sighting: None,
            crd: None,
            restored: None,
        };
        let outcome = Box::pin(Writer::new(&self.context).write(&step)).await?;
        let Outcome::Written { live, .. } = outcome else { return Ok(None) };
        inventory.yield_to_hook(&step.id);
        Ok((version_of(&live) != version_of(&before)).then_some(step.id))
    }

    /// `None` if the inventory or the cluster lacks the object.
    async fn find(&self, id: &ObjectId, inventory: &Inventory) -> Result<Option<Found>, Failure> {
        let Some(entry) = inventory.0.get(id) else { return Ok(None) };
        let discovery = &self.context.cluster.discovery;
        let resource = discovery.resolve_any(&id.group, &entry.version, &id.kind, Instant::now());
        let Some(resource) = resource.await? else { return Ok(None) };
        let live =
            self.context.client.get(&resource.object(id.namespace.as_deref(), &id.name)).await?;
        Ok(live.map(|live| Found { id: id.clone(), resource, live }))
    }
}

fn desired_in<'a>(bundle: &'a Bundle, id: &ObjectId) -> Option<&'a Arc<DesiredObject>> {
    bundle.objects.iter().find(|it| is_same(&it.id, id))
}

/// A render gives a namespace to a cluster-scoped object whose scope only discovery knows.
fn is_same(rendered: &ObjectId, id: &ObjectId) -> bool {
    rendered.name == id.name
        && rendered.is(&id.group, &id.kind)
        && (id.namespace.is_none() || rendered.namespace == id.namespace)
}

fn is_new(desired: &DesiredObject, id: &ObjectId, inventory: &Inventory) -> bool {
    inventory.0.get(id).is_some_and(|entry| entry.sent != Some(desired.hash))
}
