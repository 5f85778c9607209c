//! Sets up logs, which go to standard error, and traces, which go to an OTLP collector.
//!
//! To create spans, see [`crate::trace`].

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
use crate::trace::TentativeProcessor;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The tracer of the process. Call [`Self::flush`] before exiting.
#[must_use]
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Installs the tracer. Call this once, inside the runtime.
    ///
    /// Spans are exported only if an `OTEL_*` endpoint is set. They always have ids, which connect
    /// the logs of the services.
    pub fn start(service: &'static str, metrics: &Metrics) -> Result<Self, Error> {
        let mut provider = SdkTracerProvider::builder().with_resource(resource(service));
        // Ignore the caller's sampling decision: there are few traces, and users see their ids.
        if variable("OTEL_TRACES_SAMPLER").is_none() {
            provider = provider.with_sampler(Sampler::AlwaysOn);
        }
        if let Some(exporter) = otlp::Exporter::from_environment(metrics)? {
            // The batch processor has a bounded queue and its own thread, so a collector that is
            // down blocks nothing.
            provider = provider.with_span_processor(TentativeProcessor::new(
                BatchSpanProcessor::builder(exporter).build(),
            ));
        }
        let provider = provider.build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Self(provider))
    }

    /// Exports the remaining spans. It waits for at most two seconds.
    pub async fn flush(self) {
        // The exporter needs the runtime, so this must not block one of its threads.
        let flush =
            tokio::task::spawn_blocking(move || self.0.shutdown_with_timeout(FLUSH_TIMEOUT));
        if let Ok(Err(error)) = flush.await {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}

/// `OTEL_SERVICE_NAME` overrides `OTEL_RESOURCE_ATTRIBUTES`, which overrides Freshet's defaults.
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
