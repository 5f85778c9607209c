//! Flux's Kustomizations, with their Git or OCI source.

mod source;

use std::collections::BTreeMap;

use freshet_api::PatchTarget;
use freshet_manifest::{Object, ObjectId, to_yaml};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Setting, literal};
use crate::draft::{Draft, Refusal};

/// Without one of these, other objects would be applied than Flux applies.
const ESSENTIAL: [(&str, &str); 6] = [
    ("decryption", "Freshet decrypts nothing"),
    ("namePrefix", "put it into the kustomization"),
    ("nameSuffix", "put it into the kustomization"),
    ("components", "put them into the kustomization"),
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
            "it is for another cluster, and a Component is applied to Freshet's own",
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
    Ok(json!({
        "source": source,
        "path": draft.text("path")?.filter(|path| !path.trim_matches(['.', '/']).is_empty()),
        "forceNamespace": target.is_some(),
        "targetNamespace": target,
        "patches": patches(draft)?,
        "images": images(draft)?,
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
    Ok((values.is_some() || !from.is_empty())
        .then(|| json!({"values": values, "from": from, "allowUnset": true})))
}

fn patches(draft: &mut Draft) -> Result<Vec<Value>, Refusal> {
    let mut patches = Vec::new();
    for index in 0..draft.count("patches") {
        let target = draft.take::<PatchTarget>(&format!("patches.{index}.target"))?;
        patches.push(
            json!({"target": target, "patch": draft.required(&format!("patches.{index}.patch"))?}),
        );
    }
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
    if !metadata.is_empty() {
        patches.push(
            json!({"target": {}, "patch": literal(&to_yaml(&json!({"metadata": metadata})))}),
        );
    }
    Ok(patches)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Image {
    name: String,
    new_name: Option<String>,
    new_tag: Option<String>,
    digest: Option<String>,
}

fn images(draft: &mut Draft) -> Result<Vec<Value>, Refusal> {
    let all = draft.take::<Vec<Image>>("images")?.unwrap_or_default();
    if let Some(index) = all.iter().position(|it| {
        json!([it.name, it.new_name, it.new_tag, it.digest]).to_string().contains("${")
    }) {
        return Err(draft.about(
            &format!("images.{index}"),
            "it has a variable, and those of a Component are not replaced there; make it a patch",
        ));
    }
    let changing = all
        .into_iter()
        .filter(|it| it.new_name.is_some() || it.new_tag.is_some() || it.digest.is_some());
    Ok(changing.map(|it| json!({"from": it.name, "to": it.new_name, "tag": it.new_tag, "digest": it.digest})).collect())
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
