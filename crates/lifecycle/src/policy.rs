//! Translates a spec's rules for adoption, drift and pruning for the Kubernetes engine.

use freshet_api::{AddedFields, DeliveryTool, DriftMode, IgnoreRule};
use freshet_apply::{DriftPolicy, IgnoredFields, Policy, PrunePolicy, Redactor};

use crate::component::ObservedComponent;

/// The kinds that are deleted only if annotated, separated by commas.
pub const DEFAULT_PROTECTED_KINDS: &str = "CustomResourceDefinition.apiextensions.k8s.io,Namespace,\
    PersistentVolume,PersistentVolumeClaim,Cluster.cluster.x-k8s.io,*.controlplane.cluster.x-k8s.io";

impl ObservedComponent {
    /// What the engine may do for this Component. A spec that cannot be read allows nothing.
    pub fn policy(&self, redactor: Redactor, protected_kinds: &[String]) -> Policy {
        let base =
            Policy { hidden: redactor, protected: protected_kinds.to_vec(), ..Policy::default() };
        let Ok(spec) = &self.spec else {
            return Policy {
                drift: DriftPolicy { report_only: true, ..DriftPolicy::default() },
                ..base
            };
        };
        let to_ignored = |IgnoreRule { target, paths }| IgnoredFields {
            group: target.group,
            kind: target.kind,
            namespace: target.namespace,
            name: target.name,
            paths,
        };
        Policy {
            drift: DriftPolicy {
                report_only: spec.drift.mode == DriftMode::Report,
                keep_added: spec.drift.added_fields == AddedFields::Keep,
                ignore: spec.drift.ignore.iter().cloned().map(to_ignored).collect(),
            },
            prune: PrunePolicy {
                enabled: spec.prune.enabled,
                max_percent: spec.prune.max_percent.into(),
                approved: self.approved_prune.clone(),
            },
            adopt: spec.adopt,
            adopt_from: spec.adopt_from.map(DeliveryTool::name),
            ..base
        }
    }
}
