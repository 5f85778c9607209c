//! The verdict on one object.

use std::borrow::Cow;

/// The health of a live object. A message has no counts and no times, so that the progress of a
/// rollout causes no status write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    /// The object has reached its desired state.
    Current,
    /// The object has not reached its desired state yet.
    InProgress(Cow<'static, str>),
    /// The object is not expected to reach its desired state.
    Failed(Cow<'static, str>),
}
