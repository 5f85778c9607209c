//! Converts old objects to Components. No I/O.
//!
//! Each tool has a module that converts the spec. This module adds the metadata, and validates the
//! result.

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
use crate::spec_reader::{Refusal, SpecReader};
use crate::tool::{IMPORTED_FROM, imported_from};
use crate::{ImportInput, Note, Tool};

/// Labels that are not copied: a tool would treat a Component with such a label as its own, and
/// prune it.
const TOOL_LABELS: [&str; 8] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "crossplane.io/",
    "freshet.dev/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
];
/// Annotations that a tool writes for itself. They are dropped without a note.
const BOOKKEEPING: [&str; 5] = [
    "crossplane.io/external-",
    "crossplane.io/paused",
    "kubectl.kubernetes.io/last-applied-configuration",
    "operator.cluster.x-k8s.io/applied-spec-hash",
    "reconcile.fluxcd.io/",
];

/// The settings of an import.
#[derive(Default)]
pub struct Options {
    /// Freshet's namespace, where the Components are put.
    pub namespace: String,
    /// The user's clusterctl configuration. The default is an empty one.
    pub clusterctl: Clusterctl,
}

/// The result of converting one old object.
pub struct Imported {
    /// The old object.
    pub from: ObjectId,
    /// The tool that the old object belongs to.
    pub tool: Tool,
    /// The Component's manifest, or why the old object cannot be converted.
    pub component: Result<Value, Note>,
    /// How the Component differs from the old object. Empty if there is no Component.
    pub notes: Vec<Note>,
}

/// What a conversion can use besides its own object.
struct ImportContext<'a> {
    input: &'a ImportInput,
    options: &'a Options,
    names: &'a Names,
}

/// Converts every old object, core providers first. Also returns the objects of the input whose
/// kind the import does not use.
pub fn import(input: &ImportInput, options: &Options) -> (Vec<Imported>, Vec<ObjectId>) {
    let tool_of = |object: &Object| Tool::of(&object.id().group, &object.id().kind);
    let mut old: Vec<_> = input.objects.iter().filter_map(|it| Some((it, tool_of(it)?))).collect();
    old.sort_by_key(|(object, _)| object.id().kind != "CoreProvider");
    let context =
        ImportContext { input, options, names: &Names::assign(&old, input, &options.namespace) };
    let imported = old.iter().map(|&(object, tool)| convert(object, tool, &context));
    let others =
        input.objects.iter().filter(|it| tool_of(it).is_none() && !is_referenced_kind(it.id()));
    (imported.collect(), others.map(|object| object.id().clone()).collect())
}

/// Whether conversions read objects of this kind without converting them.
fn is_referenced_kind(id: &ObjectId) -> bool {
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

fn convert(object: &Object, tool: Tool, context: &ImportContext<'_>) -> Imported {
    let mut reader = SpecReader::of(object, "");
    let spec = match tool {
        Tool::Operator(kind) => operator::convert(object, kind, &mut reader, context),
        Tool::Crossplane => crossplane::convert(object, &mut reader, context),
        Tool::Flux => flux::convert(object, &mut reader, context),
    };
    let (metadata, mut notes) = metadata_of(object, context);
    notes.extend(reader.finish());
    let component = spec.and_then(|spec| checked(spec, tool)).map(|spec| {
        json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": metadata, "spec": spec})
    });
    notes.retain(|_| component.is_ok());
    Imported { from: object.id().clone(), tool, component, notes }
}

fn metadata_of(object: &Object, context: &ImportContext<'_>) -> (Value, Vec<Note>) {
    let (mut labels, mut notes, old) = (Map::new(), Vec::new(), &object.body()["metadata"]);
    let is_among = |key: &str, prefixes: &[&str]| prefixes.iter().any(|it| key.starts_with(it));
    let mut note = |field: String, why| {
        notes.push(Note {
            field: format!("metadata.{field}"),
            text: format!("not carried over: {why}"),
        });
    };
    for (key, value) in old["labels"].as_object().into_iter().flatten() {
        if is_among(key, &TOOL_LABELS) {
            note(
                format!("labels.{key}"),
                "the label belongs to the tool that delivers the old object",
            );
        } else {
            labels.insert(key.clone(), value.clone());
        }
    }
    let annotations = old["annotations"].as_object().into_iter().flatten();
    for (key, _) in annotations.filter(|(key, _)| !is_among(key, &BOOKKEEPING)) {
        note(format!("annotations.{key}"), "the annotation applies only to the old object");
    }
    if old["ownerReferences"][0].is_object() {
        note(
            "ownerReferences".into(),
            "the owner would create the old object again, so remove the old object from its owner",
        );
    }
    let mut metadata = json!({
        "name": context.names.of(object.id()),
        "namespace": context.options.namespace,
        "annotations": {IMPORTED_FROM: imported_from(object.id())},
    });
    if !labels.is_empty() {
        metadata["labels"] = labels.into();
    }
    (metadata, notes)
}

fn checked(mut spec: Value, tool: Tool) -> Result<Value, Refusal> {
    (spec["adopt"], spec["adoptFrom"]) = (true.into(), json!(tool.delivery_tool()));
    remove_empty_fields(&mut spec);
    let refusal = |text| Note { field: "spec".into(), text };
    let typed = ComponentSpec::deserialize(&spec)
        .map_err(|_| refusal("a field has the wrong type".into()))?;
    typed.validate().map_err(|why| refusal(format!("the Component would be invalid: {why}")))?;
    Ok(spec)
}

/// Conversions write every field. This removes the fields that are null, empty lists or false.
fn remove_empty_fields(spec: &mut Value) {
    let Value::Object(fields) = spec else { return };
    for (key, value) in &mut *fields {
        match value {
            // These hold the user's own values, where empty and false are meaningful.
            _ if ["deployment", "manager", "additionalDeployments", "values"].contains(&&**key) => {
            }
            Value::Array(items) => items.iter_mut().for_each(remove_empty_fields),
            value => remove_empty_fields(value),
        }
    }
    fields.retain(|key, value| {
        let is_true_by_default = ["enabled", "submodules"].contains(&&**key);
        !(value.is_null() || *value == json!([]) || *value == false && !is_true_by_default)
    });
}

/// Escapes `$` in a patch, because Freshet substitutes variables in patches.
fn escape_placeholders(text: &str) -> String {
    if text.contains("${") || text.contains("$$") { text.replace('$', "$$") } else { text.into() }
}
