//! A Component's name, and the facts about a Component that several operations need. No I/O.

use std::fmt;

use freshet_api::READY;
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use serde_json::Value;

use crate::digests::Digests;

/// Names one Component. It is displayed as `namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComponentName {
    /// The Component's namespace.
    pub namespace: String,
    /// Its name in that namespace.
    pub name: String,
}

impl ComponentName {
    pub(crate) fn of(component: &ObservedComponent) -> Self {
        Self { namespace: component.namespace.clone(), name: component.name.clone() }
    }

    pub(crate) fn of_object(object: &Value) -> Self {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().into();
        Self { namespace: field("namespace"), name: field("name") }
    }

    /// The arguments that name the Component in a `freshet` command: `name -n namespace`.
    pub fn arguments(&self) -> String {
        format!("{} -n {}", self.name, self.namespace)
    }
}

impl fmt::Display for ComponentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The Component is suspended, so the reconciler would not act on a request.
#[derive(Debug, thiserror::Error)]
#[error("{} is suspended; first run: freshet resume {}", .0.name, .0.arguments())]
pub struct Suspended(pub ComponentName);

/// Fails for a suspended Component, whose reconciler would ignore a request.
pub fn refuse_if_suspended(component: &ObservedComponent) -> Result<(), Suspended> {
    if component.is_suspended() { Err(Suspended(ComponentName::of(component))) } else { Ok(()) }
}

/// Whether the status is about the present spec, or a write is under way.
pub fn is_answered(component: &ObservedComponent) -> bool {
    component.status.observed_generation == Some(component.generation)
        || component.status.progress.is_some()
}

/// Whether the source is inline or a ConfigMap. Such a source does not pass through the cache.
pub fn has_local_source(component: &ObservedComponent) -> bool {
    let source = component.spec.as_ref().map(|spec| &spec.source);
    source.is_ok_and(|source| source.inline.is_some() || source.config_map.is_some())
}

/// Whether the revision that waits is the one that a rollback has replaced.
pub fn is_rolled_back_revision_waiting(component: &ObservedComponent) -> bool {
    let status = &component.status;
    let both = status.pending_revision.as_ref().zip(status.rejected_revision.as_ref());
    both.is_some_and(|(pending, rejected)| Digests::from(pending).is_same(rejected))
}

/// Whether a hook or a chart's test runs now, or has failed.
pub fn is_at_hook(component: &ObservedComponent) -> bool {
    let reasons = [Reason::HookRunning, Reason::HookWaiting];
    has_failed_hook(component)
        || reason_of(component, READY).is_some_and(|it| reasons.contains(&it))
}

/// Whether a hook or a chart's test has failed. Only a refresh or a new revision runs it again.
pub fn has_failed_hook(component: &ObservedComponent) -> bool {
    matches!(reason_of(component, READY), Some(Reason::HookFailed | Reason::TestFailed))
}

/// The number of the newest revision in the history, or 0 if there is none.
pub fn latest_number(component: &ObservedComponent) -> i64 {
    component.status.history.first().map_or(0, |entry| entry.revision)
}

/// `None` if the condition is absent, or has a reason from a later release.
pub fn reason_of(component: &ObservedComponent, condition: &str) -> Option<Reason> {
    Reason::parse(&component.status.condition(condition)?.reason)
}

/// The reconciler acts once on each value of an annotation. The time makes the value a new one.
pub fn unique_request(value: &str) -> String {
    format!("{value} {}", jiff::Timestamp::now())
}
