//! Reading the file that `-f` names. The name `-` stands for standard input.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use freshet_manifest::{Limits, Object};
use freshet_ops::ComponentFiles;
use freshet_ops::spec::{is_component, read_spec};

/// The content of the file.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The Kubernetes objects in the file.
pub fn read_objects(path: &Path) -> Result<Vec<Object>> {
    freshet_manifest::read(&read_bytes(path)?, &Limits::default())
        .context(path.display().to_string())
}

/// The objects in a file that must have at least one Component, and no invalid Component. An object
/// without a namespace gets `namespace`.
pub fn read_component_file(path: &Path, namespace: &str) -> Result<Vec<Object>> {
    let mut objects = read_objects(path)?;
    freshet_manifest::assign_namespaces_checked(&mut objects, namespace)
        .context(path.display().to_string())?;
    ensure!(objects.iter().any(is_component), no_component(path));
    for component in objects.iter().filter(|object| is_component(object)) {
        read_spec(component).with_context(|| component.id().to_string())?;
    }
    Ok(objects)
}

/// As [`read_component_file`], but `path` may also be a folder, which is searched for Components.
pub fn read_components(path: &Path, namespace: &str) -> Result<ComponentFiles> {
    if !path.is_dir() {
        return read_component_file(path, namespace).map(ComponentFiles::of);
    }
    let files = ComponentFiles::read(path, None, namespace)?;
    if let Some((file, error)) = files.unreadable.first() {
        return Err(error.clone()).context(path.join(file).display().to_string());
    }
    ensure!(files.components().next().is_some(), no_component(path));
    for (file, component) in files.components() {
        read_spec(component).with_context(|| format!("{file}: {}", component.id()))?;
    }
    Ok(files)
}

/// The error for a file or a folder that has no Component.
pub fn no_component(path: &Path) -> String {
    format!("{} contains no Component (apiVersion: freshet.dev/v1alpha1)", path.display())
}
