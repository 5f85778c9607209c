//! The tools that Freshet imports from, and the annotation that names a Component's old object.

use freshet_api::{DeliveryTool, ProviderType};
use freshet_manifest::{Concealed, Object, ObjectId};

/// The annotation's value is `Kind.group/namespace/name`, or `Kind.group/name` for a cluster-scoped
/// object.
pub const IMPORTED_FROM: &str = "freshet.dev/imported-from";
pub const CROSSPLANE: &str = "kubernetes.crossplane.io";
pub const FLUX: &str = "kustomize.toolkit.fluxcd.io";
pub const FLUX_SOURCES: &str = "source.toolkit.fluxcd.io";
pub(crate) const FLUX_SOURCE_KINDS: [&str; 3] = ["GitRepository", "OCIRepository", "Bucket"];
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

    pub(crate) fn delivery_tool(self) -> DeliveryTool {
        match self {
            Self::Operator(_) => DeliveryTool::Operator,
            Self::Crossplane => DeliveryTool::Crossplane,
            Self::Flux => DeliveryTool::Flux,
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

pub fn imported_from(id: &ObjectId) -> String {
    let place = id.namespace.iter().chain([&id.name]).map(String::as_str);
    format!("{}.{}/{}", id.kind, id.group, place.collect::<Vec<_>>().join("/"))
}

pub fn parse_imported_from(text: &str) -> Option<(Tool, ObjectId)> {
    let (kind, place) = text.split_once('/')?;
    let (kind, group) = kind.split_once('.')?;
    let (namespace, name) =
        place.split_once('/').map_or((None, place), |(first, name)| (Some(first.into()), name));
    let id = ObjectId {
        group: group.into(),
        kind: kind.into(),
        namespace,
        name: name.into(),
        concealed: Concealed::default(),
    };
    Some((Tool::of(group, kind)?, id))
}
