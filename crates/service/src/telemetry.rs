//! Logs to standard error, and spans to an OTLP collector.

use std::io::IsTerminal;
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("cannot set up the OTLP exporter")]
pub struct Error(#[from] opentelemetry_otlp::ExporterBuildError);

/// Holds the spans that are not exported yet.
#[must_use]
pub struct Telemetry(SdkTracerProvider);

impl Telemetry {
    /// Call once, inside the runtime. Spans are exported only if an `OTEL_*` endpoint is set, but
    /// always have ids, so that a caller's context passes through.
    pub fn start(service: &'static str, log_level: Level) -> Result<Self, Error> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let mut resource = Resource::builder();
        if variable("OTEL_SERVICE_NAME").is_empty() {
            resource = resource.with_service_name(service);
        }
        let mut provider = SdkTracerProvider::builder().with_resource(resource.build());
        let has_endpoint = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
            .into_iter()
            .any(|name| !variable(name).is_empty());
        if has_endpoint && !variable("OTEL_SDK_DISABLED").eq_ignore_ascii_case("true") {
            let exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?;
            provider = provider.with_batch_exporter(exporter);
        }
        let provider = provider.build();

        // Our own spans and logs alone, at any level: libraries put URLs and bodies in theirs.
        let logged = Targets::new()
            .with_target("freshet", log_level)
            .with_target("opentelemetry", Level::WARN);
        let spans = tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("freshet"))
            .with_location(false)
            .with_threads(false)
            .with_tracked_inactivity(false)
            .with_filter(Targets::new().with_target("freshet", Level::INFO));
        let logs = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_ansi(std::io::stderr().is_terminal() && variable("NO_COLOR").is_empty())
            .with_filter(filter_fn(move |meta| {
                meta.is_event() && logged.would_enable(meta.target(), meta.level())
            }));
        tracing_subscriber::registry().with(spans).with(logs).init();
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
