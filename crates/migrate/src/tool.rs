//! The three tools, and how a Component names the old object that it came from.

use freshet_api::{DeliveryTool, ProviderType};
use freshet_manifest::{Concealed, ObjectId};

/// On a Component: `Kind.group/namespace/name`, with no namespace for a cluster-scoped one.
pub const IMPORTED_FROM: &str = "freshet.dev/imported-from";
pub const CROSSPLANE: &str = "kubernetes.crossplane.io";
pub const FLUX: &str = "kustomize.toolkit.fluxcd.io";
pub const FLUX_SOURCES: &str = "source.toolkit.fluxcd.io";
const OPERATOR: &str = "operator.cluster.x-k8s.io";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Operator(ProviderType),
    Crossplane,
    Flux,
}

impl Tool {
    /// The one whose objects of this kind become Components.
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            (OPERATOR, kind) => provider_type(kind).map(Self::Operator),
            (CROSSPLANE, "Object") => Some(Self::Crossplane),
            (FLUX, "Kustomization") => Some(Self::Flux),
            _ => None,
        }
    }

    pub(crate) fn in_spec(self) -> DeliveryTool {
        match self {
            Self::Operator(_) => DeliveryTool::Operator,
            Self::Crossplane => DeliveryTool::Crossplane,
            Self::Flux => DeliveryTool::Flux,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Operator(_) => "operator",
            Self::Crossplane => "crossplane",
            Self::Flux => "flux",
        }
    }
}

/// Of a kind such as `CoreProvider`.
pub fn provider_type(kind: &str) -> Option<ProviderType> {
    serde_json::from_value(kind.strip_suffix("Provider")?.into()).ok()
}

pub fn origin_of(id: &ObjectId) -> String {
    let place = id.namespace.iter().chain([&id.name]).map(String::as_str);
    format!("{}.{}/{}", id.kind, id.group, place.collect::<Vec<_>>().join("/"))
}

pub fn parse_origin(text: &str) -> Option<(Tool, ObjectId)> {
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
