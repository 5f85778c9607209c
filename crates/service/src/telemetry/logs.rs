//! Log lines, as text or JSON, each with the trace that it belongs to.

use std::fmt;
use std::io::IsTerminal;
use std::time::SystemTime;

use opentelemetry::KeyValue;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::trace;

/// The flags for logging.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "logs")]
pub struct LogArgs {
    /// The lowest level to log: error, warn, info or debug
    #[arg(long, env = "FRESHET_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: Level,

    /// The format of log lines
    #[arg(long, env = "FRESHET_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: LogFormat,
}

/// The format of a log line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For people to read.
    #[value(help = None)]
    Text,
    /// One JSON object on each line.
    #[value(help = None)]
    Json,
}

impl LogArgs {
    /// Installs the logger. Call this once.
    pub fn start(&self, service: &'static str) {
        // Only Freshet's own lines are logged, because libraries put URLs and bodies in their
        // lines.
        let ours = |level| Targets::new().with_target("freshet", level);
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let lines = match self.log_format {
            LogFormat::Json => lines.event_format(Json { service }).boxed(),
            LogFormat::Text => {
                let coloured =
                    std::io::stderr().is_terminal() && super::variable("NO_COLOR").is_none();
                lines.with_target(false).with_ansi(coloured).fmt_fields(WithTrace).boxed()
            }
        };
        tracing_subscriber::registry()
            .with(SpanEventLayer.with_filter(ours(Level::INFO)))
            .with(lines.with_filter(ours(self.log_level)))
            .init();
    }
}

/// Copies each log line into the current span.
struct SpanEventLayer;

impl<S: Subscriber> Layer<S> for SpanEventLayer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let Fields { message, rest } = Fields::of(event);
        let text = |value| match value {
            Value::String(text) => text,
            other => other.to_string(),
        };
        trace::add_log_event(
            message,
            rest.into_iter().map(|(key, value)| KeyValue::new(key, text(value))).collect(),
        );
    }
}

/// Adds `trace_id` to a text line.
struct WithTrace;

impl<'w> FormatFields<'w> for WithTrace {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        DefaultFields::new().format_fields(writer.by_ref(), fields)?;
        trace::ids().map_or(Ok(()), |(trace, _)| write!(writer, " trace_id={trace}"))
    }
}

struct Json {
    service: &'static str,
}

impl<S, N> FormatEvent<S, N> for Json
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let Fields { message, rest: mut line } = Fields::of(event);
        let always = [
            ("time", humantime::format_rfc3339_micros(SystemTime::now()).to_string()),
            ("level", event.metadata().level().as_str().to_lowercase()),
            ("service", self.service.into()),
            ("message", message),
        ];
        let ids = trace::ids()
            .into_iter()
            .flat_map(|(trace, span)| [("trace_id", trace), ("span_id", span)]);
        line.extend(always.into_iter().chain(ids).map(|(key, text)| (key.into(), text.into())));
        writeln!(writer, "{}", Value::Object(line))
    }
}

#[derive(Default)]
struct Fields {
    message: String,
    rest: Map<String, Value>,
}

impl Fields {
    fn of(event: &Event<'_>) -> Self {
        let mut fields = Self::default();
        event.record(&mut fields);
        fields
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.message = value.into(),
            name => drop(self.rest.insert(name.into(), value.into())),
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.rest.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.rest.insert(field.name().into(), value.into());
    }
}
