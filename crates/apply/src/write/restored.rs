//! Writes to objects that a restore from a backup has created, or is about to create. No I/O.

use std::collections::BTreeSet;

use freshet_manifest::ObjectId;
use serde_json::Value;

use super::adopt::is_new_to_us;
use crate::inventory::Entry;
use crate::managed_fields::{self, FieldManager};
use crate::owner::{MARK, Owner, RECORD, can_own};
use crate::{Drift, pointer};

/// What a write knows while its object has not been seen since its owner was restored.
#[derive(Clone)]
pub struct Restored {
    /// Set if the object is an owner itself: the annotation that names its record.
    record: Option<String>,
}

impl Restored {
    pub fn of(id: &ObjectId, entry: &Entry) -> Option<Self> {
        let first =
            || Some(format!("{}/{}/{}", id.namespace.as_ref()?, id.name, entry.uid.as_ref()?));
        let record = || entry.record.clone().or_else(first).filter(|_| can_own(id));
        entry.restored.then(|| Self { record: record() })
    }

    /// We may create an owner before the restore does. It must then find its record all the same.
    pub fn prepare_creation(&self, body: &mut Value) {
        if let Some(record) = &self.record {
            body["metadata"]["annotations"][RECORD] = record.as_str().into();
        }
    }
}

/// The `managedFields` of `live` without the manager that created it as a copy of our object. That manager
/// would keep every field that a later manifest drops. `None` if there is no such manager.
///
/// A copy that was made with kubectl counts only in a restore. At other times it is a manual edit.
pub fn without_restorer(live: &Value, owner: &Owner, is_restore: bool) -> Option<Value> {
    Owner::of(live).filter(|other| other.uid == owner.uid && is_new_to_us(live))?;
    let is_restorer = |it: FieldManager<'_>| it.owns_label(MARK) && (is_restore || !it.is_manual());
    managed_fields::drop_managers(live, is_restorer, MARK)
}

/// The fields of `live` that are ours, and that a repair would change all the same. Whoever else changes a field
/// takes it from us, so Freshet wrote these, for a revision that came after the backup.
pub fn later_content(live: &Value, repaired: &Value) -> Option<Drift> {
    let mark = pointer::child("/metadata/annotations", MARK);
    let ours =
        managed_fields::managers(live).filter(|it| it.is_ours()).flat_map(FieldManager::fields);
    let differing = ours.filter_map(|field| {
        let (path, value) = field.find(live);
        // Others may have keys in a mapping.
        let value = value.filter(|value| !value.is_object() && path != mark)?;
        (field.find(repaired).1 != Some(value)).then_some(path)
    });
    let paths: BTreeSet<_> = differing.collect();
    let managers = ["a revision after the backup".into()].into();
    (!paths.is_empty()).then_some(Drift::Changed { paths, managers })
}
