//! Waits for a kind whose CRD may be absent, as after an upgrade that left the CRDs alone.

use std::collections::BTreeSet;
use std::time::Duration;

use freshet_apply::{Cluster, Resource};
use freshet_reason::Reason;
use freshet_service::Backoff;
use tokio::sync::Notify;

/// Returns once the cluster serves `kind`. While it waits, it makes a request only after a change to a
/// CRD of that group.
pub async fn until_served(cluster: &Cluster, resource: &Resource, kind: &str) {
    let changed = Notify::new();
    let groups = BTreeSet::from([resource.group.to_string()]);
    let api_version = format!("{}/{}", resource.group, resource.version);
    let check = async {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
        loop {
            match cluster.resource_of(&api_version, kind).await {
                Ok(_) => return,
                Err(it) if it.typed_reason() == Reason::UnknownKind => changed.notified().await,
                Err(_) => backoff.wait().await,
            }
        }
    };
    tokio::select! {
        biased;
        () = cluster.clone().watch_api_groups(groups, || changed.notify_one()) => {}
        () = check => {}
    }
}
