//! `record.json`: where a Component stands, less all that is large.

use std::collections::BTreeMap;

use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use super::Spent;
use super::history::History;
use super::vault::Parts;
use crate::delivery::hooks::{Phase, Run};
use crate::delivery::{Republication, Rollback};
use crate::render::Drawn;
use crate::revision::Revision;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub(super) format: u64,
    /// The cluster that the inventory describes.
    pub(super) cluster: String,
    /// The last revision of which every object was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<Revision>,
    /// A later one, of which some objects may be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Revision>,
    /// How many objects the later of the two has.
    pub objects: usize,
    #[serde(default)]
    pub history: History,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The annotation's value that was acted on, and why that could not be done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handled_rollback: Option<(String, Option<String>)>,
    #[serde(default, skip_serializing_if = "Spent::is_empty")]
    pub spent_rollbacks: Spent,
    #[serde(default, skip_serializing_if = "Spent::is_empty")]
    pub spent_approvals: Spent,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub republication: Option<Republication>,
    /// Whether the latest revision began after one was applied.
    #[serde(default)]
    pub(super) upgraded: bool,
    /// Of the hooks before a revision's objects, and of those after them.
    #[serde(default)]
    pub hooks: [Option<Run>; 2],
    #[serde(default, skip_serializing_if = "Drawn::is_empty")]
    pub(super) drawn: Drawn,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) staged: Option<(Digest, Drawn)>,
    /// The items that are not in the root.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) parts: BTreeMap<String, Parts>,
}

impl Header {
    /// The revision that the cluster was last sent.
    pub fn latest(&self) -> Option<&Revision> {
        self.attempt.as_ref().or(self.applied.as_ref())
    }

    pub fn finish(&mut self, revision: Revision) {
        (self.applied, self.hooks[Phase::After as usize]) = (Some(revision), None);
    }

    /// The same for a revision each time that it is rendered.
    pub fn is_upgrade(&self, revision: &Revision, cluster: &str) -> bool {
        self.is_about(cluster)
            && if self.latest() == Some(revision) { self.upgraded } else { self.applied.is_some() }
    }

    pub fn is_about(&self, cluster: &str) -> bool {
        self.cluster == cluster
    }

    pub fn has_begun(&self, revision: &Revision, cluster: &str) -> bool {
        self.is_about(cluster) && self.latest() == Some(revision)
    }

    /// The random values to render `revision` with.
    pub fn drawn_for(&self, revision: &Revision) -> &Drawn {
        self.staged
            .as_ref()
            .filter(|(key, _)| *key == revision.key())
            .map_or(&self.drawn, |(_, drawn)| drawn)
    }

    /// Those of a new revision stay apart until it begins, since the one in force may be rendered again.
    pub fn note_drawn(&mut self, revision: &Revision, drawn: Drawn) {
        if self.latest() == Some(revision) {
            self.drawn.extend(drawn);
        } else {
            self.staged = (!drawn.is_empty()).then(|| (revision.key(), drawn));
        }
    }
}
