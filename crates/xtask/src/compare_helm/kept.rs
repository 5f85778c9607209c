//! Every difference from Helm that Freshet keeps on purpose. Any other difference is a fault.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    /// Helm draws a password or a certificate again in each upgrade. Freshet keeps the first one.
    GeneratedValuesStay,
    /// Helm deletes an object of any kind. Freshet leaves those of [`is_protected`] kinds.
    ProtectedKindsStay,
    /// Helm reads `crds/` only to install. Freshet also creates a CRD that an upgrade brings, so
    /// it completes an upgrade that Helm refuses for want of that CRD.
    UpgradesCreateCrds,
    /// Helm 4 cannot create an object with `generateName`, except with `--server-side=false`.
    /// Freshet always can, and is compared with that mode.
    GenerateNameWorks,
}

impl Kept {
    pub fn name(self) -> &'static str {
        match self {
            Self::GeneratedValuesStay => "generated values stay",
            Self::ProtectedKindsStay => "protected kinds stay",
            Self::UpgradesCreateCrds => "upgrades create CRDs",
            Self::GenerateNameWorks => "generateName works",
        }
    }

    /// The difference that explains why Freshet takes a step that Helm refuses with `error`.
    pub fn explaining(error: &str) -> Option<Self> {
        [
            ("ensure CRDs are installed first", Self::UpgradesCreateCrds),
            ("resource name may not be empty", Self::GenerateNameWorks),
        ]
        .into_iter()
        .find_map(|(words, kept)| error.contains(words).then_some(kept))
    }
}

/// The default of `--protected-kinds`.
pub fn is_protected(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("", "Namespace" | "PersistentVolume" | "PersistentVolumeClaim")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("cluster.x-k8s.io", "Cluster")
            | ("controlplane.cluster.x-k8s.io", _)
    )
}

/// Each tool marks its objects in its own way. Helm overwrites the chart's `managed-by` label.
pub fn is_mark(key: &str) -> bool {
    key.starts_with("freshet.dev/")
        || key.starts_with("meta.helm.sh/")
        || key == "app.kubernetes.io/managed-by"
}

/// Helm stores a release in Secrets beside it. Freshet has a record in its own namespace.
pub fn is_release_secret(key: &str) -> bool {
    key.starts_with("/registry/secrets/") && key.contains("/sh.helm.release.v1.")
}

/// Freshet gives a hook Job its time to live only after the Job has ended.
pub fn forget_time_to_live(hook: &mut Value) {
    if let Some(spec) = hook.get_mut("spec").and_then(Value::as_object_mut) {
        spec.remove("ttlSecondsAfterFinished");
    }
}
