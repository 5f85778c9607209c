//! A pass over a bundle: resolve, plan, and send stage by stage.

use std::sync::Arc;

use freshet_service::trace::record_error;
use futures::StreamExt;
use tokio::time::Instant;
use tracing::Instrument;

use crate::bundle::Wanted;
use crate::establish::is_established;
use crate::plan::Step;
use crate::write::{Writer, Written};
use crate::{
    Action, Bundle, ChangeSet, Client, Cluster, Failure, Identity, Inventory, Owner, Owners, Plan,
    Resource,
};

/// Writes in flight for one owner.
const CONCURRENCY: usize = 16;

/// A cluster, as one owner acts on it.
pub struct Target {
    pub(crate) cluster: Cluster,
    pub(crate) client: Client,
    pub(crate) owner: Owner,
    pub(crate) owners: Arc<dyn Owners>,
}

impl Target {
    pub fn new(
        cluster: Cluster,
        identity: Identity,
        owner: Owner,
        owners: Arc<dyn Owners>,
    ) -> Self {
        Self { client: cluster.client_as(identity), cluster, owner, owners }
    }

    /// Notes in `inventory` what is about to be written. Store it before [`Self::apply`].
    #[tracing::instrument(skip_all)]
    pub async fn plan(&self, bundle: &Bundle, inventory: &mut Inventory) -> Plan {
        let began = Instant::now();
        let mut resolved = Vec::with_capacity(bundle.len());
        for wanted in &bundle.objects {
            resolved.push((wanted.clone(), self.resolve(bundle, wanted, began).await));
        }
        Plan::new(resolved, inventory)
    }

    async fn resolve(
        &self,
        bundle: &Bundle,
        wanted: &Wanted,
        since: Instant,
    ) -> Result<Resource, Failure> {
        if let Some(resource) = bundle.defined_resource(wanted) {
            return Ok(resource);
        }
        let found = self.cluster.discovery.resolve(
            &wanted.id.group,
            &wanted.version,
            &wanted.id.kind,
            since,
        );
        found.await?.ok_or_else(|| wanted.unknown_kind())
    }

    /// Sends all that it can, whatever fails. Once `stop` says so, it only ends what it began.
    #[tracing::instrument(skip_all)]
    pub async fn apply(
        &self,
        plan: Plan,
        inventory: &mut Inventory,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> ChangeSet {
        let Plan { steps, mut changes } = plan;
        let writer = Writer::new(self);
        for stage in steps.chunk_by(|a, b| a.wanted.stage == b.wanted.stage) {
            let write =
                async |step| if stop() { None } else { Some(self.write(&writer, step).await) };
            let writes: Vec<_> = stage.iter().map(write).collect();
            let mut writes = futures::stream::iter(writes).buffer_unordered(CONCURRENCY);
            while let Some(written) = writes.next().await {
                let Some((step, result)) = written else {
                    changes.postponed += 1;
                    continue;
                };
                match result {
                    Ok(Written { action, live }) => {
                        let entry = inventory.0.entry(step.id.clone()).or_default();
                        entry.uid = live["metadata"]["uid"].as_str().map(str::to_owned);
                        entry.sent = Some(step.wanted.hash);
                        match action {
                            Action::Created => changes.created += 1,
                            Action::Configured => changes.configured += 1,
                        }
                    }
                    Err(failure) => {
                        changes.failed.push(step.wanted.failed(step.id.clone(), failure));
                    }
                }
            }
        }
        changes.failed.sort_by(|a, b| a.id.cmp(&b.id));
        changes
    }

    async fn write<'a>(
        &self,
        writer: &Writer<'_>,
        step: &'a Step,
    ) -> (&'a Step, Result<Written, Failure>) {
        let write = async {
            let written = writer.write(step).await?;
            // An answer that shows a conflict of names may be from before this write.
            if step.id.is_crd() && is_established(&written.live) != Ok(true) {
                self.client.await_established(&step.id.name).await?;
            }
            Ok(written)
        };
        let span = tracing::info_span!("apply object", freshet.object = %step.id);
        (step, async { write.await.inspect_err(record_error) }.instrument(span).await)
    }
}
