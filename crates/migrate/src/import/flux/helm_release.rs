//! Converts a HelmRelease.

use freshet_manifest::Object;
use freshet_proto::Digest;
use serde_json::{Map, Value, json};

use super::{chart, ignored_drift, metadata_patch, post_renderers, shared_fields};
use crate::fields::{given, namespace_of};
use crate::import::{ImportContext, remove_value};
use crate::spec_reader::{Refusal, SpecReader};

/// The longest name of a Helm release.
const MAX_NAME: usize = 53;
const HASH_DIGITS: usize = 12;

/// Fields that say how Helm's own actions run.
const UNNEEDED: [&str; 24] = [
    "interval",
    "maxHistory",
    "persistentClient",
    "waitStrategy",
    "install.disableOpenAPIValidation",
    "install.disableWait",
    "install.disableWaitForJobs",
    "install.remediation",
    "install.replace",
    "install.serverSideApply",
    "install.strategy",
    "install.timeout",
    "upgrade.cleanupOnFail",
    "upgrade.disableOpenAPIValidation",
    "upgrade.disableWait",
    "upgrade.disableWaitForJobs",
    "upgrade.force",
    "upgrade.remediation.retries",
    "upgrade.serverSideApply",
    "upgrade.strategy.retryInterval",
    "rollback",
    "test.timeout",
    "uninstall",
    "timeout",
];

pub fn convert(
    object: &Object,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    let namespace = namespace_of(object.id());
    let mut spec = shared_fields(object.id(), reader, context)?;
    let chart = chart::of(namespace, reader, context)?;
    let target = reader.text("targetNamespace")?.unwrap_or_else(|| namespace.into());
    let storage = reader.text("storageNamespace")?.unwrap_or_else(|| namespace.into());
    reader.discard("releaseName");
    if reader.has("test.ignoreFailures") {
        reader.drop_because("test", "in Freshet, a test that fails makes the Component unhealthy");
    }
    let mut values = reader.take("values")?.unwrap_or_default();
    let from = values_from(namespace, &mut values, reader)?;
    spec["helmRelease"] = json!({
        "name": release_name(object),
        "storageNamespace": Some(&storage).filter(|it| **it != target),
        "valuesFiles": chart.values_files,
        "valuesFrom": from,
        "values": Some(values).filter(|it| !it.is_empty()),
        "crds": crd_policy(reader)?,
        "test": reader.flag("test.enable")?,
    });
    reader.drop_unsupported(
        "upgrade.preserveValues",
        "add the values that only the release has, which helm get values prints",
    );

    let (mut patches, images) = post_renderers::of(reader)?;
    patches.extend(metadata_patch(reader, false)?.map(|it| json!({"target": {}, "patch": it})));
    if reader.flag("upgrade.disableHooks")? {
        reader.discard("install.disableHooks");
        let target = json!({"annotationSelector": "helm.sh/hook,helm.sh/hook notin (test)"});
        patches.push(json!({"target": target, "patch": "$patch: delete", "optional": true}));
    }
    let ignored = ignored_drift("driftDetection.ignore", reader, &mut patches);
    let only_reports = reader.text("driftDetection.mode")?.is_some_and(|mode| mode != "enabled");
    let timeout = if reader.has("upgrade.timeout") { "upgrade.timeout" } else { "timeout" };
    let own = json!({
        "source": chart.source,
        "path": Some(chart.path).filter(|path| !path.trim_matches(['.', '/']).is_empty()),
        "exclude": chart.exclude,
        "targetNamespace": target,
        "createNamespace": reader.flag("install.createNamespace")?,
        "patches": patches,
        "images": images,
        "drift": {"mode": only_reports.then_some("Report"), "ignore": ignored},
        "revision": {"rollbackOnFailure": rolls_back(reader)?},
        "timeout": reader.duration(timeout)?,
    });
    json_patch::merge(&mut spec, &own);
    reader.drop_all_because(&UNNEEDED, "Freshet applies, waits and retries by its own rules");
    Ok(spec)
}

/// The name of the release that Flux installs for a HelmRelease.
pub fn release_name(object: &Object) -> String {
    let (spec, own) = (&object.body()["spec"], &object.id().name);
    let name = match (given(&spec["releaseName"]), given(&spec["targetNamespace"])) {
        (Some(name), _) => name.into(),
        (None, Some(target)) => format!("{target}-{own}"),
        (None, None) => own.clone(),
    };
    if name.len() <= MAX_NAME || name.contains("${") {
        return name;
    }
    let digest = Digest::of(&name).to_string();
    let hash = digest.trim_start_matches("sha256:").chars().take(HASH_DIGITS);
    name.chars().take(MAX_NAME - HASH_DIGITS - 1).chain(['-']).chain(hash).collect()
}

/// In Flux, a `targetPath` with several steps overrides the inline `values`. So those lose that key.
fn values_from(
    namespace: &str,
    values: &mut Map<String, Value>,
    reader: &mut SpecReader,
) -> Result<Vec<Value>, Refusal> {
    let mut all = Vec::new();
    for index in 0..reader.count("valuesFrom") {
        let at = |field: &str| format!("valuesFrom.{index}.{field}");
        let field = super::reference_field(&at("kind"), reader)?;
        let (name, key) = (reader.required(&at("name"))?, reader.text(&at("valuesKey"))?);
        let (target, is_literal) = (reader.text(&at("targetPath"))?, reader.flag(&at("literal"))?);
        let is_optional = reader.flag(&at("optional"))?;
        if let Some(path) = target.as_ref().filter(|it| it.contains(['.', '['])) {
            let before = values.clone();
            remove_value(values, path);
            if is_optional && before != *values {
                reader.note(
                    &at("targetPath"),
                    "the inline value is removed, and no longer stands in for this one",
                );
            }
        }
        all.push(json!({
            field: {"name": name, "namespace": namespace, "key": key},
            "typed": target.is_some() && !is_literal,
            "targetPath": target,
            "optional": is_optional,
        }));
    }
    Ok(all)
}

/// `None` for Freshet's default, which creates a missing CRD.
fn crd_policy(reader: &mut SpecReader) -> Result<Option<&'static str>, Refusal> {
    let skips = reader.flag("install.skipCRDs")?;
    let install = reader.text("install.crds")?.or(skips.then(|| "Skip".into()));
    Ok(match (install.as_deref(), reader.text("upgrade.crds")?.as_deref()) {
        (Some("CreateReplace"), None) | (_, Some("CreateReplace")) => Some("Adopt"),
        (Some("Skip"), None | Some("Skip")) => Some("Skip"),
        _ => None,
    })
}

/// Whether Flux rolls an upgrade back when it fails.
fn rolls_back(reader: &mut SpecReader) -> Result<bool, Refusal> {
    let retries = reader.peek("upgrade.remediation.retries");
    let has_retries = !retries.is_null() && *retries != 0;
    let remediates = reader.flag("upgrade.remediation.remediateLastFailure")? || has_retries;
    let only_retries = reader.discard("upgrade.strategy.name") == "RetryOnFailure";
    if reader.discard("upgrade.remediation.strategy") == "uninstall" {
        let text = "Freshet rolls a failed upgrade back, and never uninstalls the release";
        reader.note("upgrade.remediation.strategy", text);
    }
    Ok(remediates && !only_retries)
}
