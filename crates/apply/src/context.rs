//! What every write on an owner's behalf needs.

use std::sync::Arc;

use crate::{Client, Cluster, Owner, Owners, Policy};

/// The most requests that one owner has in flight.
pub(crate) const CONCURRENCY: usize = 16;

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
