//! The file that `-f` names.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use freshet_api::ComponentSpec;
use freshet_manifest::{Limits, Object};

/// `-` is standard input.
pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub fn objects(path: &Path) -> Result<Vec<Object>> {
    freshet_manifest::read(&bytes(path)?, &Limits::default()).context(path.display().to_string())
}

/// A file with Components, with `namespace` for the objects that name none.
pub fn read(path: &Path, namespace: &str) -> Result<Vec<Object>> {
    let mut objects = objects(path)?;
    freshet_manifest::place(&mut objects, namespace).context(path.display().to_string())?;
    ensure!(
        objects.iter().any(is_component),
        "{} holds no Component (apiVersion: freshet.dev/v1alpha1)",
        path.display()
    );
    for component in objects.iter().filter(|object| is_component(object)) {
        spec_of(component).with_context(|| component.id().to_string())?;
    }
    Ok(objects)
}

pub fn is_component(object: &Object) -> bool {
    object.id().is("freshet.dev", "Component")
}

/// Refuses a misspelt field, as the API server would.
pub fn spec_of(component: &Object) -> Result<ComponentSpec> {
    ensure!(component.version() == "v1alpha1", "apiVersion must be freshet.dev/v1alpha1");
    let mut unknown = Vec::new();
    let mut note =
        |path: serde_ignored::Path<'_>| unknown.push(format!("spec.{path}").replace(".?", ""));
    let spec = serde_ignored::Deserializer::new(&component.body()["spec"], &mut note);
    let spec: ComponentSpec =
        serde_path_to_error::deserialize(spec).context("the spec is not valid")?;
    if !unknown.is_empty() {
        bail!("unknown field {}", unknown.join(", "));
    }
    spec.check().map_err(anyhow::Error::msg)?;
    Ok(spec)
}
