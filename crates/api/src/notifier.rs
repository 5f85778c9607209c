//! The Notifier resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::LabelSelector;
use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN};

const HTTP_URL: &str = r"^https?://[^/?#\s]+[^#\s]*$";

/// Which changes to report, and to whom. Set exactly one of `webhook`, `slack`, `teams`, `github` and
/// `gitlab`.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "freshet.dev",
    version = "v1alpha1",
    kind = "Notifier",
    namespaced,
    status = "NotifierStatus",
    category = "freshet",
    doc = "A Notifier reports changes in the state of its namespace's Components to a webhook, to Slack or Teams, or as commit statuses on GitHub or GitLab.",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[x_kube(
    validation = Rule::new(
        "[has(self.webhook), has(self.slack), has(self.teams), has(self.github), has(self.gitlab)].filter(it, it).size() == 1"
    ).message("set exactly one of webhook, slack, teams, github and gitlab"),
    validation = Rule::new(
        "!(has(self.github) || has(self.gitlab)) || !has(self.events) || !self.events.exists(it, it in ['Drifted', 'Republished'])"
    ).message("a commit status cannot show the events Drifted and Republished")
)]
#[serde(rename_all = "camelCase")]
pub struct NotifierSpec {
    /// The labels of the Components and ComponentSets to report on. Only those in the Notifier's
    /// namespace count. By default, all of them are selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,

    /// The changes to report. Defaults to Failed and Recovered. For `github` and `gitlab`, the default
    /// has Applied too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 6))]
    pub events: Vec<NotifierEvent>,

    /// A name for this cluster, which each message and commit status shows. Set it if several clusters
    /// report to one channel or repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_SUBDOMAIN))]
    pub cluster_name: Option<String>,

    /// The ServiceAccount that reads the receiver's Secret. Defaults to `default`, or in a trusted
    /// namespace to the reconciler's own account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// Posts JSON to any URL. If the Secret has a signing key, each request is signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<UrlReceiver>,

    /// Posts to an incoming webhook of Slack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slack: Option<UrlReceiver>,

    /// Posts an Adaptive Card to a workflow of Microsoft Teams.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teams: Option<UrlReceiver>,

    /// Sets commit statuses on GitHub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub github: Option<CommitStatusReceiver>,

    /// Sets commit statuses on GitLab.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gitlab: Option<CommitStatusReceiver>,
}

/// A change in the state of a Component.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NotifierEvent {
    /// Fetched, Applied or Healthy has turned false because of a fault.
    Failed,
    /// Fetched, Applied and Healthy are all true again.
    Recovered,
    /// A new revision is applied.
    Applied,
    /// Freshet has repaired drift, or has found drift that it does not repair.
    Drifted,
    /// A revision waits for approval.
    AwaitingApproval,
    /// The source has new bytes under the same exact version.
    Republished,
}

/// A receiver that takes messages at one URL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.url) || has(self.secretRef)").message("set url, or a secretRef that has the URL"))]
#[serde(rename_all = "camelCase")]
pub struct UrlReceiver {
    /// The http or https URL. A URL of Slack or Teams is a credential, so put that in the Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = *HTTP_URL))]
    pub url: Option<String>,

    /// A Secret with the URL in `address`, a webhook's signing key in `token`, or a CA in `ca.crt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<ReceiverSecret>,
}

/// A Git host that shows a status on each commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommitStatusReceiver {
    /// For a self-hosted server: the API URL of GitHub Enterprise, which ends in /api/v3, or the URL of
    /// the GitLab instance. Defaults to github.com or gitlab.com.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = *HTTP_URL))]
    pub url: Option<String>,

    /// The repository's path, such as acme/shop. Defaults to the path in each Component's Git URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), regex(pattern = r"^[-._a-zA-Z0-9]+(/[-._a-zA-Z0-9]+)*$"))]
    pub repository: Option<String>,

    /// A Secret with the API token in `token`, and optionally a CA in `ca.crt`.
    pub secret_ref: ReceiverSecret,
}

/// A reference to the Secret of a receiver.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReceiverSecret {
    /// The name of the Secret.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// The namespace of the Secret. Defaults to the Notifier's namespace. Only a Notifier in a trusted
    /// namespace may name another namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,

    /// The key to read, if it has none of the usual names and is not the only key. It holds the URL if
    /// the receiver has no other URL, and otherwise the token or the signing key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[-._a-zA-Z0-9]+$"))]
    pub key: Option<String>,
}

/// Whether messages reach the receiver. Absent until the Notifier's namespace has a Component or a ComponentSet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotifierStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// The condition Ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// One entry for each shard that has Components in the Notifier's namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<NotifierShard>,
}

/// What the reconciler of one shard has reported, and has yet to report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotifierShard {
    /// The namespace and the name of the shard's Lease.
    pub name: String,
    /// The generation of the spec that this entry describes. Ready counts only current entries.
    pub observed_generation: i64,
    /// `Ready`, or why this shard cannot deliver.
    pub reason: String,
    /// The details of `reason`.
    pub message: String,
    /// The number of changes that wait to be sent.
    #[serde(default)]
    pub pending: usize,
    /// The number of changes that were given up, because too many waited or the receiver rejected them.
    #[serde(default)]
    pub dropped: usize,
    /// What the receiver was told, and the changes that wait, in a compressed internal format.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
}
