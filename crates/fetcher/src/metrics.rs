//! The metrics that count and time fetches, and count the sources that a limit slows.

use freshet_service::metrics::catalog::{FETCH_DURATION, FETCHES, SOURCES_SLOWED};
use freshet_service::metrics::{Metrics, Outcomes, Timings};
use freshet_service::slowed::SlowedSources;

pub struct FetchMetrics {
    pub fetches: Outcomes,
    pub durations: Timings,
    pub slowed_by_rate: SlowedSources,
    pub slowed_by_minimum: SlowedSources,
}

impl FetchMetrics {
    pub fn new(metrics: &Metrics) -> Self {
        let slowed_by_rate = SlowedSources::new(
            "--max-poll-rate",
            "raise the flag, or increase source.interval of the sources that share a host",
        );
        let slowed_by_minimum =
            SlowedSources::new("--min-interval", "lower the flag, or increase source.interval");
        let limits = [slowed_by_rate.clone(), slowed_by_minimum.clone()];
        metrics.gauges(SOURCES_SLOWED.name, SOURCES_SLOWED.help, move || {
            limits.iter().map(SlowedSources::sample).collect()
        });
        Self {
            slowed_by_rate,
            slowed_by_minimum,
            fetches: metrics.outcomes(FETCHES.name, FETCHES.help),
            durations: metrics.timings(FETCH_DURATION.name, FETCH_DURATION.help),
        }
    }
}
