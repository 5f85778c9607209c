//! What changes in a Component because other old objects are imported with it. No I/O.

mod dependencies;
mod handover;
mod shared;

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::ObjectId;
use serde_json::{Value, json};

pub use self::handover::STALE_SOURCE;
pub use self::shared::give_each_object_one_owner;
use crate::conversion::Conversion;
use crate::input::ImportInput;
use crate::kind::needs_old_tool;
use crate::relations::{inventory, is_marked_by};

/// What each old object delivers, as far as that is known.
type Delivered = BTreeMap<ObjectId, BTreeSet<ObjectId>>;

/// `conversions` are those that the user gets. `is_whole` says that they are all that there are.
pub fn relate(conversions: &mut [Conversion], input: &ImportInput, is_whole: bool) {
    let of_tools: Vec<_> = input.objects.iter().filter(|it| needs_old_tool(it.id())).collect();
    let delivered_by = |conversion: &Conversion| {
        let from = &conversion.from;
        let listed = input.get(from).map(|old| inventory(old.body())).unwrap_or_default();
        let marked = of_tools.iter().filter(|it| is_marked_by(it.body(), from)).map(|it| it.id());
        let rendered = conversion.applied.values().flatten();
        (from.clone(), marked.chain(rendered).cloned().chain(listed).collect())
    };
    let delivered: Delivered = conversions.iter().map(delivered_by).collect();
    dependencies::add_awaited(conversions, input, &delivered);
    handover::leave_old_objects(conversions, &delivered, is_whole);
}

/// A patch that leaves the objects of `target` in the cluster as they are.
fn ignoring(target: &Value) -> Value {
    let patch = "metadata: {annotations: {freshet.dev/apply: Ignore}}";
    json!({"target": target, "patch": patch, "optional": true})
}

/// A patch's target for objects that differ only in their names.
pub fn target_of(ids: &[&ObjectId]) -> Value {
    let names: Vec<_> = ids.iter().map(|id| id.name.replace('.', r"\.")).collect();
    let mut target = json!({"name": names.join("|")});
    for id in ids {
        target["kind"] = id.kind.as_str().into();
        if !id.group.is_empty() {
            target["group"] = id.group.as_str().into();
        }
        if let Some(namespace) = &id.namespace {
            target["namespace"] = namespace.as_str().into();
        }
    }
    target
}

/// A patch for each kind and namespace among `ids`, which are in order.
pub fn ignoring_each(ids: &[&ObjectId]) -> Vec<Value> {
    let alike = ids.chunk_by(|a, b| (&a.kind, &a.namespace) == (&b.kind, &b.namespace));
    alike.map(|ids| ignoring(&target_of(ids))).collect()
}
