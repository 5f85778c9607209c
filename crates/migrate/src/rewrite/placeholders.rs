//! Converts old objects with the placeholders of their parents left in, so that no value of a variable
//! reaches a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use freshet_manifest::Object;
use serde_json::Value;

use crate::conversion::{Conversion, append};
use crate::fields::{annotation, items, label, object};
use crate::import::{ImportContext, Names, Options, convert, default_name, is_referenced_kind};
use crate::input::ImportInput;
use crate::kind::{OldKind, SUSPENDED_BECAUSE, needs_old_tool};
use crate::repository::{Delivery, Estate, Follower, LocalCheckout};

pub const NO_SUBSTITUTION: &str = "kustomize.toolkit.fluxcd.io/substitute";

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

/// Converts the old objects of one cluster.
pub struct RawConverter<'a> {
    options: &'a Options,
    /// The cluster's objects, and before them the sources that have placeholders.
    input: ImportInput,
    conversions: &'a [Conversion],
}

impl<'a> RawConverter<'a> {
    pub fn new(
        options: &'a Options,
        input: &ImportInput,
        conversions: &'a [Conversion],
        renders: &[Render],
    ) -> Self {
        let mut raw = ImportInput { objects: Vec::new(), ..input.clone() };
        for (own, object) in renders.iter().flat_map(|it| it.raw.iter().flatten().zip(&it.objects))
        {
            if is_referenced_kind(own.id()) && own.body() != object.body() {
                // Others name the object as it is in the cluster.
                let named =
                    own.clone().edited(|it| it["metadata"] = object.body()["metadata"].clone());
                raw.objects.extend(named);
            }
            let folders = input.folders.iter().filter(|((id, _), _)| id == object.id());
            raw.folders
                .extend(folders.map(|((_, source), it)| ((own.id().clone(), *source), it.clone())));
        }
        raw.objects.extend(input.objects.iter().cloned());
        Self { options, input: raw, conversions }
    }

    /// The Components for the files, and the name of `old` with its placeholders. `render` is that of
    /// its parent.
    pub fn convert(
        &self,
        conversion: &Conversion,
        old: &Object,
        render: Option<&Render>,
    ) -> Result<(String, Vec<Value>), String> {
        let is_fixed = [label, annotation]
            .iter()
            .any(|read| read(old.body(), NO_SUBSTITUTION) == Some("disabled"));
        let Some((render, siblings)) =
            render.filter(|_| !is_fixed).and_then(|it| Some((it, it.raw.as_ref()?)))
        else {
            let again = self.run(old, &self.input, &Names::default());
            if again.components.iter().any(|it| it["spec"]["source"].to_string().contains("${")) {
                return Err(
                    "its source has placeholders that its own parent does not replace".into()
                );
            }
            return Ok((old.id().name.clone(), conversion.components.clone()));
        };
        let raw = render
            .objects
            .iter()
            .position(|it| it.id() == old.id())
            .and_then(|at| siblings.get(at));
        let raw = raw.ok_or("its parent does not render without variables")?.clone();
        let raw = raw
            .edited(|it| fix_flags(&mut it["spec"], &old.body()["spec"]))
            .map_err(|it| it.to_string())?;
        let (mut names, mut input) = (Names::default(), self.input.clone());
        for other in self.conversions {
            names.set(&other.from, other.names().map(Into::into).collect());
        }
        for (own, object) in
            siblings.iter().zip(&render.objects).filter(|(own, it)| own.id() != it.id())
        {
            let (fixed, open) = (default_name(object.id()), default_name(own.id()));
            if let Some(other) = self.conversions.iter().find(|it| it.from == *object.id()) {
                names
                    .set(own.id(), other.names().map(|it| it.replacen(&fixed, &open, 1)).collect());
            }
            input.objects.push(own.clone());
        }
        let mut converted = self.run(&raw, &input, &names);
        if let Some(why) = converted.refusal {
            return Err(format!("it cannot be converted with its placeholders: {why}"));
        }
        for (own, flat) in converted.components.iter_mut().zip(&conversion.components) {
            follow_decisions(own, flat);
        }
        Ok((raw.id().name.clone(), converted.components))
    }

    fn run(&self, old: &Object, input: &ImportInput, names: &Names) -> Conversion {
        let (options, repositories) = (self.options, &BTreeMap::new());
        let context = ImportContext { input, options, names, repositories, has_placeholders: true };
        OldKind::of(old.id())
            .map_or_else(|| Conversion::of(old.id()), |kind| convert(old, kind, &context))
    }
}

/// A flag decides which fields a Component has. So outside a chart's values, a placeholder for one
/// gets today's value.
fn fix_flags(raw: &mut Value, substituted: &Value) {
    match raw {
        Value::String(_) if substituted.is_boolean() => raw.clone_from(substituted),
        Value::Object(fields) => {
            let outside = fields
                .iter_mut()
                .filter(|(key, _)| !["values", "valuesObject"].contains(&key.as_str()));
            outside.for_each(|(key, it)| fix_flags(it, &substituted[key]));
        }
        Value::Array(all) => {
            all.iter_mut().enumerate().for_each(|(at, it)| fix_flags(it, &substituted[at]));
        }
        _ => {}
    }
}

/// Gives `own` what the values, the other old objects and the dry run have decided for `flat`.
fn follow_decisions(own: &mut Value, flat: &Value) {
    for field in ["dependsOn", "patches"] {
        let known = items(&own["spec"][field]).len();
        append(own, field, items(&flat["spec"][field]).iter().skip(known).cloned());
    }
    if let Some(why) = annotation(flat, SUSPENDED_BECAUSE) {
        own["spec"]["suspend"] = true.into();
        own["metadata"]["annotations"][SUSPENDED_BECAUSE] = why.into();
    }
    if flat["spec"]["source"]["helm"]["semver"].is_string()
        && let Some(Value::Object(chart)) = own.pointer_mut("/spec/source/helm")
        && let Some(range) = chart.remove("version")
    {
        chart.insert("semver".into(), range);
    }
}
