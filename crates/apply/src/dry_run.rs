//! Shows what applying a bundle would change, with the API server's own dry run.

use freshet_manifest::ObjectId;
use futures::StreamExt;
use serde_json::Value;
use tokio::time::Instant;

use crate::bundle::DesiredObject;
use crate::context::CONCURRENCY;
use crate::{Bundle, Cluster, Failure, Policy, managed_fields, pointer, redact};

/// What an apply would do to one object.
pub struct DryRunResult {
    /// The object's identity, without a namespace if its kind is cluster-scoped.
    pub id: ObjectId,
    /// The live object, which is null if it does not exist, and the object after the apply.
    pub outcome: Result<[Value; 2], Failure>,
}

impl Cluster {
    /// Dry-runs each object of `bundle` with the process's own rights. The results are in the
    /// bundle's order.
    pub async fn dry_run(&self, bundle: &Bundle, policy: &Policy) -> Vec<DryRunResult> {
        let began = Instant::now();
        let each = bundle.objects.iter().map(|desired| async move {
            let mut id = desired.id.clone();
            let outcome = self.dry_run_one(desired, &mut id, policy, began).await;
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
        began: Instant,
    ) -> Result<[Value; 2], Failure> {
        let mut body = desired.body();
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
        policy
            .ignored(id)
            .iter()
            .for_each(|ignored| pointer::carry_over(&mut body, &live, ignored));
        let dry_run = async { Ok(self.client().dry_run_apply(&path, &body).await?) };
        let mut after = redact::guard(id, &body, dry_run).await?;
        // A repair removes added fields by first taking ownership of them. A dry run cannot, so
        // they are removed here.
        let added = if policy.drift.keep_added {
            Vec::new()
        } else {
            managed_fields::additions(&after, &body)
        };
        for pointer in added {
            pointer::carry_over(&mut after, &Value::Null, &pointer);
        }
        Ok([live, after])
    }
}
