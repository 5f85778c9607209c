//! What a pass did and found.

use std::collections::BTreeSet;
use std::fmt;

use freshet_manifest::{Health, ObjectId};
use freshet_reason::{Fault, Reason, Retry};
use freshet_service::Backoff;
use serde_json::Value;

use crate::{ApiError, fields};

const NAMED_PATHS: usize = 10;

/// Why one object could not be written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// A stable category.
    pub reason: &'static str,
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
            format!("the cluster serves no {kind} in {api_version}; is its CRD installed?"),
        )
    }

    pub(crate) fn paused(until: jiff::Timestamp) -> Self {
        Self::with_reason(Reason::Paused, format!("it is paused until {until}"))
    }

    /// Whether sending the same again is unlikely to help.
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedObject {
    pub id: ObjectId,
    pub api_version: String,
    pub failure: Failure,
}

/// How a live object differs from its manifest. It holds no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Drift {
    Deleted,
    Changed { paths: BTreeSet<String>, managers: BTreeSet<String> },
}

impl Drift {
    pub(crate) fn between(live: &Value, paths: Vec<String>) -> Option<Self> {
        (!paths.is_empty()).then(|| Self::Changed {
            managers: fields::writers_of(live, &paths),
            paths: paths.into_iter().collect(),
        })
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Changed { paths, managers } = self else { return f.write_str("it was deleted") };
        let more = (paths.len() > NAMED_PATHS).then_some("more");
        let paths: Vec<_> =
            paths.iter().take(NAMED_PATHS).map(String::as_str).chain(more).collect();
        match managers.iter().map(String::as_str).collect::<Vec<_>>().join(", ").as_str() {
            // The server records who wrote a field, but not who removed one.
            "" => write!(f, "{} removed, or changed by no recorded manager", paths.join(", ")),
            managers => write!(f, "{} changed by {managers}", paths.join(", ")),
        }
    }
}

/// What a revision would do to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum ChangeKind {
    Create,
    Configure,
    Delete,
}

impl ChangeKind {
    pub fn sign(self) -> char {
        match self {
            Self::Create => '+',
            Self::Configure => '~',
            Self::Delete => '-',
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    pub created: usize,
    pub configured: usize,
    /// Objects whose content was not new.
    pub unchanged: usize,
    /// Objects that were left for a later pass.
    pub postponed: usize,
    pub repairs: usize,
    /// Repairs, but for those of a fight past its first ten.
    pub repaired: Vec<(ObjectId, Drift)>,
    /// The reason of each write that failed in this pass.
    pub refusals: Vec<&'static str>,
}

impl fmt::Display for ChangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.created, "created"),
            (self.configured, "configured"),
            (self.unchanged, "unchanged"),
        ];
        let parts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        f.write_str(&parts.join(", "))
    }
}

/// How the wanted objects stand, each list in the order of their identities.
#[derive(Debug, Clone, Default)]
pub struct ObjectStatuses {
    /// Those whose content is not written.
    pub failed: Vec<FailedObject>,
    /// Drift that is not repaired: a reason, and words.
    pub drifted: Vec<(ObjectId, Failure)>,
    pub unhealthy: Vec<(ObjectId, Health)>,
    /// Each with the end of its pause.
    pub paused: Vec<(ObjectId, jiff::Timestamp)>,
    /// A watch has not answered yet, so the last three may be incomplete.
    pub is_partial: bool,
}
