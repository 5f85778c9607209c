//! The kinds of old objects, and the annotations that tie a Component to its old object.

use freshet_api::{DeliveryTool, ProviderType};
use freshet_manifest::ObjectId;

use crate::fields::object_id;
use crate::tool::Tool;

/// The value is `Kind.group/namespace/name`, or `Kind.group/name` for a cluster-scoped object.
pub const IMPORTED_FROM: &str = "freshet.dev/imported-from";
/// Names all Components of an old object that became several, with commas between them.
pub const IMPORTED_AS: &str = "freshet.dev/imported-as";
/// Why the import has suspended a Component.
pub const SUSPENDED_BECAUSE: &str = "freshet.dev/suspended-because";

pub const FLUX_HELM: &str = "helm.toolkit.fluxcd.io";
pub const FLUX_EXTENSIONS: &str = "source.extensions.fluxcd.io";
pub const ARGO: &str = "argoproj.io";
/// A Helm release is no object of the API. The import makes one up, with this group.
pub const HELM: &str = "helm.sh";

/// What an old object is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OldKind {
    Provider(ProviderType),
    CrossplaneObject,
    Kustomization,
    HelmRelease,
    Application,
    Release,
}

impl OldKind {
    /// `None` for a kind that is not imported.
    pub fn named(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            (FLUX_HELM, "HelmRelease") => Some(Self::HelmRelease),
            (ARGO, "Application") => Some(Self::Application),
            (HELM, "Release") => Some(Self::Release),
            _ => Tool::of(group, kind).map(|tool| match tool {
                Tool::Operator(kind) => Self::Provider(kind),
                Tool::Crossplane => Self::CrossplaneObject,
                Tool::Flux => Self::Kustomization,
            }),
        }
    }

    pub fn of(id: &ObjectId) -> Option<Self> {
        Self::named(&id.group, &id.kind)
    }

    /// `None` for the kinds that [`Tool`] cannot name.
    pub fn tool(self) -> Option<Tool> {
        match self {
            Self::Provider(kind) => Some(Tool::Operator(kind)),
            Self::CrossplaneObject => Some(Tool::Crossplane),
            Self::Kustomization => Some(Tool::Flux),
            Self::HelmRelease | Self::Application | Self::Release => None,
        }
    }

    pub fn delivery_tool(self) -> DeliveryTool {
        match self {
            Self::Provider(_) => DeliveryTool::Operator,
            Self::CrossplaneObject => DeliveryTool::Crossplane,
            Self::Kustomization | Self::HelmRelease => DeliveryTool::Flux,
            Self::Application => DeliveryTool::ArgoCd,
            Self::Release => DeliveryTool::Helm,
        }
    }
}

pub fn is_application_set(id: &ObjectId) -> bool {
    id.is(ARGO, "ApplicationSet")
}

/// Whether an object of this kind has no meaning once Flux or Argo CD is uninstalled.
pub fn needs_old_tool(id: &ObjectId) -> bool {
    id.group.ends_with(".fluxcd.io")
        || id.group == ARGO && ["Application", "ApplicationSet", "AppProject"].contains(&&*id.kind)
}

pub fn imported_from(id: &ObjectId) -> String {
    let place = id.namespace.iter().chain([&id.name]).map(String::as_str);
    format!("{}.{}/{}", id.kind, id.group, place.collect::<Vec<_>>().join("/"))
}

pub fn parse_imported_from(text: &str) -> Option<(OldKind, ObjectId)> {
    let (kind, place) = text.split_once('/')?;
    let (kind, group) = kind.split_once('.')?;
    let (namespace, name) = place.split_once('/').unwrap_or(("", place));
    Some((OldKind::named(group, kind)?, object_id(group, kind, Some(namespace), name)))
}
