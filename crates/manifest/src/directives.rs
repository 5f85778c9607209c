//! What the annotations of an object say about when and how to write it.

use serde_json::Value;

/// Whose annotations count, beside Freshet's own. It is fixed when a revision is rendered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialects {}

/// How an object is kept equal to its manifest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApplyMode {
    /// The object is written and repaired.
    #[default]
    Override,
    /// As [`Self::Override`], and fields that someone adds with kubectl stay.
    Merge,
}

/// The instructions in the annotations of one object.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Directives {
    /// How the object is kept.
    pub apply: ApplyMode,
    /// Whether the object is deleted and created again when an immutable field changes.
    pub replace: bool,
}

impl Directives {
    /// Reads the `metadata` of a manifest or of a live object.
    pub fn of(metadata: &Value, _: Dialects) -> Self {
        Self {
            replace: metadata["annotations"]["freshet.dev/replace"] == "true",
            ..Self::default()
        }
    }
}
