//! One hook, and its annotations as Helm reads them.

use std::cmp::Ordering;
use std::fmt;

use freshet_manifest::Object;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::stored_object;

pub const EVENTS: &str = "helm.sh/hook";
pub const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

/// The kinds in the order in which Helm installs them. Other kinds follow, by their names.
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange \
    PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass \
    PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList \
    ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service \
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet \
    Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

/// As in the API server, so that a generated name has at most 63 characters.
const MAX_PREFIX_CHARS: usize = 58;
const SUFFIX_CHARS: usize = 5;

/// An object that is created once for a revision. Records store it, so keep the field names.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hook {
    /// The object to create.
    #[serde(with = "stored_object")]
    pub object: Object,
}

impl Hook {
    /// The hook that creates `object`.
    pub fn new(object: Object) -> Self {
        Self { object }
    }

    /// The object for the run that `mark` identifies. The name for a `generateName` is derived from
    /// `mark`, so the run finds its object again after a restart.
    pub fn object_for(&self, mark: &str) -> Object {
        let object = self.object.clone();
        if !object.has_generated_name() {
            return object;
        }
        let mut name: String = object.id().name.chars().take(MAX_PREFIX_CHARS).collect();
        name.push_str(&Digest::of(mark).hex()[..SUFFIX_CHARS]);
        // A valid prefix gives a valid name.
        let named = object.edited(|body| body["metadata"]["name"] = name.into());
        named.unwrap_or_else(|_| self.object.clone())
    }

    /// Whether it is a Job or a Pod. An object of any other kind only has to exist.
    pub fn runs_to_completion(&self) -> bool {
        self.object.id().is("batch", "Job") || self.object.id().is("", "Pod")
    }

    /// Whether its delete policy has `hook-succeeded`.
    pub fn is_deleted_on_success(&self) -> bool {
        self.has_delete_policy("hook-succeeded")
    }

    /// Whether its delete policy has `hook-failed`.
    pub fn is_deleted_on_failure(&self) -> bool {
        self.has_delete_policy("hook-failed")
    }

    pub(crate) fn has_delete_policy(&self, policy: &str) -> bool {
        words(&self.object, DELETE_POLICY).any(|word| word.eq_ignore_ascii_case(policy))
    }

    /// By weight, name and kind. Helm takes a hook with `generateName` to have an empty name.
    pub(super) fn cmp_as_helm(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }

    fn sort_key(&self) -> (i64, &str, usize, &str) {
        let metadata = &self.object.body()["metadata"];
        let weight = &metadata["annotations"][WEIGHT];
        let weight = weight.as_i64().or_else(|| weight.as_str()?.parse().ok());
        let kind = self.object.id().kind.as_str();
        let rank = KIND_ORDER.split(' ').position(|known| known == kind).unwrap_or(usize::MAX);
        (weight.unwrap_or(0), metadata["name"].as_str().unwrap_or_default(), rank, kind)
    }
}

/// Shows only the name, because the body may hold secrets.
impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hook({})", self.object.id())
    }
}

/// The events that `object` is a hook for, in lower case.
pub fn events(object: &Object) -> impl Iterator<Item = String> {
    words(object, EVENTS).map(str::to_lowercase)
}

/// With one such event, Helm runs the hook for none of its events.
pub fn unknown_event(object: &Object) -> Option<String> {
    events(object).find(|event| {
        let is_phase = matches!(
            event.split_once('-'),
            Some(("pre" | "post", "install" | "upgrade" | "rollback" | "delete"))
        );
        !(is_phase || event == "test" || event == "test-success")
    })
}

/// The entries of an annotation that is a list with commas.
pub fn words<'a>(object: &'a Object, annotation: &str) -> impl Iterator<Item = &'a str> {
    let list = object.body()["metadata"]["annotations"][annotation].as_str();
    list.into_iter().flat_map(|list| list.split(',')).map(str::trim)
}
