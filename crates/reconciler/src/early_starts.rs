//! At a start, finds the Components that should not wait for their place in the list.
//!
//! A list of ten thousand Components takes many seconds. The watches of their objects run long before it
//! ends, and show which objects someone has touched. The Components of those are read at once.

use std::collections::HashSet;

use freshet_apply::Owner;
use freshet_lifecycle::COMPONENTS;
use serde_json::Value;
use tokio::sync::broadcast::error::RecvError;

use crate::context::Context;

/// Each costs a request. The list brings the others.
const MAX_READS: usize = 20;

/// Passes each such Component of this shard to `start`, if its owner `is_awaited`.
pub async fn run(context: &Context, is_awaited: impl Fn(&Owner) -> bool, start: impl Fn(&Value)) {
    let (mut owners, mut read) = (context.cluster.unattended_owners(), HashSet::new());
    while read.len() < MAX_READS {
        let owner = match owners.recv().await {
            Ok(owner) if is_awaited(&owner) && read.insert(owner.clone()) => owner,
            Err(RecvError::Closed) => return,
            Ok(_) | Err(RecvError::Lagged(_)) => continue,
        };
        let Some((namespace, name)) = owner.name.split_once('/') else { continue };
        let (collection, selector) =
            (COMPONENTS.collection(Some(namespace)), context.args.election.selector());
        if let Ok(Some(component)) =
            context.cluster.client().get_if_selected(&collection, name, &selector).await
        {
            start(&component);
        }
    }
}
