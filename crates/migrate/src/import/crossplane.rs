//! The Objects of Crossplane's provider-kubernetes, v1alpha1 and v1alpha2.

use freshet_manifest::{Location, Object, to_yaml};
use serde_json::{Value, json};

use super::Setting;
use crate::Note;
use crate::draft::{Draft, Refusal};
use crate::tool::CROSSPLANE;

const MANIFEST: &str = "forProvider.manifest";

pub(super) fn convert(
    object: &Object,
    draft: &mut Draft,
    setting: &Setting<'_>,
) -> Result<Value, Refusal> {
    refuse_other_cluster(draft, setting)?;
    let mut manifest = draft.discard(MANIFEST);
    if manifest.is_object()
        && manifest["metadata"].as_object().is_none_or(|it| !it.contains_key("name"))
    {
        manifest["metadata"] = manifest["metadata"].as_object().cloned().unwrap_or_default().into();
        manifest["metadata"]["name"] = object.id().name.as_str().into();
    }
    let wanted = Object::new(manifest, Location::default())
        .map_err(|error| draft.about(MANIFEST, error.to_string()))?;
    if wanted.id().is("", "Secret") {
        draft.note(
            MANIFEST,
            "it is a Secret, which stands in the Component as openly as it did in the Object",
        );
    }
    let (field, actions) = actions(draft)?;
    let may = |action: &str| actions.iter().any(|own| own == action || own == "*");
    let deletes = draft.text("deletionPolicy")?.as_deref() != Some("Orphan") && may("Delete");
    let (depends_on, mut ignored) = references(draft, setting)?;
    let only_observes = only_observes(&actions);
    if only_observes {
        draft.note(field, "Freshet cannot observe an object without owning it, so the Component is suspended, and writes and deletes nothing");
    } else if !may("Create") {
        draft.note(field, "the object is also created if it is missing");
    } else if !may("Update") {
        let keys = wanted.body().as_object().into_iter().flat_map(|fields| fields.keys());
        ignored.extend(
            keys.filter(|key| !["apiVersion", "kind", "metadata"].contains(&key.as_str()))
                .map(|key| pointer(&[if key == "stringData" { "data" } else { key }])),
        );
        draft.note(field, "its content is left as it is found, but its labels and annotations are kept as in the manifest");
    }
    let is_paused = object.body()["metadata"]["annotations"]["crossplane.io/paused"] == "true";
    if is_paused {
        let text = "it is paused, so the Component is suspended".into();
        draft.notes.push(Note { field: "metadata.annotations.crossplane.io/paused".into(), text });
    }
    // Defaults, which ask for no more than Freshet does.
    for (path, default) in [
        ("readiness.policy", "SuccessfulCreate"),
        ("forProvider.deletionPropagationPolicy", "Background"),
    ] {
        if draft.peek(path) == default {
            draft.discard(path);
        }
    }
    draft.drop_because("readiness", "health is judged by the rules of kstatus");
    draft.drop_because("watch", "every object is watched");
    draft.drop_because("connectionDetails", "Freshet writes no connection Secret");
    draft.drop_because("writeConnectionSecretToRef", "the Secret stays, and is no longer updated");
    let ignore = (!ignored.is_empty()).then(|| json!([{"paths": ignored}]));
    Ok(json!({
        "source": {"inline": to_yaml(wanted.body())},
        // provider-kubernetes leaves alone what others add.
        "drift": {"mode": only_observes.then_some("Report"), "addedFields": "Keep", "ignore": ignore},
        "prune": (!deletes).then(|| json!({"enabled": false})),
        "deletionPolicy": if deletes { "Delete" } else { "Orphan" },
        "dependsOn": depends_on,
        "suspend": only_observes || is_paused,
    }))
}

fn refuse_other_cluster(draft: &mut Draft, setting: &Setting<'_>) -> Result<(), Refusal> {
    let path = "providerConfigRef.name";
    let name = draft.text(path)?.unwrap_or_else(|| "default".into());
    match setting.stock.find(CROSSPLANE, "ProviderConfig", None, &name) {
        Some(config) if config.body()["spec"]["credentials"]["source"] == "InjectedIdentity" => {}
        Some(_) => {
            return Err(draft.about(path, format!("the ProviderConfig {name} has a kubeconfig, and takeover reaches no other cluster; write its Component by hand, with kubeConfig")));
        }
        None if setting.stock.is_live => return Err(draft.about(path, format!("the ProviderConfig {name} does not exist, so nothing says which cluster is meant"))),
        None => draft.note(path, format!("the ProviderConfig {name} is not in the input; make sure that it means this cluster")),
    }
    Ok(())
}

/// The field that says what Crossplane may do, and that in the words of v1alpha2.
fn actions(draft: &mut Draft) -> Result<(&'static str, Vec<String>), Refusal> {
    let (old, new) = ("managementPolicy", "managementPolicies");
    let known = ["*", "Observe", "Create", "Update", "Delete", "LateInitialize"];
    let words: &[&str] = match draft.text(old)?.as_deref() {
        None | Some("Default") => {
            let listed: Vec<String> = draft.take(new)?.unwrap_or_else(|| vec!["*".into()]);
            let is_known = listed.iter().all(|action| known.contains(&&**action));
            return is_known
                .then_some((new, listed))
                .ok_or_else(|| draft.about(new, "it has an unknown action"));
        }
        Some("ObserveCreateUpdate") => &["Observe", "Create", "Update"],
        Some("ObserveDelete") => &["Observe", "Delete"],
        Some("Observe") => &["Observe"],
        Some(_) => return Err(draft.about(old, "it is no known policy")),
    };
    Ok((old, words.iter().map(|&word| word.into()).collect()))
}

/// The dependencies, and the fields that were filled from them.
fn references(
    draft: &mut Draft,
    setting: &Setting<'_>,
) -> Result<(Vec<Value>, Vec<String>), Refusal> {
    let (mut dependencies, mut filled) = (Vec::new(), Vec::new());
    for index in 0..draft.count("references") {
        let at = |path: &str| format!("references.{index}.{path}");
        for form in ["dependsOn", "patchesFrom"] {
            let field = |name: &str| at(&format!("{form}.{name}"));
            let Some(name) = draft.text(&field("name"))? else { continue };
            let api_version = draft
                .text(&field("apiVersion"))?
                .unwrap_or_else(|| format!("{CROSSPLANE}/v1alpha1"));
            let kind = draft.text(&field("kind"))?.unwrap_or_else(|| "Object".into());
            let namespace = draft.text(&field("namespace"))?;
            let other = setting
                .stock
                .find(CROSSPLANE, &kind, None, &name)
                .filter(|_| api_version.starts_with(CROSSPLANE) && kind == "Object");
            let dependency = if let Some(other) = other {
                dependency_on(other, setting)
            } else {
                json!({"apiVersion": api_version, "kind": kind, "name": name, "namespace": namespace})
            };
            dependencies.extend(Some(dependency).filter(|it| !dependencies.contains(it)));
        }
        let from = draft.text(&at("patchesFrom.fieldPath"))?;
        if let Some(to) = draft.text(&at("toFieldPath"))?.or(from) {
            if matches!(
                steps(&to)[..],
                ["apiVersion" | "kind" | "metadata"] | ["metadata", "name" | "namespace"]
            ) {
                return Err(draft.about(&at("patchesFrom"), format!("it fills in {to}, so the manifest does not say which object it is; write that into the manifest")));
            }
            filled.push(pointer(&steps(&to)));
            draft.note(&at("patchesFrom"), format!("not carried over: {to} keeps the value that it has in the cluster, and no longer follows the other object"));
        }
    }
    Ok((dependencies, filled))
}

/// The Component of one that only observes is never ready, so that is the observed object.
fn dependency_on(other: &Object, setting: &Setting<'_>) -> Value {
    if actions(&mut Draft::of(other, "")).is_ok_and(|(_, actions)| only_observes(&actions)) {
        let observed = &other.body()["spec"]["forProvider"]["manifest"];
        let name = observed["metadata"]["name"].as_str().unwrap_or(&other.id().name);
        json!({"apiVersion": observed["apiVersion"], "kind": observed["kind"], "name": name, "namespace": observed["metadata"]["namespace"]})
    } else {
        json!({"name": setting.names.of(other.id())})
    }
}

fn only_observes(actions: &[String]) -> bool {
    !actions.iter().any(|action| ["*", "Create", "Update"].contains(&action.as_str()))
}

/// Of a path such as `spec.items[0].labels[a.b/c]`.
fn steps(path: &str) -> Vec<&str> {
    let pieces = path.split(['[', ']']).enumerate();
    let steps = pieces.flat_map(|(at, piece)| piece.split(move |c| c == '.' && at % 2 == 0));
    steps.map(|step| step.trim_matches(['"', '\''])).filter(|step| !step.is_empty()).collect()
}

fn pointer(steps: &[&str]) -> String {
    steps.iter().flat_map(|step| ["/".into(), step.replace('~', "~0").replace('/', "~1")]).collect()
}
