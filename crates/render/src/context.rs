//! What a render depends on, other than the source's bytes and the inputs.
//!
//! Nothing here is part of a revision, so a change to the context starts no new revision.

use freshet_apply::{Client, Cluster, Owner};

use crate::cluster_reads::{ClusterReads, ReadLog};
use crate::generated::GeneratedValues;

/// The circumstances of one render. The default is a first install with no cluster.
#[derive(Default)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct RenderContext<'a> {
    /// The destination, and a client with the Component's rights. A chart reads the cluster with
    /// that client, and keeps the generated values that it finds there.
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
    /// A chart's `.Release.Revision`. Zero stands for 1.
    pub release_number: u32,
    /// Whether the revision has been sent to the cluster before this render.
    pub has_begun: bool,
    /// Set if the revision goes on from any release that Helm has installed. The namespace is where
    /// that release may be stored, beside its own.
    pub adopts_from: Option<String>,
    /// Whether the CRDs in a chart's `crds/` are not installed.
    pub skips_crds: bool,
    /// The Component's mark, by which a chart's lookups know the Component's own objects.
    pub owner: Option<Owner>,
    /// What an earlier render of this revision read. The chart sees its own objects as it did then.
    pub earlier_reads: Option<ClusterReads>,
    /// Gets what a chart reads from the cluster.
    pub read_log: ReadLog,
}

impl RenderContext<'_> {
    /// Whether a chart is rendered by the rules of the first release. A new rollback to one of its
    /// revisions is not.
    pub(crate) fn follows_first_release(&self) -> bool {
        self.is_from_first_release && (self.has_begun || !self.is_rollback)
    }
}
