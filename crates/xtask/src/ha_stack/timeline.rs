//! The model of one Component: what its source has published, and what the cluster has asked for.
//!
//! A source only moves forward. What the cluster asks for is stored in the cluster, so a restore
//! takes it back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

#[derive(Clone, Default)]
pub struct Release {
    /// By the last part of its name, the number of the revision in which each object last changed.
    pub objects: BTreeMap<String, usize>,
    pub digest: String,
    /// When the origin first served this release.
    pub served: Arc<Mutex<Option<SystemTime>>>,
}

impl Release {
    pub fn served(&self) -> Option<SystemTime> {
        *self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the cluster asks of Freshet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// The Component does not exist, or is being deleted.
    Absent,
    Follow,
    /// No revision after this one may be applied.
    Hold(Hold, usize),
}

/// The variants have the names of the reasons in `UpToDate`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    AwaitingApproval,
    Pinned,
    RolledBack,
}

#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub at: SystemTime,
    pub intent: Intent,
    /// For a restore or a rollback: the writes from this time on are undone.
    pub undoes: Option<SystemTime>,
}

/// The objects of a Component are called `<name>.<part>`.
#[derive(Default)]
pub struct Timeline {
    /// Indexed by revision number.
    pub releases: Vec<Release>,
    /// In the order of time.
    pub changes: Vec<Change>,
    /// Whether the source is a chart, with a pre-install Job and a random password.
    pub is_chart: bool,
}

impl Timeline {
    pub fn intent(&self) -> Intent {
        self.changes.last().map_or(Intent::Absent, |change| change.intent)
    }

    pub fn intent_at(&self, time: SystemTime) -> Intent {
        let change = self.changes.iter().rfind(|change| change.at <= time);
        change.map_or(Intent::Absent, |change| change.intent)
    }

    /// Call it before the request that makes the change.
    pub fn ask(&mut self, intent: Intent) {
        self.changes.push(Change { at: SystemTime::now(), intent, undoes: None });
    }

    /// As [`Self::ask`], for a change that takes the objects back to what they were at `time`.
    pub fn go_back(&mut self, time: SystemTime, intent: Intent) {
        self.changes.push(Change { at: SystemTime::now(), intent, undoes: Some(time) });
    }

    /// The release that belongs in the cluster.
    pub fn wanted(&self) -> Option<&Release> {
        match self.intent() {
            Intent::Absent => None,
            Intent::Follow => self.releases.last(),
            Intent::Hold(_, number) => self.releases.get(number),
        }
    }

    /// The hold that keeps the newest release out of the cluster.
    pub fn hold(&self) -> Option<Hold> {
        match self.intent() {
            Intent::Hold(hold, number) if number + 1 < self.releases.len() => Some(hold),
            _ => None,
        }
    }
}
