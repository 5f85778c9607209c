//! Turns a document into objects: the document itself, or the items of a `List` kind.

use serde_json::Value;

use crate::{Error, Location, Object, Problem};

/// The limit on a list's `kind` and `apiVersion` together, because each item gets a copy.
/// Kubernetes allows 63 and 317 bytes.
const MAX_TYPE_BYTES: usize = 512;

pub struct Document {
    pub value: Value,
    pub location: Location,
    /// Where each element of a top-level `items` begins, if the parser knows.
    pub item_lines: Vec<usize>,
}

pub fn flatten(
    document: Document,
    each: &mut impl FnMut(Object) -> Result<(), Error>,
) -> Result<(), Error> {
    let Document { mut value, location, item_lines } = document;
    if value.is_null() {
        return Ok(());
    }
    let Some(item_kind) = item_kind(&value) else {
        return each(Object::new(value, location)?);
    };
    if item_kind.len() + value["apiVersion"].to_string().len() > MAX_TYPE_BYTES {
        let field = "the kind and apiVersion of a list";
        return Err(Problem::Field { field, expected: "at most 512 bytes together" }.at(location));
    }
    let items = match value["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(Problem::Field { field: "items", expected: "a sequence" }.at(location)),
    };
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server omits `kind` and `apiVersion` from the items of a typed list.
        if let Value::Object(fields) = &mut item
            && !item_kind.is_empty()
        {
            fields.entry("kind").or_insert_with(|| item_kind.clone().into());
            fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
        }
        let location = Location {
            item: location.item.or(Some(index + 1)),
            line: item_lines.get(index).copied().or(location.line),
            ..location.clone()
        };
        flatten(Document { value: item, location, item_lines: Vec::new() }, each)?;
    }
    Ok(())
}

/// If `value` is a list, the kind of its items. That is empty for a plain `List`.
///
/// kubectl treats anything with `items` as a list, and so loses a custom resource that has such a
/// field. Here a `…List` with a name is an ordinary object, unless its first item has the matching
/// kind.
fn item_kind(value: &Value) -> Option<String> {
    let kind = value["kind"].as_str()?.strip_suffix("List")?;
    let items = value.get("items")?;
    let unnamed = value["metadata"]["name"].is_null();
    (kind.is_empty() || unnamed || items[0]["kind"] == kind).then(|| kind.to_owned())
}
