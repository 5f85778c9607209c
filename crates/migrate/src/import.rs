//! From old objects to Components. No I/O.

mod clusterctl;
mod crossplane;
mod flux;
mod names;
mod operator;

use freshet_api::ComponentSpec;
use freshet_manifest::{Object, ObjectId};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::clusterctl::Clusterctl;
use self::names::Names;
use crate::draft::{Draft, Refusal};
use crate::tool::{IMPORTED_FROM, origin_of};
use crate::{Note, Stock, Tool};

/// Labels by which a tool would take the Component for its own, and prune it.
const TOOLS_LABELS: [&str; 8] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "crossplane.io/",
    "freshet.dev/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
];
/// Annotations that are a tool's own bookkeeping, and nobody's configuration.
const BOOKKEEPING: [&str; 5] = [
    "crossplane.io/external-",
    "crossplane.io/paused",
    "kubectl.kubernetes.io/last-applied-configuration",
    "operator.cluster.x-k8s.io/applied-spec-hash",
    "reconcile.fluxcd.io/",
];

#[derive(Default)]
pub struct Options {
    /// Freshet's own.
    pub namespace: String,
    pub clusterctl: Clusterctl,
}

pub struct Imported {
    pub from: ObjectId,
    pub tool: Tool,
    /// The Component, or why there can be none.
    pub component: Result<Value, Note>,
    pub notes: Vec<Note>,
}

/// What a conversion has beside its object.
struct Setting<'a> {
    stock: &'a Stock,
    options: &'a Options,
    names: &'a Names,
}

/// One for each old object, a core provider first; and the objects that are of no use to any.
pub fn import(stock: &Stock, options: &Options) -> (Vec<Imported>, Vec<ObjectId>) {
    let tool_of = |object: &Object| Tool::of(&object.id().group, &object.id().kind);
    let mut old: Vec<_> = stock.objects.iter().filter_map(|it| Some((it, tool_of(it)?))).collect();
    old.sort_by_key(|(object, _)| object.id().kind != "CoreProvider");
    let setting =
        Setting { stock, options, names: &Names::assign(&old, stock, &options.namespace) };
    let imported = old.iter().map(|&(object, tool)| convert(object, tool, &setting));
    let others = stock.objects.iter().filter(|it| tool_of(it).is_none() && !is_consulted(it.id()));
    (imported.collect(), others.map(|object| object.id().clone()).collect())
}

/// Kinds that a conversion looks into. They stay where they are.
fn is_consulted(id: &ObjectId) -> bool {
    matches!(
        &*id.kind,
        "Secret"
            | "ConfigMap"
            | "Namespace"
            | "Deployment"
            | "ProviderConfig"
            | "GitRepository"
            | "OCIRepository"
            | "Component"
    )
}

fn convert(object: &Object, tool: Tool, setting: &Setting<'_>) -> Imported {
    let mut draft = Draft::of(object, "");
    let spec = match tool {
        Tool::Operator(kind) => operator::convert(object, kind, &mut draft, setting),
        Tool::Crossplane => crossplane::convert(object, &mut draft, setting),
        Tool::Flux => flux::convert(object, &mut draft, setting),
    };
    let (metadata, mut notes) = metadata_of(object, setting);
    notes.extend(draft.finish());
    let component = spec.and_then(|spec| checked(spec, tool)).map(|spec| {
        json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec})
    });
    notes.retain(|_| component.is_ok());
    Imported { from: object.id().clone(), tool, component, notes }
}

fn metadata_of(object: &Object, setting: &Setting<'_>) -> (Value, Vec<Note>) {
    let (mut labels, mut notes, old) = (Map::new(), Vec::new(), &object.body()["metadata"]);
    let is_among = |key: &str, prefixes: &[&str]| prefixes.iter().any(|it| key.starts_with(it));
    let mut note = |field: String, why| {
        notes.push(Note {
            field: format!("metadata.{field}"),
            text: format!("not carried over: {why}"),
        });
    };
    for (key, value) in old["labels"].as_object().into_iter().flatten() {
        if is_among(key, &TOOLS_LABELS) {
            note(format!("labels.{key}"), "it is the mark of what delivers the old object");
        } else {
            labels.insert(key.clone(), value.clone());
        }
    }
    let annotations = old["annotations"].as_object().into_iter().flatten();
    for (key, _) in annotations.filter(|(key, _)| !is_among(key, &BOOKKEEPING)) {
        note(format!("annotations.{key}"), "it is meant for the old object");
    }
    if old["ownerReferences"][0].is_object() {
        note(
            "ownerReferences".into(),
            "its owner would make the old object again, so take it out of there",
        );
    }
    let mut metadata = json!({
        "name": setting.names.of(object.id()),
        "namespace": setting.options.namespace,
        "annotations": {IMPORTED_FROM: origin_of(object.id())},
    });
    if !labels.is_empty() {
        metadata["labels"] = labels.into();
    }
    (metadata, notes)
}

fn checked(mut spec: Value, tool: Tool) -> Result<Value, Refusal> {
    (spec["adopt"], spec["adoptFrom"]) = (true.into(), json!(tool.in_spec()));
    tidy(&mut spec);
    let refusal = |text| Note { field: "spec".into(), text };
    let typed = ComponentSpec::deserialize(&spec)
        .map_err(|_| refusal("a field is not of the type that it must have".into()))?;
    typed.check().map_err(|why| refusal(format!("the Component would be invalid: {why}")))?;
    Ok(spec)
}

/// Conversions write every field, and this leaves out those that say nothing.
fn tidy(spec: &mut Value) {
    let Value::Object(fields) = spec else { return };
    for (key, value) in &mut *fields {
        match value {
            // The user's own, in which what is empty or false counts.
            _ if ["deployment", "manager", "additionalDeployments", "values"].contains(&&**key) => {
            }
            Value::Array(items) => items.iter_mut().for_each(tidy),
            value => tidy(value),
        }
    }
    fields.retain(|key, value| {
        !(value.is_null() || *value == json!([]) || *value == false && key != "enabled")
    });
}

/// Patches are read with variables on, where a `$` can be the start of one.
fn literal(text: &str) -> String {
    if text.contains("${") || text.contains("$$") { text.replace('$', "$$") } else { text.into() }
}
