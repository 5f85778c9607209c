//! Why one object could not be written. The reason decides when the write is tried again.

use freshet_manifest::ObjectId;
use freshet_reason::{Fault, Reason, Retry};
use freshet_service::Backoff;

use crate::ApiError;

/// Why one object could not be written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The name of a [`Reason`]. See [`Self::typed_reason`].
    pub reason: &'static str,
    /// The details, for a person.
    pub message: String,
}

impl Failure {
    /// A failure with this reason and message.
    pub fn with_reason(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason: reason.as_str(), message: message.into() }
    }

    /// The reason as an enum. A name that [`Reason`] does not have gives `InternalError`.
    pub fn typed_reason(&self) -> Reason {
        Reason::parse(self.reason).unwrap_or(Reason::InternalError)
    }

    pub(crate) fn unknown_kind(kind: &str, api_version: &str) -> Self {
        Self::with_reason(
            Reason::UnknownKind,
            format!(
                "the cluster does not serve the kind {kind} in {api_version}; is its CRD installed?"
            ),
        )
    }

    pub(crate) fn paused(until: jiff::Timestamp) -> Self {
        Self::with_reason(Reason::Paused, format!("the object is paused until {until}"))
    }

    /// Whether sending the same object again is unlikely to help.
    pub fn is_permanent(&self) -> bool {
        matches!(self.typed_reason().retry(), Retry::Seldom | Retry::OnRefresh)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::with_reason(error.typed_reason(), error.to_string())
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::new(failure.typed_reason(), failure.message)
    }
}

/// The delays between retries after a failure for `reason`. `None` if no timer retries it.
pub(crate) fn backoff_for(reason: Reason) -> Option<Backoff> {
    reason.retry().delays().map(|(first, longest)| Backoff::new(first, longest))
}

/// An object that could not be written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedObject {
    /// The object's identity.
    pub id: ObjectId,
    /// The `apiVersion` of its manifest.
    pub api_version: String,
    /// Why the write failed.
    pub failure: Failure,
}
