//! Shows what applying a bundle would change, with the API server's own dry run.

use freshet_manifest::{ApplyMode, ObjectId};
use futures::StreamExt;
use serde_json::Value;
use tokio::time::Instant;

use crate::bundle::DesiredObject;
use crate::context::CONCURRENCY;
use crate::crds::CrdGuard;
use crate::write::{Probe, sendable};
use crate::{
    Bundle, ChartCrds, Cluster, CrdMode, Failure, Inventory, Owners, Policy, pointer, redact,
};

/// What an apply would do to one object.
pub struct DryRunResult {
    /// The object's identity, without a namespace if its kind is cluster-scoped.
    pub id: ObjectId,
    /// The live object, which is null if it does not exist, and the object after the apply. If
    /// the apply would delete the object and create it again, the second has no UID.
    pub outcome: Result<[Value; 2], Failure>,
}

/// What decides about the objects of a chart's `crds/` folder.
#[derive(Clone, Copy)]
struct CrdContext<'a> {
    crds: &'a ChartCrds,
    inventory: &'a Inventory,
    owners: &'a dyn Owners,
}

impl Cluster {
    /// Dry-runs each object of `bundle` with the process's own rights. The results are in the
    /// bundle's order.
    pub async fn dry_run(&self, bundle: &Bundle, policy: &Policy) -> Vec<DryRunResult> {
        self.dry_run_all(bundle, policy, None).await
    }

    /// As [`Self::dry_run`]. An object of `crds` that an apply would leave shows no change.
    pub async fn dry_run_chart(
        &self,
        bundle: &Bundle,
        policy: &Policy,
        crds: &ChartCrds,
        inventory: &Inventory,
        owners: &dyn Owners,
    ) -> Vec<DryRunResult> {
        self.dry_run_all(bundle, policy, Some(CrdContext { crds, inventory, owners })).await
    }

    async fn dry_run_all(
        &self,
        bundle: &Bundle,
        policy: &Policy,
        chart: Option<CrdContext<'_>>,
    ) -> Vec<DryRunResult> {
        let began = Instant::now();
        let each = bundle.objects.iter().map(|desired| async move {
            let mut id = desired.id.clone();
            let outcome = self.dry_run_one(desired, &mut id, policy, chart, began).await;
            DryRunResult {
                outcome: outcome.map_err(|it| policy.hidden.redact_failure(&it.redact_name(&id))),
                id,
            }
        });
        futures::stream::iter(each).buffered(CONCURRENCY).collect().await
    }

    /// An object that does not exist yet is not sent, because its namespace or its CRD may not
    /// exist either.
    async fn dry_run_one(
        &self,
        desired: &DesiredObject,
        id: &mut ObjectId,
        policy: &Policy,
        chart: Option<CrdContext<'_>>,
        began: Instant,
    ) -> Result<[Value; 2], Failure> {
        let mode = chart.and_then(|chart| chart.crds.mode_of(&desired.id));
        if mode == Some(CrdMode::Skip) {
            return Ok([Value::Null, Value::Null]);
        }
        let mut body = sendable(id, desired.body());
        let Some(resource) =
            self.discovery.resolve(&id.group, &desired.version, &id.kind, began).await?
        else {
            return Ok([Value::Null, body]);
        };
        id.namespace.take_if(|_| !resource.namespaced);
        let path = resource.object(id.namespace.as_deref(), &id.name);
        let Some(live) = self.client().get::<Value>(&path).await? else {
            return Ok([Value::Null, body]);
        };
        if desired.directives.apply == ApplyMode::IfNotPresent {
            return Ok([live.clone(), live]);
        }
        if let Some((mode, CrdContext { inventory, owners, .. })) = mode.zip(chart) {
            let left = inventory.0.get(id).and_then(|entry| entry.left);
            let has_changed = left.is_some_and(|left| left.content != desired.hash);
            let guard = CrdGuard { client: self.client(), owners, peers: None, mode, has_changed };
            if guard.check(id, &live, &body).await?.is_some() {
                return Ok([live.clone(), live]);
            }
        }
        policy
            .ignored(id)
            .iter()
            .for_each(|ignored| pointer::carry_over(&mut body, &live, ignored));
        let probe = Probe {
            client: self.client(),
            discovery: self.client(),
            policy,
            id,
            resource: &resource,
            directives: &desired.directives,
            is_repair: false,
        };
        let after = redact::guard(id, &body, Box::pin(probe.preview(&live, &body))).await?;
        Ok([live, after])
    }
}
