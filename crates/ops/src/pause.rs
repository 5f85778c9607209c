//! Leaving one object alone for a while, so that a change by hand stays.
//!
//! A pause is an annotation on the live object, which holds the time at which the pause ends.

use std::time::Duration;

use freshet_api::PAUSE_ANNOTATION;
use freshet_apply::{ApiError, Owner, ServedKind};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::session::Session;

/// A pause that was begun or ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Pause {
    /// When the pause ends. `None` if it has been ended.
    pub until: Option<Timestamp>,
    /// The Component that manages the object, as `namespace/name`.
    pub owner: Option<String>,
}

/// Why an object was not paused. An object is given as `kind/name`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PauseError {
    /// A request failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The cluster serves no kind of this name.
    #[error("the cluster has no kind {0}; see kubectl api-resources")]
    UnknownKind(String),
    /// This cluster-scoped object does not exist.
    #[error("{0} does not exist")]
    NotFound(String),
    /// The object does not exist in the session's namespace.
    #[error(
        "{object} does not exist in namespace {namespace}; pass the object's own namespace with -n"
    )]
    NotInNamespace {
        /// The object.
        object: String,
        /// The session's namespace.
        namespace: String,
    },
    /// No Component manages this object.
    #[error("no Component manages {0}, so there is nothing to pause")]
    NotManaged(String),
    /// The end of the pause is out of range.
    #[error("--for is too long")]
    TooLong(#[from] jiff::Error),
}

/// Pauses an object in the session's namespace for `duration`, or with `None`, ends its pause.
/// `kind` is written as for kubectl, such as `deploy` or `deployments.apps`.
pub async fn set_pause(
    session: &Session,
    kind: &str,
    name: &str,
    duration: Option<Duration>,
) -> Result<Pause, PauseError> {
    let mut kinds = session.cluster.served_kinds().await?.into_iter();
    let served = kinds.find(|served| matches_kind(served, &kind.to_lowercase()));
    let resource = served.ok_or_else(|| PauseError::UnknownKind(kind.into()))?.resource;
    let path = resource.object(Some(session.namespace()), name);
    let object = format!("{kind}/{name}");
    let owner = match session.client().get::<Value>(&path).await? {
        Some(live) => Owner::of(&live).map(|owner| owner.name),
        None if resource.namespaced => {
            let namespace = session.namespace().into();
            return Err(PauseError::NotInNamespace { object, namespace });
        }
        None => return Err(PauseError::NotFound(object)),
    };
    if owner.is_none() && duration.is_some() {
        return Err(PauseError::NotManaged(object));
    }
    let until = duration.map(end_after).transpose()?;
    let value = until.map(|until| until.to_string());
    let patch = json!({"metadata": {"annotations": {PAUSE_ANNOTATION: value}}});
    session.client().merge_patch::<Value>(&path, &patch).await?;
    Ok(Pause { until, owner })
}

/// Rounded up to a whole second.
fn end_after(duration: Duration) -> Result<Timestamp, jiff::Error> {
    Timestamp::from_second(Timestamp::now().checked_add(duration)?.as_second() + 1)
}

/// `name` is the kind, its plural or a short name, with or without `.group` after it.
fn matches_kind(served: &ServedKind, name: &str) -> bool {
    let (name, group) =
        name.split_once('.').map_or((name, None), |(name, group)| (name, Some(group)));
    group.is_none_or(|group| group == served.resource.group)
        && (served.kind.eq_ignore_ascii_case(name)
            || served.resource.plural == name
            || served.short_names.iter().any(|short| short == name))
}
