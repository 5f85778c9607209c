//! The metrics that count and time fetches.

use freshet_service::metrics::{Metrics, Outcomes, Timings};

pub struct FetchMetrics {
    pub fetches: Outcomes,
    pub durations: Timings,
}

impl FetchMetrics {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            fetches: metrics
                .outcomes("freshet_fetches", "Fetches, by what they found or why they failed"),
            durations: metrics.timings(
                "freshet_fetch_duration_seconds",
                "How long a fetch took, its publish included",
            ),
        }
    }
}
