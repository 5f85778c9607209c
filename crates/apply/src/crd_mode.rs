//! What an owner may do with the objects of a chart's `crds/` folder.

use std::collections::BTreeSet;

use freshet_manifest::ObjectId;

/// What may happen to the objects of `crds/`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CrdMode {
    /// Create what is missing, keep the owner's own current, and leave anyone else's.
    #[default]
    Create,
    /// Also take over what someone else made.
    Adopt,
    /// Write nothing.
    Skip,
}

/// Which objects of a bundle are from a chart's `crds/` folder, and what may happen to them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChartCrds {
    ids: BTreeSet<ObjectId>,
    mode: CrdMode,
}

impl ChartCrds {
    /// `ids` are the identities that the bundle was given.
    pub fn new(ids: BTreeSet<ObjectId>, mode: CrdMode) -> Self {
        Self { ids, mode }
    }

    /// Whether the object is never written.
    pub fn skips(&self, id: &ObjectId) -> bool {
        self.mode_of(id) == Some(CrdMode::Skip)
    }

    /// `None` for an ordinary object.
    pub(crate) fn mode_of(&self, id: &ObjectId) -> Option<CrdMode> {
        self.ids.contains(id).then_some(self.mode)
    }
}
