//! Makes the Components as the files are to have them, and finds the place of each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use freshet_manifest::{Object, ObjectId};
use serde_json::Value;

use super::placeholders::{NO_SUBSTITUTION, RawConverter, Render};
use crate::conversion::Conversion;
use crate::fields::{annotation, child, clean_path, label, text, without_hash};
use crate::kind::OldKind;
use crate::repository::{Delivery, Estate, Follower, Origin};

/// Annotations that say how a parent delivers an old object. They count for its Component too.
pub const FOR_THE_PARENT: [&str; 4] = [
    "argocd.argoproj.io/sync-options",
    "argocd.argoproj.io/sync-wave",
    "kustomize.toolkit.fluxcd.io/prune",
    NO_SUBSTITUTION,
];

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

pub fn of(
    follower: &Follower<'_>,
    cluster: usize,
    estate: &Estate,
    conversions: &[Conversion],
    renders: &[Render],
    errors: &mut Vec<String>,
) -> Vec<Draft> {
    let converter = RawConverter::new(follower.options, &estate.input, conversions, renders);
    let mut drafts = Vec::new();
    for conversion in conversions.iter().filter(|it| it.refusal.is_none()) {
        let from = &conversion.from;
        let (Some(origin), Some(old)) = (estate.origins.get(from), estate.input.get(from)) else {
            continue;
        };
        let place = match place_of(follower, estate, from, origin) {
            Ok(place) => place,
            Err(why) => {
                errors.push(format!("{from}: not written: {why}"));
                continue;
            }
        };
        let render = renders.iter().find(|it| Arc::ptr_eq(&it.delivery, &origin.delivery));
        let (old_name, components) = match converter.convert(conversion, old, render) {
            Ok(converted) => converted,
            Err(why) => {
                errors.push(format!("{from}: not written: {why}"));
                continue;
            }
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

/// Drops each draft whose declaration also gives an old object that has no draft. That old object would
/// be lost with the declaration.
pub fn keep_shared_declarations(
    drafts: &mut Vec<Draft>,
    estates: &[Estate],
    errors: &mut Vec<String>,
) {
    let mut needed = BTreeMap::new();
    for (cluster, estate) in estates.iter().enumerate() {
        let written: BTreeSet<_> =
            drafts.iter().filter(|it| it.cluster == cluster).map(|it| &it.from).collect();
        let others = estate
            .origins
            .iter()
            .filter(|(id, _)| OldKind::of(id).is_some() && !written.contains(id));
        needed
            .extend(others.filter_map(|(id, it)| {
                Some((Place::Document(it.document?), (id, &estate.folder)))
            }));
    }
    drafts.retain(|draft| {
        let Some((other, folder)) = needed.get(&draft.place) else { return true };
        errors.push(format!(
            "{}: not written: {other} of ./{folder} still needs its declaration",
            draft.from
        ));
        false
    });
}

fn place_of(
    follower: &Follower<'_>,
    estate: &Estate,
    from: &ObjectId,
    origin: &Origin,
) -> Result<Place, &'static str> {
    if estate.implied_root.as_ref() == Some(from) {
        return Ok(Place::File(child(&estate.folder, "freshet.yaml")));
    } else if let Some(document) = origin.document {
        return Ok(Place::Document(document));
    }
    let spec = origin.delivery.component.as_ref().map(|it| &it.body()["spec"]);
    let chart = spec.map(|it| clean_path(text(&it["path"])));
    let chart = chart.filter(|it| follower.repository.charts.contains(it));
    let chart = chart.ok_or("no file of this repository declares it")?;
    // The template would have what the chart has made of its values.
    let outer = origin.delivery.by.as_ref().and_then(|(id, _)| estate.origins.get(id));
    let deliveries = [Some(&origin.delivery), outer.map(|it| &it.delivery)].into_iter().flatten();
    let mut read = deliveries.flat_map(|it| it.near.iter().map(Object::id).chain(&it.lacking));
    if read.any(|id| id.kind == "Secret") {
        return Err("a chart makes it from values that may be secret");
    }
    Ok(Place::Chart(chart))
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
            let is_generated = field == "secretRef"
                || name.contains("${")
                || delivery.objects.iter().any(|it| it.id().name == name);
            if let Some(plain) = without_hash(&name).filter(|_| is_generated) {
                entry[field]["name"] = plain.into();
                has_any = true;
            }
        }
    }
    has_any
}
