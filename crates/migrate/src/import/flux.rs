//! Flux's Kustomizations, with their Git or OCI source.

mod source;

use std::collections::BTreeMap;

use freshet_api::Kustomize;
use freshet_manifest::{Object, ObjectId, to_yaml};
use serde_json::{Value, json};

use super::{Setting, literal};
use crate::draft::{Draft, Refusal};

/// Without one of these, other objects would be applied than Flux applies.
const ESSENTIAL: [(&str, &str); 3] = [
    ("decryption", "Freshet decrypts nothing"),
    ("patchesStrategicMerge", "write them as patches"),
    ("patchesJson6902", "write them as patches"),
];
const NEEDLESS: [(&str, &str); 5] = [
    ("interval", "drift is seen by a watch, and the source has its own"),
    ("retryInterval", "retries back off by themselves"),
    ("wait", "the health of every object counts"),
    ("healthChecks", "the health of the Component's own objects counts, and of no others"),
    ("healthCheckExprs", "health is judged by the rules of kstatus"),
];

pub(super) fn convert(
    object: &Object,
    draft: &mut Draft,
    setting: &Setting<'_>,
) -> Result<Value, Refusal> {
    if draft.has("kubeConfig") {
        return Err(draft.about(
            "kubeConfig",
            "it is for another cluster, where takeover does not reach; write its Component by hand",
        ));
    }
    let namespace = object.id().namespace.as_deref().unwrap_or_default();
    let (source, mut suspend) = source::of(namespace, draft, setting)?;
    for (field, advice) in ESSENTIAL {
        suspend |= drop_essential(draft, field, advice);
    }
    for (field, why) in NEEDLESS {
        draft.drop_because(field, why);
    }
    if draft.flag("suspend")? {
        draft.note("suspend", "the Component is suspended too");
        suspend = true;
    }
    let account = draft.text("serviceAccountName")?;
    if let Some(account) = account.as_ref().filter(|_| namespace != setting.options.namespace) {
        let home = &setting.options.namespace;
        draft.note("serviceAccountName", format!("the Component acts as {account} of {home}, and not of {namespace}; give that account the same rights"));
    }
    let prunes = draft.flag("prune")?;
    let deletes = match draft.text("deletionPolicy")?.as_deref() {
        Some("Delete" | "WaitForTermination") => true,
        Some("MirrorPrune") => prunes,
        _ => false,
    };
    let (variables, target) = (variables(namespace, draft)?, draft.text("targetNamespace")?);
    if variables.is_some() {
        draft.note("postBuild", "a placeholder that a manifest has in quotes stays a string, where Flux may make it a number");
    }
    Ok(json!({
        "source": source,
        "path": draft.text("path")?.filter(|path| !path.trim_matches(['.', '/']).is_empty()),
        "kustomize": kustomize(target.clone(), draft)?,
        "targetNamespace": target,
        "patches": metadata_patch(draft)?,
        "variables": variables,
        "prune": {"enabled": prunes},
        "deletionPolicy": deletes.then_some("Delete"),
        "dependsOn": dependencies(object.id(), draft, setting)?,
        "serviceAccountName": account,
        "timeout": draft.duration("timeout")?,
        "suspend": suspend,
    }))
}

/// True if it was set.
fn drop_essential(draft: &mut Draft, field: &str, advice: &str) -> bool {
    draft.drop_because(
        field,
        &format!("{advice}. The Component is suspended until you have seen to that"),
    )
}

fn variables(namespace: &str, draft: &mut Draft) -> Result<Option<Value>, Refusal> {
    let values = draft.take::<BTreeMap<String, String>>("postBuild.substitute")?;
    let mut from = Vec::new();
    for index in 0..draft.count("postBuild.substituteFrom") {
        let at = |field: &str| format!("postBuild.substituteFrom.{index}.{field}");
        let field = match &*draft.required(&at("kind"))? {
            "Secret" => "secretRef",
            "ConfigMap" => "configMapRef",
            _ => return Err(draft.about(&at("kind"), "it is neither Secret nor ConfigMap")),
        };
        let reference = json!({"name": draft.required(&at("name"))?, "namespace": namespace});
        from.push(json!({field: reference, "optional": draft.flag(&at("optional"))?}));
    }
    // With no variable at all, Flux leaves placeholders alone.
    let values = values.filter(|values| !values.is_empty());
    Ok((values.is_some() || !from.is_empty()).then(
        || json!({"values": values, "from": from, "allowUnset": true, "stripNewlines": true}),
    ))
}

fn kustomize(namespace: Option<String>, draft: &mut Draft) -> Result<Kustomize, Refusal> {
    Ok(Kustomize {
        namespace,
        name_prefix: draft.text("namePrefix")?,
        name_suffix: draft.text("nameSuffix")?,
        components: draft.take("components")?.unwrap_or_default(),
        patches: draft.take("patches")?.unwrap_or_default(),
        images: draft.take("images")?.unwrap_or_default(),
    })
}

/// Flux adds these after the build.
fn metadata_patch(draft: &mut Draft) -> Result<Option<Value>, Refusal> {
    let mut common =
        |field| draft.take::<BTreeMap<String, String>>(field).map(Option::unwrap_or_default);
    let (labels, mut annotations) =
        (common("commonMetadata.labels")?, common("commonMetadata.annotations")?);
    if draft.flag("force")? {
        annotations.insert("freshet.dev/replace".into(), "true".into());
    }
    let maps = [("labels", labels), ("annotations", annotations)]
        .into_iter()
        .filter(|(_, map)| !map.is_empty());
    let metadata: BTreeMap<_, _> = maps.collect();
    let patch = literal(&to_yaml(&json!({"metadata": metadata})));
    Ok((!metadata.is_empty()).then(|| json!([{"target": {}, "patch": patch}])))
}

fn dependencies(
    own: &ObjectId,
    draft: &mut Draft,
    setting: &Setting<'_>,
) -> Result<Vec<Value>, Refusal> {
    let mut dependencies = Vec::new();
    for index in 0..draft.count("dependsOn") {
        let at = format!("dependsOn.{index}");
        let name = draft.required(&format!("{at}.name"))?;
        let namespace = draft.text(&format!("{at}.namespace"))?.or(own.namespace.clone());
        let other = ObjectId { name, namespace, ..own.clone() };
        let name = setting.names.of(&other);
        if !setting.names.has(&other) {
            draft.note(&at, format!("{other} is not in the input; the Component waits for it to be imported as {name}"));
        }
        dependencies.push(json!({"name": name}));
    }
    Ok(dependencies)
}
