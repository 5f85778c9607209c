//! Holds back the spans of work that may turn out to have done nothing.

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

/// Spans that end beyond these, with no decision yet, are dropped.
const MAX_HELD: usize = 256;

/// In the context of a tentative span, and so of all of its steps. Held spans go when it does.
#[derive(Debug, Clone, Default)]
pub struct Hold(Arc<Held>);

#[derive(Debug, Default)]
struct Held {
    is_kept: AtomicBool,
    ended: Mutex<Vec<SpanData>>,
}

impl Hold {
    pub fn keep(&self) {
        self.0.is_kept.store(true, Ordering::Relaxed);
    }

    pub fn is_undecided(context: &Context) -> bool {
        context.get::<Self>().is_some_and(|hold| !hold.is_kept())
    }

    fn is_kept(&self) -> bool {
        self.0.is_kept.load(Ordering::Relaxed)
    }
}

/// Passes spans on to `next`, those under a [`Hold`] only once it is kept.
#[derive(Debug)]
pub struct Sieve<P> {
    next: P,
    open: Mutex<HashMap<SpanId, Hold>>,
}

impl<P> Sieve<P> {
    pub fn new(next: P) -> Self {
        Self { next, open: Mutex::default() }
    }
}

impl<P: SpanProcessor> SpanProcessor for Sieve<P> {
    fn on_start(&self, span: &mut Span, parent: &Context) {
        // One that is not sampled never ends here.
        if let Some(hold) = parent.get::<Hold>().filter(|_| span.is_recording()) {
            lock(&self.open).insert(span.span_context().span_id(), hold.clone());
        }
        self.next.on_start(span, parent);
    }

    fn on_end(&self, span: SpanData) {
        let hold = lock(&self.open).remove(&span.span_context.span_id());
        if let Some(hold) = hold {
            let mut ended = lock(&hold.0.ended);
            if !hold.is_kept() {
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
