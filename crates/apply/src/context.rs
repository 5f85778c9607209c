//! What every write on an owner's behalf needs.

use std::sync::Arc;

use crate::{Client, Cluster, Owner, Owners, Policy};

/// The most requests that one owner has in flight. Fewer would leave an API server idle that is 20 ms away.
/// It is less than a tenant's share of the client, so one owner cannot fill that.
pub(crate) const CONCURRENCY: usize = 32;

/// The cluster, the owner, the owner's client, and the policy.
pub(crate) struct ApplyContext {
    pub cluster: Cluster,
    pub client: Client,
    pub owner: Owner,
    pub owners: Arc<dyn Owners>,
    pub policy: Policy,
    /// See [`Applier::keep_later_content`](crate::Applier::keep_later_content).
    pub keeps_later_content: bool,
}
