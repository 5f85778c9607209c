//! Converts a Kustomization.

use std::collections::BTreeMap;

use freshet_api::Kustomize;
use freshet_manifest::Object;
use serde_json::{Value, json};

use super::source::{self, FluxSource};
use super::{ignore, ignored_drift, metadata_patch, shared_fields};
use crate::fields::namespace_of;
use crate::import::{ImportContext, escape_placeholders};
use crate::spec_reader::{Refusal, SpecReader};

const UNNEEDED: [(&str, &str); 2] = [
    ("interval", "Freshet detects drift with a watch, and the source has its own interval"),
    ("retryInterval", "Freshet retries with an automatic backoff"),
];

pub fn convert(
    object: &Object,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    let namespace = namespace_of(object.id());
    let mut spec = shared_fields(object.id(), reader, context)?;
    let path = reader.text("path")?.unwrap_or_default();
    let FluxSource { mut source, ignore, path } =
        source::of(namespace, "sourceRef", path, reader, context)?;
    let exclude = ignore::to_exclude(&ignore, &path);
    if ignore::reaches_into_excluded_folder(&exclude, &path) {
        reader.hold(
            "sourceRef",
            "the source's ignore brings files back from a folder that it leaves out, \
            which spec.exclude cannot do; rewrite spec.exclude",
        );
    }
    let folder = context.input.folder(object.id(), 0).cloned().unwrap_or_default();
    if folder.has_submodules && source["git"].is_object() && source["git"]["submodules"].is_null() {
        source["git"]["submodules"] = false.into();
    } else if source["git"]["submodules"] == true {
        source["git"]["submodules"].take();
    }
    let decryption = decryption(namespace, reader, context)?;
    reader.drop_unsupported(
        "decryption",
        "Freshet decrypts only with SOPS, and only with age keys from a Secret",
    );
    for field in ["patchesStrategicMerge", "patchesJson6902"] {
        reader.drop_unsupported(field, "move these patches to spec.patches");
    }
    for (field, why) in UNNEEDED {
        reader.drop_because(field, why);
    }
    // The Components that depend on this one get the health checks: see `estate::dependencies`.
    reader.discard("wait");
    reader.discard("healthChecks");
    let prunes = reader.flag("prune")?;
    let deletes = match reader.text("deletionPolicy")?.as_deref() {
        Some("Delete" | "WaitForTermination") => true,
        Some("MirrorPrune") => prunes,
        _ => false,
    };
    let (variables, target) = (variables(namespace, reader)?, reader.text("targetNamespace")?);
    let replaces = reader.flag("force")?;
    let is_substituted = variables.is_some() && !context.has_placeholders;
    let metadata = metadata_patch(reader, replaces)?
        .map(|text| if is_substituted { escape_placeholders(&text) } else { text });
    let mut patches = Vec::from_iter(metadata.map(|patch| json!({"target": {}, "patch": patch})));
    let ignored = ignored_drift("ignore", reader, &mut patches);
    let own = json!({
        "source": source,
        "exclude": exclude,
        "excludeFile": folder.has_sourceignore.then_some(".sourceignore"),
        "path": Some(path).filter(|path| !path.trim_matches(['.', '/']).is_empty()),
        "decryption": decryption,
        "kustomize": kustomize(target.clone(), reader)?,
        "targetNamespace": target,
        "patches": patches,
        "variables": variables,
        "drift": {"ignore": ignored},
        "prune": {"enabled": prunes},
        "deletionPolicy": deletes.then_some("Delete"),
        "timeout": reader.duration("timeout")?,
    });
    json_patch::merge(&mut spec, &own);
    Ok(spec)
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
        let field = super::reference_field(&at("kind"), reader)?;
        let reference = json!({"name": reader.required(&at("name"))?, "namespace": namespace});
        from.push(json!({field: reference, "optional": reader.flag(&at("optional"))?}));
    }
    // With no variable at all, Flux leaves placeholders alone.
    let values = values.filter(|values| !values.is_empty());
    let is_always = reader.discard("postBuild.substituteStrategy") == "Always";
    Ok((values.is_some() || !from.is_empty() || is_always).then(
        || json!({"values": values, "from": from, "allowUnset": true, "stripNewlines": true, "ignoreQuotes": true}),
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
        ..Kustomize::default()
    })
}
