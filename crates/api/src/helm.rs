//! The part of a spec that says how a Helm chart is rendered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN, any_mapping};
use crate::values::ValuesSource;

/// How a chart is rendered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmRelease {
    /// The Helm release name, which templates see as .Release.Name. Defaults to the Component's
    /// name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), regex(pattern = *DNS_SUBDOMAIN))]
    pub name: Option<String>,

    /// Values for the chart. These values override those from `valuesFiles` and `valuesFrom`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_mapping")]
    pub values: Map<String, Value>,

    /// Values files, as paths from the chart's folder, such as values-prod.yaml. A path that begins
    /// with a slash starts at the root of the source. A later file overrides an earlier file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), inner(length(min = 1, max = 1024)))]
    pub values_files: Vec<String>,

    /// Values from Secrets, ConfigMaps and other sources. They override `valuesFiles`, and a later
    /// entry overrides an earlier entry. A change to the values is a new revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub values_from: Vec<ValuesSource>,

    /// What happens to the CRDs in the chart's `crds/` folder. Defaults to Create.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crds: Option<CrdPolicy>,

    /// Whether the chart's tests run after each install and upgrade. They must pass for the
    /// Component to be Healthy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub test: bool,

    /// Whether Argo CD's annotations for hooks, waves and sync options count in this chart, as they
    /// do in other sources. By default they do not, as with Helm.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub argo_annotations: bool,

    /// If true, the chart gets whole numbers of a million or more as `helm --set` passes them. By
    /// default they are floats, as in a values file, and a template prints `1e+06`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact_integers: bool,

    /// With `adopt`, the namespace that has Helm's Secrets for the release, if that is not
    /// `targetNamespace`. Defaults to the Component's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub storage_namespace: Option<String>,
}

/// What happens to the CRDs in a chart's `crds/` folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CrdPolicy {
    /// A missing CRD is created and kept current. A CRD that someone else made is left alone.
    #[default]
    Create,
    /// Every CRD is kept current, also one that someone else made.
    Adopt,
    /// No CRD is created or changed.
    Skip,
}
