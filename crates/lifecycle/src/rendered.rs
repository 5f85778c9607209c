//! A revision together with its objects.

use std::sync::Arc;

use bytes::Bytes;
use freshet_apply::{Bundle, Owner, Redactor};
use freshet_render::{
    Chart, ClusterReads, GeneratedValues, ReleaseRevision, RenderWarnings, Rendered, Revision,
    provider,
};

/// A revision's objects and hooks. They are fixed when the revision begins, and the record keeps
/// them.
#[non_exhaustive]
pub struct RenderedRevision {
    /// The revision.
    pub revision: Arc<Revision>,
    /// The id of the cluster that the revision was rendered for.
    pub cluster: String,
    /// The objects, as they are sent.
    pub bundle: Bundle,
    /// The hooks.
    pub chart: Chart,
    /// Removes from a message the values that the objects have from Secrets.
    pub redactor: Redactor,
    /// What the user should know about the render.
    pub warnings: RenderWarnings,
    /// What a chart has read from the cluster.
    pub reads: ClusterReads,
    /// What a chart was told about its release. It is known only until the revision has begun.
    pub(crate) release: ReleaseRevision,
}

impl RenderedRevision {
    /// A revision with these objects, and no hooks, secret values or warnings.
    pub fn new(revision: Arc<Revision>, cluster: String, bundle: Bundle) -> Self {
        Self {
            revision,
            cluster,
            bundle,
            chart: Chart::default(),
            redactor: Redactor::default(),
            warnings: RenderWarnings::default(),
            reads: ClusterReads::default(),
            release: ReleaseRevision::default(),
        }
    }

    pub(crate) fn is(&self, revision: &Revision, cluster: &str) -> bool {
        self.cluster == cluster && *self.revision == *revision
    }
}

/// The result of a render, until the record has it.
#[derive(Clone)]
#[non_exhaustive]
pub struct RenderOutput {
    /// The objects and hooks.
    pub rendered: Arc<RenderedRevision>,
    /// The source's bytes.
    pub content: Bytes,
    pub(crate) generated_values: GeneratedValues,
    pub(crate) needs_cert_manager: bool,
}

impl RenderOutput {
    /// Prepares the objects of `result` for `owner`. That takes time for a large source.
    pub fn new(
        revision: Arc<Revision>,
        cluster: String,
        content: Bytes,
        result: Rendered,
        owner: &Owner,
    ) -> Self {
        let Rendered {
            objects, chart, redactor, warnings, generated_values, release, reads, ..
        } = result;
        let needs_cert_manager =
            revision.inputs.is_provider() && provider::needs_cert_manager(&objects);
        let bundle = Bundle::with_annotations(objects, owner, chart.annotations);
        let rendered = RenderedRevision {
            revision,
            cluster,
            bundle,
            chart,
            redactor,
            warnings,
            reads,
            release,
        };
        Self { rendered: rendered.into(), content, generated_values, needs_cert_manager }
    }
}
