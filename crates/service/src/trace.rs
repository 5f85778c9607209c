//! Creates OpenTelemetry spans. The free functions act on the current span, and do nothing if there
//! is none.
//!
//! Most polls and reconciles find no change, but that is known only when they end. So their spans
//! are [tentative](Span::tentative): they are exported only if [`keep`] is called, or if something
//! is logged in them.

mod context;
mod tentative;

use std::borrow::Cow;
use std::fmt::Display;
use std::time::SystemTime;

pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::{FutureExt, SpanBuilder, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue, global};

pub use self::context::TraceContext;
use self::tentative::Decision;
pub(crate) use self::tentative::TentativeProcessor;

/// A value that a span attribute can hold.
pub trait Attribute {
    /// Converts to OpenTelemetry's value.
    fn into_value(self) -> opentelemetry::Value;
}

macro_rules! attribute {
    ($($kind:ty),+ => |$value:ident| $into:expr) => {
        $(impl Attribute for $kind {
            fn into_value(self) -> opentelemetry::Value {
                let $value = self;
                $into.into()
            }
        })+
    };
}
attribute!(String, bool => |value| value);
attribute!(&str, &String => |text| text.to_owned());
attribute!(u16 => |number| i64::from(number));
attribute!(u64, usize => |number| i64::try_from(number).unwrap_or(i64::MAX));

/// A builder for a span. [`Self::run`], [`Self::try_run`] or [`Self::record`] starts the span.
#[must_use]
pub struct Span {
    builder: SpanBuilder,
    /// With `None`, no span is recorded.
    parent: Option<Context>,
}

impl Span {
    /// A span under `parent`. If `parent` is empty, the span begins a new trace.
    pub fn with_parent(name: impl Into<Cow<'static, str>>, parent: &TraceContext) -> Self {
        Self { builder: SpanBuilder::from_name(name), parent: Some(parent.extract()) }
    }

    /// A child of the current span. If there is no current span, nothing is recorded.
    pub fn child(name: impl Into<Cow<'static, str>>) -> Self {
        let parent = Some(Context::current()).filter(TraceContextExt::has_active_span);
        Self { builder: SpanBuilder::from_name(name), parent }
    }

    /// Exports this span and its children only if [`keep`] is called in them.
    pub fn tentative(mut self) -> Self {
        self.parent = self.parent.map(|parent| parent.with_value(Decision::default()));
        self
    }

    /// Sets the span's kind.
    pub fn kind(mut self, kind: SpanKind) -> Self {
        self.builder.span_kind = Some(kind);
        self
    }

    /// Adds an attribute.
    pub fn with(mut self, key: &'static str, value: impl Attribute) -> Self {
        self.builder
            .attributes
            .get_or_insert_default()
            .push(KeyValue::new(key, value.into_value()));
        self
    }

    /// Runs `work` inside the span.
    pub fn run<T>(self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // Boxed, or each span around a future would double its size.
        Box::pin(work).with_context(self.start())
    }

    /// Runs `work` inside the span, and marks the span as failed on an error. `category` gives the
    /// error's stable name.
    pub fn try_run<T, E: Display>(
        self,
        work: impl Future<Output = Result<T, E>>,
        category: fn(&E) -> &str,
    ) -> impl Future<Output = Result<T, E>> {
        self.run(futures::TryFutureExt::inspect_err(work, move |error| {
            fail(category(error), error);
        }))
    }

    /// Records a span for work that has just ended. `failure` is a category and a message.
    pub fn record(mut self, began: SystemTime, failure: Option<(&str, &str)>) {
        self.builder.start_time = Some(began);
        let _current = self.start().attach();
        if let Some((category, message)) = failure {
            fail(category, &message);
        }
    }

    /// Starts the span. The span ends when the last clone of the returned context is dropped.
    fn start(self) -> Context {
        let Some(parent) = self.parent else { return Context::new() };
        parent.with_span(self.builder.start_with_context(&global::tracer("freshet"), &parent))
    }
}

/// Sets an attribute of the current span.
pub fn set(key: &'static str, value: impl Attribute) {
    Context::map_current(|current| {
        current.span().set_attribute(KeyValue::new(key, value.into_value()));
    });
}

/// Marks the current span as failed. `category` is a stable name, such as a condition's reason.
pub fn fail(category: &str, message: &impl Display) {
    set("error.type", category);
    Context::map_current(|current| current.span().set_status(Status::error(message.to_string())));
}

/// Links the current span to related work in another trace.
pub fn link(to: &TraceContext) {
    let (current, other) = (Context::current(), to.extract().span().span_context().clone());
    if other.is_valid() && other.trace_id() != current.span().span_context().trace_id() {
        current.span().add_link(other, Vec::new());
    }
}

/// Marks the current tentative span for export.
pub fn keep() {
    Context::map_current(|current| current.get::<Decision>().map(Decision::keep));
}

/// The current trace id, in hex. This also calls [`keep`], so that the id can be looked up.
pub fn id() -> Option<String> {
    keep();
    ids().map(|(trace, _)| trace)
}

/// The trace id and the span id. `None` in a tentative span that is not kept yet.
pub(crate) fn ids() -> Option<(String, String)> {
    let current = Context::current();
    let span = current.span().span_context().clone();
    (span.is_valid() && !Decision::is_undecided(&current))
        .then(|| (span.trace_id().to_string(), span.span_id().to_string()))
}

/// Adds a log line to the current span. The trace is kept, because the line will show its id.
pub(crate) fn add_log_event(message: String, fields: Vec<KeyValue>) {
    keep();
    Context::map_current(|current| current.span().add_event(message, fields));
}
