//! What a pass did.

use std::collections::BTreeSet;
use std::fmt;

use freshet_manifest::ObjectId;
use serde_json::Value;

use crate::managed_fields;

/// The most paths that a drift message lists.
const MAX_LISTED_PATHS: usize = 10;

/// How a live object differs from its manifest. Holds paths, and never values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Drift {
    /// The object was deleted.
    Deleted,
    /// Fields were changed, added or removed.
    Changed {
        /// The JSON pointers of the fields.
        paths: BTreeSet<String>,
        /// The field managers that wrote them, where the server has recorded that.
        managers: BTreeSet<String>,
    },
}

impl Drift {
    pub(crate) fn between(live: &Value, paths: Vec<String>) -> Option<Self> {
        (!paths.is_empty()).then(|| Self::Changed {
            managers: managed_fields::writers_of(live, &paths),
            paths: paths.into_iter().collect(),
        })
    }
}

impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Changed { paths, managers } = self else {
            return f.write_str("the object was deleted");
        };
        let more = (paths.len() > MAX_LISTED_PATHS).then_some("more");
        let paths: Vec<_> =
            paths.iter().take(MAX_LISTED_PATHS).map(String::as_str).chain(more).collect();
        match managers.iter().map(String::as_str).collect::<Vec<_>>().join(", ").as_str() {
            // The server records who wrote a field, but not who removed one.
            "" => write!(f, "{} removed, or changed by an unknown field manager", paths.join(", ")),
            managers => write!(f, "{} changed by {managers}", paths.join(", ")),
        }
    }
}

/// What a revision would do to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum ChangeKind {
    /// The object is new.
    Create,
    /// The object's content changes.
    Configure,
    /// The object leaves the source.
    Delete,
}

impl ChangeKind {
    /// The symbol that a diff shows: `+`, `~` or `-`.
    pub fn sign(self) -> char {
        match self {
            Self::Create => '+',
            Self::Configure => '~',
            Self::Delete => '-',
        }
    }
}

/// What one [`Applier::apply`](crate::Applier::apply) did.
#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    /// The number of objects that were created.
    pub created: usize,
    /// The number of existing objects that got new content.
    pub configured: usize,
    /// The number of objects that had no new content. Includes repaired objects.
    pub unchanged: usize,
    /// The number of objects that were left for a later pass, because this one was stopped.
    pub postponed: usize,
    /// The number of objects whose drift was repaired.
    pub repairs: usize,
    /// The repairs to report. Leaves out an object that has been repaired more than ten times in a
    /// row.
    pub repaired: Vec<(ObjectId, Drift)>,
    /// The reason of each write that failed in this pass.
    pub refusals: Vec<&'static str>,
}

impl ChangeSet {
    /// Adds what a later apply of the same bundle did, such as that of the next wave.
    pub fn add(&mut self, later: Self) {
        // The later apply counts all that was written before as unchanged.
        self.unchanged = later.unchanged.saturating_sub(self.created + self.configured);
        self.created += later.created;
        self.configured += later.configured;
        self.postponed = later.postponed;
        self.repairs += later.repairs;
        self.repaired = later.repaired;
        self.refusals = later.refusals;
    }
}

impl fmt::Display for ChangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.created, "created"),
            (self.configured, "configured"),
            (self.unchanged, "unchanged"),
        ];
        let parts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        f.write_str(&parts.join(", "))
    }
}
