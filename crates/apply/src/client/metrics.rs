//! Metrics of the requests to the API server.

use freshet_service::metrics::catalog::{API_REQUEST_DURATION, API_REQUESTS, STORAGE_RESTORES};
use freshet_service::metrics::{Metrics, Outcomes, Timings};
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

/// The number and the duration of requests, and the restores that they have shown.
#[derive(Clone, Default)]
pub struct RequestMetrics {
    requests: Family<[(&'static str, String); 2], Counter>,
    pub(super) durations: Timings,
    pub restores: Outcomes,
}

impl RequestMetrics {
    pub fn register(&self, metrics: &Metrics) {
        metrics.register(API_REQUESTS.name, API_REQUESTS.help, self.requests.clone());
        self.durations.register(metrics, API_REQUEST_DURATION.name, API_REQUEST_DURATION.help);
        self.restores.register(metrics, STORAGE_RESTORES.name, STORAGE_RESTORES.help);
        // An alert on an increase needs the series before its first count.
        self.restores.count("Restored", 0);
        self.restores.count("Unknown", 0);
    }

    /// Returns a guard that counts the request when it is dropped, so a timeout is counted too.
    pub(super) fn begin(&self, method: &str) -> RequestGuard<'_> {
        RequestGuard { request_metrics: self, method: method.into(), code: None }
    }
}

pub(super) struct RequestGuard<'a> {
    request_metrics: &'a RequestMetrics,
    method: String,
    pub code: Option<StatusCode>,
}

impl Drop for RequestGuard<'_> {
    fn drop(&mut self) {
        let code = self.code.as_ref().map_or("none", StatusCode::as_str);
        self.request_metrics
            .requests
            .get_or_create(&[("method", std::mem::take(&mut self.method)), ("code", code.into())])
            .inc();
    }
}
