//! Paths in the notation of `managedFields`, and sets of them. No I/O.
//!
//! Such a path selects a list item by its key. So it finds the same field in a manifest and in the
//! live object, where a JSON pointer would not.

use serde_json::{Map, Value, json};

use crate::pointer;

/// The `fieldsV1` keys that lead to one field, such as `f:ports` and `k:{"port":80}`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldPath(Vec<String>);

impl FieldPath {
    /// The path through mappings alone. `names` is separated by dots.
    pub fn dotted(names: &str) -> Self {
        let names = names.split('.').filter(|name| !name.is_empty());
        names.fold(Self::default(), |path, name| path.field(name))
    }

    pub fn field(&self, name: &str) -> Self {
        self.join(format!("f:{name}"))
    }

    pub fn join(&self, key: String) -> Self {
        Self(self.0.iter().cloned().chain([key]).collect())
    }

    pub fn parent(&self) -> Self {
        Self(self.0.split_last().map(|(_, parents)| parents.to_vec()).unwrap_or_default())
    }

    /// The last name. Empty for a list item.
    pub fn name(&self) -> &str {
        self.0.last().and_then(|key| key.strip_prefix("f:")).unwrap_or_default()
    }

    /// The names with dots between them, and without list items.
    pub fn names(&self) -> String {
        self.0.iter().filter_map(|key| key.strip_prefix("f:")).collect::<Vec<_>>().join(".")
    }

    /// The JSON pointer of the field in `object`. `None` if a list item on the way is missing.
    pub fn pointer(&self, object: &Value) -> Option<String> {
        let mut pointer = String::new();
        let mut at = object;
        for key in &self.0 {
            (pointer, at) = if let Some(name) = key.strip_prefix("f:") {
                (pointer::child(&pointer, name), &at[name])
            } else {
                let (index, item) = element(at, key)?;
                (format!("{pointer}/{index}"), item)
            };
        }
        Some(pointer)
    }

    pub fn get<'v>(&self, object: &'v Value) -> Option<&'v Value> {
        object.pointer(&self.pointer(object)?)
    }

    /// Sets the field, and creates the mappings that lead to it. No list item is created.
    pub fn set(&self, object: &mut Value, value: Value) {
        let parent = self.parent();
        if !parent.name().is_empty() && parent.get(object).is_none_or(Value::is_null) {
            parent.set(object, json!({}));
        }
        if let Some(fields) = self.siblings(object) {
            fields.insert(self.name().into(), value);
        }
    }

    pub fn remove(&self, object: &mut Value) {
        if let Some(fields) = self.siblings(object) {
            fields.remove(self.name());
        }
    }

    fn siblings<'v>(&self, object: &'v mut Value) -> Option<&'v mut Map<String, Value>> {
        let pointer = self.parent().pointer(object)?;
        object.pointer_mut(&pointer)?.as_object_mut()
    }

    /// The part of a `fieldsV1` set at this path. Null if the set has nothing there.
    pub fn in_set<'s>(&self, set: &'s Value) -> &'s Value {
        self.0.iter().fold(set, |set, key| &set[key])
    }

    /// The `fieldsV1` set of this field alone.
    pub fn to_set(&self) -> Value {
        self.0.iter().rfold(json!({}), |set, key| json!({key: set}))
    }

    /// Removes the field from a `fieldsV1` set, with each parent that was there only for it.
    pub fn remove_from_set(&self, set: &mut Value) {
        fn remove(set: &mut Value, keys: &[String]) -> bool {
            let (Some((key, rest)), Some(members)) = (keys.split_first(), set.as_object_mut())
            else {
                return keys.is_empty();
            };
            members.get_mut(key).is_some_and(|below| remove(below, rest))
                && members.remove(key).is_some()
                && members.is_empty()
        }
        remove(set, &self.0);
    }
}

/// Finds the list item that a `k:` or `v:` key selects. A key field that the item lacks still
/// matches, because the server defaults it, as with a port's protocol.
pub fn element<'v>(list: &'v Value, key: &str) -> Option<(usize, &'v Value)> {
    let (form, wanted) = key.split_once(':')?;
    let wanted: Value = serde_json::from_str(wanted).ok()?;
    list.as_array()?.iter().enumerate().find(|(_, item)| match (form, wanted.as_object()) {
        ("k", Some(keys)) => {
            keys.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value))
        }
        _ => **item == wanted,
    })
}

/// The keys of what a `fieldsV1` set has below its root.
pub fn members(set: &Value) -> impl Iterator<Item = &String> {
    set.as_object().into_iter().flat_map(Map::keys).filter(|key| *key != ".")
}

/// Adds the fields of one `fieldsV1` set to another.
pub fn unite(into: &mut Value, set: &Value) {
    for (key, below) in set.as_object().into_iter().flatten() {
        if let Some(members) = into.as_object_mut() {
            unite(members.entry(key).or_insert_with(|| json!({})), below);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_finds_a_list_item_wherever_it_is() {
        let path = FieldPath::dotted("ports").join(r#"k:{"port":80}"#.into()).field("a/b");
        let mut object = json!({"ports": [{"port": 81}, {"port": 80}]});
        path.field("c").set(&mut object, 1.into());
        assert_eq!(path.pointer(&object).unwrap(), "/ports/1/a~1b");
        assert_eq!((path.get(&object), &*path.names()), (Some(&json!({"c": 1})), "ports.a/b"));
        path.remove(&mut object);
        assert_eq!(object, json!({"ports": [{"port": 81}, {"port": 80}]}));

        let mut other = json!({"ports": [{"port": 81}]});
        path.set(&mut other, 1.into());
        assert_eq!(other, json!({"ports": [{"port": 81}]}));
    }

    #[test]
    fn a_field_leaves_a_set_with_the_parents_that_it_alone_needed() {
        let mut set = FieldPath::dotted("spec.scale.count").to_set();
        unite(&mut set, &FieldPath::dotted("spec.size").to_set());
        FieldPath::dotted("spec.size.absent").remove_from_set(&mut set);
        FieldPath::dotted("spec.scale.count").remove_from_set(&mut set);
        assert_eq!(set, json!({"f:spec": {"f:size": {}}}));
    }
}
