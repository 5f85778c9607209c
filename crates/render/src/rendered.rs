//! The result of a render: all that is needed to roll a revision out with no further render.

use std::collections::BTreeSet;

use freshet_apply::Redactor;
use freshet_manifest::Object;
use serde::{Deserialize, Serialize};

use crate::chart::Chart;
use crate::cluster_reads::ClusterReads;
use crate::generated::GeneratedValues;
use crate::release_revision::ReleaseRevision;

/// The result of a render. It has no `Debug`, because objects may hold secrets.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Rendered {
    /// The objects to apply, each in its namespace. Hooks are not among them.
    pub objects: Vec<Object>,
    /// The hooks.
    pub chart: Chart,
    /// Removes from a message the values that the objects have from Secrets.
    pub redactor: Redactor,
    /// What the user should know, though the render succeeded.
    pub warnings: RenderWarnings,
    /// The random values that the objects hold. Pass them to the next render.
    pub generated_values: GeneratedValues,
    /// What a chart was told about its release.
    pub release: ReleaseRevision,
    /// What a chart has read from the cluster.
    pub reads: ClusterReads,
}

/// What is worth a warning, and stops nothing. Records store it, so keep the field names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RenderWarnings {
    /// The features that the source uses and Freshet does not honour.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unsupported: BTreeSet<String>,
    /// The patches and overrides that matched no object.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<String>,
    /// The files that were skipped, because they have neither `apiVersion` nor `kind`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// Whether a chart has annotations of Argo CD that would matter, and that do not count.
    #[serde(skip)]
    pub ignores_argo_annotations: bool,
}
