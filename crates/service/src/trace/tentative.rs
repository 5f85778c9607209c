//! Buffers tentative spans until it is known whether to export them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opentelemetry::Context;
use opentelemetry::trace::{Span as _, SpanId};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Span, SpanData, SpanProcessor};

use crate::sync::lock;

/// The most spans that are buffered for one tentative span. Later spans are dropped.
const MAX_HELD: usize = 256;

/// Whether to export a tentative span. The span and its children share this value through their
/// context. Buffered spans are dropped with it.
#[derive(Debug, Clone, Default)]
pub struct Decision(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    is_kept: AtomicBool,
    ended: Mutex<Vec<SpanData>>,
}

impl Decision {
    pub fn keep(&self) {
        self.0.is_kept.store(true, Ordering::Relaxed);
    }

    pub fn is_undecided(context: &Context) -> bool {
        context.get::<Self>().is_some_and(|decision| !decision.is_kept())
    }

    fn is_kept(&self) -> bool {
        self.0.is_kept.load(Ordering::Relaxed)
    }
}

/// Passes spans on to `next`. A span with a [`Decision`] is passed on only once it is kept.
#[derive(Debug)]
pub struct TentativeProcessor<P> {
    next: P,
    open: Mutex<HashMap<SpanId, Decision>>,
}

impl<P> TentativeProcessor<P> {
    pub fn new(next: P) -> Self {
        Self { next, open: Mutex::default() }
    }
}

impl<P: SpanProcessor> SpanProcessor for TentativeProcessor<P> {
    fn on_start(&self, span: &mut Span, parent: &Context) {
        // A span that is not sampled never reaches `on_end`, so its entry would leak.
        if let Some(decision) = parent.get::<Decision>().filter(|_| span.is_recording()) {
            lock(&self.open).insert(span.span_context().span_id(), decision.clone());
        }
        self.next.on_start(span, parent);
    }

    fn on_end(&self, span: SpanData) {
        let decision = lock(&self.open).remove(&span.span_context.span_id());
        if let Some(decision) = decision {
            let mut ended = lock(&decision.0.ended);
            if !decision.is_kept() {
                ended.push(span);
                ended.truncate(MAX_HELD);
                return;
            }
            // The tentative span itself ends last, so nothing is left behind.
            ended.drain(..).for_each(|earlier| self.next.on_end(earlier));
        }
        self.next.on_end(span);
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.next.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.next.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.next.set_resource(resource);
    }
}
