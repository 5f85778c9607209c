//! Makes the Components as the files are to have them, with the placeholders of their parents.

use std::collections::BTreeMap;
use std::sync::Arc;

use freshet_manifest::{Object, ObjectId};
use serde_json::Value;

use crate::conversion::{Conversion, append};
use crate::fields::{annotation, child, clean_path, items, label, object, text};
use crate::import::{ImportContext, Names, convert, default_name, is_referenced_kind};
use crate::input::ImportInput;
use crate::kind::{OldKind, SUSPENDED_BECAUSE, needs_old_tool};
use crate::repository::{Delivery, Estate, Follower, LocalCheckout, Origin};

const NO_SUBSTITUTION: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// Annotations that say how a parent delivers an old object. They count for its Component too.
const FOR_THE_PARENT: [&str; 4] = [
    "argocd.argoproj.io/sync-options",
    "argocd.argoproj.io/sync-wave",
    "kustomize.toolkit.fluxcd.io/prune",
    NO_SUBSTITUTION,
];
/// The letters of the hash that kustomize adds to the name of what it generates.
const HASH_LETTERS: &str = "2456789bcdfghkmt";

/// Where a Component is written.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// In place of the document with this number.
    Document(usize),
    /// Into a new template of the chart in this folder.
    Chart(String),
    /// Into this new file.
    File(String),
}

/// One Component in the files.
pub struct Draft {
    pub cluster: usize,
    pub from: ObjectId,
    /// The number of the Component, among those of its old object.
    pub part: usize,
    /// Its name, with no placeholder.
    pub name: String,
    pub component: Value,
    pub origin: Origin,
    pub place: Place,
    /// The name that kustomize has given the old object, before variables are replaced.
    pub old_name: String,
    /// Whether it names a ConfigMap or a Secret that kustomize generates.
    pub names_generated: bool,
}

/// What a parent renders from the checkout alone.
pub struct Render {
    pub delivery: Arc<Delivery>,
    pub objects: Vec<Object>,
    /// The same objects with their placeholders. `None` if the parent has no variables.
    raw: Option<Vec<Object>>,
}

/// Renders each Component that delivers objects of an old tool.
pub async fn render_parents(
    follower: &Follower<'_>,
    local: &LocalCheckout,
    estate: &Estate,
) -> Vec<Render> {
    let mut all = Vec::new();
    for delivery in estate.deliveries.iter().filter(|it| it.by.is_some()) {
        let has_old = delivery
            .objects
            .iter()
            .any(|it| needs_old_tool(it.id()) || OldKind::of(it.id()).is_some());
        let Some(component) = delivery.component.as_ref().filter(|_| has_old) else { continue };
        let near: Vec<_> = delivery.near.iter().collect();
        let render = async |it: &Object| {
            Some(local.outline(follower.previewer, it, &near).await.ok()?.objects)
        };
        let objects = render(component).await.unwrap_or_default();
        let mut body = component.body().clone();
        let mut raw = None;
        if let Some(plain) =
            body["spec"]["variables"].take().is_object().then(|| object(body)).flatten()
        {
            raw = Some(
                render(&plain).await.filter(|it| it.len() == objects.len()).unwrap_or_default(),
            );
        }
        all.push(Render { delivery: delivery.clone(), objects, raw });
    }
    all
}

pub fn of(
    follower: &Follower<'_>,
    cluster: usize,
    estate: &Estate,
    conversions: &[Conversion],
    renders: &[Render],
    errors: &mut Vec<String>,
) -> Vec<Draft> {
    let (mut drafts, input) = (Vec::new(), with_placeholders(&estate.input, renders));
    for conversion in conversions.iter().filter(|it| it.refusal.is_none()) {
        let from = &conversion.from;
        let (Some(origin), Some(old)) = (estate.origins.get(from), estate.input.get(from)) else {
            continue;
        };
        let Some(place) = place_of(follower, estate, from, origin) else {
            errors.push(format!(
                "{from}: not written, because no file of this repository declares it"
            ));
            continue;
        };
        let render = renders.iter().find(|it| Arc::ptr_eq(&it.delivery, &origin.delivery));
        let is_fixed = [label, annotation]
            .iter()
            .any(|read| read(old.body(), NO_SUBSTITUTION) == Some("disabled"));
        let (old_name, components) = match render.filter(|it| it.raw.is_some() && !is_fixed) {
            None => (from.name.clone(), conversion.components.clone()),
            Some(render) => match convert_raw(follower, &input, conversions, conversion, render) {
                Ok(converted) => converted,
                Err(why) => {
                    errors.push(format!("{from}: not written, because it cannot be converted with its placeholders: {why}"));
                    continue;
                }
            },
        };
        for (part, (mut component, name)) in
            components.into_iter().zip(conversion.names()).enumerate()
        {
            for key in FOR_THE_PARENT {
                if let Some(value) = annotation(old.body(), key).or(label(old.body(), key)) {
                    component["metadata"]["annotations"][key] = value.into();
                }
            }
            let has_references = origin.delivery.files.iter().any(|it| {
                follower.repository.texts.get(it).is_some_and(|it| it.contains("nameReference"))
            });
            drafts.push(Draft {
                names_generated: has_references && remove_hashes(&mut component, &origin.delivery),
                cluster,
                from: from.clone(),
                part,
                name: name.into(),
                component,
                origin: origin.clone(),
                place: place.clone(),
                old_name: old_name.clone(),
            });
        }
    }
    drafts
}

fn place_of(
    follower: &Follower<'_>,
    estate: &Estate,
    from: &ObjectId,
    origin: &Origin,
) -> Option<Place> {
    if estate.implied_root.as_ref() == Some(from) {
        return Some(Place::File(child(&estate.folder, "freshet.yaml")));
    }
    let chart =
        || Some(clean_path(text(&origin.delivery.component.as_ref()?.body()["spec"]["path"])));
    let chart = chart().filter(|it| follower.repository.charts.contains(it));
    origin.document.map(Place::Document).or(chart.map(Place::Chart))
}

/// `input`, and before its objects those that have placeholders.
fn with_placeholders(input: &ImportInput, renders: &[Render]) -> ImportInput {
    let mut raw = ImportInput { objects: Vec::new(), ..input.clone() };
    for render in renders {
        for (own, object) in render.raw.iter().flatten().zip(&render.objects) {
            if own.id() == object.id()
                && is_referenced_kind(own.id())
                && own.body() != object.body()
            {
                raw.objects.push(own.clone());
            }
            let folders = input.folders.iter().filter(|((id, _), _)| id == object.id());
            raw.folders
                .extend(folders.map(|((_, source), it)| ((own.id().clone(), *source), it.clone())));
        }
    }
    raw.objects.extend(input.objects.iter().cloned());
    raw
}

/// Converts an old object with its placeholders. Returns its name in that form too.
fn convert_raw(
    follower: &Follower<'_>,
    input: &ImportInput,
    all: &[Conversion],
    conversion: &Conversion,
    render: &Render,
) -> Result<(String, Vec<Value>), String> {
    let (from, siblings) = (&conversion.from, render.raw.as_deref().unwrap_or_default());
    let raw = render.objects.iter().position(|it| it.id() == from).and_then(|at| siblings.get(at));
    let (raw, kind) =
        raw.zip(OldKind::of(from)).ok_or("its parent does not render without variables")?;
    let mut names = Names::default();
    for other in all {
        names.set(&other.from, other.names().map(Into::into).collect());
    }
    let mut input = input.clone();
    for (own, object) in
        siblings.iter().zip(&render.objects).filter(|(own, it)| own.id() != it.id())
    {
        let (fixed, open) = (default_name(object.id()), default_name(own.id()));
        if let Some(other) = all.iter().find(|it| it.from == *object.id()) {
            names.set(own.id(), other.names().map(|it| it.replacen(&fixed, &open, 1)).collect());
        }
        input.objects.push(own.clone());
    }
    let (options, repositories) = (follower.options, &BTreeMap::new());
    let context = ImportContext {
        input: &input,
        options,
        names: &names,
        repositories,
        has_placeholders: true,
    };
    let mut converted = convert(raw, kind, &context);
    if let Some(why) = converted.refusal {
        return Err(why.to_string());
    }
    // What the other old objects and the dry run have added.
    for (own, flat) in converted.components.iter_mut().zip(&conversion.components) {
        for field in ["dependsOn", "patches"] {
            let known = items(&own["spec"][field]).len();
            append(own, field, items(&flat["spec"][field]).iter().skip(known).cloned());
        }
        if let Some(why) = annotation(flat, SUSPENDED_BECAUSE) {
            own["spec"]["suspend"] = true.into();
            own["metadata"]["annotations"][SUSPENDED_BECAUSE] = why.into();
        }
    }
    Ok((raw.id().name.clone(), converted.components))
}

/// Names each generated ConfigMap and Secret as its generator does. Returns whether there is one.
fn remove_hashes(component: &mut Value, delivery: &Delivery) -> bool {
    let mut has_any = false;
    let lists = ["/spec/helmRelease/valuesFrom", "/spec/variables/from"];
    for list in lists {
        for entry in component.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
        {
            let field = if entry["secretRef"].is_object() { "secretRef" } else { "configMapRef" };
            let name = text(&entry[field]["name"]).to_owned();
            let is_hash =
                |hash: &str| hash.len() == 10 && hash.chars().all(|it| HASH_LETTERS.contains(it));
            let is_generated = field == "secretRef"
                || name.contains("${")
                || delivery.objects.iter().any(|it| it.id().name == name);
            if let Some((plain, _)) =
                name.rsplit_once('-').filter(|(_, hash)| is_hash(hash) && is_generated)
            {
                entry[field]["name"] = plain.into();
                has_any = true;
            }
        }
    }
    has_any
}
