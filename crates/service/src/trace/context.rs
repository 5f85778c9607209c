//! W3C trace context, across gRPC calls and inside messages.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::metadata::MetadataMap;

use super::Decision;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// The size that the standard requires to be passed on. More is dropped, because the cache stores
/// the state with every change.
const MAX_STATE_BYTES: usize = 512;

/// Identifies a span to another process or task. Empty fields mean that there is no span.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TraceContext {
    /// The W3C `traceparent` header.
    pub traceparent: String,
    /// The W3C `tracestate` header.
    pub tracestate: String,
}

impl TraceContext {
    /// The context of the current span. It is empty in a tentative span that is not kept yet, so
    /// that no other process exports children of a span that is dropped.
    pub fn current() -> Self {
        let (current, mut fields) = (Context::current(), HashMap::new());
        if !Decision::is_undecided(&current) {
            TraceContextPropagator::new().inject_context(&current, &mut fields);
        }
        Self {
            traceparent: fields.remove(PARENT).unwrap_or_default(),
            tracestate: fields.remove(STATE).unwrap_or_default(),
        }
    }

    /// From `TRACEPARENT` and `TRACESTATE`, as a CI system sets them for its steps.
    pub fn from_environment() -> Self {
        let variable = |name: &str| std::env::var(name.to_uppercase()).unwrap_or_default();
        Self { traceparent: variable(PARENT), tracestate: variable(STATE) }
    }

    /// Reads the context from the headers of a gRPC call.
    pub fn from_metadata(metadata: &MetadataMap) -> Self {
        let field = |key| {
            let text = metadata.get(key).and_then(|value| value.to_str().ok());
            text.filter(|text| text.len() <= MAX_STATE_BYTES).unwrap_or_default().into()
        };
        Self { traceparent: field(PARENT), tracestate: field(STATE) }
    }

    /// Whether this identifies no span.
    pub fn is_empty(&self) -> bool {
        self.traceparent.is_empty()
    }

    /// Writes the context into the headers of a gRPC call.
    pub fn add_to(&self, metadata: &mut MetadataMap) {
        for (key, text) in [(PARENT, &self.traceparent), (STATE, &self.tracestate)] {
            if let Ok(value) = text.parse()
                && !text.is_empty()
            {
                metadata.insert(key, value);
            }
        }
    }

    /// Runs `work` with this as the current context, without a new span. An empty context changes
    /// nothing.
    pub async fn in_scope<T>(&self, work: impl Future<Output = T>) -> T {
        let context = if self.is_empty() { Context::current() } else { self.extract() };
        opentelemetry::trace::FutureExt::with_context(work, context).await
    }

    /// A malformed context counts as empty.
    pub(super) fn extract(&self) -> Context {
        let fields = HashMap::from([
            (PARENT.to_owned(), self.traceparent.clone()),
            (STATE.to_owned(), self.tracestate.clone()),
        ]);
        TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
    }
}

impl From<String> for TraceContext {
    fn from(traceparent: String) -> Self {
        Self { traceparent, tracestate: String::new() }
    }
}
