//! Which trace a pass belongs to.
//!
//! One change can take several passes: it waits for a dependency or a watch, or an object fails.
//! They all go into the trace of its cause, until it is whole and the status has told of it.

use freshet_service::trace::{Span, SpanKind, TraceContext};

use crate::component::Observed;
use crate::source::Look;

pub fn span(name: &'static str, parent: &TraceContext, component: &Observed) -> Span {
    Span::entry(name, parent)
        .tentative()
        .with("freshet.component", component.owner().name)
        .with("k8s.namespace.name", &component.namespace)
}

#[derive(Default)]
pub struct Thread {
    /// The last that was seen of a change, and of a failed fetch.
    heard: [TraceContext; 2],
    open: TraceContext,
}

impl Thread {
    pub fn span(&mut self, component: &Observed, look: &Look) -> Span {
        let change = look.offer.as_ref().map(|offer| &offer.trace);
        for (heard, now) in self.heard.iter_mut().zip([change, Some(&look.failure_trace)]) {
            if let Some(news) = now.filter(|now| !now.is_empty() && *now != heard) {
                (*heard, self.open) = (news.clone(), news.clone());
            }
        }
        let kind = if self.open.is_empty() { SpanKind::Internal } else { SpanKind::Consumer };
        span("reconcile", &self.open, component).kind(kind)
    }

    /// Call in the span, at its end.
    pub fn end(&mut self, is_told: bool) {
        if is_told {
            self.open = TraceContext::default();
        } else if self.open.is_empty() {
            self.open = TraceContext::current();
        }
    }
}
