//! Measures how long the objects of the current revision have been in progress.
//!
//! The clock stops when a revision begins, so each revision gets the whole of `spec.timeout`. It also
//! stops when the objects are healthy or one has failed, and starts again if they are in progress
//! later. It does not run while Freshet leaves the missing objects to a backup tool.

use std::time::{Duration, Instant};

use freshet_api::{ComponentStatus, HEALTHY, HistoryEntry};
use freshet_apply::ObjectStatuses;
use freshet_health::Health;
use freshet_reason::Reason;
use jiff::Timestamp;

use crate::observation::Now;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum HealthClock {
    #[default]
    Stopped,
    Running {
        since: Timestamp,
    },
    /// The timeout has run out. A longer timeout does not start the clock again.
    Overdue,
}

impl HealthClock {
    /// Continues the clock of an earlier process, so that a restart does not extend the timeout.
    ///
    /// This is the only place where a condition is read back. Storing the clock in the record would
    /// cost a write for each change of health.
    pub fn resume(status: &ComponentStatus, current: &HistoryEntry) -> Self {
        let is_same_revision =
            status.history.first().is_some_and(|shown| shown.revision == current.revision);
        let healthy = status
            .condition(HEALTHY)
            .filter(|healthy| is_same_revision && healthy.last_transition_time.0 >= current.time.0);
        match healthy.map(|healthy| (Reason::parse(&healthy.reason), &healthy.last_transition_time))
        {
            Some((Some(Reason::Progressing), since)) => Self::Running { since: since.0 },
            Some((Some(Reason::Timeout), _)) => Self::Overdue,
            _ => Self::Stopped,
        }
    }

    #[must_use]
    pub fn tick(self, statuses: &ObjectStatuses, timeout: Duration, now: Now) -> Self {
        let has_failed = |(_, health): &(_, Health)| matches!(health, Health::Failed(_));
        if statuses.awaits_restore
            || statuses.unhealthy.is_empty()
            || statuses.unhealthy.iter().any(has_failed)
        {
            return Self::Stopped;
        }
        match self {
            Self::Stopped => Self::Running { since: now.timestamp },
            Self::Running { since } if now.since(since) < timeout => self,
            Self::Running { .. } | Self::Overdue => Self::Overdue,
        }
    }

    pub fn runs_out_at(self, timeout: Duration, now: Now) -> Option<Instant> {
        match self {
            Self::Running { since } => Some(now.end_of(since, timeout).unwrap_or(now.instant)),
            Self::Stopped | Self::Overdue => None,
        }
    }
}
