//! What applying a bundle would do, by the server's own dry run.

use freshet_manifest::ObjectId;
use futures::StreamExt;
use serde_json::Value;
use tokio::time::Instant;

use crate::bundle::Wanted;
use crate::target::CONCURRENCY;
use crate::{Bundle, Cluster, Failure, Policy, diff, fields, redact};

pub struct DryRunResult {
    pub id: ObjectId,
    /// The object as it is, or null, and as it would be.
    pub outcome: Result<[Value; 2], Failure>,
}

impl Cluster {
    pub async fn dry_run(&self, bundle: &Bundle, policy: &Policy) -> Vec<DryRunResult> {
        let began = Instant::now();
        let each = bundle.objects.iter().map(|wanted| async move {
            let mut id = wanted.id.clone();
            let outcome = self.dry_run_one(wanted, &mut id, policy, began).await;
            DryRunResult {
                outcome: outcome.map_err(|it| policy.hidden.redact_failure(&it.redact_name(&id))),
                id,
            }
        });
        futures::stream::iter(each).buffered(CONCURRENCY).collect().await
    }

    /// A new object is not tried, since its namespace or its kind may be new too.
    async fn dry_run_one(
        &self,
        wanted: &Wanted,
        id: &mut ObjectId,
        policy: &Policy,
        began: Instant,
    ) -> Result<[Value; 2], Failure> {
        let mut body = wanted.body();
        let Some(resource) =
            self.discovery.resolve(&id.group, &wanted.version, &id.kind, began).await?
        else {
            return Ok([Value::Null, body]);
        };
        id.namespace.take_if(|_| !resource.namespaced);
        let path = resource.object(id.namespace.as_deref(), &id.name);
        let Some(live) = self.client().get::<Value>(&path).await? else {
            return Ok([Value::Null, body]);
        };
        policy.ignored(id).iter().for_each(|pointer| diff::carry_over(&mut body, &live, pointer));
        let dry_run = async { Ok(self.client().dry_run_apply(&path, &body).await?) };
        let mut after = redact::guard(id, &body, dry_run).await?;
        // A dry run cannot take fields over first, as a repair does.
        let added =
            if policy.drift.keep_added { Vec::new() } else { fields::additions(&after, &body) };
        for pointer in added {
            diff::carry_over(&mut after, &Value::Null, &pointer);
        }
        Ok([live, after])
    }
}
