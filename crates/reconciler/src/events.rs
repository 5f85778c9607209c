//! Writes a Component's Kubernetes Events, with the reconciler's own rights. Each is logged too.

use freshet_apply::{Client, Resource};
use freshet_lifecycle::{Event, ObservedComponent};
use freshet_service::trace::{self, Span, SpanKind, TraceContext};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::de::IgnoredAny;
use serde_json::json;

/// Collects the Events of one pass, so that writing them delays no object.
pub struct EventWriter {
    client: Client,
    /// Each with the trace that it belongs to. An empty context means the trace of the pass.
    queued: Vec<(Event, TraceContext)>,
}

impl EventWriter {
    pub fn new(client: Client) -> Self {
        Self { client, queued: Vec::new() }
    }

    pub fn queue(&mut self, event: Event, trace: TraceContext) {
        self.queued.push((event, trace));
    }

    pub async fn flush(&mut self, component: &ObservedComponent) {
        for (event, trace) in std::mem::take(&mut self.queued) {
            trace.in_scope(self.write(component, event)).await;
        }
    }

    /// An Event that cannot be written is not worth a second try.
    pub async fn write(&self, component: &ObservedComponent, event: Event) {
        let Event { is_warning, reason, message, .. } = event;
        let reason = reason.as_str();
        let name = component.owner().name;
        if is_warning {
            tracing::warn!(component = name, reason, "{message}");
        } else {
            tracing::info!(component = name, reason, "{message}");
        }
        let now = Time(jiff::Timestamp::now());
        let trace = trace::id().unwrap_or_default();
        let prefix: String = component.name.chars().take(200).collect();
        let prefix = prefix.trim_end_matches(['.', '-']);
        let event = json!({
            "metadata": {
                "name": format!("{prefix}.{:016x}", rand::random::<u64>()),
                "annotations": {"freshet.dev/trace-id": trace},
            },
            "involvedObject": {
                "apiVersion": "freshet.dev/v1alpha1",
                "kind": "Component",
                "namespace": component.namespace,
                "name": component.name,
                "uid": component.uid,
            },
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason,
            // kubectl shows no annotation of an Event, so the message has the trace too.
            "message": format!("{message} (trace {trace})"),
            "source": {"component": "freshet"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let collection = Resource::EVENTS.collection(Some(&component.namespace));
        let span = Span::child("write Event").kind(SpanKind::Client).with("freshet.reason", reason);
        let create = self.client.create::<IgnoredAny>(&collection, &event);
        if let Err(error) = span.try_run(create, |error| error.typed_reason().as_str()).await {
            tracing::warn!(component = name, "cannot write an Event: {error}");
        }
    }
}
