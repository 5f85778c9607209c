use freshet_api::{AddedFields, DeliveryTool, DriftMode, IgnoreRule};
use freshet_apply::{DriftPolicy, Hidden, Ignore, Policy, PrunePolicy};

use crate::component::Observed;

/// A spec that cannot be read allows nothing.
pub fn of(component: &Observed, hidden: Hidden, protected: &[String]) -> Policy {
    let protected = protected.to_vec();
    let Ok(spec) = &component.spec else {
        return Policy {
            drift: DriftPolicy { report_only: true, ..DriftPolicy::default() },
            protected,
            hidden,
            ..Policy::default()
        };
    };
    let ignore = spec.drift.ignore.iter().cloned().map(|IgnoreRule { target, paths }| Ignore {
        group: target.group,
        kind: target.kind,
        namespace: target.namespace,
        name: target.name,
        paths,
    });
    Policy {
        drift: DriftPolicy {
            report_only: spec.drift.mode == DriftMode::Report,
            keep_added: spec.drift.added_fields == AddedFields::Keep,
            ignore: ignore.collect(),
        },
        prune: PrunePolicy {
            enabled: spec.prune.enabled,
            max_percent: spec.prune.max_percent.into(),
            approved: component.approved_prune.clone(),
        },
        adopt: spec.adopt,
        adopt_from: spec.adopt_from.map(DeliveryTool::name),
        hidden,
        protected,
    }
}
