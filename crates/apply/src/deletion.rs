//! The order of deletions, and what a deletion waits for. No I/O.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use freshet_manifest::{ObjectId, Stage};
use serde_json::Value;

use crate::uses::is_custom;

/// The finalizers that Kubernetes removes by itself. The first two wait for pods, whose workloads may
/// be deleted later.
const BUILT_IN_FINALIZERS: [&str; 6] = [
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "batch.kubernetes.io/job-tracking",
    "customresourcecleanup.apiextensions.k8s.io",
    "foregroundDeletion",
    "orphan",
];

/// What an owner sets for deletions, beside its [`PrunePolicy`](crate::PrunePolicy).
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct DeletionRules {
    /// How long later deletions wait for the finalizers of an object.
    pub timeout: Duration,
    /// Whether Argo CD's `Prune=false` and `Delete=false` do not count.
    pub ignores_argo_annotations: bool,
    /// The objects that are released, and not deleted, when they are no longer desired.
    pub unmanaged: BTreeSet<ObjectId>,
}

/// What the deletions of a prune wait for.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct PendingDeletions {
    /// The objects that the old pods of a workload need, each with that workload.
    pub in_use: Vec<(ObjectId, ObjectId)>,
    /// The deleted objects that are still there, each with the finalizers that it had.
    pub finalizing: Vec<(ObjectId, String)>,
    /// The same for the objects that this prune has stopped waiting for.
    pub overdue: Vec<(ObjectId, String)>,
}

/// Objects of one turn are deleted together, once all objects of lower turns are gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// A Namespace or a CRD takes its objects with it, whatever their waves are.
    is_definition: bool,
    wave: Reverse<i32>,
    group: Group,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Admission,
    CustomResources,
    /// Such as an Ingress, whose controller must still run to remove its load balancer.
    WithFinalizers,
    Main,
    Foundations,
}

impl Turn {
    pub fn of(id: &ObjectId, wave: i32, has_finalizers: bool) -> Self {
        let group = match Stage::of_kind(id) {
            Stage::Definitions => {
                return Self { is_definition: true, wave: Reverse(0), group: Group::Foundations };
            }
            Stage::Admission => Group::Admission,
            _ if is_custom(id) => Group::CustomResources,
            // With a finalizer of its own, an operator's workload would not outlive the others.
            _ if has_finalizers && id.group != "apps" => Group::WithFinalizers,
            Stage::Main => Group::Main,
            Stage::Foundations => Group::Foundations,
        };
        Self { is_definition: false, wave: Reverse(wave), group }
    }
}

/// The finalizers of `live` that some controller must run, separated by commas.
pub fn awaited_finalizers(live: &Value) -> Option<String> {
    let all = live["metadata"]["finalizers"].as_array()?.iter().filter_map(Value::as_str);
    let awaited: Vec<_> = all.filter(|it| !BUILT_IN_FINALIZERS.contains(it)).collect();
    (!awaited.is_empty()).then(|| awaited.join(", "))
}

#[cfg(test)]
mod tests {
    use freshet_manifest::Concealed;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_needs_an_operator_goes_before_it_and_higher_waves_go_first() {
        let in_order = [
            ("", "ConfigMap", 1, false),
            ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", 0, false),
            ("example.com", "Database", 0, false),
            ("networking.k8s.io", "Ingress", 0, true),
            ("apps", "Deployment", 0, true),
            ("", "ServiceAccount", 0, false),
            ("cluster.x-k8s.io", "Cluster", -1, true),
            ("", "Namespace", 5, false),
        ];
        let turns = in_order.map(|(group, kind, wave, has_finalizers)| {
            let (group, kind, concealed) = (group.into(), kind.into(), Concealed::default());
            let id = ObjectId { group, kind, namespace: None, name: "a".into(), concealed };
            Turn::of(&id, wave, has_finalizers)
        });
        assert!(turns.is_sorted_by(|a, b| a < b), "{turns:#?}");
    }

    #[test]
    fn nothing_waits_for_the_finalizers_of_kubernetes_itself() {
        let of = |finalizers| awaited_finalizers(&json!({"metadata": {"finalizers": finalizers}}));
        assert_eq!(of(json!(["kubernetes.io/pvc-protection"])), None);
        assert_eq!(of(json!(["a.test/b", "orphan", "c"])).unwrap(), "a.test/b, c");
    }
}
