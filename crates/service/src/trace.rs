//! Spans. The functions here act on the span that the calling task is running in, if any.
//!
//! Most polls and passes find nothing, and that is known only at their end. So their spans are
//! [tentative](Span::tentative): exported only if [`keep`] is called, or something is logged.

mod context;
mod tentative;

use std::borrow::Cow;
use std::fmt::Display;
use std::time::SystemTime;

pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::{FutureExt, SpanBuilder, Status, TraceContextExt};
use opentelemetry::{Context, KeyValue, global};

pub use self::context::TraceContext;
use self::tentative::Hold;
pub(crate) use self::tentative::Sieve;

/// What an attribute can hold.
pub trait Attribute {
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

/// A span that has not begun.
#[must_use]
pub struct Span {
    builder: SpanBuilder,
    /// `None` records nothing.
    parent: Option<Context>,
}

impl Span {
    /// Continues `parent`, or begins a trace if that is empty.
    pub fn entry(name: impl Into<Cow<'static, str>>, parent: &TraceContext) -> Self {
        Self { builder: SpanBuilder::from_name(name), parent: Some(parent.extract()) }
    }

    /// A part of the current span. Outside any, it is nothing.
    pub fn step(name: impl Into<Cow<'static, str>>) -> Self {
        let parent = Some(Context::current()).filter(TraceContextExt::has_active_span);
        Self { builder: SpanBuilder::from_name(name), parent }
    }

    /// Holds back this span and its steps until they prove to be worth a look.
    pub fn tentative(mut self) -> Self {
        self.parent = self.parent.map(|parent| parent.with_value(Hold::default()));
        self
    }

    pub fn kind(mut self, kind: SpanKind) -> Self {
        self.builder.span_kind = Some(kind);
        self
    }

    pub fn with(mut self, key: &'static str, value: impl Attribute) -> Self {
        self.builder
            .attributes
            .get_or_insert_default()
            .push(KeyValue::new(key, value.into_value()));
        self
    }

    pub fn run<T>(self, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // Boxed, or each span around a future would double its size.
        Box::pin(work).with_context(self.start())
    }

    /// `category` gives an error's stable name.
    pub fn try_run<T, E: Display>(
        self,
        work: impl Future<Output = Result<T, E>>,
        category: fn(&E) -> &str,
    ) -> impl Future<Output = Result<T, E>> {
        self.run(futures::TryFutureExt::inspect_err(work, move |error| {
            fail(category(error), error);
        }))
    }

    /// Records work that has just ended, and the category and words of its failure.
    pub fn record(mut self, began: SystemTime, failure: Option<(&str, &str)>) {
        self.builder.start_time = Some(began);
        let _current = self.start().attach();
        if let Some((category, message)) = failure {
            fail(category, &message);
        }
    }

    /// The span ends with the last copy of its context.
    fn start(self) -> Context {
        let Some(parent) = self.parent else { return Context::new() };
        parent.with_span(self.builder.start_with_context(&global::tracer("freshet"), &parent))
    }
}

pub fn set(key: &'static str, value: impl Attribute) {
    Context::map_current(|current| {
        current.span().set_attribute(KeyValue::new(key, value.into_value()));
    });
}

/// `category` is stable, as a condition's reason is.
pub fn fail(category: &str, message: &impl Display) {
    set("error.type", category);
    Context::map_current(|current| current.span().set_status(Status::error(message.to_string())));
}

/// Points to work that was done for this span in another trace.
pub fn link(to: &TraceContext) {
    let (current, other) = (Context::current(), to.extract().span().span_context().clone());
    if other.is_valid() && other.trace_id() != current.span().span_context().trace_id() {
        current.span().add_link(other, Vec::new());
    }
}

/// Has a tentative span exported after all.
pub fn keep() {
    Context::map_current(|current| current.get::<Hold>().map(Hold::keep));
}

/// The id of the trace, in hex. To hand it out is to [`keep`] the trace.
pub fn id() -> Option<String> {
    keep();
    ids().map(|(trace, _)| trace)
}

/// Of the trace and of the span, unless they may never be exported.
pub(crate) fn ids() -> Option<(String, String)> {
    let current = Context::current();
    let span = current.span().span_context().clone();
    (span.is_valid() && !Hold::is_undecided(&current))
        .then(|| (span.trace_id().to_string(), span.span_id().to_string()))
}

/// Puts a line of the log into the span, and keeps the trace that the line will name.
pub(crate) fn note(message: String, fields: Vec<KeyValue>) {
    keep();
    Context::map_current(|current| current.span().add_event(message, fields));
}
