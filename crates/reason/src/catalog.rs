//! What the manual says about each reason. Only `cargo xtask generate` reads this module, and it is
//! not part of the crate's API.

use crate::Retry;

/// The reasons under one heading of the manual.
#[non_exhaustive]
pub struct Group {
    pub title: &'static str,
    pub entries: &'static [Entry],
}

/// One reason.
#[non_exhaustive]
pub struct Entry {
    pub name: &'static str,
    pub retry: Retry,
    pub places: &'static [Place],
    /// The reason's doc comment.
    pub description: &'static str,
}

/// Where a user sees a reason. The first nine places are conditions.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Place {
    Fetched,
    Applied,
    Healthy,
    Ready,
    Drifted,
    Pruned,
    UpToDate,
    Patched,
    Supported,
    /// An entry of `status.failures`.
    Failures,
    /// An Event that does not come from a change of a condition.
    Event,
    /// The answer to an `Invalidate` call.
    Invalidate,
    /// The message of a condition whose reason is `HookWaiting`.
    HookMessage,
    /// A condition of a ComponentSet.
    ComponentSet,
    /// A condition of a Notifier.
    Notifier,
}
