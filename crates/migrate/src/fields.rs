//! Reads the fields of untyped objects. A field that is absent, or has another type, is empty.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_manifest::{Concealed, Location, Object, ObjectId};
use serde_json::{Map, Value};

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `None` for an empty string too.
pub fn given(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn namespace_of(id: &ObjectId) -> &str {
    id.namespace.as_deref().unwrap_or_default()
}

/// The group of an `apiVersion`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn object_id(group: &str, kind: &str, namespace: Option<&str>, name: &str) -> ObjectId {
    ObjectId {
        group: group.into(),
        kind: kind.into(),
        namespace: namespace.filter(|it| !it.is_empty()).map(Into::into),
        name: name.into(),
        concealed: Concealed::default(),
    }
}

/// `None` if `body` has no valid identity.
pub fn object(body: Value) -> Option<Object> {
    Object::new(body, Location::default()).ok()
}

/// The items of a list of a built-in kind do not say what they are.
pub fn with_type(api_version: &str, kind: &str, mut items: Vec<Value>) -> Vec<Value> {
    for item in &mut items {
        (item["apiVersion"], item["kind"]) = (api_version.into(), kind.into());
    }
    items
}

/// The text of one key of a Secret. `None` too if the Secret is encrypted.
pub fn secret_text(secret: &Value, key: &str) -> Option<String> {
    let decoded =
        || String::from_utf8(BASE64_STANDARD.decode(given(&secret["data"][key])?).ok()?).ok();
    let text = given(&secret["stringData"][key]).map(Into::into).or_else(decoded);
    text.filter(|text: &String| !text.starts_with("ENC["))
}

/// A path inside a source, with no `.`, and no slash at either end.
pub fn clean_path(path: &str) -> String {
    freshet_manifest::join_path("", path.trim_start_matches('/')).unwrap_or_else(|| path.into())
}

/// The path of `path` from `folder`, if it is that folder or below it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match path.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

/// `name` in `folder`. Either may be empty.
pub fn child(folder: &str, name: &str) -> String {
    format!("{folder}/{name}").trim_matches('/').into()
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `folder`, and each folder above it up to the root.
pub fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |it| (!it.is_empty()).then(|| parent(it)))
}

/// The JSON merge patch from one mapping to another.
pub fn difference(from: &Value, to: &Value) -> Value {
    let removed = entries(from)
        .filter(|(key, _)| to.get(key).is_none())
        .map(|(key, _)| (key.clone(), Value::Null));
    let changed = entries(to).filter(|(key, it)| from.get(key) != Some(it)).map(|(key, it)| {
        let is_nested = it.is_object() && from[key].is_object();
        (key.clone(), if is_nested { difference(&from[key], it) } else { it.clone() })
    });
    removed.chain(changed).collect::<Map<_, _>>().into()
}

/// The name that a generator of kustomize has, if `name` ends in the hash that kustomize adds.
pub fn without_hash(name: &str) -> Option<&str> {
    let is_hash =
        |hash: &str| hash.len() == 10 && hash.chars().all(|it| "2456789bcdfghkmt".contains(it));
    name.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map(|(plain, _)| plain)
}
