//! Decides what to do about one desired object. No I/O.
//!
//! The inputs are the desired content, the inventory entry, the watch's view, and the object's
//! memory. New content is sent. An object that differs from our last write is inspected: read, and
//! repaired if our fields changed.

#[cfg(test)]
mod tests;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::hash::Hash;
use crate::inventory::Entry;
use crate::live::{LiveState, LiveView};
use crate::memory::ObjectMemory;

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    /// No request is needed, or a retry is not due yet.
    Nothing,
    /// The object is as we left it, so any failure or drift that is remembered can be cleared.
    Intact,
    /// The object is paused until this time.
    Paused(Timestamp),
    /// Write the object, because its content is new.
    Send(Precondition),
    /// Read the object, and write it if our fields differ.
    Inspect,
}

/// What a write assumes about the live object, so that it never overwrites another owner's object.
#[derive(Debug, Clone, PartialEq)]
pub enum Precondition {
    /// The object does not exist.
    Absent,
    /// The object is ours, and has this UID.
    Uid(String),
    /// Nothing is known, so the object is read first.
    Unknown,
}

pub struct DecisionInput<'a> {
    /// The hash of the desired content.
    pub hash: Hash,
    /// The object is a Job that the cluster deletes once it has finished.
    pub expires: bool,
    /// The hash of the paths that are ignored now.
    pub ignored: Option<Hash>,
    /// Our owner's UID.
    pub owner: &'a str,
    pub entry: &'a Entry,
    pub view: &'a LiveView,
    pub memory: &'a ObjectMemory,
}

impl DecisionInput<'_> {
    /// For an object of a chart's `crds/` folder that was left as it is. It is read again whenever
    /// it may have changed.
    pub fn decide_for_left(&self, now: Instant) -> Decision {
        if self.memory.has_inspected(self.view) || self.memory.is_waiting(self.hash, true, now) {
            Decision::Nothing
        } else {
            Decision::Inspect
        }
    }

    /// `now` is compared with retry timers, and `time` with the end of a pause.
    pub fn decide(&self, now: Instant, time: Timestamp) -> Decision {
        let is_ours = |state: &LiveState| state.owner.as_deref() == Some(self.owner);
        let is_sent = self.entry.sent == Some(self.hash);
        let ours = match self.view {
            LiveView::Present(state) if is_ours(state) => Some(state),
            _ => None,
        };
        if is_sent
            && self.entry.ignored == self.ignored
            && ours.is_some_and(|state| {
                self.entry.fingerprint == Some(state.fingerprint) && state.manual_fields.is_none()
            })
        {
            return Decision::Intact;
        }
        if let Some(until) = ours.and_then(|state| state.paused_until).filter(|until| *until > time)
        {
            // Pausing changes the object too. An inspection shows whether anything else has
            // changed.
            let is_unseen = is_sent
                && !self.memory.has_inspected(self.view)
                && !self.memory.is_waiting(self.hash, false, now);
            return if is_unseen { Decision::Inspect } else { Decision::Paused(until) };
        }
        if self.memory.is_waiting(self.hash, is_sent, now) {
            return Decision::Nothing;
        }
        if !is_sent {
            return Decision::Send(match (ours, &self.entry.uid) {
                (Some(state), _) => Precondition::Uid(state.uid.clone()),
                (None, None) => Precondition::Absent,
                (None, Some(_)) => Precondition::Unknown,
            });
        }
        match self.view {
            LiveView::Unknown => Decision::Nothing,
            LiveView::Present(state) if state.deleting => Decision::Nothing,
            // A Job that vanished unobserved may have finished and expired. It must not run twice.
            LiveView::Absent(last)
                if self.expires && last.as_ref().is_none_or(|last| last.finished) =>
            {
                Decision::Intact
            }
            view if self.memory.has_inspected(view) => Decision::Nothing,
            _ => Decision::Inspect,
        }
    }
}
