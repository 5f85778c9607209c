//! A Notifier as the API server last showed it.

use std::sync::Arc;

use freshet_api::{NotifierSpec, NotifierStatus};
use freshet_apply::Resource;
use freshet_lifecycle::unreadable_spec;
use freshet_reason::{Fault, Reason};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

pub const NOTIFIERS: Resource = Resource::from_static("freshet.dev", "v1alpha1", "notifiers", true);
/// For a namespace that is not trusted. Each Notifier may hold a connection and a full outbox.
pub const MAX_PER_NAMESPACE: usize = 20;

#[derive(Clone)]
pub struct ObservedNotifier {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    pub generation: i64,
    pub resource_version: u64,
    pub created: Timestamp,
    pub is_over_limit: bool,
    spec: Option<Arc<NotifierSpec>>,
    pub status: Arc<NotifierStatus>,
}

impl ObservedNotifier {
    pub fn new(object: &Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
        Self {
            uid: text("uid").into(),
            namespace: text("namespace").into(),
            name: text("name").into(),
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            resource_version: text("resourceVersion").parse().unwrap_or_default(),
            created: text("creationTimestamp").parse().unwrap_or_default(),
            is_over_limit: false,
            spec: NotifierSpec::deserialize(&object["spec"]).ok().map(Arc::new),
            status: Arc::new(NotifierStatus::deserialize(&object["status"]).unwrap_or_default()),
        }
    }

    /// The spec, or why the Notifier does nothing.
    pub fn spec(&self) -> Result<&NotifierSpec, Fault> {
        if self.is_over_limit {
            let message = format!(
                "a namespace that is not trusted may have {MAX_PER_NAMESPACE} Notifiers; delete some"
            );
            return Err(Fault::new(Reason::LimitExceeded, message));
        }
        self.spec.as_deref().ok_or_else(unreadable_spec)
    }

    /// `namespace/name`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}
