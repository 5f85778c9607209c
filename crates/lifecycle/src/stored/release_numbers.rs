//! Counts the revisions of a chart as Helm counts those of a release.
//!
//! The numbers are not those of the history: an adopted release goes on from Helm's number, and the
//! first release gave every revision the number 1.

use std::collections::BTreeMap;

use freshet_render::{ReleaseRevision, Revision};
use serde::{Deserialize, Serialize};

/// The values of `.Release.Revision`. Records store it, so keep the field names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ReleaseNumbers {
    /// The highest number so far. A rollback takes one, though it renders its target's number.
    last: u32,
    /// The number that each entry of the history was rendered with.
    rendered: BTreeMap<i64, u32>,
    /// Whether Helm had installed the release. No revision is then an install.
    pub(crate) is_adopted: bool,
}

impl ReleaseNumbers {
    /// Whether no revision has been counted.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The number of the revision that follows one that has begun.
    pub(crate) fn next(&self) -> u32 {
        self.last.max(1).saturating_add(1)
    }

    /// The number of an entry of the history. `None` if it was not counted.
    pub(crate) fn of(&self, entry: i64) -> Option<u32> {
        self.rendered.get(&entry).copied()
    }

    /// Counts the revision that begins as `entry`. `is_first` says that it is the first of its release.
    pub(crate) fn begin(
        &mut self,
        entry: i64,
        release: ReleaseRevision,
        is_first: bool,
        is_in_history: impl Fn(i64) -> bool,
    ) {
        if is_first {
            *self = Self::default();
        }
        if release.number == 0 {
            return;
        }
        self.last = if is_first { release.number } else { self.next() };
        self.is_adopted |= release.is_adopted;
        self.rendered.insert(entry, release.number);
        self.rendered.retain(|entry, _| is_in_history(*entry));
    }
}

/// Helm knows a release by its namespace and its name.
pub fn is_same_release(one: &Revision, other: &Revision) -> bool {
    let (one, other) = (&one.inputs, &other.inputs);
    one.target_namespace == other.target_namespace && one.release_name() == other.release_name()
}
