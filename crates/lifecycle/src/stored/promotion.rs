//! The content that may be promoted to a Component. It is stored, so it outlasts the origin's copy and
//! the cache's.

use std::sync::Arc;

use freshet_render::Revision;
use serde::{Deserialize, Serialize};

/// What a Component knows of the one that it follows. Records store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Promotion {
    /// The UID of the followed Component's record.
    pub(crate) leader: String,
    /// The number of the leader's revision that this Component has reached. Promotion never goes back
    /// behind it.
    pub(crate) floor: i64,
    /// Oldest first, and at most one for each of the leader's revisions.
    pub(crate) candidates: Vec<Candidate>,
}

/// What this Component reads from the bytes of one of the leader's revisions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// The number of the revision in the leader's history.
    pub number: i64,
    /// When it began there, in seconds. A leader that has lost its record uses the numbers again.
    pub began: i64,
    #[serde(with = "shared")]
    pub revision: Arc<Revision>,
    /// The `healthyFor` that it has met, in seconds.
    pub earned: Option<u64>,
}

impl Candidate {
    pub fn has_earned(&self, healthy_for: u64) -> bool {
        self.earned.is_some_and(|earned| earned >= healthy_for)
    }
}

impl Promotion {
    pub(crate) fn candidate(&self, number: i64) -> Option<&Candidate> {
        self.candidates.iter().find(|it| it.number == number)
    }
}

mod shared {
    use super::{Arc, Deserialize, Revision, Serialize};

    pub fn serialize<S: serde::Serializer>(it: &Arc<Revision>, to: S) -> Result<S::Ok, S::Error> {
        Revision::serialize(it, to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        from: D,
    ) -> Result<Arc<Revision>, D::Error> {
        Revision::deserialize(from).map(Arc::new)
    }
}
