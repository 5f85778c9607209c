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
    /// Without `before-hook-creation`, Helm takes the Job or Pod of an earlier run for this run.
    /// Freshet replaces it, so that each revision runs its hooks.
    HooksRunAgain,
}

impl Kept {
    pub fn name(self) -> &'static str {
        match self {
            Self::GeneratedValuesStay => "generated values stay",
            Self::ProtectedKindsStay => "protected kinds stay",
            Self::UpgradesCreateCrds => "upgrades create CRDs",
            Self::GenerateNameWorks => "generateName works",
            Self::HooksRunAgain => "hooks run again",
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

/// Whether Helm leaves the hook of an earlier run in place. See [`Kept::HooksRunAgain`].
pub fn is_reused_by_helm(hook: &Value) -> bool {
    let policy = hook["metadata"]["annotations"]["helm.sh/hook-delete-policy"].as_str();
    policy.is_some_and(|policy| !policy.contains("before-hook-creation"))
}

/// Stands in a list of hooks for the writes of the other objects.
pub const OBJECTS: &str = "write the objects";

/// Sets aside what may differ in the order of a step's hooks, with Helm and with Freshet.
pub fn align_orders(orders: &mut [Vec<String>; 2]) {
    // Freshet has nothing to write where Helm has only generated a value again.
    let both_write = orders.iter().all(|order| order.iter().any(|entry| entry == OBJECTS));
    for order in orders {
        // Only the first write counts.
        let mut is_wanted = both_write;
        order.retain(|entry| entry != OBJECTS || std::mem::take(&mut is_wanted));
        // The order within one clean-up has no effect.
        let is_deletion = |entry: &String| entry.starts_with("delete ");
        order.chunk_by_mut(|a, b| is_deletion(a) && is_deletion(b)).for_each(<[_]>::sort);
    }
}
