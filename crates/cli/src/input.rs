//! Reading the file that `-f` names. The name `-` stands for standard input.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use freshet_manifest::{Limits, Object};
use freshet_ops::ComponentFiles;
use freshet_ops::spec::{is_component, is_set, own_resource, read_set_spec, read_spec};

use crate::output::escape_controls;

const FOR_SETS: &str =
    "for the members of a ComponentSet, pass what freshet render prints for the set";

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
    read_file_with(path, namespace, is_component)
}

/// As [`read_component_file`], but a ComponentSet or a Notifier will do in place of a Component.
pub fn read_own_objects(path: &Path, namespace: &str) -> Result<Vec<Object>> {
    read_file_with(path, namespace, |object| own_resource(object).is_some())
}

/// As [`read_component_file`], but `path` may also be a folder, which is searched for Components.
pub fn read_components(path: &Path, namespace: &str) -> Result<ComponentFiles> {
    let files = read_files_with(path, namespace, is_component)?;
    for (_, set) in files.sets() {
        eprintln!("warning: {}: left out; {FOR_SETS}", escape_controls(&set.id().to_string()));
    }
    Ok(files)
}

/// As [`read_components`], but a ComponentSet will do in place of a Component.
pub fn read_components_and_sets(path: &Path, namespace: &str) -> Result<ComponentFiles> {
    read_files_with(path, namespace, |object| is_component(object) || is_set(object))
}

type IsWanted = fn(&Object) -> bool;

fn read_file_with(path: &Path, namespace: &str, is_wanted: IsWanted) -> Result<Vec<Object>> {
    let mut objects = read_objects(path)?;
    freshet_manifest::assign_namespaces_checked(&mut objects, namespace)
        .context(path.display().to_string())?;
    require_wanted(path, &objects.iter().collect::<Vec<_>>(), is_wanted)?;
    for object in objects.iter().filter(|object| is_wanted(object)) {
        check_spec(object).with_context(|| object.id().to_string())?;
    }
    Ok(objects)
}

fn read_files_with(path: &Path, namespace: &str, is_wanted: IsWanted) -> Result<ComponentFiles> {
    if !path.is_dir() {
        return read_file_with(path, namespace, is_wanted).map(ComponentFiles::of);
    }
    let files = ComponentFiles::read(path, None, namespace)?;
    if let Some((file, error)) = files.unreadable.first() {
        return Err(error.clone()).context(path.join(file).display().to_string());
    }
    require_wanted(path, &files.objects.iter().map(|(_, it)| it).collect::<Vec<_>>(), is_wanted)?;
    for (file, object) in files.objects.iter().filter(|(_, object)| is_wanted(object)) {
        check_spec(object).with_context(|| format!("{file}: {}", object.id()))?;
    }
    Ok(files)
}

fn require_wanted(path: &Path, objects: &[&Object], is_wanted: IsWanted) -> Result<()> {
    if !objects.iter().any(|object| is_wanted(object)) {
        ensure!(!objects.iter().any(|object| is_set(object)), "{}; {FOR_SETS}", no_component(path));
        bail!(no_component(path));
    }
    Ok(())
}

fn check_spec(object: &Object) -> Result<()> {
    if is_component(object) {
        read_spec(object)?;
    } else if is_set(object) {
        read_set_spec(object)?;
    }
    Ok(())
}

/// The error for a file or a folder that has no Component.
pub fn no_component(path: &Path) -> String {
    format!("{} contains no Component (apiVersion: freshet.dev/v1alpha1)", path.display())
}
