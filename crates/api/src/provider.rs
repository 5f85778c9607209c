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
    /// The type of the Cluster API provider.
    pub r#type: ProviderType,

    /// The provider's name, such as aws. The name of the core provider is cluster-api.
    #[schemars(length(max = 45), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: String,

    /// The provider's version, such as v2.8.0. Defaults to the version that the source gives.
    /// Freshet checks the version against metadata.yaml and against the installed version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), regex(pattern = r"^v?[0-9]+\.[0-9]+\.[0-9]+([-+].+)?$"))]
    pub version: Option<String>,

    /// Overrides for the provider's Deployment. If the provider has several Deployments, the
    /// overrides apply to the Deployments named ca…-controller-manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeploymentOverrides>,

    /// Flags for the provider's controller manager: the container named `manager`, or else the
    /// first container, of each Deployment that `deployment` applies to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,

    /// Overrides for the provider's other Deployments. Each key is the name of a Deployment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub additional_deployments: BTreeMap<String, AdditionalDeployment>,

    /// The order in which overrides add flags. Defaults to the order of their names. Use this when
    /// you take over a provider from Cluster API Operator, which adds flags in random order: a
    /// different order would restart the provider. An entry is a flag, such as --v. To give one
    /// container an order of its own, write DEPLOYMENT/CONTAINER/--v.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_order: Vec<String>,

    /// A ConfigMap with more manifests under the key `manifests`. Freshet adds these manifests to
    /// the provider's components.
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
    /// Overrides for this Deployment's spec.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployment: Option<DeploymentOverrides>,
    /// Flags for this Deployment's container named `manager`, or else for its first container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<Manager>,
}

/// Overrides for a Deployment. Each field except `containers` replaces the manifest's value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentOverrides {
    /// Replaces the Deployment's number of replicas.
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
    /// Overrides for the pod's containers, which are matched by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerOverrides>,
}

/// Overrides for one container.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerOverrides {
    /// The name of the container to change.
    pub name: String,
    /// Replaces the container's image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_url: Option<String>,
    /// Flags to set on the container. Each key is a flag with its dashes, such as --v.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub args: BTreeMap<String, String>,
    /// Environment variables, as in a pod spec. Each variable replaces the manifest's variable of
    /// the same name.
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
    /// How many objects of each kind the manager reconciles at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controller: Option<Controller>,
    /// Sets the manager's flag `--max-concurrent-reconciles`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrent_reconciles: Option<u16>,
    /// Sets the manager's flag `--namespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_namespace: Option<String>,
    /// The manager's health endpoint and probes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// The manager's leader election flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_election: Option<LeaderElection>,
    /// The manager's metrics and diagnostics flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    /// The flags of the manager's webhook server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// Sets the manager's flag `--sync-period`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub sync_period: Option<Interval>,
    /// Sets the manager's flag `--profiler-address`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profiler_address: Option<String>,
    /// Sets the manager's flag `--v`. As in Cluster API Operator, the value 1 leaves the flag as
    /// the manifest has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u16>,
    /// Feature gates to turn on or off, by name. Freshet merges them into the manifest's
    /// `--feature-gates` flag.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub feature_gates: BTreeMap<String, bool>,
    /// Any other flags for the manager. Each key is a flag with its dashes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub additional_args: BTreeMap<String, String>,
}

/// Concurrency for each kind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Controller {
    /// Sets the manager's flag `--<kind>-concurrency` for each kind in this map.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub group_kind_concurrency: BTreeMap<String, u16>,
}

/// The health endpoint and the probes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Sets the manager's flag `--health-addr`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health_probe_bind_address: Option<String>,
    /// The HTTP path of the manager's liveness probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liveness_endpoint_name: Option<String>,
    /// The HTTP path of the manager's readiness probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readiness_endpoint_name: Option<String>,
}

/// The leader election flags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaderElection {
    /// Sets the manager's flag `--leader-elect`. The other leader election fields apply only if
    /// this field is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_elect: Option<bool>,
    /// The namespace part of the manager's flag `--leader-election-id`. Also set `resourceName`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_namespace: Option<String>,
    /// The name part of the manager's flag `--leader-election-id`. Also set `resourceNamespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_name: Option<String>,
    /// Sets the manager's flag `--leader-elect-lease-duration`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub lease_duration: Option<Interval>,
    /// Sets the manager's flag `--leader-elect-renew-deadline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub renew_deadline: Option<Interval>,
    /// Sets the manager's flag `--leader-elect-retry-period`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub retry_period: Option<Interval>,
}

/// The metrics and diagnostics flags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// Sets the manager's flag `--metrics-bind-addr`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bind_address: Option<String>,
    /// Sets the manager's flag `--diagnostics-address`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnostics_address: Option<String>,
    /// If true, sets the manager's flag `--insecure-diagnostics`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insecure_diagnostics: Option<bool>,
}

/// The webhook server's flags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Sets the manager's flag `--webhook-host`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Sets the manager's flag `--webhook-port`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// Sets the manager's flag `--webhook-cert-dir`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cert_dir: Option<String>,
}
