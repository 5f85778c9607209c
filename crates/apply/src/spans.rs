//! Trace spans for single objects. A pass records a limited number, so that its trace stays
//! readable.

use std::time::SystemTime;

use freshet_manifest::ObjectId;
use freshet_service::trace::{self, Span, SpanKind};

use crate::{Drift, Failure};

/// The most spans for objects that were written. Objects that failed have the same limit again.
const MAX_SPANS: usize = 100;

#[derive(Default)]
pub struct ObjectSpans {
    written: usize,
    failed: usize,
}

impl ObjectSpans {
    /// Records a span for work on `id` that has just ended.
    pub fn record(
        &mut self,
        verb: &str,
        id: &ObjectId,
        began: SystemTime,
        outcome: Result<Option<&Drift>, &Failure>,
    ) {
        let failure = outcome.err();
        let count = if failure.is_some() { &mut self.failed } else { &mut self.written };
        *count += 1;
        if *count > MAX_SPANS {
            return;
        }
        let mut span = Span::child(format!("{verb} {}", id.kind))
            .kind(SpanKind::Client)
            .with("freshet.object", id.to_string());
        if let Some(namespace) = id.redacted_parts().0 {
            span = span.with("k8s.namespace.name", namespace);
        }
        if let Ok(Some(drift)) = outcome {
            span = span.with("freshet.drift", drift.to_string());
        }
        span.record(began, failure.map(|failure| (failure.reason, failure.message.as_str())));
    }

    /// Puts the totals on the current span.
    pub fn record_totals(&self) {
        trace::set("freshet.objects.failed", self.failed);
        trace::set(
            "freshet.objects.without_span",
            self.written.saturating_sub(MAX_SPANS) + self.failed.saturating_sub(MAX_SPANS),
        );
        if self.failed > 0 {
            trace::fail("ObjectsFailed", &format_args!("{} failed", self.failed));
        }
    }
}
