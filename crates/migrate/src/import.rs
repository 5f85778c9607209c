//! Converts old objects to Components. No I/O.
//!
//! Each kind has a module that converts the spec. This module adds the metadata, and validates the
//! result.

mod argocd;
mod clusterctl;
mod crossplane;
mod flux;
mod helm;
mod metadata;
mod names;
mod operator;

use std::collections::BTreeMap;

use freshet_api::ComponentSpec;
use freshet_manifest::{Object, ObjectId};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::argocd::GeneratorSource;
pub use self::clusterctl::Clusterctl;
pub use self::flux::release_name;
pub use self::helm::ChartRepository;
pub use self::metadata::{is_label_of_tool, of as metadata_of};
pub use self::names::{Names, default_name};
use crate::conversion::Conversion;
use crate::input::ImportInput;
use crate::kind::{IMPORTED_AS, OldKind};
use crate::spec_reader::{Note, Refusal, SpecReader};
use crate::tool::Tool;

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
#[derive(Clone, Copy)]
pub struct ImportContext<'a> {
    pub input: &'a ImportInput,
    pub options: &'a Options,
    pub names: &'a Names,
    /// The repository of each Helm release.
    pub repositories: &'a BTreeMap<ObjectId, ChartRepository>,
    /// Whether the objects are as a repository has them, with the placeholders of their parent.
    pub has_placeholders: bool,
}

/// What a module makes of one old object.
#[derive(Default)]
struct Converted {
    /// The spec of each Component, with the number of the source that it is for.
    specs: Vec<(usize, Value)>,
    /// The Secrets that the Components need, by name. Each is a mapping from key to text.
    secrets: BTreeMap<String, Value>,
}

impl From<Value> for Converted {
    fn from(spec: Value) -> Self {
        Self { specs: vec![(0, spec)], ..Self::default() }
    }
}

/// Converts every provider, Crossplane Object and Kustomization, core providers first. Also returns
/// the objects of the input whose kind the import does not use.
///
/// [`Migration`](crate::Migration) converts more kinds, and checks the result against a cluster.
pub fn import(input: &ImportInput, options: &Options) -> (Vec<Imported>, Vec<ObjectId>) {
    let names = &Names::assign(input, &options.namespace);
    let repositories = &BTreeMap::new();
    let context = ImportContext { input, options, names, repositories, has_placeholders: false };
    let imported = old_objects(input).filter_map(|(object, kind)| {
        let tool = kind.tool()?;
        let Conversion { from, mut components, refusal, notes, holds, .. } =
            convert(object, kind, &context);
        let component = refusal.map_or_else(|| Ok(components.remove(0)), Err);
        Some(Imported { from, tool, component, notes: [notes, holds].concat() })
    });
    let ids = input.objects.iter().map(Object::id);
    let others =
        ids.filter(|id| Tool::of(&id.group, &id.kind).is_none() && !is_referenced_kind(id));
    (imported.collect(), others.cloned().collect())
}

/// The old objects of `input`, core providers first.
pub fn old_objects(input: &ImportInput) -> impl Iterator<Item = (&Object, OldKind)> {
    let old = input.objects.iter().filter_map(|it| Some((it, OldKind::of(it.id())?)));
    let (core, others): (Vec<_>, Vec<_>) = old.partition(|(it, _)| it.id().kind == "CoreProvider");
    core.into_iter().chain(others)
}

/// Whether conversions read objects of this kind without converting them.
pub fn is_referenced_kind(id: &ObjectId) -> bool {
    matches!(
        &*id.kind,
        "Secret"
            | "ConfigMap"
            | "Namespace"
            | "Deployment"
            | "ProviderConfig"
            | "GitRepository"
            | "OCIRepository"
            | "Bucket"
            | "HelmRepository"
            | "HelmChart"
            | "ArtifactGenerator"
            | "AppProject"
            | "Component"
    )
}

pub fn convert(object: &Object, kind: OldKind, context: &ImportContext<'_>) -> Conversion {
    let reader = &mut SpecReader::of(object, "");
    let converted = match kind {
        OldKind::Provider(kind) => operator::convert(object, kind, reader, context).map(Into::into),
        OldKind::CrossplaneObject => crossplane::convert(object, reader, context).map(Into::into),
        OldKind::Kustomization => flux::kustomization(object, reader, context).map(Into::into),
        OldKind::HelmRelease => flux::helm_release(object, reader, context).map(Into::into),
        OldKind::Application => argocd::convert(object, reader, context),
        OldKind::Release => helm::convert(object, reader, context),
    };
    converted
        .and_then(|converted| assemble(object, kind, converted, reader, context))
        .unwrap_or_else(|why| Conversion::refused(object.id(), why))
}

fn assemble(
    object: &Object,
    kind: OldKind,
    Converted { specs, secrets }: Converted,
    reader: &mut SpecReader,
    context: &ImportContext<'_>,
) -> Result<Conversion, Refusal> {
    let mut conversion = Conversion::of(object.id());
    let (metadata, notes) = metadata::of(object, context);
    let names: Vec<_> = (0..specs.len()).map(|at| context.names.of_part(object.id(), at)).collect();
    for ((source, spec), name) in specs.into_iter().zip(&names) {
        let mut metadata = metadata.clone();
        metadata["name"] = name.as_str().into();
        if names.len() > 1 {
            metadata["annotations"][IMPORTED_AS] = names.join(",").into();
        }
        conversion.sources.push(source);
        conversion.components.push(json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "Component",
            "metadata": metadata,
            "spec": checked(spec, kind)?,
        }));
    }
    let namespace = &context.options.namespace;
    conversion.secrets.extend(secrets.iter().map(|(name, keys)| new_secret(namespace, name, keys)));
    for hold in std::mem::take(&mut reader.holds) {
        conversion.hold(hold);
    }
    conversion.notes = [notes, reader.finish()].concat();
    Ok(conversion)
}

fn new_secret(namespace: &str, name: &str, keys: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys})
}

fn checked(mut spec: Value, kind: OldKind) -> Result<Value, Refusal> {
    (spec["adopt"], spec["adoptFrom"]) = (true.into(), json!(kind.delivery_tool()));
    remove_empty_fields(&mut spec);
    let refusal = |text| Note { field: "spec".into(), text };
    let mut typed = ComponentSpec::deserialize(&spec)
        .map_err(|_| refusal("a field has the wrong type".into()))?;
    typed.target_namespace.take_if(|name| name.contains("${"));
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
        let is_empty_policy = ["drift", "revision"].contains(&&**key) && *value == json!({});
        !(value.is_null()
            || *value == json!([])
            || *value == false && !is_true_by_default
            || is_empty_policy)
    });
}

/// Escapes `$` in a patch, because Freshet substitutes variables in patches.
pub fn escape_placeholders(text: &str) -> String {
    if text.contains("${") || text.contains("$$") { text.replace('$', "$$") } else { text.into() }
}

fn is_exact_version(text: &str) -> bool {
    semver::Version::parse(text.trim_start_matches('v')).is_ok()
}

/// The field of a `helm` source for a version or a range, and its value.
fn chart_version(text: &str) -> (&'static str, &str) {
    match text {
        "" => ("semver", "*"),
        _ if is_exact_version(text) || text.contains("${") => ("version", text),
        _ => ("semver", text),
    }
}

/// Refuses a URL that has a password, or a user name that may be a token.
fn refuse_login_in(url: &str, field: &str, reader: &SpecReader) -> Result<(), Refusal> {
    let has_login = url::Url::parse(url).is_ok_and(|url| {
        // Azure DevOps puts the organization there.
        let may_have_user = url.scheme() == "ssh" || url.host_str() == Some("dev.azure.com");
        url.password().is_some() || !url.username().is_empty() && !may_have_user
    });
    if has_login {
        return Err(reader.note_for(field, "the URL has a login; put the credentials in a Secret"));
    }
    Ok(())
}

/// Removes the key at a path of `helm --set`, so that an entry of `valuesFrom` can set it.
fn remove_value(values: &mut Map<String, Value>, path: &str) {
    fn remove(values: &mut Value, only_path: &Value) {
        match (values, only_path) {
            (Value::Object(fields), Value::Object(step)) => {
                fields.retain(|key, _| !step.get(key).is_some_and(Value::is_string));
                fields.iter_mut().for_each(|(key, it)| remove(it, &only_path[key]));
            }
            (Value::Array(items), _) => {
                items.iter_mut().enumerate().for_each(|(at, it)| remove(it, &only_path[at]));
            }
            _ => {}
        }
    }
    let (mut only_path, mut all) = (Map::new(), Value::Object(std::mem::take(values)));
    if freshet_render::set_value(&mut only_path, path, "", true).is_ok() {
        remove(&mut all, &only_path.into());
    }
    if let Value::Object(all) = all {
        *values = all;
    }
}
