//! The Events of a Component or of one of its objects.

use freshet_apply::{Cluster, Redactor, Resource};
use freshet_health::pod::last_seen;
use freshet_reason::Reason;
use jiff::Timestamp;
use serde_json::Value;

use super::InspectError;
use crate::overview::Summary;
use crate::session::Session;
use crate::text::without_advice;
use crate::trigger::{Trigger, selected};

/// Only this many are kept, the newest. An object in a crash loop, or with contested drift, has many.
const MAX_EVENTS: usize = 500;

/// One Event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventLine {
    /// When it last happened.
    pub time: Timestamp,
    /// How often it happened.
    pub count: u64,
    /// Whether its type is `Warning`.
    pub is_warning: bool,
    /// Its reason.
    pub reason: String,
    /// Its message, without the id of its trace.
    pub message: String,
    /// The trace in which Freshet wrote it.
    pub trace_id: Option<String>,
}

impl EventLine {
    /// Whether Freshet has repaired drift. The message then names the fields and who changed them.
    pub fn is_repair(&self) -> bool {
        self.reason == Reason::Repaired
    }

    fn of(event: &Value, redactor: &Redactor) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let trace = text(&event["metadata"]["annotations"]["freshet.dev/trace-id"]);
        let message = text(&event["message"]);
        let message = message.strip_suffix(&format!(" (trace {trace})")).unwrap_or(&message);
        let is_repair = event["reason"] == Reason::Repaired.as_str();
        let message = if is_repair { without_advice(message) } else { message };
        Self {
            time: last_seen(event),
            count: event["series"]["count"].as_u64().or(event["count"].as_u64()).unwrap_or(1),
            is_warning: event["type"] == "Warning",
            reason: redactor.redact(&text(&event["reason"])),
            message: redactor.redact(message),
            trace_id: Some(trace).filter(|id| !id.is_empty()),
        }
    }
}

/// The Events that Freshet wrote about a Component, newest first. They hold no secret.
pub async fn component_events(
    session: &Session,
    component: &Summary,
    triggers: &mut Vec<Trigger>,
) -> Result<Vec<EventLine>, InspectError> {
    let (namespace, nothing) = (&component.name.namespace, Redactor::default());
    list(&session.cluster, namespace, &component.uid, &nothing, triggers).await
}

pub async fn of_object(
    cluster: &Cluster,
    object: &Value,
    redactor: &Redactor,
    triggers: &mut Vec<Trigger>,
) -> Result<Vec<EventLine>, InspectError> {
    if redactor.is_incomplete() {
        return Err(InspectError::CannotMask);
    }
    let metadata = &object["metadata"];
    // Kubernetes keeps the Events of cluster-scoped objects there.
    let namespace = metadata["namespace"].as_str().unwrap_or("default");
    list(cluster, namespace, metadata["uid"].as_str().unwrap_or_default(), redactor, triggers).await
}

async fn list(
    cluster: &Cluster,
    namespace: &str,
    uid: &str,
    redactor: &Redactor,
    triggers: &mut Vec<Trigger>,
) -> Result<Vec<EventLine>, InspectError> {
    let collection = Resource::EVENTS.collection(Some(namespace));
    let path = selected(&collection, "fieldSelector", &format!("involvedObject.uid={uid}"));
    let list: Value = cluster.client().get(&path).await?.unwrap_or_default();
    triggers.push(Trigger::on_objects(cluster, path));
    let mut events: Vec<_> = list["items"].as_array().into_iter().flatten().collect();
    // The times are whole seconds.
    let version = |it: &Value| it["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok();
    events.sort_by_cached_key(|event| std::cmp::Reverse((last_seen(event), version(event))));
    Ok(events.into_iter().take(MAX_EVENTS).map(|event| EventLine::of(event, redactor)).collect())
}
