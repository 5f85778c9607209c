//! Stopping every write to a Component's objects, and letting the writes go on.
//!
//! Both set `spec.suspend`, of a Component or of a ComponentSet. All the named objects are read first,
//! so a wrong name changes none.

use freshet_api::SET_LABEL;
use freshet_lifecycle::ObservedComponent;
use serde_json::json;

use crate::component::ComponentName;
use crate::session::{Named, Session, SessionError};

/// What happened to one Component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SuspendEffect {
    /// It was running, and is suspended now.
    Suspended,
    /// It was suspended, and runs now.
    Resumed,
    /// It was suspended before.
    AlreadySuspended,
    /// It was running before.
    AlreadyRunning,
}

/// A Component or a ComponentSet that was suspended or resumed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Suspension {
    /// The Component or the set.
    pub name: ComponentName,
    /// What happened to it.
    pub effect: SuspendEffect,
    /// Whether it is a ComponentSet. The members of a set are not suspended with it.
    pub is_set: bool,
    /// The set that the Component is a member of. That set owns the fields of its template.
    pub member_of: Option<String>,
}

/// Why not every Component was suspended or resumed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SuspendError {
    /// A Component could not be read or changed.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// This namespace has no Components.
    #[error("namespace {0} has no Components")]
    NoComponents(String),
}

/// Suspends or resumes the Components in `names`, or with `None`, all in the session's namespace.
/// `on_done` is called after each, so the caller knows how far the work came before an error.
pub async fn set_suspended(
    session: &Session,
    names: Option<&[String]>,
    suspend: bool,
    mut on_done: impl FnMut(ComponentName, SuspendEffect),
) -> Result<(), SuspendError> {
    suspend_or_resume(session, names, suspend, |done| on_done(done.name, done.effect)).await
}

/// As [`set_suspended`], and tells sets and their members from other Components.
pub async fn suspend_or_resume(
    session: &Session,
    names: Option<&[String]>,
    suspend: bool,
    mut on_done: impl FnMut(Suspension),
) -> Result<(), SuspendError> {
    let mut objects = Vec::new();
    if names.is_none() {
        let all = session.list(Some(session.namespace())).await?;
        objects.extend(all.into_iter().map(Named::Component));
    }
    for name in names.unwrap_or_default() {
        objects.push(session.get_named(name).await?);
    }
    if objects.is_empty() {
        return Err(SuspendError::NoComponents(session.namespace().into()));
    }
    for named in &objects {
        let patch = json!({"spec": {"suspend": suspend.then_some(true)}});
        let (object, is_set) = match named {
            Named::Component(object) => (object, false),
            Named::Set(object) => (object, true),
        };
        if is_set {
            session.patch_set(object, patch).await?;
        } else {
            session.patch(&ObservedComponent::new(object), patch).await?;
        }
        let effect = match (object["spec"]["suspend"] == true, suspend) {
            (false, true) => SuspendEffect::Suspended,
            (true, false) => SuspendEffect::Resumed,
            (true, true) => SuspendEffect::AlreadySuspended,
            (false, false) => SuspendEffect::AlreadyRunning,
        };
        let set = object["metadata"]["labels"][SET_LABEL].as_str().filter(|_| !is_set);
        let name = ComponentName::of_object(object);
        on_done(Suspension { name, effect, is_set, member_of: set.map(Into::into) });
    }
    Ok(())
}
