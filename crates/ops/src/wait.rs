//! Following a Component until a revision is applied and healthy.
//!
//! The operations that start a rollout can wait for it. They read the Component again at each
//! change, and a pure function judges what its status says about one revision. Each new step goes to
//! the caller as a [`Progress`]. The wait ends with [`Healthy`] or with a [`WaitError`].

mod awaited;
mod follower;
mod verdict;

use std::fmt;

use freshet_api::HeldPrune;

pub(crate) use self::awaited::{Awaited, FreshContent};
pub(crate) use self::follower::Follower;
use crate::component::ComponentName;
use crate::session::SessionError;
use crate::text::{short_digest, with_commas};

/// A revision is applied and healthy.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Healthy {
    /// The Component.
    pub component: ComponentName,
    /// The revision's digest.
    pub digest: String,
    /// How many objects the revision has.
    pub objects: i64,
    /// Deletions that still wait for approval.
    pub held_deletions: Option<HeldPrune>,
}

/// News during a wait. It is displayed as one line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The source of a new Component gave this digest.
    Fetched(String),
    /// A source in the cluster was read again, and has this digest.
    Read(String),
    /// A remote source was fetched again.
    Refetched {
        /// The digest that the source has.
        digest: String,
        /// Whether the source had another digest before.
        is_new: bool,
        /// The trace of the fetch.
        trace_id: String,
    },
    /// The rollout is at another step, which replaces the step before it.
    Step(RolloutStep),
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fetched(digest) => write!(f, "fetched {}", short_digest(digest)),
            Self::Read(digest) => write!(f, "read {}", short_digest(digest)),
            Self::Refetched { digest, is_new, trace_id } => {
                let news = if *is_new { "new" } else { "unchanged" };
                write!(f, "fetched {} ({news}; trace {trace_id})", short_digest(digest))
            }
            Self::Step(step) => step.fmt(f),
        }
    }
}

/// What a rollout is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RolloutStep {
    /// Objects are being written.
    Writing {
        /// How many are written.
        written: usize,
        /// How many the revision has.
        total: usize,
    },
    /// Something that may pass by itself is in the way. The text says what.
    Blocked(String),
    /// Every object is written. The text says which are not healthy yet.
    AwaitingHealth(String),
}

impl fmt::Display for RolloutStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Writing { written, total } => {
                write!(f, "{} of {} applied", with_commas(written), with_commas(total))
            }
            Self::Blocked(message) => f.write_str(message),
            Self::AwaitingHealth(message) => write!(f, "applied; {message}"),
        }
    }
}

/// Why a revision will not become healthy unless a person acts.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RolloutFailure {
    /// The Component is suspended.
    #[error("the Component is suspended; resume it with freshet resume")]
    Suspended,
    /// The revision began, and was then rolled back.
    #[error("the rollout began, and was then rolled back")]
    RolledBack,
    /// An earlier rollback holds the revision back, and an approval would release it.
    #[error(
        "{message}.\nSee why: kubectl -n {} events --for component/{}\n\
         To apply the revision anyway: freshet approve {}",
        .component.namespace,
        .component.name,
        .component.arguments()
    )]
    Rejected {
        /// The Component.
        component: ComponentName,
        /// The reconciler's explanation.
        message: String,
    },
    /// A condition is false, with this message.
    #[error("{0}")]
    Reported(String),
}

/// Why a wait ended before the revision was healthy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The Component could not be read.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// The Component was deleted and created again.
    #[error("{} was deleted and created again during the wait", .0.name)]
    Recreated(ComponentName),
    /// The time ran out before the reconciler reported any step.
    #[error(
        "timed out before the reconciler responded; see freshet status {}, and freshet check",
        .0.arguments()
    )]
    NotAnswered(ComponentName),
    /// The time ran out. The rollout goes on.
    #[error(
        "timed out at this step: {step}. The rollout continues; see freshet status {}",
        .component.arguments()
    )]
    TimedOut {
        /// The Component.
        component: ComponentName,
        /// The last step that was reported.
        step: RolloutStep,
    },
    /// The source of a new Component gave no revision.
    #[error(
        "{message}. The Component was created, and Freshet will retry; see freshet status {}",
        .component.arguments()
    )]
    NotFetched {
        /// The Component.
        component: ComponentName,
        /// Why the source gave none.
        message: String,
    },
    /// The revision waits for an approval.
    #[error(
        "{message}.\nSee it:     freshet diff {arguments}\nApprove it: freshet approve {arguments} {}",
        short_digest(.digest),
        arguments = .component.arguments()
    )]
    AwaitsApproval {
        /// The Component.
        component: ComponentName,
        /// The revision's digest.
        digest: String,
        /// What the revision would do.
        message: String,
    },
    /// The revision waits for a window that does not open before the deadline.
    #[error(
        "{message}.\nTo apply it now: freshet approve {} {}",
        .component.arguments(), short_digest(.digest)
    )]
    OutsideWindow {
        /// The Component.
        component: ComponentName,
        /// The revision's digest.
        digest: String,
        /// Until when the revision waits.
        message: String,
    },
    /// The rollout has failed.
    #[error("{name}: {failure}")]
    Failed {
        /// The Component's name, without its namespace.
        name: String,
        /// How the rollout failed.
        failure: RolloutFailure,
    },
    /// The source moved on before the revision with this digest began.
    #[error("the source changed again before {} was applied", short_digest(.0))]
    Superseded(String),
}
