//! The spans of single objects. A pass records only so many, so that its trace can be read.

use std::time::SystemTime;

use freshet_manifest::ObjectId;
use freshet_service::trace::{self, Span, SpanKind};

use crate::{Drift, Failure};

/// Of objects that were written, and as many again of those that failed.
const MOST: usize = 100;

#[derive(Default)]
pub struct ObjectSpans {
    written: usize,
    failed: usize,
}

impl ObjectSpans {
    /// For work on `id` that has just ended.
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
        if *count > MOST {
            return;
        }
        let mut span = Span::step(format!("{verb} {}", id.kind))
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
    pub fn sum_up(&self) {
        trace::set("freshet.objects.failed", self.failed);
        trace::set(
            "freshet.objects.without_span",
            self.written.saturating_sub(MOST) + self.failed.saturating_sub(MOST),
        );
        if self.failed > 0 {
            trace::fail("ObjectsFailed", &format_args!("{} failed", self.failed));
        }
    }
}
