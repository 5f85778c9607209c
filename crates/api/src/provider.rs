//! A Cluster API provider. The overrides have the names that Cluster API Operator gives them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::helm::any_mapping;
use crate::spec::DNS_SUBDOMAIN;
use crate::{Interval, Reference};

const DURATION: &str = r"^([0-9]{1,6}(\.[0-9]{1,9})?(ms|s|m|h))+$";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterApi {
    pub r#type: ProviderType,

    /// Such as aws, or cluster-api for the core provider.
    #[schemars(length(max = 45), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// The version, where the source does not say it. It is checked against metadata.yaml, and
    /// against the one that is installed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), regex(pattern = r"^v?[0-9]+\.[0-9]+\.[0-9]+([-+].+)?$"))]
    pub version: Option<String>,

    /// For the provider's only Deployment, or of several for those named ca…-controller-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeploymentOverrides>,

    /// Flags for that Deployment's container `manager`, or else its first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,

    /// The same for other Deployments, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub additional_deployments: BTreeMap<String, AdditionalDeployment>,

    /// The order of the flags that overrides add. The operator adds them in any order, and another
    /// would restart a provider that is taken over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_order: Vec<String>,

    /// A ConfigMap whose key `manifests` is read as part of the components.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub additional_manifests: Option<Reference>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProviderType {
    Core,
    Bootstrap,
    ControlPlane,
    Infrastructure,
    #[serde(rename = "IPAM")]
    Ipam,
    RuntimeExtension,
    Addon,
}

impl ProviderType {
    /// As it stands in labels and in the names of files.
    pub fn as_kebab_case(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Bootstrap => "bootstrap",
            Self::ControlPlane => "control-plane",
            Self::Infrastructure => "infrastructure",
            Self::Ipam => "ipam",
            Self::RuntimeExtension => "runtime-extension",
            Self::Addon => "addon",
        }
    }

    pub fn components_file(self) -> String {
        format!("{}-components.yaml", self.as_kebab_case())
    }

    /// The value of `cluster.x-k8s.io/provider`.
    pub fn label(self, name: &str) -> String {
        if self == Self::Core { name.into() } else { format!("{}-{name}", self.as_kebab_case()) }
    }
}

/// A part of a pod's spec, which the server checks when it is applied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PodPart(pub Map<String, Value>);

impl JsonSchema for PodPart {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "PodPart".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        any_mapping(generator)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdditionalDeployment {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeploymentOverrides>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,
}

/// Each field but `containers` replaces the manifest's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentOverrides {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<PodPart>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affinity: Option<PodPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<PodPart>>,
    /// By name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerOverrides>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerOverrides {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_url: Option<String>,
    /// Flags with their dashes, such as --v, and their values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub args: BTreeMap<String, String>,
    /// Each takes the place of the manifest's variable of its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<PodPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<PodPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manager {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<Controller>,
    /// --max-concurrent-reconciles
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent_reconciles: Option<u16>,
    /// --namespace
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_election: Option<LeaderElection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// --sync-period
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub sync_period: Option<Interval>,
    /// --profiler-address
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profiler_address: Option<String>,
    /// --v. As with the operator, 1 leaves the manifest's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u16>,
    /// They are merged into the manifest's --feature-gates.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub feature_gates: BTreeMap<String, bool>,
    /// Any other flags, with their dashes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub additional_args: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Controller {
    /// --<kind>-concurrency
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub group_kind_concurrency: BTreeMap<String, u16>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// --health-addr
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_probe_bind_address: Option<String>,
    /// The path of the liveness probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liveness_endpoint_name: Option<String>,
    /// The path of the readiness probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness_endpoint_name: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaderElection {
    /// --leader-elect. The other fields count only if it is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_elect: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_namespace: Option<String>,
    /// With `resourceNamespace`, --leader-election-id
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub lease_duration: Option<Interval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub renew_deadline: Option<Interval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub retry_period: Option<Interval>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// --metrics-bind-addr
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bind_address: Option<String>,
    /// --diagnostics-address
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnostics_address: Option<String>,
    /// --insecure-diagnostics, if it is true
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insecure_diagnostics: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// --webhook-host
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// --webhook-port
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// --webhook-cert-dir
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cert_dir: Option<String>,
}
