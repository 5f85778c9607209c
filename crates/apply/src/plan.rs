//! From what is wanted, recorded, seen and remembered of one object to what is done. No I/O.

mod memo;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use tokio::time::Instant;

pub use self::memo::Memo;
use crate::hash::Hash;
use crate::inventory::Entry;
use crate::seen::{State, View};

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Nothing,
    /// It is as we left it, so whatever was held against it is void.
    Intact,
    Paused(Timestamp),
    /// The content is new.
    Send(Precondition),
    /// Read it, and write if something of ours differs.
    Inspect,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Precondition {
    Absent,
    Uid(String),
    /// Nothing is known: read it first.
    Unknown,
}

pub struct Facts<'a> {
    /// Of what is wanted.
    pub hash: Hash,
    /// It is a Job that the cluster deletes once it has finished.
    pub expires: bool,
    /// Of the paths that are ignored now.
    pub ignored: Option<Hash>,
    pub owner: &'a str,
    pub entry: &'a Entry,
    pub view: &'a View,
    pub memo: &'a Memo,
}

impl Facts<'_> {
    pub fn decide(&self, now: Instant, time: Timestamp) -> Decision {
        let is_ours = |state: &State| state.owner.as_deref() == Some(self.owner);
        let is_sent = self.entry.sent == Some(self.hash);
        let ours = match self.view {
            View::Present(state) if is_ours(state) => Some(state),
            _ => None,
        };
        if is_sent
            && self.entry.ignored == self.ignored
            && ours.is_some_and(|state| {
                self.entry.fingerprint == Some(state.fingerprint) && state.people.is_none()
            })
        {
            return Decision::Intact;
        }
        if let Some(until) = ours.and_then(|state| state.paused_until).filter(|until| *until > time)
        {
            // A look tells the pause itself from a change by hand.
            let is_unseen = is_sent
                && !self.memo.has_inspected(self.view)
                && !self.memo.is_waiting(self.hash, false, now);
            return if is_unseen { Decision::Inspect } else { Decision::Paused(until) };
        }
        if self.memo.is_waiting(self.hash, is_sent, now) {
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
            View::Unknown => Decision::Nothing,
            View::Present(state) if state.deleting => Decision::Nothing,
            // One whose end nobody saw may have run, and must not run twice.
            View::Absent(last)
                if self.expires && last.as_ref().is_none_or(|last| last.finished) =>
            {
                Decision::Intact
            }
            view if self.memo.has_inspected(view) => Decision::Nothing,
            _ => Decision::Inspect,
        }
    }
}
