//! Converts Flux's Kustomizations and HelmReleases, each with its source. This file has the fields
//! that both kinds share.

mod chart;
mod helm_release;
mod ignore;
mod kustomization;
mod post_renderers;
mod source;

use std::collections::BTreeMap;

use freshet_api::HealthRule;
use freshet_manifest::{ObjectId, to_yaml};
use serde_json::{Value, json};

pub(super) use self::helm_release::convert as helm_release;
pub use self::helm_release::release_name;
pub(super) use self::kustomization::convert as kustomization;
use super::ImportContext;
use crate::fields::{entries, items, namespace_of, text};
use crate::spec_reader::{Refusal, SpecReader};

/// The part of a spec that says who applies the objects, where, and when.
fn shared_fields(
    own: &ObjectId,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    if reader.flag("suspend")? {
        reader.hold("suspend", format!("the {} is suspended", own.kind));
    }
    let kube_config = kube_config(own, reader, context)?;
    if kube_config.is_some() {
        reader.drop_unsupported(
            "serviceAccountName",
            "in another cluster, Freshet acts as the user of the kubeconfig, who may have more rights",
        );
    }
    let account = if kube_config.is_some() { None } else { account(own, reader, context)? };
    Ok(json!({
        "kubeConfig": kube_config,
        "serviceAccountName": account,
        "dependsOn": dependencies(own, reader, context)?,
        "health": reader.take::<Vec<HealthRule>>("healthCheckExprs")?.map(|it| json!({"rules": it})),
    }))
}

fn kube_config(
    own: &ObjectId,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Option<Value>, Refusal> {
    if reader.has("kubeConfig.configMapRef") {
        let why = "Freshet reaches another cluster only with a kubeconfig in a Secret";
        return Err(reader.note_for("kubeConfig.configMapRef", why));
    }
    let Some(name) = reader.text("kubeConfig.secretRef.name")? else { return Ok(None) };
    let namespace = namespace_of(own);
    let keys = context.input.keys_of_secret(namespace, &name).unwrap_or_default();
    // Flux tries both keys.
    let has_second = keys.contains(&"value.yaml") && !keys.contains(&"value");
    let key = reader.text("kubeConfig.secretRef.key")?.or(has_second.then(|| "value.yaml".into()));
    Ok(Some(json!({"secretRef": {"name": name, "namespace": namespace, "key": key}})))
}

/// The ServiceAccount of the old object, or else the default of its controller.
fn account(
    own: &ObjectId,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Option<String>, Refusal> {
    let controller =
        if own.kind == "HelmRelease" { "helm-controller" } else { "kustomize-controller" };
    let mut controllers =
        context.input.of_kind("apps", "Deployment").filter(|it| it.id().name == controller);
    let default = controllers.find_map(|deployment| {
        let args = items(&deployment.body()["spec"]["template"]["spec"]["containers"][0]["args"]);
        args.iter().find_map(|it| text(it).strip_prefix("--default-service-account="))
    });
    let account = reader.text("serviceAccountName")?.or(default.map(Into::into));
    let (namespace, home) = (namespace_of(own), &context.options.namespace);
    if let Some(account) = account.as_ref().filter(|_| namespace != home) {
        reader.note(
            "serviceAccountName",
            format!(
                "the Component uses the ServiceAccount {account} in namespace {home}, \
                 not in {namespace}; give that ServiceAccount the same permissions"
            ),
        );
    }
    Ok(account)
}

fn dependencies(
    own: &ObjectId,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Vec<Value>, Refusal> {
    let mut dependencies = Vec::new();
    for index in 0..reader.count("dependsOn") {
        let at = format!("dependsOn.{index}");
        let name = reader.required(&format!("{at}.name"))?;
        let namespace = reader.text(&format!("{at}.namespace"))?.or(own.namespace.clone());
        let other = ObjectId { name, namespace, ..own.clone() };
        let name = context.names.of(&other);
        if !context.names.has(&other) {
            reader.note(&at, format!("{other} is not in the input; the Component waits for it to be imported as {name}"));
        }
        dependencies.push(json!({"name": name}));
    }
    Ok(dependencies)
}

/// Freshet's field for a reference whose kind is at `path`.
fn reference_field(path: &str, reader: &mut SpecReader) -> Result<&'static str, Refusal> {
    match &*reader.required(path)? {
        "Secret" => Ok("secretRef"),
        "ConfigMap" => Ok("configMapRef"),
        _ => Err(reader.note_for(path, "must be Secret or ConfigMap")),
    }
}

/// Converts `commonMetadata` to the text of a patch, because Flux adds the metadata last.
fn metadata_patch(reader: &mut SpecReader, replaces: bool) -> Result<Option<String>, Refusal> {
    let mut common =
        |field| reader.take::<BTreeMap<String, String>>(field).map(Option::unwrap_or_default);
    let (labels, mut annotations) =
        (common("commonMetadata.labels")?, common("commonMetadata.annotations")?);
    if replaces {
        annotations.insert("freshet.dev/replace".into(), "true".into());
    }
    let maps = [("labels", labels), ("annotations", annotations)]
        .into_iter()
        .filter(|(_, map)| !map.is_empty());
    let metadata: BTreeMap<_, _> = maps.collect();
    Ok((!metadata.is_empty()).then(|| to_yaml(&json!({"metadata": metadata}))))
}

/// Converts the rules at `field` to `drift.ignore`. A rule for whole objects becomes one of `patches`.
fn ignored_drift(field: &str, reader: &mut SpecReader, patches: &mut Vec<Value>) -> Vec<Value> {
    let mut rules = Vec::new();
    for (index, rule) in items(&reader.discard(field)).iter().enumerate() {
        let mut target = json!({});
        let mut is_exact = true;
        for (key, value) in entries(&rule["target"]).filter(|(key, _)| *key != "version") {
            is_exact &= !key.ends_with("Selector")
                && !text(value).contains(['*', '+', '|', '(', '[', '^', '?'])
                && !text(value).contains("..");
            target[key] = value.clone();
        }
        if items(&rule["paths"]).contains(&json!("")) {
            let patch = "metadata: {annotations: {freshet.dev/apply: IfNotPresent}}";
            patches.push(json!({"target": target, "patch": patch, "optional": true}));
        } else if is_exact {
            rules.push(json!({"target": target, "paths": rule["paths"]}));
        } else {
            let why = "not carried over: drift.ignore selects objects by their exact kind and name";
            reader.hold(&format!("{field}.{index}.target"), why);
        }
    }
    rules
}
