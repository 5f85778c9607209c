//! Deletes the records of Components that are gone.

use std::collections::HashSet;
use std::sync::Arc;

use freshet_api::CRD_NAME;
use freshet_apply::{ApiError, Client, Owner, Resource};
use freshet_lifecycle::COMPONENTS;
use freshet_record::discard_record_unless_awaited;
use jiff::Timestamp;
use tokio::task::JoinHandle;

use crate::context::{Context, until_it_works};
use crate::trust::Trust;

/// With more records than this, one list of the Components is cheaper than a read of each.
const READ_SINGLY: usize = 10;

/// For the records that no worker has taken at the start. Most of them are those of other shards.
pub async fn discard_unclaimed(context: Arc<Context>, mut owners: Vec<Owner>) {
    if owners.len() > READ_SINGLY {
        let collection = COMPONENTS.collection(None);
        let list = || context.cluster.client().list_metadata(&collection, "");
        let all = until_it_works("list the Components", list).await;
        let uids: HashSet<_> = all.iter().filter_map(|it| it["uid"].as_str()).collect();
        owners.retain(|owner| !uids.contains(&*owner.uid));
    }
    let each = owners.into_iter().map(|owner| discard(context.clone(), None, owner));
    futures::future::join_all(each).await;
}

/// Deletes the record of `owner` once its `worker` has stopped, unless the Component exists.
pub fn discard(
    context: Arc<Context>,
    worker: Option<JoinHandle<Option<()>>>,
    owner: Owner,
) -> impl Future<Output = ()> {
    let namespace = owner.name.split('/').next().unwrap_or_default();
    Trust::of(namespace, &context.args).request_queue().run(async move {
        let was_seen = worker.is_some();
        if let Some(worker) = worker {
            let _ = worker.await;
        }
        let discard = || async {
            if context.owners.exists_by_name(&owner).await? {
                return Ok(None);
            }
            context.remote_clusters.on_owner_gone();
            let (client, namespace) = (context.cluster.client(), &context.args.namespace);
            let crd_created_at = if was_seen { None } else { crd_created_at(client).await? };
            discard_record_unless_awaited(client, namespace, &owner, crd_created_at).await
        };
        while let Some(wait) = until_it_works("delete the record of a Component", discard).await {
            tokio::time::sleep(wait).await;
        }
    })
}

/// `None` if the reconciler may not read the CRD of Components.
async fn crd_created_at(client: &Client) -> Result<Option<Timestamp>, ApiError> {
    match client.get_metadata(&Resource::CRDS.object(None, CRD_NAME)).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        crd => Ok(crd?.and_then(|it| it["creationTimestamp"].as_str()?.parse().ok())),
    }
}
