//! Converts the `Object`s of Crossplane's provider-kubernetes, v1alpha1 and v1alpha2.

use freshet_manifest::{Location, Object, to_yaml};
use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::ImportContext;
use crate::Note;
use crate::spec_reader::{Refusal, SpecReader};
use crate::tool::CROSSPLANE;

const MANIFEST: &str = "forProvider.manifest";

pub(super) fn convert(
    object: &Object,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Value, Refusal> {
    refuse_other_cluster(reader, context)?;
    let mut manifest = reader.discard(MANIFEST);
    if manifest.is_object()
        && manifest["metadata"].as_object().is_none_or(|it| !it.contains_key("name"))
    {
        manifest["metadata"] = manifest["metadata"].as_object().cloned().unwrap_or_default().into();
        manifest["metadata"]["name"] = object.id().name.as_str().into();
    }
    let wanted = Object::new(manifest, Location::default())
        .map_err(|error| reader.note_for(MANIFEST, error.to_string()))?;
    if wanted.id().is("", "Secret") {
        reader.note(
            MANIFEST,
            "the manifest is a Secret; its data is readable in the Component, \
             as it was in the Object",
        );
    }
    let (field, actions) = actions(reader)?;
    let may = |action: &str| actions.iter().any(|own| own == action || own == "*");
    let deletes = reader.text("deletionPolicy")?.as_deref() != Some("Orphan") && may("Delete");
    let (depends_on, mut ignored) = references(reader, context)?;
    let only_observes = only_observes(&actions);
    if only_observes {
        reader.note(field, "Freshet cannot observe an object without owning it, so the Component is suspended, and writes and deletes nothing");
    } else if !may("Create") {
        reader.note(field, "unlike this policy, Freshet also creates the object if it is missing");
    } else if !may("Update") {
        let keys = wanted.body().as_object().into_iter().flat_map(|fields| fields.keys());
        ignored.extend(
            keys.filter(|key| !["apiVersion", "kind", "metadata"].contains(&key.as_str()))
                .map(|key| pointer(&[if key == "stringData" { "data" } else { key }])),
        );
        reader.note(
            field,
            "Freshet does not update the object's content, \
            but keeps its labels and annotations as in the manifest",
        );
    }
    let is_paused = object.body()["metadata"]["annotations"]["crossplane.io/paused"] == "true";
    if is_paused {
        let text = "the Object is paused, so the Component is suspended".into();
        reader.notes.push(Note { field: "metadata.annotations.crossplane.io/paused".into(), text });
    }
    // These defaults match what Freshet does, so they need no note.
    for (path, default) in [
        ("readiness.policy", "SuccessfulCreate"),
        ("forProvider.deletionPropagationPolicy", "Background"),
    ] {
        if reader.peek(path) == default {
            reader.discard(path);
        }
    }
    reader.drop_because("readiness", "Freshet has its own health rules; spec.health changes them");
    reader.drop_because("watch", "Freshet watches every object");
    reader.drop_because("connectionDetails", "Freshet writes no connection Secret");
    reader.drop_because("writeConnectionSecretToRef", "the Secret stays, and is no longer updated");
    let ignore = (!ignored.is_empty()).then(|| json!([{"paths": ignored}]));
    Ok(json!({
        "source": {"inline": to_yaml(wanted.body())},
        // provider-kubernetes keeps fields that others add.
        "drift": {"mode": only_observes.then_some("Report"), "addedFields": "Keep", "ignore": ignore},
        "prune": (!deletes).then(|| json!({"enabled": false})),
        "deletionPolicy": if deletes { "Delete" } else { "Orphan" },
        "dependsOn": depends_on,
        "suspend": only_observes || is_paused,
    }))
}

fn refuse_other_cluster(
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<(), Refusal> {
    let path = "providerConfigRef.name";
    let name = reader.text(path)?.unwrap_or_else(|| "default".into());
    match context.input.find(CROSSPLANE, "ProviderConfig", None, &name) {
        Some(config) if config.body()["spec"]["credentials"]["source"] == "InjectedIdentity" => {}
        Some(_) => {
            return Err(reader.note_for(
                path,
                format!(
                    "the ProviderConfig {name} uses a \
                kubeconfig, and freshet takeover cannot work on another cluster; \
                write this Component by hand, with spec.kubeConfig"
                ),
            ));
        }
        None if context.input.is_live => {
            return Err(reader.note_for(
                path,
                format!(
                    "the ProviderConfig {name} does not exist, so the target cluster is unknown"
                ),
            ));
        }
        None => reader.note(
            path,
            format!(
                "the ProviderConfig {name} is not in the input; \
            make sure that it refers to this cluster"
            ),
        ),
    }
    Ok(())
}

/// The actions that Crossplane may take, by their v1alpha2 names, and the field that lists them.
fn actions(reader: &mut SpecReader) -> Result<(&'static str, Vec<String>), Refusal> {
    let (old, new) = ("managementPolicy", "managementPolicies");
    let known = ["*", "Observe", "Create", "Update", "Delete", "LateInitialize"];
    let words: &[&str] = match reader.text(old)?.as_deref() {
        None | Some("Default") => {
            let listed: Vec<String> = reader.take(new)?.unwrap_or_else(|| vec!["*".into()]);
            let is_known = listed.iter().all(|action| known.contains(&&**action));
            return is_known
                .then_some((new, listed))
                .ok_or_else(|| reader.note_for(new, "the list has an unknown action"));
        }
        Some("ObserveCreateUpdate") => &["Observe", "Create", "Update"],
        Some("ObserveDelete") => &["Observe", "Delete"],
        Some("Observe") => &["Observe"],
        Some(_) => return Err(reader.note_for(old, "unknown policy")),
    };
    Ok((old, words.iter().map(|&word| word.into()).collect()))
}

/// Converts `references` to `dependsOn` entries. Also returns JSON pointers to the fields that
/// Crossplane patched from other objects.
fn references(
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<(Vec<Value>, Vec<String>), Refusal> {
    let (mut dependencies, mut filled) = (Vec::new(), Vec::new());
    for index in 0..reader.count("references") {
        let at = |path: &str| format!("references.{index}.{path}");
        for form in ["dependsOn", "patchesFrom"] {
            let field = |name: &str| at(&format!("{form}.{name}"));
            let Some(name) = reader.text(&field("name"))? else { continue };
            let api_version = reader
                .text(&field("apiVersion"))?
                .unwrap_or_else(|| format!("{CROSSPLANE}/v1alpha1"));
            let kind = reader.text(&field("kind"))?.unwrap_or_else(|| "Object".into());
            let namespace = reader.text(&field("namespace"))?;
            let other = context
                .input
                .find(CROSSPLANE, &kind, None, &name)
                .filter(|_| api_version.starts_with(CROSSPLANE) && kind == "Object");
            let dependency = if let Some(other) = other {
                dependency_on(other, context)
            } else {
                json!({"apiVersion": api_version, "kind": kind, "name": name, "namespace": namespace})
            };
            dependencies.extend(Some(dependency).filter(|it| !dependencies.contains(it)));
        }
        let from = reader.text(&at("patchesFrom.fieldPath"))?;
        if let Some(to) = reader.text(&at("toFieldPath"))?.or(from) {
            if matches!(
                steps(&to)[..],
                ["apiVersion" | "kind" | "metadata"] | ["metadata", "name" | "namespace"]
            ) {
                return Err(reader.note_for(
                    &at("patchesFrom"),
                    format!(
                        "the patch sets {to}, \
                    so the manifest alone does not identify the object; \
                    write that value into the manifest"
                    ),
                ));
            }
            filled.push(pointer(&steps(&to)));
            reader.note(&at("patchesFrom"), format!("not carried over: {to} keeps the value that it has in the cluster, and no longer follows the other object"));
        }
    }
    Ok((dependencies, filled))
}

/// The `dependsOn` entry for another `Object`. If that `Object` only observes, its Component is
/// suspended and never ready, so the entry names the observed object.
fn dependency_on(other: &Object, context: &ImportContext<'_>) -> Value {
    if actions(&mut SpecReader::of(other, "")).is_ok_and(|(_, actions)| only_observes(&actions)) {
        let observed = &other.body()["spec"]["forProvider"]["manifest"];
        let name = observed["metadata"]["name"].as_str().unwrap_or(&other.id().name);
        json!({"apiVersion": observed["apiVersion"], "kind": observed["kind"], "name": name, "namespace": observed["metadata"]["namespace"]})
    } else {
        json!({"name": context.names.of(other.id())})
    }
}

fn only_observes(actions: &[String]) -> bool {
    !actions.iter().any(|action| ["*", "Create", "Update"].contains(&action.as_str()))
}

/// Splits a Crossplane field path, such as `spec.items[0].labels[a.b/c]`.
fn steps(path: &str) -> Vec<&str> {
    let pieces = path.split(['[', ']']).enumerate();
    let steps = pieces.flat_map(|(at, piece)| piece.split(move |c| c == '.' && at % 2 == 0));
    steps.map(|step| step.trim_matches(['"', '\''])).filter(|step| !step.is_empty()).collect()
}

fn pointer(steps: &[&str]) -> String {
    PointerBuf::from_tokens(steps.iter().copied()).to_string()
}
