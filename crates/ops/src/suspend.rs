//! Stopping every write to a Component's objects, and letting the writes go on.
//!
//! Both set `spec.suspend`. All the named Components are read first, so a wrong name changes none.

use freshet_lifecycle::ObservedComponent;
use serde_json::json;

use crate::component::ComponentName;
use crate::session::{Session, SessionError};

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
    let mut objects = match names {
        Some(_) => Vec::new(),
        None => session.list(Some(session.namespace())).await?,
    };
    for name in names.unwrap_or_default() {
        objects.push(session.get(name).await?);
    }
    if objects.is_empty() {
        return Err(SuspendError::NoComponents(session.namespace().into()));
    }
    for component in objects.iter().map(ObservedComponent::new) {
        session.patch(&component, json!({"spec": {"suspend": suspend.then_some(true)}})).await?;
        let effect = match (component.is_suspended(), suspend) {
            (false, true) => SuspendEffect::Suspended,
            (true, false) => SuspendEffect::Resumed,
            (true, true) => SuspendEffect::AlreadySuspended,
            (false, false) => SuspendEffect::AlreadyRunning,
        };
        on_done(ComponentName::of(&component), effect);
    }
    Ok(())
}
