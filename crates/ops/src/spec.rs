//! Reading the spec of a Component or a ComponentSet from a file, as strictly as the API server would.

use freshet_api::{ComponentSetSpec, ComponentSpec, ForEach};
use freshet_apply::Resource;
use freshet_lifecycle::COMPONENTS;
use freshet_manifest::Object;
use serde::de::DeserializeOwned;

use crate::session::{COMPONENT_SETS, NOTIFIERS};

/// Why the API server would refuse a Component.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// The `apiVersion` is another one.
    #[error("apiVersion must be freshet.dev/v1alpha1")]
    WrongVersion,
    /// A field is missing, or has the wrong type.
    #[error("the spec is not valid")]
    Malformed(#[source] serde_path_to_error::Error<serde_json::Error>),
    /// These fields do not exist. They may be misspelt.
    #[error("unknown field {}", .0.join(", "))]
    UnknownFields(Vec<String>),
    /// The spec breaks a rule of the CRD.
    #[error("{0}")]
    BrokenRule(String),
}

/// Whether the object is a Component, of any version.
pub fn is_component(object: &Object) -> bool {
    object.id().is("freshet.dev", "Component")
}

/// Whether the object is a ComponentSet, of any version.
pub fn is_set(object: &Object) -> bool {
    object.id().is("freshet.dev", "ComponentSet")
}

/// Where the API server has the object, if it is of one of Freshet's own kinds.
pub fn own_resource(object: &Object) -> Option<Resource> {
    let kinds =
        [("Component", COMPONENTS), ("ComponentSet", COMPONENT_SETS), ("Notifier", NOTIFIERS)];
    kinds.into_iter().find(|(kind, _)| object.id().is("freshet.dev", kind)).map(|(_, it)| it)
}

/// The spec of a Component, if the API server would take it.
pub fn read_spec(component: &Object) -> Result<ComponentSpec, SpecError> {
    let spec: ComponentSpec = read_strictly(component)?;
    spec.validate().map_err(SpecError::BrokenRule)?;
    Ok(spec)
}

/// The spec of a ComponentSet, if the API server would take it. The template is checked only when
/// the members are made.
pub fn read_set_spec(set: &Object) -> Result<ComponentSetSpec, SpecError> {
    let spec: ComponentSetSpec = read_strictly(set)?;
    let ForEach { list, clusters, folders } = &spec.for_each;
    let generators = [list.is_some(), clusters.is_some(), folders.is_some()];
    let broken = if generators.into_iter().filter(|is_set| *is_set).count() != 1 {
        "spec.forEach: set exactly one of list, clusters and folders"
    } else if set.id().name.len() > 63 {
        "the name must have at most 63 characters, because it is the value of a label"
    } else {
        return Ok(spec);
    };
    Err(SpecError::BrokenRule(broken.into()))
}

fn read_strictly<S: DeserializeOwned>(object: &Object) -> Result<S, SpecError> {
    if object.version() != "v1alpha1" {
        return Err(SpecError::WrongVersion);
    }
    let mut unknown = Vec::new();
    let mut note =
        |path: serde_ignored::Path<'_>| unknown.push(format!("spec.{path}").replace(".?", ""));
    let spec = serde_ignored::Deserializer::new(&object.body()["spec"], &mut note);
    let spec = serde_path_to_error::deserialize(spec).map_err(SpecError::Malformed)?;
    if unknown.is_empty() { Ok(spec) } else { Err(SpecError::UnknownFields(unknown)) }
}
