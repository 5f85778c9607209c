//! W3C trace context, across gRPC calls and inside messages.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::metadata::MetadataMap;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";

/// A span's identity, as it travels. Empty fields mean no context.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TraceContext {
    pub traceparent: String,
    pub tracestate: String,
}

impl TraceContext {
    pub fn current() -> Self {
        let mut fields = HashMap::new();
        TraceContextPropagator::new().inject_context(&Span::current().context(), &mut fields);
        Self {
            traceparent: fields.remove(PARENT).unwrap_or_default(),
            tracestate: fields.remove(STATE).unwrap_or_default(),
        }
    }

    pub fn from_metadata(metadata: &MetadataMap) -> Self {
        let field =
            |key| metadata.get(key).and_then(|v| v.to_str().ok()).unwrap_or_default().into();
        Self { traceparent: field(PARENT), tracestate: field(STATE) }
    }

    pub fn add_to(&self, metadata: &mut MetadataMap) {
        for (key, text) in [(PARENT, &self.traceparent), (STATE, &self.tracestate)] {
            if let Ok(value) = text.parse()
                && !text.is_empty()
            {
                metadata.insert(key, value);
            }
        }
    }

    /// Makes `span`, which must not have been entered, a child of this context.
    pub fn adopt(&self, span: Span) -> Span {
        if !self.traceparent.is_empty() {
            let fields = HashMap::from([
                (PARENT.to_owned(), self.traceparent.clone()),
                (STATE.to_owned(), self.tracestate.clone()),
            ]);
            // This fails only for a span that is not being traced.
            let _ = span.set_parent(TraceContextPropagator::new().extract(&fields));
        }
        span
    }
}

/// Marks the current span as failed.
pub fn record_error(error: &impl ToString) {
    Span::current().set_status(opentelemetry::trace::Status::error(error.to_string()));
}
