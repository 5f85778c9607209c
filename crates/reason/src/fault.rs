//! An error as users see it.

use crate::Reason;

/// What stands in the way of some work: a stable reason, and a message that holds no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Fault {
    /// The category, which decides what happens next.
    pub reason: Reason,
    /// The details, for a person.
    pub message: String,
}

impl Fault {
    /// A fault with this reason and message.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}
