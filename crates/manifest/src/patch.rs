//! Patches, as in kustomize. A sequence is a JSON patch (RFC 6902), and a mapping is a merge patch.
//!
//! No error quotes a patch, because a patch may hold a secret value.

mod merge;
mod selector;

use json_patch::{PatchErrorKind, PatchOperation};
use serde::Deserialize;
use serde_json::{Map, Value};

use self::merge::Merge;
use self::selector::Matcher;
pub use self::selector::ObjectSelector;
use crate::read::parse_all;
use crate::{Error, Limits, Object, Problem};

/// What a merge patch does with a list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ListStrategy {
    /// Merge items by key where Kubernetes defines one, as kustomize does.
    #[default]
    Merge,
    /// Replace the whole list, as RFC 7396 does.
    Replace,
}

/// A parsed patch: one step for each YAML document of its text.
#[derive(Clone, Default)]
pub struct Patch {
    steps: Vec<(Matcher, Change)>,
    has_secret: bool,
}

#[derive(Clone)]
enum Change {
    Operations(Vec<PatchOperation>),
    Merge(Map<String, Value>, ListStrategy),
    Delete,
}

impl Patch {
    /// Parses `text`. Without a `target`, a merge patch selects objects by its own kind and name.
    pub fn parse(
        text: &str,
        target: Option<&ObjectSelector>,
        lists: ListStrategy,
        limits: &Limits,
    ) -> Result<Self, Error> {
        Self::new(parse_all(text, limits, &|_| {})?, target, lists, false)
    }

    pub(crate) fn new(
        documents: Vec<Value>,
        target: Option<&ObjectSelector>,
        lists: ListStrategy,
        has_secret: bool,
    ) -> Result<Self, Error> {
        let mut steps = Vec::new();
        for document in documents.into_iter().filter(|document| !document.is_null()) {
            let matcher = target
                .cloned()
                .or_else(|| ObjectSelector::named_by(&document))
                .ok_or_else(|| {
                    Problem::Patch(
                        "the patch needs a target, or must be a merge patch that has a kind".into(),
                    )
                })?;
            steps.push((matcher.compile()?, Change::of(document, lists).map_err(Problem::Patch)?));
        }
        if steps.is_empty() {
            return Err(Problem::Patch("the patch is empty".into()).into());
        }
        Ok(Self { steps, has_secret })
    }

    /// Returns the patched objects, and whether every step matched at least one object.
    pub fn apply(
        &self,
        mut objects: Vec<Object>,
        limits: &Limits,
    ) -> Result<(Vec<Object>, bool), Error> {
        let mut all_found = true;
        let mut budget = limits.alias_bytes;
        for (matcher, change) in &self.steps {
            all_found &= objects.iter().any(|object| matcher.matches(object));
            let each = objects.into_iter().filter_map(|object| match change {
                _ if !matcher.matches(&object) => Some(Ok(object)),
                Change::Delete => None,
                change => Some(self.change(object, change, limits, &mut budget)),
            });
            objects = each.collect::<Result<_, _>>()?;
        }
        Ok((objects, all_found))
    }

    fn change(
        &self,
        object: Object,
        change: &Change,
        limits: &Limits,
        budget: &mut usize,
    ) -> Result<Object, Error> {
        let id = object.id().clone();
        let mut outcome = Ok(());
        let api_version = object.api_version().to_owned();
        let edited = object.edited(|body| {
            outcome = match change {
                Change::Operations(operations) => {
                    apply_operations(body, operations, limits, budget)
                }
                Change::Merge(patch, ListStrategy::Merge) => {
                    let merge = Merge { has_keyed_lists: merge::has_keyed_lists(&id.group) };
                    merge.mapping(body.take(), patch, "").map(|merged| *body = merged)
                }
                Change::Merge(patch, ListStrategy::Replace) => {
                    json_patch::merge(body, &patch.clone().into());
                    Ok(())
                }
                Change::Delete => Ok(()),
            };
        });
        let edited = outcome.and(edited.map_err(|error| error.problem.to_string()));
        let mut object = edited.map_err(|why| Problem::Patch(format!("{id}: {why}")))?;
        if self.has_secret && (object.api_version(), &object.id().kind) != (&api_version, &id.kind)
        {
            return Err(Problem::SecretType.into());
        } else if self.has_secret && *object.id() != id {
            object.conceal();
        }
        Ok(object)
    }
}

impl Change {
    fn of(document: Value, lists: ListStrategy) -> Result<Self, String> {
        if lists == ListStrategy::Merge && document.is_object() {
            merge::check(&document)?;
        }
        match document {
            Value::Array(items) => {
                let operations = items.iter().zip(1..).map(|(item, number)| {
                    PatchOperation::deserialize(item).map_err(|_| {
                        format!(
                            "operation {number} is not a valid JSON patch operation (RFC \
                            6902): it needs an op, a path that begins with /, \
                            and the field \"value\" or \"from\" if the op requires one"
                        )
                    })
                });
                operations.collect::<Result<_, _>>().map(Self::Operations)
            }
            _ if merge::deletes(&document) => Ok(Self::Delete),
            Value::Object(mut patch) => {
                // These fields select the object. They are not changes.
                patch.retain(|key, _| key != "apiVersion" && key != "kind");
                if let Some(Value::Object(metadata)) = patch.get_mut("metadata") {
                    metadata.retain(|key, _| key != "name" && key != "namespace");
                }
                if patch.get("$patch").is_some_and(|how| how == "replace") {
                    return Err("a whole object cannot be replaced; replace its fields".into());
                }
                Ok(Self::Merge(patch, lists))
            }
            _ => {
                Err("the patch must be a list of JSON patch operations, or a mapping to merge"
                    .into())
            }
        }
    }
}

/// Runs JSON patch operations. A `copy` counts against the alias limit, because each one can double
/// the object's size.
fn apply_operations(
    body: &mut Value,
    operations: &[PatchOperation],
    limits: &Limits,
    budget: &mut usize,
) -> Result<(), String> {
    for (operation, number) in operations.iter().zip(1..) {
        let failed = |why: &dyn std::fmt::Display| format!("operation {number} fails: {why}");
        let placed = match operation {
            PatchOperation::Copy(copy) => body.pointer(copy.from.as_str()),
            PatchOperation::Move(moved) => body.pointer(moved.from.as_str()),
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
        };
        if placed.is_some_and(|value| operation.path().count() + depth_of(value) > limits.depth) {
            return Err(failed(&Problem::TooDeep(limits.depth)));
        }
        if let (PatchOperation::Copy(_), Some(copied)) = (operation, placed) {
            *budget = budget.checked_sub(copied.to_string().len()).ok_or_else(|| {
                failed(&"the patch copies more data than --max-alias-size allows")
            })?;
        }
        json_patch::patch_unsafe(body, std::slice::from_ref(operation)).map_err(|error| {
            failed(&match error.kind {
                PatchErrorKind::TestFailed => {
                    "the object's value differs from the value of the test operation"
                }
                PatchErrorKind::InvalidFromPointer => "the object has no value at the path in from",
                PatchErrorKind::CannotMoveInsideItself => "a value cannot be moved into itself",
                _ => "the object has no such path",
            })
        })?;
    }
    Ok(())
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}
