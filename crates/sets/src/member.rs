//! The Component that each entry of a set should have.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use freshet_api::{
    ComponentSetSpec, ComponentSpec, MemberTemplate, PROMOTED_ANNOTATION, RECORD_ANNOTATION,
    SET_LABEL, SET_WAVE_LABEL, START_FROM_ANNOTATION, TEMPLATE_ANNOTATION, Wave,
};
use freshet_proto::Digest;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::entry::{Entry, MAX_ENTRIES};
use crate::template::Filler;

/// The status of a set has the templates of its waves, and the reconciler has every member in memory.
const MAX_TEMPLATE_BYTES: usize = 128 << 10;
const MAX_BYTES_OF_ALL_MEMBERS: usize = 32 << 20;

static SPEC_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    freshet_api::crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        .take()
});
static OBJECT_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
        .expect("the pattern is valid")
});

static LABEL_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$").expect("the pattern is valid")
});

/// What a set gives each member beside the template.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SetIdentity {
    pub namespace: String,
    pub name: String,
    /// The labels of the set that keep its members with the same reconciler.
    pub inherited_labels: BTreeMap<String, String>,
}

/// One entry of a set, and its Component.
#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    /// Counted from 0.
    pub wave: usize,
    pub entry: Entry,
    /// The name of the Component. Empty if the template gives none for this entry.
    pub name: String,
    pub component: Result<Value, MemberError>,
}

/// Why an entry gives no Component.
#[derive(Debug, Clone, PartialEq)]
pub struct MemberError(pub String);

/// The members for `entries`, in their order. An error is about the whole set.
pub fn members(
    set: &SetIdentity,
    spec: &ComponentSetSpec,
    entries: Vec<Entry>,
) -> Result<Vec<Member>, String> {
    if entries.len() > MAX_ENTRIES {
        return Err(format!("there are {} entries, and the limit is {MAX_ENTRIES}", entries.len()));
    } else if json!(spec.template).to_string().len() > MAX_TEMPLATE_BYTES {
        return Err("spec.template is larger than 128 KiB; put its content into a source".into());
    }
    let waves = spec.rollout.as_ref().map_or(&[][..], |it| &it.waves);
    let (mut all, mut taken, mut bytes) = (Vec::new(), HashMap::new(), 0);
    for (index, entry) in entries.into_iter().enumerate() {
        let title =
            entry.name().map_or(format!("entry {}", index + 1), |it| format!("entry {it:?}"));
        let name = name_of(set, &spec.template, &entry);
        let wave = wave_of(waves, &spec.template, &entry);
        let component = name.clone().and_then(|name| match taken.get(&name) {
            Some(first) => Err(format!("{first} has the name {name} too")),
            None => component(set, &spec.template, &entry, &name, wave),
        });
        bytes += component.as_ref().map_or(0, |it| it.to_string().len());
        if bytes > MAX_BYTES_OF_ALL_MEMBERS {
            return Err("the members are larger than 32 MiB together".into());
        }
        let name = name.ok().filter(|it| !taken.contains_key(it)).unwrap_or_default();
        let component = component.map_err(|why| MemberError(format!("{title}: {why}")));
        taken.insert(name.clone(), title);
        all.push(Member { wave, entry, name, component });
    }
    Ok(all)
}

fn name_of(set: &SetIdentity, template: &MemberTemplate, entry: &Entry) -> Result<String, String> {
    let pattern = template.metadata.name.clone().unwrap_or(format!("{}-{{{{name}}}}", set.name));
    let name =
        Filler::new(&entry.fields).text(&pattern).map_err(|it| format!("metadata.name: {it}"))?;
    if name.len() > 253 || !OBJECT_NAME.is_match(&name) {
        let name: String = name.chars().take(100).collect();
        return Err(format!("metadata.name: {name:?} is not a valid name for a Component"));
    }
    Ok(name)
}

/// An entry that gives no Component still has a wave, so that it holds up the later waves.
fn wave_of(waves: &[Wave], template: &MemberTemplate, entry: &Entry) -> usize {
    let (mut labels, filler) = (entry.labels(), Filler::new(&entry.fields));
    let own = template.metadata.labels.iter();
    labels.extend(own.filter_map(|(key, it)| filler.text(key).ok().zip(filler.text(it).ok())));
    let selects = |wave: &Wave| wave.selector.as_ref().is_none_or(|it| it.matches(&labels));
    waves.iter().position(selects).unwrap_or(waves.len())
}

pub(crate) fn short_hash(value: &Value) -> String {
    Digest::of(sorted(value).to_string()).hex()[..16].into()
}

/// A hash must not depend on the order of keys.
fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

pub(crate) fn component(
    set: &SetIdentity,
    template: &MemberTemplate,
    entry: &Entry,
    name: &str,
    wave: usize,
) -> Result<Value, String> {
    let filler = Filler::new(&entry.fields);
    if let Some(namespace) = &template.metadata.namespace
        && filler.text(namespace).ok().as_ref() != Some(&set.namespace)
    {
        return Err("metadata.namespace: a member is in the namespace of its set; \
                    to choose where its objects go, set spec.targetNamespace"
            .into());
    }
    let mut labels = fill_metadata(filler, &template.metadata.labels, "labels")?;
    let is_invalid = |it: &Value| it.as_str().is_none_or(|it| !LABEL_VALUE.is_match(it));
    if let Some((key, _)) = labels.iter().find(|(_, value)| is_invalid(value)) {
        return Err(format!("metadata.labels.{key}: the text is not a valid value for a label"));
    }
    let mut annotations = fill_metadata(filler, &template.metadata.annotations, "annotations")?;
    for own in [PROMOTED_ANNOTATION, RECORD_ANNOTATION, START_FROM_ANNOTATION] {
        annotations.remove(own);
    }
    let spec = entry.fill_spec(&template.spec.clone().into())?;
    check(&spec)?;

    let content = short_hash(&json!([labels, annotations, spec]));
    let made_from = format!("{} {content}", short_hash(&json!(template)));
    annotations.insert(TEMPLATE_ANNOTATION.into(), made_from.into());
    for (key, value) in &set.inherited_labels {
        labels.entry(key).or_insert(value.clone().into());
    }
    labels.insert(SET_LABEL.into(), set.name.clone().into());
    labels.insert(SET_WAVE_LABEL.into(), (wave + 1).to_string().into());
    Ok(json!({
        "apiVersion": "freshet.dev/v1alpha1",
        "kind": "Component",
        "metadata": {
            "name": name, "namespace": set.namespace, "labels": labels, "annotations": annotations,
        },
        "spec": spec,
    }))
}

/// `field` is `labels` or `annotations`.
fn fill_metadata(
    filler: Filler<'_>,
    written: &BTreeMap<String, String>,
    field: &str,
) -> Result<Map<String, Value>, String> {
    let mut filled = Map::new();
    for (key, text) in written {
        let refusal = |why: &str| format!("metadata.{field}.{key}: {why}");
        let name = filler.text(key).map_err(|why| refusal(&why))?;
        let text = filler.text(text).map_err(|why| refusal(&why))?;
        // Those approve revisions and begin rollbacks.
        if name != *key && name.starts_with("freshet.dev/") {
            return Err(refusal("an entry cannot choose a key that begins with freshet.dev/"));
        } else if filled.insert(name, text.into()).is_some() {
            return Err(refusal("another key has the same text"));
        }
    }
    Ok(filled)
}

impl Entry {
    /// `text` with this entry's fields in place of its placeholders.
    pub fn fill_text(&self, text: &str) -> Result<String, String> {
        Filler::new(&self.fields).text(text)
    }

    /// The spec that the mapping `template` gives for this entry. It is not checked.
    pub fn fill_spec(&self, template: &Value) -> Result<Value, String> {
        let mut spec = Filler::new(&self.fields).spec(template, &SPEC_SCHEMA)?;
        // A chart from a Helm repository does not have the generator's folders.
        let has_no_folders = spec["source"]["helm"].is_object();
        for (field, value) in &self.defaults {
            if spec[field].is_null() && !(field == "path" && has_no_folders) {
                spec[field] = value.clone();
            }
        }
        Ok(spec)
    }
}

fn check(spec: &Value) -> Result<(), String> {
    let mut unknown = Vec::new();
    let mut note =
        |path: serde_ignored::Path<'_>| unknown.push(format!("spec.{path}").replace(".?", ""));
    let typed: ComponentSpec =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(spec, &mut note))
            .map_err(|error| format!("spec: {error}"))?;
    if unknown.is_empty() {
        typed.validate()
    } else {
        Err(format!("unknown field {}", unknown.join(", ")))
    }
}
