use freshet_service::metrics::{Metrics, Timings};
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

/// The requests to one cluster.
#[derive(Clone, Default)]
pub struct Meter {
    requests: Family<[(&'static str, String); 2], Counter>,
    pub(super) durations: Timings,
}

impl Meter {
    pub fn register(&self, metrics: &Metrics) {
        metrics.register(
            "freshet_api_requests",
            "Requests to the API server",
            self.requests.clone(),
        );
        self.durations.register(
            metrics,
            "freshet_api_request_duration_seconds",
            "Time until the API server began to answer",
        );
    }

    /// Counts a request however it ends, a timeout included.
    pub(super) fn begin(&self, method: &str) -> Counted<'_> {
        Counted { meter: self, method: method.into(), code: None }
    }
}

pub(super) struct Counted<'a> {
    meter: &'a Meter,
    method: String,
    pub code: Option<StatusCode>,
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        let code = self.code.as_ref().map_or("none", StatusCode::as_str);
        self.meter
            .requests
            .get_or_create(&[("method", std::mem::take(&mut self.method)), ("code", code.into())])
            .inc();
    }
}
