//! Lists the corrections that may get a refused apply through. No I/O.
//!
//! The list comes from who owns each field, and not from the object's kind or the words of the
//! refusal. A field that nobody owns was set by the server or by admission. A dry run decides which
//! of the corrections are made.

use std::collections::BTreeSet;

use freshet_manifest::ObjectId;
use serde_json::Value;

use super::correction::Correction;
use crate::ApiError;
use crate::field_path::{FieldPath, element, members};
use crate::managed_fields::{FieldManager, managers, ours_and_taken};

/// Fields that the cluster assigns once if a manifest has none. A manifest that stops naming a
/// value accepts the present one.
const ASSIGNED: [(&str, &str); 3] = [
    ("PersistentVolumeClaim", "spec.storageClassName"),
    ("PersistentVolumeClaim", "spec.volumeName"),
    ("Pod", "spec.nodeName"),
];

/// How a live field differs from the manifest.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Difference {
    /// The manifest lacks the field, and nobody owns it.
    Unowned,
    /// The manifest lacks the field, and only others own it.
    Theirs,
    /// The manifest drops a mapping of ours, which stays for the fields that others have in it.
    Shared,
    /// The manifest leaves the field blank, and the value is not ours.
    FilledIn,
    /// The manifest has `{}`, and all of the present keys are ours.
    Emptied,
    /// The apply removes our value, or makes it blank.
    Dropped,
    /// The manifest has another value.
    Changed,
}

pub struct Candidates<'a> {
    id: &'a ObjectId,
    live: &'a Value,
    body: &'a Value,
    /// The fields that the refusal names.
    named: Vec<String>,
    differences: Vec<(FieldPath, Difference)>,
}

impl<'a> Candidates<'a> {
    pub fn new(id: &'a ObjectId, live: &'a Value, body: &'a Value, error: &ApiError) -> Self {
        let mut this = Self { id, live, body, named: named_fields(error), differences: Vec::new() };
        let [ours, theirs] = ours_and_taken(live);
        let fields = live.as_object().into_iter().flatten();
        for (name, value) in fields.filter(|it| !matches!(&**it.0, "metadata" | "status")) {
            let key = format!("f:{name}");
            let owners = Owners { ours: &ours[&key], theirs: &theirs[&key], is_in_ours: false };
            this.compare(FieldPath::default().join(key), value, body.get(name), owners);
        }
        this
    }

    /// The sets of corrections that the refusal and the live object suggest, the mildest first.
    pub fn evident(&self) -> Vec<Vec<Correction>> {
        let named = self.differences.iter().filter(|(path, difference)| {
            self.is_named(path)
                && (*difference == Difference::Unowned
                    || *difference == Difference::Theirs && self.came_with_a_change(path))
        });
        vec![self.mild(), self.clearing(named.map(|(path, _)| path))]
    }

    /// More sets, from a comparison with `fresh`: the object that the manifest would create now.
    pub fn compared_with(&self, fresh: &Value) -> Vec<Vec<Correction>> {
        let is_same = |path: &FieldPath| path.get(fresh) == path.get(self.live);
        let ours = self.all(Difference::Dropped).chain(self.all(Difference::Changed));
        let mut carried = self.mild();
        carried.extend(
            ours.filter(|it| is_same(it) && !self.is_assigned(it)).map(|it| self.carry(it)),
        );
        let clearing = |is_stale: &dyn Fn(&FieldPath) -> bool| {
            let stale = self.defaults().filter(|path| is_stale(path)).cloned();
            carried.iter().cloned().chain(stale.map(Correction::Clear)).collect()
        };
        let absent = clearing(&|path| path.get(fresh).is_none());
        let different = clearing(&|path| !is_same(path));
        // The server restores some fields that an update lacks, such as a Service's `ipFamilyPolicy`.
        let named = self.defaults().filter(|path| self.is_named(path) && !is_same(path));
        let renewed =
            named.filter_map(|it| Some(Correction::Carry(it.clone(), it.get(fresh)?.clone())));
        let renewed = carried.iter().cloned().chain(renewed).collect();
        vec![carried, absent, different, renewed]
    }

    /// The set to try if the server does not show a fresh object: the defaults in and beside the
    /// fields that the refusal names.
    pub fn nearby(&self) -> Vec<Correction> {
        self.clearing(self.defaults().filter(|path| self.is_near(path)))
    }

    /// The set that would also remove fields of others. It only serves to explain a failure.
    pub fn forbidden(&self) -> Vec<Correction> {
        let theirs = self.all(Difference::Theirs).filter(|path| self.is_near(path));
        self.clearing(theirs.chain(self.all(Difference::Shared)))
    }

    /// The other managers whose fields `corrections` would remove.
    pub fn managers_hit_by(&self, corrections: &[Correction]) -> BTreeSet<&'a str> {
        let is_hit = |manager: &FieldManager<'_>| {
            let mut corrections = corrections.iter();
            corrections.any(|it| matches!(it, Correction::Clear(path) if manager.owns(path)))
        };
        let others = managers(self.live).filter(|manager| !manager.is_ours());
        others.filter(is_hit).map(FieldManager::name).collect()
    }

    fn clearing<'p>(&self, paths: impl Iterator<Item = &'p FieldPath>) -> Vec<Correction> {
        self.mild().into_iter().chain(paths.cloned().map(Correction::Clear)).collect()
    }

    fn is_near(&self, path: &FieldPath) -> bool {
        let parent = path.parent().names();
        self.named.iter().any(|field| {
            is_within(&parent, field) || field.rsplit_once('.').is_some_and(|it| it.0 == parent)
        })
    }

    /// The corrections that remove nothing which the manifest does not remove.
    fn mild(&self) -> Vec<Correction> {
        let correct = |(path, difference): &(FieldPath, Difference)| match difference {
            Difference::FilledIn => Some(Correction::Omit(path.clone())),
            Difference::Emptied if self.is_named(path) => Some(Correction::Empty(path.clone())),
            Difference::Dropped if self.is_assigned(path) => Some(self.carry(path)),
            _ => None,
        };
        self.differences.iter().filter_map(correct).collect()
    }

    /// A defaulted selector is left out, because a new one would orphan the pods.
    fn defaults(&self) -> impl Iterator<Item = &FieldPath> {
        self.all(Difference::Unowned).filter(|path| path.name() != "selector")
    }

    fn all(&self, wanted: Difference) -> impl Iterator<Item = &FieldPath> {
        self.differences.iter().filter(move |it| it.1 == wanted).map(|(path, _)| path)
    }

    fn carry(&self, path: &FieldPath) -> Correction {
        Correction::Carry(path.clone(), path.get(self.live).cloned().unwrap_or_default())
    }

    fn is_named(&self, path: &FieldPath) -> bool {
        self.named.contains(&path.names())
    }

    fn is_assigned(&self, path: &FieldPath) -> bool {
        self.id.group.is_empty() && ASSIGNED.contains(&(&self.id.kind, &path.names()))
    }

    /// Whether each owner of the field also wrote a value beside it that the manifest overrides.
    /// Whoever patches a strategy's `type` becomes the owner of that type's defaults.
    fn came_with_a_change(&self, path: &FieldPath) -> bool {
        let parent = path.parent();
        let changed: Vec<_> =
            self.all(Difference::Changed).filter(|it| it.parent() == parent).collect();
        let is_wanted = |it: &FieldPath| it.get(self.body).is_some_and(Value::is_string);
        managers(self.live).filter(|manager| manager.owns(path)).all(|manager| {
            manager.is_update() && changed.iter().any(|it| is_wanted(it) && manager.owns(it))
        })
    }

    fn compare(&mut self, path: FieldPath, live: &Value, wanted: Option<&Value>, by: Owners<'_>) {
        let is_ours = by.ours.is_object();
        let has_our_parts = members(by.ours).next().is_some();
        let difference = match wanted {
            Some(wanted) if wanted == live => return,
            None if !is_ours && by.theirs.is_null() => Some(Difference::Unowned),
            None if !is_ours => Some(Difference::Theirs),
            Some(wanted) if is_blank(wanted) && !is_ours && !by.is_in_ours => {
                Some(Difference::FilledIn)
            }
            Some(Value::Object(fields)) if fields.is_empty() && has_our_parts => {
                let mut names = live.as_object().into_iter().flat_map(|fields| fields.keys());
                names
                    .all(|name| by.ours[format!("f:{name}")].is_object())
                    .then_some(Difference::Emptied)
            }
            None if has_our_parts && members(by.theirs).next().is_some() => {
                Some(Difference::Shared)
            }
            _ if has_our_parts || members(by.theirs).next().is_some() => None,
            _ if wanted.is_none_or(is_blank) => Some(Difference::Dropped),
            _ => Some(Difference::Changed),
        };
        let wanted = wanted.unwrap_or(&Value::Null);
        let below = |key: &str| Owners {
            ours: &by.ours[key],
            theirs: &by.theirs[key],
            is_in_ours: by.is_in_ours || is_ours && !has_our_parts,
        };
        if wanted.is_object() || has_our_parts {
            for (name, value) in live.as_object().into_iter().flatten() {
                let key = format!("f:{name}");
                let by = below(&key);
                // What nobody owns goes with its parent.
                if wanted.is_object() || by.ours.is_object() {
                    self.compare(path.join(key), value, wanted.get(name), by);
                }
            }
        }
        for key in members(by.ours).chain(members(by.theirs)).collect::<BTreeSet<_>>() {
            if let Some(((_, item), (_, wanted))) = element(live, key).zip(element(wanted, key)) {
                self.compare(path.join(key.clone()), item, Some(wanted), below(key));
            }
        }
        self.differences.extend(difference.map(|difference| (path, difference)));
    }
}

/// The `fieldsV1` sets at one field.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: &'a Value,
    theirs: &'a Value,
    /// We own a parent as a whole. That parent is atomic, or we have applied it as `{}`.
    is_in_ours: bool,
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The field of each cause, in the form of [`FieldPath::names`].
pub fn named_fields(error: &ApiError) -> Vec<String> {
    let without_indexes = |field: &str| {
        let mut parts = field.split('[');
        let first = parts.next().unwrap_or_default();
        let rest = parts.map(|part| part.split_once(']').map_or(part, |(_, after)| after));
        [first].into_iter().chain(rest).collect()
    };
    error.causes().map(|(field, _)| without_indexes(field)).collect()
}

/// Whether the dotted `names` are `ancestor`, or lead below it.
pub fn is_within(names: &str, ancestor: &str) -> bool {
    names.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
