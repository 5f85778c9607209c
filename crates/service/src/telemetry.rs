//! Logs to standard error, and spans to an OTLP collector.

mod logs;
mod otlp;

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::{BatchSpanProcessor, Sampler, SdkTracerProvider};

pub use self::logs::{LogArgs, LogFormat};
pub use self::otlp::Error;
use crate::metrics::Metrics;
use crate::trace::Sieve;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Holds the spans that are not exported yet.
#[must_use]
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Call once, inside the runtime. Spans are exported only if an `OTEL_*` endpoint is set, but
    /// always have ids, which tie together the logs of the services.
    pub fn start(service: &'static str, metrics: &Metrics) -> Result<Self, Error> {
        let mut provider = SdkTracerProvider::builder().with_resource(resource(service));
        // Traces are few, and their ids are handed out, so a caller that samples does not decide.
        if variable("OTEL_TRACES_SAMPLER").is_none() {
            provider = provider.with_sampler(Sampler::AlwaysOn);
        }
        if let Some(exporter) = otlp::Exporter::from_environment(metrics)? {
            // Its queue is bounded and its thread is its own, so a dead collector holds up nothing.
            provider = provider
                .with_span_processor(Sieve::new(BatchSpanProcessor::builder(exporter).build()));
        }
        let provider = provider.build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Self(provider))
    }

    pub async fn flush(self) {
        // The exporter needs the runtime, so this must not block one of its threads.
        let flush =
            tokio::task::spawn_blocking(move || self.0.shutdown_with_timeout(FLUSH_TIMEOUT));
        if let Ok(Err(error)) = flush.await {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}

/// `OTEL_SERVICE_NAME` goes before `OTEL_RESOURCE_ATTRIBUTES`, and that before ours.
fn resource(service: &'static str) -> Resource {
    let mut resource = Resource::builder()
        .with_service_name(service)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(EnvResourceDetector::new()));
    if let Some(name) = variable("OTEL_SERVICE_NAME") {
        resource = resource.with_service_name(name);
    }
    resource.build()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
