//! What a render depends on, other than the source's bytes and the inputs.
//!
//! Nothing here is part of a revision, so a change to the context starts no new revision.

use freshet_apply::{Client, Cluster};

use crate::generated::GeneratedValues;

/// The circumstances of one render. The default is a first install with no cluster.
#[derive(Default)]
#[non_exhaustive]
pub struct RenderContext<'a> {
    /// The destination, and a client with the Component's rights. A chart is told the cluster's
    /// version and APIs, and keeps the generated values that it finds there.
    pub cluster: Option<(&'a Cluster, Client)>,
    /// The origin's name for the bytes, such as a tag. It may be empty.
    pub version: String,
    /// Whether another revision is installed in the destination.
    pub is_upgrade: bool,
    /// Whether this render is for a rollback. A chart then gives its rollback hooks.
    pub is_rollback: bool,
    /// Whether the first release began this revision. Its content is then the whole source, and
    /// nothing is refused that the first release applied.
    pub is_from_first_release: bool,
    /// The values that earlier renders of the chart generated.
    pub generated_values: GeneratedValues,
}

impl RenderContext<'_> {
    /// Helm's name for what happens, as in the hook `pre-upgrade`.
    pub(crate) fn hook_event(&self) -> &'static str {
        match self {
            Self { is_rollback: true, .. } => "rollback",
            Self { is_upgrade: true, .. } => "upgrade",
            _ => "install",
        }
    }
}
