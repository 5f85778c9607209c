//! The part of a spec that installs a Cluster API provider. The overrides have the same names as in
//! Cluster API Operator.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::schema::{DNS_SUBDOMAIN, any_mapping};
use crate::{Interval, Reference};

const DURATION: &str = r"^([0-9]{1,6}(\.[0-9]{1,9})?(ms|s|m|h))+$";

/// A Cluster API provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterApi {
    /// The provider's type.
    pub r#type: ProviderType,

    /// The provider's name, such as aws. The core provider is cluster-api.
    #[schemars(length(max = 45), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// The provider's version, if the source does not give one. It is checked against metadata.yaml
    /// and against the installed version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), regex(pattern = r"^v?[0-9]+\.[0-9]+\.[0-9]+([-+].+)?$"))]
    pub version: Option<String>,

    /// Overrides for the provider's Deployment. If there are several, for those named
    /// ca…-controller-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeploymentOverrides>,

    /// Flags for the container `manager` of that Deployment, or else for its first container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,

    /// Overrides for other Deployments, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub additional_deployments: BTreeMap<String, AdditionalDeployment>,

    /// The order of the flags that overrides add. Cluster API Operator adds flags in random order,
    /// and changing the order would restart a provider that is taken over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_order: Vec<String>,

    /// A ConfigMap whose key `manifests` is read as part of the components.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub additional_manifests: Option<Reference>,
}

/// The types of Cluster API provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProviderType {
    /// Cluster API itself.
    Core,
    /// A bootstrap provider.
    Bootstrap,
    /// A control plane provider.
    ControlPlane,
    /// An infrastructure provider.
    Infrastructure,
    /// An IP address management provider.
    #[serde(rename = "IPAM")]
    Ipam,
    /// A runtime extension.
    RuntimeExtension,
    /// An add-on provider.
    Addon,
}

impl ProviderType {
    /// The type as it appears in labels and file names, such as `control-plane`.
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

    /// The name of the provider's manifest file, such as `core-components.yaml`.
    pub fn components_file(self) -> String {
        format!("{}-components.yaml", self.as_kebab_case())
    }

    /// The value of the `cluster.x-k8s.io/provider` label for the provider `name`.
    pub fn label(self, name: &str) -> String {
        if self == Self::Core { name.into() } else { format!("{}-{name}", self.as_kebab_case()) }
    }
}

/// A part of a pod spec. The CRD does not check it: the API server does, when the Deployment is
/// applied.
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

/// Overrides for one more Deployment of the provider.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdditionalDeployment {
    /// Overrides for the Deployment's spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeploymentOverrides>,
    /// Flags for the container `manager`, or else for the first container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,
}

/// Overrides for a Deployment. Each field except `containers` replaces the manifest's value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentOverrides {
    /// Replaces the number of replicas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u16>,
    /// Replaces the pod's nodeSelector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// Replaces the pod's tolerations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<PodPart>>,
    /// Replaces the pod's affinity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affinity: Option<PodPart>,
    /// Replaces the pod's serviceAccountName.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// Replaces the pod's imagePullSecrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<PodPart>>,
    /// Overrides for containers, matched by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerOverrides>,
}

/// Overrides for one container.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerOverrides {
    /// The container's name.
    pub name: String,
    /// Replaces the container's image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_url: Option<String>,
    /// Flags with their dashes, such as --v, and their values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub args: BTreeMap<String, String>,
    /// Environment variables. Each replaces the manifest's variable of the same name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<PodPart>,
    /// Replaces the container's resources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<PodPart>,
    /// Replaces the container's command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
}

/// Settings of a provider's controller manager. Most become command-line flags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manager {
    /// Concurrency for each kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<Controller>,
    /// --max-concurrent-reconciles
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent_reconciles: Option<u16>,
    /// --namespace
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_namespace: Option<String>,
    /// The health endpoint and the probes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// The leader election flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_election: Option<LeaderElection>,
    /// The metrics and diagnostics flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    /// The webhook server's flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// --sync-period
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub sync_period: Option<Interval>,
    /// --profiler-address
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profiler_address: Option<String>,
    /// --v. As in Cluster API Operator, the value 1 leaves the manifest's flag unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u16>,
    /// Feature gates, which are merged into the manifest's --feature-gates.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub feature_gates: BTreeMap<String, bool>,
    /// Any other flags, with their dashes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub additional_args: BTreeMap<String, String>,
}

/// Concurrency for each kind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Controller {
    /// `--<kind>-concurrency`
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub group_kind_concurrency: BTreeMap<String, u16>,
}

/// The health endpoint and the probes.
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

/// The leader election flags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaderElection {
    /// --leader-elect. The other fields apply only if this is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_elect: Option<bool>,
    /// The namespace part of --leader-election-id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_namespace: Option<String>,
    /// The name part of --leader-election-id. Set it together with `resourceNamespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_name: Option<String>,
    /// --leader-elect-lease-duration
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub lease_duration: Option<Interval>,
    /// --leader-elect-renew-deadline
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub renew_deadline: Option<Interval>,
    /// --leader-elect-retry-period
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub retry_period: Option<Interval>,
}

/// The metrics and diagnostics flags.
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

/// The webhook server's flags.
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
