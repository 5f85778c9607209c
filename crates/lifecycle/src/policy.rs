//! Translates a spec's rules for adoption, drift, health and pruning for the Kubernetes engine.

use freshet_api::{AddedFields, CrdPolicy, DeliveryTool, DriftMode, HEALTHY, IgnoreRule};
use freshet_apply::{
    ChartCrds, CrdMode, DriftPolicy, HealthPolicy, IgnoredFields, Policy, PrunePolicy, Redactor,
};
use freshet_render::Chart;

use crate::component::ObservedComponent;

/// The kinds that are deleted only if annotated, separated by commas.
pub const DEFAULT_PROTECTED_KINDS: &str = "CustomResourceDefinition.apiextensions.k8s.io,Namespace,\
    PersistentVolume,PersistentVolumeClaim,Cluster.cluster.x-k8s.io,*.controlplane.cluster.x-k8s.io";

impl ObservedComponent {
    /// What the engine may do with the objects of the chart's `crds/` folder.
    pub fn chart_crds(&self, chart: &Chart) -> ChartCrds {
        let policy = self.spec.as_ref().map(|spec| spec.helm_release.as_ref()?.crds);
        let mode = match policy.map(Option::unwrap_or_default) {
            Ok(CrdPolicy::Create) => CrdMode::Create,
            Ok(CrdPolicy::Adopt) => CrdMode::Adopt,
            Ok(CrdPolicy::Skip) | Err(_) => CrdMode::Skip,
        };
        ChartCrds::new(chart.crds.clone(), mode)
    }

    /// How the engine judges the objects.
    pub fn health_policy(&self) -> HealthPolicy {
        let mut policy = HealthPolicy::default();
        policy.was_healthy = self.status.condition(HEALTHY).is_some_and(|it| it.status == "True");
        let Ok(spec) = &self.spec else { return policy };
        policy.timeout = spec.timeout.duration();
        for rule in spec.health.iter().flat_map(|health| &health.rules) {
            policy.add_rule(
                &rule.api_version,
                rule.kind.as_deref(),
                &rule.current,
                rule.in_progress.as_deref(),
                rule.failed.as_deref(),
            );
        }
        for entry in spec.health.iter().flat_map(|health| &health.ignore) {
            policy.ignore(
                entry.group.as_deref(),
                entry.kind.as_deref(),
                entry.namespace.as_deref(),
                entry.name.as_deref(),
            );
        }
        policy
    }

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
