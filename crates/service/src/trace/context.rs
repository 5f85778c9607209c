//! W3C trace context, across gRPC calls and inside messages.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::metadata::MetadataMap;

use super::Hold;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";
/// What the standard asks to have passed on. The state is stored with every change.
const MAX_STATE_BYTES: usize = 512;

/// A span's identity, as it travels. Empty fields mean no context.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TraceContext {
    pub traceparent: String,
    pub tracestate: String,
}

impl TraceContext {
    /// Empty in a tentative span that is not kept yet, so that no other process records a part of it.
    pub fn current() -> Self {
        let (current, mut fields) = (Context::current(), HashMap::new());
        if !Hold::is_undecided(&current) {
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

    pub fn from_metadata(metadata: &MetadataMap) -> Self {
        let field = |key| {
            let text = metadata.get(key).and_then(|value| value.to_str().ok());
            text.filter(|text| text.len() <= MAX_STATE_BYTES).unwrap_or_default().into()
        };
        Self { traceparent: field(PARENT), tracestate: field(STATE) }
    }

    pub fn is_empty(&self) -> bool {
        self.traceparent.is_empty()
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

    /// Makes this the current context of `work`, with no span of its own, unless it is empty.
    pub async fn carry<T>(&self, work: impl Future<Output = T>) -> T {
        let context = if self.is_empty() { Context::current() } else { self.extract() };
        opentelemetry::trace::FutureExt::with_context(work, context).await
    }

    /// One that is malformed is none.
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
