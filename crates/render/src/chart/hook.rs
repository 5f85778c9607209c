//! One hook, and its annotations.

use std::cmp::Ordering;
use std::fmt;

use freshet_manifest::Object;
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};

use crate::stored_object;

pub const EVENTS: &str = "helm.sh/hook";
pub const WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const ARGO_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";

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
    /// What the hook waits for, beside the hooks before it.
    #[serde(default, skip_serializing_if = "HookTiming::is_default")]
    pub timing: HookTiming,
    /// `None` for a hook that follows the rules of Helm alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) wave: Option<i32>,
}

/// When a hook that follows objects may start. Records store it, so keep the names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum HookTiming {
    /// Once the objects of this wave are written, and those of lower waves are healthy. Higher waves
    /// wait for the hook.
    InWave(i32),
    /// As soon as its phase begins. For a post-hook, that is once all objects are written.
    #[default]
    AtOnce,
    /// Once all objects are healthy.
    WhenHealthy,
}

impl HookTiming {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "for serde")]
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Hook {
    /// The hook that creates `object`.
    pub fn new(object: Object) -> Self {
        Self { object, timing: HookTiming::default(), wave: None }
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
        runs_to_completion(&self.object)
    }

    /// Whether it stays until the last hook of the rollout has succeeded. Argo CD keeps its hooks that
    /// long, so a later Job may use an account or a Secret of an earlier phase.
    pub fn serves_later_phases(&self) -> bool {
        self.wave.is_some() && !self.runs_to_completion() && !self.object.has_generated_name()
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
        // Argo CD writes `HookSucceeded` for Helm's `hook-succeeded`.
        let in_one_word = policy.replace('-', "");
        let mut of_argo = words(&self.object, ARGO_DELETE_POLICY).filter(|_| self.wave.is_some());
        words(&self.object, DELETE_POLICY).any(|word| word.eq_ignore_ascii_case(policy))
            || of_argo.any(|word| word.eq_ignore_ascii_case(&in_one_word))
    }

    /// By weight, name and kind. Helm takes a hook with `generateName` to have an empty name.
    pub(super) fn cmp_as_helm(&self, other: &Self) -> Ordering {
        self.sort_key().cmp(&other.sort_key())
    }

    fn sort_key(&self) -> (i64, &str, usize, &str) {
        let name = self.object.body()["metadata"]["name"].as_str().unwrap_or_default();
        let kind = self.object.id().kind.as_str();
        (self.weight(), name, rank(kind), kind)
    }

    /// Its wave, or else Helm's weight.
    pub(super) fn weight(&self) -> i64 {
        let weight = &self.object.body()["metadata"]["annotations"][WEIGHT];
        let of_helm = || weight.as_i64().or_else(|| weight.as_str()?.parse().ok());
        self.wave.map(i64::from).or_else(of_helm).unwrap_or(0)
    }
}

pub fn runs_to_completion(object: &Object) -> bool {
    object.id().is("batch", "Job") || object.id().is("", "Pod")
}

/// The place of a kind in the order of installation.
pub fn rank(kind: &str) -> usize {
    KIND_ORDER.split(' ').position(|known| known == kind).unwrap_or(usize::MAX)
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
