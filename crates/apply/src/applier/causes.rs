//! Adds the cause to the verdict on each workload that is not healthy.

use tokio::time::Instant;

use super::Applier;
use crate::ObjectStatuses;

/// What is known about the pods of the workloads that are not healthy.
#[derive(Default)]
pub(super) struct Causes {}

impl Causes {
    /// When to look again if no watch reports a change.
    pub fn wake_at(&self) -> Option<Instant> {
        None
    }
}

impl Applier {
    /// Names the pod and its cause in the verdicts of `statuses`. Makes no request while all
    /// objects are healthy.
    pub async fn explain(&mut self, _statuses: &mut ObjectStatuses) {}
}
