//! What is known about a change to what a chart has read from the cluster.

use std::sync::Arc;

use freshet_render::Revision;

/// It is not stored, because a restart finds the change again.
#[derive(Default)]
pub struct Rechecks {
    /// Whether the revision in force must be checked.
    pub in_force: bool,
    /// Whether the render whose pre-hook has failed must be checked. The change may mend that hook.
    pub staged: bool,
    /// The repeat of the current revision.
    pub repeat: Option<Repeat>,
}

pub struct Repeat {
    pub revision: Arc<Revision>,
    /// False while the check fails. The repeat then only carries that fault.
    pub is_confirmed: bool,
}
