//! Which revision of its release a chart was rendered as.

/// What a chart is told about its release.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReleaseRevision {
    /// `.Release.Revision`. Zero for a source that is no chart.
    pub number: u32,
    /// `.Release.IsUpgrade`.
    pub is_upgrade: bool,
    /// Whether the revision goes on from a release that Helm has installed.
    pub is_adopted: bool,
    /// Whether Helm has deployed this very chart with these values, so that no hook may run.
    pub(crate) is_deployed: bool,
}
