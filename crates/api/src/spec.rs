use std::time::Duration;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ComponentStatus, DeletionPolicy, Dependency, Drift, Prune};

pub(crate) const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const DNS_SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// Where the objects come from, and how they are applied.
#[derive(CustomResource, Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
#[kube(
    group = "freshet.dev",
    version = "v1alpha1",
    kind = "Component",
    namespaced,
    status = "ComponentStatus",
    category = "freshet",
    doc = "A set of objects that Freshet keeps equal to what a source says now.",
    printcolumn = r#"{"name": "Fetched", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Fetched\")].status"}"#,
    printcolumn = r#"{"name": "Applied", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Applied\")].status"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Objects", "type": "integer", "jsonPath": ".status.objects"}"#,
    printcolumn = r#"{"name": "Status", "type": "string", "jsonPath": ".status.summary"}"#,
    printcolumn = r#"{"name": "Digest", "type": "string", "priority": 1, "jsonPath": ".status.appliedRevision.digest"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSpec {
    pub source: Source,

    /// The namespace of objects that name none. Defaults to the Component's own. It must exist, or
    /// be among the source's objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub target_namespace: Option<String>,

    /// The ServiceAccount, in the Component's namespace, to act as. Without one, a Component in a
    /// trusted namespace acts as the reconciler, and any other as `default`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub service_account_name: Option<String>,

    /// What is done about changes in the cluster.
    #[serde(default)]
    pub drift: Drift,

    /// What is done about objects that leave the source.
    #[serde(default)]
    pub prune: Prune,

    /// Whether deleting the Component leaves its objects (Orphan) or deletes them (Delete).
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// Take objects that Helm, Flux, Argo CD, Crossplane or Cluster API Operator has marked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,

    /// What must be healthy before a new revision is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub depends_on: Vec<Dependency>,

    /// How long objects may take to become healthy, or to be deleted with the Component.
    #[serde(default = "Interval::default_timeout")]
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]{1,6}(ms|s|m|h))+$"))]
    pub timeout: Interval,

    /// Stops every write to the objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// Where the manifests are: exactly one of `http`, `configMap` and `inline`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("[has(self.http), has(self.configMap), has(self.inline)].exists_one(set, set)")
        .message("set exactly one of http, configMap and inline"),
    validation = Rule::new("!has(self.secretRef) || has(self.http)")
        .message("secretRef needs a remote source")
)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// One file at a URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpSource>,

    /// The keys of a ConfigMap, each a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapSource>,

    /// The manifests themselves, as YAML or JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inline: Option<String>,

    /// A Secret with credentials for the origin: `token`, or `username` and `password`; `ca.crt`;
    /// `tls.crt` and `tls.key`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<Reference>,

    /// How often the origin is asked, such as 30s or 1h30m. At least 1s.
    #[serde(default)]
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]{1,6}(ms|s|m|h))+$"))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be at least 1s"))]
    pub interval: Interval,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, KubeSchema)]
pub struct HttpSource {
    /// An http or https URL, with no user or password in it.
    #[schemars(length(max = 8192))]
    #[x_kube(
        validation = Rule::new("isURL(self) && self.matches('^https?://[^/?#@]+([/?#]|$)')")
            .message("must be an http or https URL with no user or password; use secretRef for those")
    )]
    pub url: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapSource {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// Defaults to the Component's. Only a Component in a trusted namespace may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,

    /// Read this key alone. Without it, every key is read, in order of name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = r"^[-._a-zA-Z0-9]+$"))]
    pub key: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The object's name.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// Defaults to the Component's. Only a Component in a trusted namespace may name another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval(pub String);

impl ConfigMapSource {
    pub fn reference(&self) -> Reference {
        Reference { name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

impl ComponentSpec {
    /// Those rules of the CRD that bear on what is rendered, for use without a cluster.
    pub fn check(&self) -> Result<(), &'static str> {
        let Source { http, config_map, inline, secret_ref, interval } = &self.source;
        let is_label = |text: &str| {
            (1..=63).contains(&text.len())
                && text.trim_matches('-') == text
                && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        let kinds = [http.is_some(), config_map.is_some(), inline.is_some()];
        if kinds.into_iter().filter(|&set| set).count() != 1 {
            Err("spec.source: set exactly one of http, configMap and inline")
        } else if secret_ref.is_some() && http.is_none() {
            Err("spec.source: secretRef needs a remote source")
        } else if interval.duration().is_none_or(|interval| interval < Duration::from_secs(1)) {
            Err("spec.source.interval: must be a duration of at least 1s")
        } else if !self.target_namespace.as_deref().is_none_or(is_label) {
            Err("spec.targetNamespace: must be the name of a namespace")
        } else {
            Ok(())
        }
    }
}

impl Interval {
    pub fn default_timeout() -> Self {
        Self("5m".into())
    }

    pub fn duration(&self) -> Option<Duration> {
        humantime::parse_duration(&self.0).ok()
    }
}

impl Default for Interval {
    fn default() -> Self {
        Self("1m".into())
    }
}
