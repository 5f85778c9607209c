//! The metrics that count and time fetches.

use freshet_service::metrics::catalog::{FETCH_DURATION, FETCHES};
use freshet_service::metrics::{Metrics, Outcomes, Timings};

pub struct FetchMetrics {
    pub fetches: Outcomes,
    pub durations: Timings,
}

impl FetchMetrics {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            fetches: metrics.outcomes(FETCHES.name, FETCHES.help),
            durations: metrics.timings(FETCH_DURATION.name, FETCH_DURATION.help),
        }
    }
}
