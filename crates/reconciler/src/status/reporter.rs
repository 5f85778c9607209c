//! Writes a Component's status and Events, with the reconciler's own rights.

use freshet_api::{ComponentStatus, WriteProgress};
use freshet_apply::{ApiError, Client, Resource};
use freshet_service::trace::{self, Span, SpanKind};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Event, Findings};
use crate::component::Observed;

pub struct Reporter {
    client: Client,
    /// The last write and its resourceVersion, until the watch has shown it.
    unseen: Option<(u64, ComponentStatus)>,
}

impl Reporter {
    pub fn new(client: Client) -> Self {
        Self { client, unseen: None }
    }

    /// The status that the server holds.
    pub fn current<'a>(&'a mut self, component: &'a Observed) -> &'a ComponentStatus {
        let seen = component.resource_version.parse().unwrap_or(u64::MAX);
        self.unseen.take_if(|(written, _)| seen >= *written);
        self.unseen.as_ref().map_or(&component.status, |(_, status)| status)
    }

    pub async fn report(
        &mut self,
        component: &Observed,
        findings: &Findings<'_>,
    ) -> Result<(), ApiError> {
        let before = self.current(component);
        let after = super::next(before, findings, &now());
        if after != *before {
            let events = super::events::between(before, &after, findings.progress);
            self.write(component, after).await?;
            for event in events {
                self.emit(component, event).await;
            }
        }
        Ok(())
    }

    /// True if it sent a request. The report at the end of the pass puts right any failure of that.
    pub async fn report_applying(&mut self, component: &Observed, progress: WriteProgress) -> bool {
        let before = self.current(component);
        let after = super::applying(before, component.generation, progress, &now());
        let is_news = after != *before;
        if is_news {
            let _ = self.write(component, after).await;
        }
        is_news
    }

    async fn write(
        &mut self,
        component: &Observed,
        after: ComponentStatus,
    ) -> Result<(), ApiError> {
        // The test keeps it off a new Component of the same name.
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": component.uid},
            {"op": "add", "path": "/status", "value": after},
        ]);
        let (path, span) = (
            format!("{}/status", component.path()),
            Span::step("write status").kind(SpanKind::Client),
        );
        let span = span.with("freshet.summary", after.summary.as_deref().unwrap_or_default());
        let written: Value =
            span.try_run(self.client.json_patch(&path, &patch), |error| error.reason()).await?;
        let version = written["metadata"]["resourceVersion"]
            .as_str()
            .and_then(|version| version.parse().ok());
        self.unseen = version.map(|version| (version, after));
        Ok(())
    }

    /// Logs it too. An Event that cannot be written is not worth another try.
    pub async fn emit(&self, component: &Observed, Event { warning, reason, message, .. }: Event) {
        let name = component.owner().name;
        if warning {
            tracing::warn!(component = name, reason, "{message}");
        } else {
            tracing::info!(component = name, reason, "{message}");
        }
        // In the message too, since kubectl shows no annotation of an Event.
        let (now, trace) = (now(), trace::id().unwrap_or_default());
        let prefix: String = component.name.chars().take(200).collect();
        let event = json!({
            "metadata": {"name": format!("{}.{:016x}", prefix.trim_end_matches(['.', '-']), rand::random::<u64>()), "annotations": {"freshet.dev/trace-id": trace}},
            "involvedObject": {
                "apiVersion": "freshet.dev/v1alpha1",
                "kind": "Component",
                "namespace": component.namespace,
                "name": component.name,
                "uid": component.uid,
            },
            "type": if warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": format!("{message} (trace {trace})"),
            "source": {"component": "freshet"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let collection = Resource::EVENTS.collection(Some(&component.namespace));
        let span = Span::step("write Event").kind(SpanKind::Client).with("freshet.reason", reason);
        if let Err(error) = span
            .try_run(self.client.create::<IgnoredAny>(&collection, &event), |error| error.reason())
            .await
        {
            tracing::warn!(component = name, "cannot write an Event: {error}");
        }
    }
}

/// In whole seconds, as the server gives it back.
pub fn now() -> Time {
    let now = jiff::Timestamp::now();
    Time(jiff::Timestamp::from_second(now.as_second()).unwrap_or(now))
}
