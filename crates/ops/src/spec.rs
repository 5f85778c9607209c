//! Reading the spec of a Component that comes from a file, as strictly as the API server would.

use freshet_api::ComponentSpec;
use freshet_manifest::Object;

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

/// The spec of a Component, if the API server would take it.
pub fn read_spec(component: &Object) -> Result<ComponentSpec, SpecError> {
    if component.version() != "v1alpha1" {
        return Err(SpecError::WrongVersion);
    }
    let mut unknown = Vec::new();
    let mut note =
        |path: serde_ignored::Path<'_>| unknown.push(format!("spec.{path}").replace(".?", ""));
    let spec = serde_ignored::Deserializer::new(&component.body()["spec"], &mut note);
    let spec: ComponentSpec =
        serde_path_to_error::deserialize(spec).map_err(SpecError::Malformed)?;
    if !unknown.is_empty() {
        return Err(SpecError::UnknownFields(unknown));
    }
    spec.validate().map_err(SpecError::BrokenRule)?;
    Ok(spec)
}
