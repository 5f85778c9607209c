//! The tools that [`import()`](crate::import()) converts from.

use freshet_api::ProviderType;
use freshet_manifest::Object;

pub const CROSSPLANE: &str = "kubernetes.crossplane.io";
pub const FLUX: &str = "kustomize.toolkit.fluxcd.io";
pub const FLUX_SOURCES: &str = "source.toolkit.fluxcd.io";
pub(crate) const FLUX_SOURCE_KINDS: [&str; 5] =
    ["GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart"];
const OPERATOR: &str = "operator.cluster.x-k8s.io";

/// The tool that an old object belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// Cluster API Operator, with the type of the provider.
    Operator(ProviderType),
    /// Crossplane's provider-kubernetes.
    Crossplane,
    /// Flux's kustomize-controller.
    Flux,
}

impl Tool {
    /// The tool that has this kind of old object. `None` for a kind that is not imported.
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            (OPERATOR, kind) => provider_type(kind).map(Self::Operator),
            (CROSSPLANE, "Object") => Some(Self::Crossplane),
            (FLUX, "Kustomization") => Some(Self::Flux),
            _ => None,
        }
    }

    /// The name that `freshet import --from` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Operator(_) => "operator",
            Self::Crossplane => "crossplane",
            Self::Flux => "flux",
        }
    }
}

/// The type of a provider kind, such as `Core` for `CoreProvider`.
pub fn provider_type(kind: &str) -> Option<ProviderType> {
    serde_json::from_value(kind.strip_suffix("Provider")?.into()).ok()
}

pub fn provider_name(object: &Object) -> &str {
    let given = object.body()["spec"]["providerName"].as_str().filter(|name| !name.is_empty());
    given.unwrap_or(&object.id().name)
}
