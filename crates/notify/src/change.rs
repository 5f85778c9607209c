//! A change in the state of one Component, and the message that carries changes.

use freshet_api::{Commit, HistoryEntry, NotifierEvent, RevisionStatus};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::repository::Repository;
use crate::text::{clean, line};

const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_FIELD_CHARS: usize = 120;
/// Stands before the name of a ComponentSet. No Component can have such a name.
pub(crate) const SET_PREFIX: &str = "componentset/";

/// The revision that a change is about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub digest: String,
    pub version: Option<String>,
    pub commit: Option<Commit>,
}

impl Revision {
    pub fn new(digest: &str, version: Option<&str>, commit: Option<&Commit>) -> Self {
        let field = |text: &str| line(text, MAX_FIELD_CHARS);
        // The id becomes part of a URL.
        let has_valid_id = |it: &&Commit| {
            matches!(it.id.len(), 40 | 64) && it.id.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        Self {
            digest: field(digest),
            version: version.map(field),
            commit: commit.filter(has_valid_id).map(|it| Commit {
                id: it.id.clone(),
                subject: field(&it.subject),
                author: field(&it.author),
            }),
        }
    }

    pub fn of_status(it: &RevisionStatus) -> Self {
        Self::new(&it.digest, it.version.as_deref(), it.commit.as_ref())
    }

    pub fn of_entry(it: &HistoryEntry) -> Self {
        Self::new(&it.digest, it.version.as_deref(), it.commit.as_ref())
    }
}

/// What a status or an Event says about a Component.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub condition: Option<String>,
    pub reason: String,
    pub message: String,
    pub revision: Option<Revision>,
    pub trace_id: Option<String>,
}

impl Finding {
    pub fn new(reason: &str, message: &str) -> Self {
        Self {
            reason: line(reason, MAX_FIELD_CHARS),
            message: clean(message, MAX_MESSAGE_CHARS),
            ..Self::default()
        }
    }

    pub fn commit_id(&self) -> Option<&str> {
        Some(&self.revision.as_ref()?.commit.as_ref()?.id)
    }

    pub fn append(&mut self, message: &str) {
        self.message = clean(&format!("{}\n{message}", self.message), MAX_MESSAGE_CHARS);
    }

    pub fn shorten(&mut self) {
        self.message = clean(&self.message, MAX_FIELD_CHARS);
    }
}

/// One change of one Component or ComponentSet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub(crate) event: NotifierEvent,
    pub(crate) component: String,
    pub(crate) time: Timestamp,
    pub(crate) finding: Finding,
    /// Only for a commit status.
    pub(crate) repository: Option<Repository>,
}

impl Change {
    /// The name of the ComponentSet, if the change is of one.
    pub(crate) fn set(&self) -> Option<&str> {
        self.component.strip_prefix(SET_PREFIX)
    }

    pub(crate) fn name(&self) -> &str {
        self.set().unwrap_or(&self.component)
    }

    pub(crate) fn kind(&self) -> &'static str {
        if self.set().is_some() { "ComponentSet" } else { "Component" }
    }
}

/// What one request carries: one change, or the same event for many Components.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The same in each attempt, so that a receiver can drop a repeat.
    pub(crate) id: String,
    pub(crate) first: Change,
    pub(crate) others: Vec<Change>,
}

impl Message {
    pub(crate) fn changes(&self) -> impl Iterator<Item = &Change> {
        [&self.first].into_iter().chain(&self.others)
    }

    pub(crate) fn count(&self) -> usize {
        1 + self.others.len()
    }
}
