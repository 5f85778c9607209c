//! Decides which trace a pass belongs to.
//!
//! One change can take several passes, as when it waits for a dependency or a write fails. All of them
//! go into the trace of the change, until the revision is applied and the status says so.

use freshet_lifecycle::ObservedComponent;
use freshet_service::trace::{Span, SpanKind, TraceContext};

/// A span that is exported only if something happens in it.
pub fn span(name: &'static str, parent: &TraceContext, component: &ObservedComponent) -> Span {
    Span::with_parent(name, parent)
        .tentative()
        .with("freshet.component", component.owner().name)
        .with("k8s.namespace.name", &component.namespace)
}

#[derive(Default)]
pub struct ReconcileTrace {
    /// The causes that the last pass was given.
    seen: [TraceContext; 2],
    /// The trace that the next pass continues. Empty if it starts a new one.
    open: TraceContext,
}

impl ReconcileTrace {
    /// The span of a pass. `causes` are the traces of the source's last change, and of its last
    /// failed fetch.
    pub fn span(&mut self, component: &ObservedComponent, causes: &[TraceContext; 2]) -> Span {
        if component.deleted_at.is_some() {
            return span("remove", &TraceContext::default(), component);
        }
        for (seen, cause) in self.seen.iter_mut().zip(causes) {
            if !cause.is_empty() && cause != seen {
                seen.clone_from(cause);
                self.open.clone_from(cause);
            }
        }
        let kind = if self.open.is_empty() { SpanKind::Internal } else { SpanKind::Consumer };
        span("reconcile", &self.open, component).kind(kind)
    }

    /// Call this inside the span of the pass, at its end.
    pub fn end(&mut self, is_unfinished: bool) {
        if !is_unfinished {
            self.open = TraceContext::default();
        } else if self.open.is_empty() {
            self.open = TraceContext::current();
        }
    }
}
