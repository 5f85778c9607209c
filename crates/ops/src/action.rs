//! Changes that a person confirms after reading what they will do.
//!
//! [`Actor::plan`] says what an [`Action`] would do, and which command does the same. It writes nothing.
//! [`Actor::perform`] takes the plan's seal, and refuses if the Component has another by then.

mod command;
mod effects;
mod plan;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use freshet_api::REFRESH_ANNOTATION;
use freshet_lifecycle::ObservedComponent;
use freshet_proto::Digest;
use freshet_record::RecordReader;
use freshet_render::stable_hash;
use serde_json::Value;
use tokio::time::Instant;

pub use self::command::{CommandFlags, current_context};
pub use self::effects::{Effects, Preview};
pub use self::plan::Plan;
use crate::approve::{Approval, ApproveError, IfAnotherWaits, WindowEffect, approve_prune};
use crate::cache::CacheLocator;
use crate::component::{ComponentName, Suspended, has_local_source, unique_request};
use crate::inspect::{InspectError, Inspection, ObjectRef};
use crate::invalidate::{InvalidateError, Invalidation, Sources};
use crate::overview::fingerprint;
use crate::pause::{PauseError, set_pause};
use crate::record::open_record;
use crate::rollback::{RollbackError, roll_back};
use crate::session::{Named, Session, SessionError};
use crate::suspend::{SuspendError, suspend_or_resume};
use crate::text::short_digest;

/// How long the reconciler may take to answer a rollback.
const ROLLBACK_TIMEOUT: Duration = Duration::from_secs(15);
const FETCH_TIMEOUT: Duration = Duration::from_mins(2);

/// Something to do to a Component or a ComponentSet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Approve the waiting revision.
    Approve {
        /// Whether the revision should still wait for a window.
        in_window: bool,
    },
    /// Approve the held deletions.
    ApproveDeletions,
    /// Roll back to the revision with this number, or else to the previous one.
    RollBack(Option<i64>),
    /// Fetch the source again.
    Invalidate,
    /// Run the hook that has failed again.
    RetryHook,
    /// Set `spec.suspend`.
    Suspend,
    /// Remove `spec.suspend`.
    Resume,
    /// Pause an object for this long, or with `None`, end its pause.
    Pause(ObjectRef, Option<Duration>),
}

/// Why an action cannot be taken, or has failed.
#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    /// The seal is not that of the plan.
    #[error(
        "the revision, its values or the spec have changed since the page was drawn, so nothing was done"
    )]
    Changed,
    /// The history has no revision to roll back to.
    #[error("the history has no such revision to roll back to")]
    NoEarlierRevision,
    /// The target of a rollback is in force.
    #[error("revision {0} is the same as the current revision")]
    IsCurrent(i64),
    /// The Component could not be read or changed.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The Component is suspended.
    #[error(transparent)]
    Suspended(#[from] Suspended),
    /// Nothing was approved.
    #[error(transparent)]
    Approve(#[from] ApproveError),
    /// The rollback has not begun.
    #[error(transparent)]
    Rollback(#[from] RollbackError),
    /// The source was not fetched.
    #[error(transparent)]
    Invalidate(#[from] InvalidateError),
    /// Nothing was suspended or resumed.
    #[error(transparent)]
    Suspend(#[from] SuspendError),
    /// The record, or the object to pause, could not be read.
    #[error(transparent)]
    Inspect(#[from] InspectError),
    /// The object was not paused.
    #[error(transparent)]
    Pause(#[from] PauseError),
}

/// Plans and performs actions, with the user's own rights.
pub struct Actor {
    /// The user's cluster.
    pub session: Arc<Session>,
    /// Where the cache is.
    pub cache: CacheLocator,
    /// What a command needs to reach the same cluster and the same cache.
    pub flags: CommandFlags,
}

impl Actor {
    /// Takes [`Plan::action`] if `seen` is still the [`Plan::seal`]. Returns a sentence on what was done.
    pub async fn perform(
        &self,
        name: &ComponentName,
        action: &Action,
        seen: &str,
    ) -> Result<String, ActionError> {
        let (session, text) = (&*self.session, name.to_string());
        let named = session.get_named(&text).await?;
        let object = object_of(&named);
        let is_approval = matches!(action, Action::Approve { .. });
        let record = if is_approval { self.record_of(&named).await? } else { None };
        if seal(&fingerprint(object), record.as_ref()) != seen {
            return Err(ActionError::Changed);
        }
        match action {
            Action::Approve { in_window } => {
                let approval = prepare_approval(component_of(&named)?, *in_window)?;
                approval.write(session).await?;
                let is_kept = matches!(approval.window, Some(WindowEffect::Kept { .. }));
                let when = if is_kept { " for the next window" } else { "" };
                Ok(format!("Approved {}{when}.", short_digest(&approval.digest)))
            }
            Action::ApproveDeletions => {
                let id = object["status"]["heldPrune"]["id"].as_str().unwrap_or_default();
                let approved = approve_prune(session, &text, Some(id)).await?;
                Ok(format!("Approved {}.", effects::deletions(approved.held.objects)))
            }
            Action::RollBack(to) => self.roll_back(&text, *to).await,
            Action::Invalidate => self.invalidate(&named, &text).await,
            Action::RetryHook => {
                self.refresh(&component_of(&named)?).await?;
                Ok("Freshet was asked to run the hook again.".into())
            }
            Action::Suspend | Action::Resume => {
                let suspend = *action == Action::Suspend;
                suspend_or_resume(session, Some(&[text]), suspend, drop).await?;
                Ok(if suspend { "Suspended." } else { "Resumed." }.into())
            }
            Action::Pause(object, duration) => self.pause(name, object, *duration).await,
        }
    }

    /// `None` for a set, and for a user who may act on the Component and may not read its record.
    async fn record_of(&self, named: &Named) -> Result<Option<RecordReader>, InspectError> {
        let Ok(component) = component_of(named) else { return Ok(None) };
        match Box::pin(open_record(&self.session, &component))
            .await
            .map_err(InspectError::of_record)
        {
            Err(error) if error.is_transient() => Err(error),
            record => Ok(record.ok()),
        }
    }

    async fn roll_back(&self, name: &str, to: Option<i64>) -> Result<String, ActionError> {
        let (to, deadline) =
            (to.map(|number| number.to_string()), Instant::now() + ROLLBACK_TIMEOUT);
        match Box::pin(roll_back(&self.session, name, to.as_deref(), deadline)).await {
            Ok(begun) => {
                let verb = if begun.is_written() { "Rolled" } else { "Rolling" };
                let (digest, number) = (short_digest(&begun.entry.digest), begun.entry.revision);
                let sentence = format!("{verb} back to {digest}, as revision {number}.");
                begun.detach()?;
                Ok(sentence)
            }
            // The request stays in place, so neither of these is a failure yet.
            Err(RollbackError::NotBegun(_)) => {
                Ok("Freshet has accepted the rollback, and has not begun it yet.".into())
            }
            Err(RollbackError::NotAnswered(_)) => {
                Ok("The rollback is requested. Freshet has not answered yet.".into())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn refresh(&self, component: &ObservedComponent) -> Result<(), SessionError> {
        self.session.annotate(component, REFRESH_ANNOTATION, &unique_request("refresh")).await
    }

    async fn invalidate(&self, named: &Named, name: &str) -> Result<String, ActionError> {
        if let Some(component) = component_of(named).ok().filter(has_local_source) {
            self.refresh(&component).await?;
            return Ok("Freshet was asked to read the source again.".into());
        }
        let deadline = Instant::now() + FETCH_TIMEOUT;
        let request =
            Invalidation::new(Sources::OfComponent(name.into()), self.cache.clone(), deadline);
        let results = Box::pin(request.fetch(Some(&self.session))).await?.results;
        if let Some(failed) = results.iter().find(|result| !result.error.is_empty()) {
            return Err(InvalidateError::FetchFailed(failed.error.clone()).into());
        }
        Ok(match results.iter().find(|result| result.changed) {
            Some(new) => {
                format!("Fetched again. There is new content: {}.", short_digest(&new.digest))
            }
            None => "Fetched again. The content has not changed.".into(),
        })
    }

    async fn pause(
        &self,
        name: &ComponentName,
        object: &ObjectRef,
        duration: Option<Duration>,
    ) -> Result<String, ActionError> {
        let inspection = self.inspect_owner(name, object).await?;
        let destination = Session::new(inspection.cluster, object.namespace.clone());
        let kind = format!("{}.{}", object.kind, object.group());
        let until = set_pause(&destination, &kind, &object.name, duration).await?.until;
        let object = format!("{} {}", object.kind, object.name);
        Ok(match until {
            Some(until) => format!("{object} is paused until {until}."),
            None => format!("{object} is no longer paused."),
        })
    }

    async fn inspect_owner(
        &self,
        name: &ComponentName,
        object: &ObjectRef,
    ) -> Result<Inspection, InspectError> {
        let inspection = Inspection::open(&self.session, name).await?;
        if inspection.manages(object) { Ok(inspection) } else { Err(InspectError::Foreign) }
    }
}

/// An approval passes the record too, because no status shows the values of the waiting revision.
fn seal(fingerprint: &str, record: Option<&RecordReader>) -> String {
    // Without the salt, a weak password could be guessed from the seal.
    static SALT: LazyLock<String> = LazyLock::new(|| rand::random::<u128>().to_string());
    let pending = record.and_then(RecordReader::pending);
    let inputs = pending.map(|it| stable_hash::of_inputs(&it.source_id, &it.inputs).to_string());
    Digest::of_parts(&[SALT.as_str(), fingerprint, &inputs.unwrap_or_default()]).to_string()
}

fn component_of(named: &Named) -> Result<ObservedComponent, SessionError> {
    match named {
        Named::Component(component) => Ok(ObservedComponent::new(component)),
        Named::Set(set) => Err(SessionError::IsSet(ComponentName::of_object(set))),
    }
}

fn object_of(named: &Named) -> &Value {
    let (Named::Component(object) | Named::Set(object)) = named;
    object
}

/// With no digest, only what waits in `component` can be approved, and nothing in advance.
fn prepare_approval(
    component: ObservedComponent,
    in_window: bool,
) -> Result<Approval, ApproveError> {
    Approval::prepare(component, None, IfAnotherWaits::Refuse, in_window)
}
