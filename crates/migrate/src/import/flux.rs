//! Converts Flux's Kustomizations, each with its Git or OCI source.

mod ignore;
mod source;

use std::collections::BTreeMap;

use freshet_api::HealthRule;
use freshet_api::Kustomize;
use freshet_manifest::{Object, ObjectId, to_yaml};
use serde_json::{Value, json};

use self::source::FluxSource;
use super::{ImportContext, escape_placeholders};
use crate::spec_reader::{Refusal, SpecReader};

/// Fields that change which objects are applied, and that Freshet lacks. If one is set, the
/// Component starts suspended.
const UNSUPPORTED: [(&str, &str); 2] = [
    ("patchesStrategicMerge", "move these patches to spec.patches"),
    ("patchesJson6902", "move these patches to spec.patches"),
];
const UNNEEDED: [(&str, &str); 4] = [
    ("interval", "Freshet detects drift with a watch, and the source has its own interval"),
    ("retryInterval", "Freshet retries with an automatic backoff"),
    ("wait", "Freshet always checks the health of every object"),
    ("healthChecks", "Freshet checks the health of the Component's own objects only"),
];

pub(super) fn convert(
    object: &Object,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    if reader.has("kubeConfig") {
        return Err(reader.note_for(
            "kubeConfig",
            "the Kustomization is for another cluster, where freshet takeover cannot work; \
             write its Component by hand",
        ));
    }
    let namespace = object.id().namespace.as_deref().unwrap_or_default();
    let FluxSource { source, ignore, mut suspend } = source::of(namespace, reader, context)?;
    let path = reader.text("path")?.filter(|path| !path.trim_matches(['.', '/']).is_empty());
    let folder = path.as_deref().unwrap_or_default();
    let exclude = ignore::to_exclude(&ignore, folder);
    if ignore::reaches_into_excluded_folder(&exclude, folder) {
        reader.note(
            "sourceRef",
            "the source's ignore brings files back from a folder that it leaves out, \
            which spec.exclude cannot do. The Component is suspended; \
            resume it after you have rewritten spec.exclude",
        );
        suspend = true;
    }
    let decryption = decryption(namespace, reader, context)?;
    suspend |= drop_unsupported(
        reader,
        "decryption",
        "Freshet decrypts only with SOPS, and only with age keys from a Secret",
    );
    for (field, advice) in UNSUPPORTED {
        suspend |= drop_unsupported(reader, field, advice);
    }
    for (field, why) in UNNEEDED {
        reader.drop_because(field, why);
    }
    if reader.flag("suspend")? {
        reader.note("suspend", "the Component is suspended too");
        suspend = true;
    }
    let account = reader.text("serviceAccountName")?;
    if let Some(account) = account.as_ref().filter(|_| namespace != context.options.namespace) {
        let home = &context.options.namespace;
        reader.note(
            "serviceAccountName",
            format!(
                "the Component uses the ServiceAccount \
            {account} in namespace {home}, not in {namespace}; \
            give that ServiceAccount the same permissions"
            ),
        );
    }
    let prunes = reader.flag("prune")?;
    let deletes = match reader.text("deletionPolicy")?.as_deref() {
        Some("Delete" | "WaitForTermination") => true,
        Some("MirrorPrune") => prunes,
        _ => false,
    };
    let (variables, target) = (variables(namespace, reader)?, reader.text("targetNamespace")?);
    if variables.is_some() {
        reader.note(
            "postBuild",
            "a quoted placeholder in a manifest stays a string, \
            whereas Flux may turn it into a number",
        );
    }
    Ok(json!({
        "source": source,
        "exclude": exclude,
        "path": path,
        "decryption": decryption,
        "kustomize": kustomize(target.clone(), reader)?,
        "targetNamespace": target,
        "patches": metadata_patch(reader)?,
        "variables": variables,
        "prune": {"enabled": prunes},
        "deletionPolicy": deletes.then_some("Delete"),
        "dependsOn": dependencies(object.id(), reader, context)?,
        "serviceAccountName": account,
        "health": reader.take::<Vec<HealthRule>>("healthCheckExprs")?.map(|it| json!({"rules": it})),
        "timeout": reader.duration("timeout")?,
        "suspend": suspend,
    }))
}

/// Drops a field that Freshet lacks. Returns true if it was set: the Component must then be
/// suspended.
fn drop_unsupported(reader: &mut SpecReader, field: &str, advice: &str) -> bool {
    reader.drop_because(
        field,
        &format!("{advice}. The Component is suspended; resume it after you have handled this"),
    )
}

/// Takes `decryption` from the reader, unless it is known to use no age key.
fn decryption(
    namespace: &str,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Option<Value>, Refusal> {
    let secret = reader.peek("decryption.secretRef.name").as_str();
    let Some(secret) = secret.filter(|_| reader.peek("decryption.provider") == "sops") else {
        return Ok(None);
    };
    let keys = context.input.keys_of_secret(namespace, secret).unwrap_or_default();
    let (age, others): (Vec<&str>, Vec<&str>) =
        keys.iter().partition(|key| key.strip_suffix(".agekey").is_some());
    if age.is_empty() && !others.is_empty() {
        return Ok(None);
    }
    for key in others {
        let text = format!("the key {key} of its Secret is not used: Freshet takes only age keys");
        reader.note("decryption.secretRef", text);
    }
    let name = reader.required("decryption.secretRef.name")?;
    reader.drop_because("decryption.serviceAccountName", "Freshet uses no key service of a cloud");
    reader.discard("decryption");
    Ok(Some(json!({"sops": {"secretRef": {"name": name, "namespace": namespace}}})))
}

fn variables(namespace: &str, reader: &mut SpecReader) -> Result<Option<Value>, Refusal> {
    let values = reader.take::<BTreeMap<String, String>>("postBuild.substitute")?;
    let mut from = Vec::new();
    for index in 0..reader.count("postBuild.substituteFrom") {
        let at = |field: &str| format!("postBuild.substituteFrom.{index}.{field}");
        let field = match &*reader.required(&at("kind"))? {
            "Secret" => "secretRef",
            "ConfigMap" => "configMapRef",
            _ => return Err(reader.note_for(&at("kind"), "must be Secret or ConfigMap")),
        };
        let reference = json!({"name": reader.required(&at("name"))?, "namespace": namespace});
        from.push(json!({field: reference, "optional": reader.flag(&at("optional"))?}));
    }
    // With no variable at all, Flux leaves placeholders alone.
    let values = values.filter(|values| !values.is_empty());
    Ok((values.is_some() || !from.is_empty()).then(
        || json!({"values": values, "from": from, "allowUnset": true, "stripNewlines": true}),
    ))
}

fn kustomize(namespace: Option<String>, reader: &mut SpecReader) -> Result<Kustomize, Refusal> {
    Ok(Kustomize {
        namespace,
        name_prefix: reader.text("namePrefix")?,
        name_suffix: reader.text("nameSuffix")?,
        components: reader.take("components")?.unwrap_or_default(),
        patches: reader.take("patches")?.unwrap_or_default(),
        images: reader.take("images")?.unwrap_or_default(),
    })
}

/// Converts `commonMetadata` and `force` to a patch, because Flux adds the metadata after the
/// kustomize build.
fn metadata_patch(reader: &mut SpecReader) -> Result<Option<Value>, Refusal> {
    let mut common =
        |field| reader.take::<BTreeMap<String, String>>(field).map(Option::unwrap_or_default);
    let (labels, mut annotations) =
        (common("commonMetadata.labels")?, common("commonMetadata.annotations")?);
    if reader.flag("force")? {
        annotations.insert("freshet.dev/replace".into(), "true".into());
    }
    let maps = [("labels", labels), ("annotations", annotations)]
        .into_iter()
        .filter(|(_, map)| !map.is_empty());
    let metadata: BTreeMap<_, _> = maps.collect();
    let patch = escape_placeholders(&to_yaml(&json!({"metadata": metadata})));
    Ok((!metadata.is_empty()).then(|| json!([{"target": {}, "patch": patch}])))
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
