//! Warns about the limits of an Application's AppProject, which a Component does not have.

use serde_json::Value;

use super::Application;
use crate::fields::{entries, items};
use crate::kind::ARGO;
use crate::spec_reader::{Refusal, SpecReader};

const ADVICE: &str =
    "The Component has an administrator's rights, unless you set serviceAccountName";

pub(super) fn warn(application: &Application<'_>, reader: &mut SpecReader) -> Result<(), Refusal> {
    let name = reader.text("project")?.unwrap_or_else(|| "default".into());
    let mut projects = application.context.input.of_kind(ARGO, "AppProject");
    let Some(project) = projects.find(|it| it.id().name == name) else {
        let text =
            format!("AppProject {name} is not in the input; any limits of it are not carried over");
        reader.note("project", text);
        return Ok(());
    };
    let spec = &project.body()["spec"];
    let limits = limits_of(spec);
    if !limits.is_empty() {
        let limits = limits.join(", ");
        reader
            .note("project", format!("not carried over: {limits} of AppProject {name}. {ADVICE}"));
    }
    if limits.iter().any(|it| ["signatureKeys", "sourceIntegrity"].contains(it)) {
        reader.hold(
            "project",
            format!("AppProject {name} requires signed commits; set source.verify"),
        );
    }
    Ok(())
}

/// The fields that forbid anything.
fn limits_of(spec: &Value) -> Vec<&str> {
    let allows_all = |list: &Value| {
        let is_open = |entry: &Value| {
            *entry == "*" || entry.is_object() && entries(entry).all(|(_, it)| *it == "*")
        };
        items(list).iter().any(is_open) && !list.to_string().contains("\"!")
    };
    // An absent list of these allows nothing.
    let lists = ["sourceRepos", "destinations", "clusterResourceWhitelist"];
    let mut limits: Vec<_> = lists.into_iter().filter(|key| !allows_all(&spec[key])).collect();
    for (key, value) in entries(spec).filter(|(key, _)| !lists.contains(&key.as_str())) {
        let is_idle = ["description", "orphanedResources"].contains(&&**key)
            || *value == false
            || value.as_array().is_some_and(Vec::is_empty)
            || ["namespaceResourceWhitelist", "sourceNamespaces"].contains(&&**key)
                && allows_all(value);
        limits.extend((!is_idle).then_some(key.as_str()));
    }
    limits
}
