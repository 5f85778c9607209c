//! A Component's objects, and the health of each.
//!
//! The inventory in the Component's record says which objects there are. Each kind is listed once,
//! by the Component's owner label. If the user may not list a kind in all namespaces, each namespace is
//! listed alone. A list that fails makes only its own objects unknown.
//!
//! The status lists only the first 200 paused objects and the first 200 failed writes. So a pause is
//! also read from the live object, and no object counts as healthy while the list of failures is full.

pub(crate) mod causes;
mod listing;

use std::fmt;

use freshet_api::{ComponentStatus, PAUSE_ANNOTATION};
use freshet_apply::{Cluster, Failure, Inventory, Judgement, Surroundings};
use freshet_health::Health;
use freshet_lifecycle::ObservedComponent;
use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use self::causes::CauseFinder;
use self::listing::list_kinds;
use crate::component::ComponentName;
use crate::record::{DestinationError, RecordError, open_current_destination, open_record};
use crate::session::{Session, SessionError};

/// The most entries that `status.failures` has.
const MAX_LISTED_FAILURES: usize = 200;

/// The objects of one Component.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ObjectTree {
    /// The Component.
    pub component: ComponentName,
    /// Its objects, sorted by kind.
    pub objects: Vec<TreeObject>,
}

/// One object of a Component.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct TreeObject {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// `None` for a cluster-scoped object.
    pub namespace: Option<String>,
    /// The name. A name that was made from a Secret's value is masked.
    pub name: String,
    /// How the object stands.
    pub health: ObjectHealth,
    /// Why the object is not healthy or counts as healthy, and until when it is paused. It may be
    /// empty.
    pub message: String,
}

/// How one object stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum ObjectHealth {
    /// The object has become what its spec asks.
    Healthy,
    /// The object is not healthy yet.
    Progressing,
    /// The object could not be written, or reports a failure.
    Failed,
    /// The cluster has no such object with the Component's owner label.
    Missing,
    /// The object's kind could not be listed, or it is not known whether its write failed.
    Unknown,
}

impl ObjectHealth {
    /// The verdict on a live object, and the words that go with it.
    pub(crate) fn of(judgement: Judgement) -> (Self, String) {
        match judgement.health {
            Health::Current => (Self::Healthy, judgement.note.unwrap_or_default().into()),
            Health::InProgress(why) => (Self::Progressing, why.into()),
            Health::Failed(why) => (Self::Failed, why.into()),
        }
    }
}

impl fmt::Display for ObjectHealth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Why the objects of a Component are not known.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TreeError {
    /// The Component could not be read.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// Its record could not be read.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// The cluster with its objects could not be opened.
    #[error(transparent)]
    Destination(#[from] DestinationError),
}

/// What the cluster has of an inventory.
#[derive(Default)]
pub(crate) struct Survey {
    pub objects: Vec<SurveyedObject>,
    /// The paths of the collections that could be listed.
    pub collections: Vec<String>,
    /// Whether a list has failed that may succeed later.
    pub has_transient_failure: bool,
}

/// One object of the inventory, and what the cluster has of it.
pub(crate) struct SurveyedObject {
    pub id: ObjectId,
    pub api_version: String,
    /// `None` unless the live object was read.
    pub uid: Option<String>,
    pub shown: TreeObject,
}

/// A live object, and the verdict on it.
struct JudgedObject<'a> {
    object: &'a Value,
    verdict: (ObjectHealth, String),
}

/// Reads the objects of one Component.
pub async fn read(session: &Session, name: &str) -> Result<ObjectTree, TreeError> {
    // The future is too large for the stack of every caller.
    Box::pin(read_objects(session, name)).await
}

async fn read_objects(session: &Session, name: &str) -> Result<ObjectTree, TreeError> {
    let component = session.component(name).await?;
    let record = open_record(session, &component).await?;
    let cluster = open_current_destination(session, &component, &record).await?;
    let inventory = record.inventory().clone();
    let mut causes = CauseFinder::new(record, &cluster, &session.redactors);
    let objects = survey(&component, &inventory, &cluster, &mut causes).await.objects;
    let objects = objects.into_iter().map(|object| object.shown).collect();
    Ok(ObjectTree { component: ComponentName::of(&component), objects })
}

/// Judges each object of `inventory`.
pub(crate) async fn survey(
    component: &ObservedComponent,
    inventory: &Inventory,
    cluster: &Cluster,
    causes: &mut CauseFinder<'_>,
) -> Survey {
    let policy = component.health_policy();
    let mut survey = Survey::default();
    for listing in list_kinds(cluster, inventory, &component.owner().selector()).await {
        for id in &listing.ids {
            let live = listing.get(id);
            let judged = match live {
                Ok(Some(object)) => {
                    let surroundings = Surroundings::Cluster(cluster);
                    let mut judgement =
                        policy.judge(id, &listing.version, object, surroundings).await;
                    judgement.health = causes.explain(id, object, judgement.health).await;
                    Ok(Some(JudgedObject { object, verdict: ObjectHealth::of(judgement) }))
                }
                other => other.map(|_| None),
            };
            let mut shown = describe(id, judged, &component.status);
            if let Some(wave) = inventory.awaited_wave(id) {
                shown.health = ObjectHealth::Progressing;
                shown.message = format!("not applied yet: wave {wave} waits");
            }
            let uid = live.ok().flatten().and_then(|it| it["metadata"]["uid"].as_str());
            let api_version = listing.api_version.clone();
            survey.objects.push(SurveyedObject {
                id: id.clone(),
                api_version,
                uid: uid.map(Into::into),
                shown,
            });
        }
        survey.has_transient_failure |= listing.has_transient_failure();
        survey.collections.extend(listing.collections);
    }
    survey
}

fn describe(
    id: &ObjectId,
    live: Result<Option<JudgedObject<'_>>, &Failure>,
    status: &ComponentStatus,
) -> TreeObject {
    let (namespace, name) = id.redacted_parts();
    let failure = status.failures.iter().find(|failure| {
        failure.kind == id.kind && failure.namespace.as_deref() == namespace && failure.name == name
    });
    let object = live.as_ref().ok().and_then(|found| Some(found.as_ref()?.object));
    let (health, why) = match (failure, live.map(|found| Some(found?.verdict))) {
        (Some(failure), _) if failure.reason == Reason::Paused => {
            (ObjectHealth::Progressing, "its new content is not applied yet".into())
        }
        (Some(failure), _) => (ObjectHealth::Failed, failure.message.clone()),
        (_, Err(error)) => (ObjectHealth::Unknown, error.to_string()),
        (_, Ok(None)) => (ObjectHealth::Missing, String::new()),
        // After a failed write, the live object is still the healthy object of an earlier revision.
        (_, Ok(Some((ObjectHealth::Healthy, _))))
            if status.failures.len() >= MAX_LISTED_FAILURES =>
        {
            (
                ObjectHealth::Unknown,
                format!(
                    "applying this object may have failed; the status lists only the first \
                 {MAX_LISTED_FAILURES} failures"
                ),
            )
        }
        (_, Ok(Some(verdict))) => verdict,
    };
    let listed_pause = status.paused.iter().find(|paused| paused.object == id.to_string());
    let pause = listed_pause.map(|paused| paused.until.0).or_else(|| paused_until(object?));
    let message = match pause {
        Some(until) if why.is_empty() => format!("paused until {until}"),
        Some(until) => format!("paused until {until}; {why}"),
        None => why,
    };
    TreeObject {
        group: id.group.clone(),
        kind: id.kind.clone(),
        namespace: namespace.map(Into::into),
        name: name.into(),
        health,
        message,
    }
}

/// The end of a live object's pause, if that is still to come.
pub(crate) fn paused_until(object: &Value) -> Option<Timestamp> {
    let until = object["metadata"]["annotations"][PAUSE_ANNOTATION].as_str()?.parse().ok()?;
    (until > Timestamp::now()).then_some(until)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, failure};

    type LiveObjects = std::collections::HashMap<(Option<String>, String), Value>;

    fn line(live: Result<&LiveObjects, &Failure>, status: &Value) -> String {
        let id = json!({"group": "", "kind": "ConfigMap", "namespace": "shop", "name": "a"});
        let status = component(&json!({}), status).status;
        let healthy =
            |object| JudgedObject { object, verdict: (ObjectHealth::Healthy, String::new()) };
        let live = live.map(|all| all.values().next().map(healthy));
        let object = describe(&serde_json::from_value(id).unwrap(), live, &status);
        format!("{}: {}", object.health, object.message)
    }

    fn present() -> LiveObjects {
        [((Some("shop".into()), "a".into()), json!({"metadata": {}}))].into()
    }

    #[test]
    fn an_object_that_cannot_be_listed_is_unknown_and_not_missing() {
        assert_eq!(line(Ok(&present()), &json!({})), "Healthy: ");
        assert_eq!(line(Ok(&LiveObjects::new()), &json!({})), "Missing: ");
        let refusal = Failure::with_reason(Reason::Forbidden, "no right");
        assert_eq!(line(Err(&refusal), &json!({})), "Unknown: no right");
    }

    #[test]
    fn a_failed_write_and_a_pause_are_shown_on_a_healthy_object() {
        let until = "2030-01-01T00:00:00Z";
        let mut status = json!({"paused": [{"object": "ConfigMap shop/a", "until": until}]});
        assert_eq!(line(Ok(&present()), &status), format!("Healthy: paused until {until}"));
        status["failures"] = json!([failure(Reason::Paused)]);
        assert_eq!(
            line(Ok(&present()), &status),
            format!("Progressing: paused until {until}; its new content is not applied yet")
        );
    }

    #[test]
    fn a_pause_that_the_status_does_not_list_is_read_from_the_object() {
        let paused = |until| {
            let object = json!({"metadata": {"annotations": {PAUSE_ANNOTATION: until}}});
            line(Ok(&[((Some("shop".into()), "a".into()), object)].into()), &json!({}))
        };
        assert_eq!(paused("2999-01-01T00:00:00Z"), "Healthy: paused until 2999-01-01T00:00:00Z");
        assert_eq!(paused("2001-01-01T00:00:00Z"), "Healthy: ");
        assert_eq!(paused("tomorrow"), "Healthy: ");
    }

    #[test]
    fn an_object_is_not_called_healthy_while_the_list_of_failures_is_full() {
        let mut other = failure(Reason::Invalid);
        other["name"] = "other".into();
        let after = |count| line(Ok(&present()), &json!({"failures": vec![&other; count]}));
        assert_eq!(after(MAX_LISTED_FAILURES - 1), "Healthy: ");
        assert!(
            after(MAX_LISTED_FAILURES).starts_with("Unknown: applying this object may have failed")
        );
    }
}
