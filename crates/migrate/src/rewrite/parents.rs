//! What changes in a Component because it now delivers Components, and no longer old objects.

use std::collections::{BTreeMap, BTreeSet};

use freshet_manifest::{Limits, Object, ObjectId, parse_documents};
use serde_json::{Value, json};

use super::drafts::{Draft, Place};
use super::edits::{Edits, patches_only};
use crate::conversion::{Conversion, append};
use crate::estate::STALE_SOURCE;
use crate::fields::{items, parent, text};
use crate::import::escape_placeholders;
use crate::kind::{IMPORTED_FROM, needs_old_tool};
use crate::repository::{Delivery, Estate, Follower};

/// A Component: its cluster, its old object, and its number among those of the old object.
type Key = (usize, ObjectId, usize);

#[derive(Default)]
struct Additions {
    /// Patches for single children. They come before `last`.
    patches: Vec<Value>,
    last: Vec<Value>,
    ignores_health: bool,
    /// Whether a child may become a ComponentSet.
    has_sets: bool,
}

impl Additions {
    /// The kinds of the children, as a pattern.
    fn kinds(&self) -> &'static str {
        if self.has_sets { "Component|ComponentSet" } else { "Component" }
    }
}

pub struct Parents {
    additions: BTreeMap<Key, Additions>,
    /// The Components that would deliver nothing, by cluster. They are not written.
    emptied: BTreeSet<(usize, String)>,
    /// The texts of the kustomize patches that have nothing left to patch.
    obsolete: BTreeSet<String>,
}

impl Draft {
    fn key(&self) -> Key {
        (self.cluster, self.from.clone(), self.part)
    }

    pub(super) fn parent(&self) -> Option<Key> {
        self.origin.delivery.by.clone().map(|(id, part)| (self.cluster, id, part))
    }
}

impl Parents {
    /// Also takes the Components that would deliver nothing out of `drafts`.
    pub fn new(
        follower: &Follower<'_>,
        estates: &[Estate],
        conversions: &[Vec<Conversion>],
        edits: &Edits<'_>,
        drafts: &mut Vec<Draft>,
    ) -> Self {
        let mut own = Self {
            additions: BTreeMap::new(),
            emptied: BTreeSet::new(),
            obsolete: BTreeSet::new(),
        };
        for (cluster, estate) in estates.iter().enumerate() {
            for delivery in &estate.deliveries {
                let Some((id, part)) = &delivery.by else { continue };
                let Some(conversion) = conversions[cluster].iter().find(|it| it.from == *id) else {
                    continue;
                };
                let key = (cluster, id.clone(), *part);
                let children: Vec<_> =
                    drafts.iter().filter(|it| it.parent().as_ref() == Some(&key)).collect();
                let is_removed = |object: &&Object| {
                    let document = follower.repository.declaration_of(object, &delivery.files);
                    let is_from_chart =
                        children.iter().any(|it| matches!(it.place, Place::Chart(_)));
                    document.map_or(
                        is_from_chart
                            && edits.is_obsolete(object.id())
                            && !has_old_templates(edits, delivery),
                        |at| edits.documents.contains_key(&at),
                    )
                };
                let left: Vec<_> = delivery.objects.iter().filter(|it| !is_removed(it)).collect();
                if left.is_empty() && children.is_empty() && !delivery.objects.is_empty() {
                    own.emptied
                        .extend(conversion.names().nth(*part).map(|it| (cluster, it.into())));
                }
                let additions = own.additions.entry(key).or_default();
                if left.iter().any(|it| needs_old_tool(it.id())) {
                    additions.last.extend(conversion.handover.iter().cloned());
                }
                if children.is_empty() {
                    continue;
                }
                let sets_namespace = |file: &String| {
                    let kustomization = follower.repository.kustomizations.get(parent(file));
                    kustomization
                        .is_some_and(|(own, it)| own == file && it["namespace"].is_string())
                };
                let spec = conversion.components.get(*part).map_or(&Value::Null, |it| &it["spec"]);
                let is_moved = spec["kustomize"]["namespace"].is_string()
                    || delivery.files.iter().any(sets_namespace);
                additions.has_sets = children.iter().any(|it| it.origin.set.is_some());
                if is_moved || children.iter().any(|it| it.names_generated) {
                    additions.last.push(moving_to(&follower.options.namespace, additions.kinds()));
                }
                let old = estate.input.get(id).map_or(&Value::Null, |it| &it.body()["spec"]);
                additions.ignores_health = id.kind == "Kustomization" && old["wait"] != true;
            }
        }
        let all = conversions
            .iter()
            .flatten()
            .flat_map(|it| &it.components)
            .chain(drafts.iter().map(|it| &it.component));
        for patch in all.flat_map(|it| items(&it["spec"]["kustomize"]["patches"])) {
            let mut contents =
                parse_documents(text(&patch["patch"]).as_bytes(), &Limits::default())
                    .unwrap_or_default();
            contents.retain(Value::is_object);
            own.obsolete.extend(
                patches_only(patch, &contents, |id| edits.is_obsolete(id))
                    .then(|| patch.to_string()),
            );
        }
        drafts.retain(|it| !own.emptied.contains(&(it.cluster, it.name.clone())));
        own
    }

    /// Has the parent of `draft` apply `patches` to it, and then put it into `namespace`. Returns
    /// false if it has no parent.
    pub fn add_patches(
        &mut self,
        draft: &Draft,
        patches: Vec<Value>,
        namespace: Option<&str>,
    ) -> bool {
        let Some(additions) = draft.parent().map(|key| self.additions.entry(key).or_default())
        else {
            return false;
        };
        let moved = namespace.map(|it| moving_to(it, additions.kinds()));
        additions.patches.extend(patches);
        additions.last.extend(moved);
        true
    }

    /// Completes a draft. Those of its children must be placed already.
    pub fn complete(&self, draft: &mut Draft) {
        // The placeholders in these patches are for this Component, and not for its parent.
        let parent = draft.origin.delivery.component.as_ref();
        let escapes = parent.is_some_and(|it| it.body()["spec"]["variables"].is_object());
        self.apply(&draft.key(), &mut draft.component, escapes);
    }

    /// Makes the printed Components equal to those in the files, so that none changes with the push.
    pub fn update(&self, conversions: &mut [Vec<Conversion>], drafts: &[Draft]) {
        for (cluster, conversion) in conversions
            .iter_mut()
            .enumerate()
            .flat_map(|(at, all)| all.iter_mut().map(move |it| (at, it)))
        {
            for (part, component) in conversion.components.iter_mut().enumerate() {
                self.apply(&(cluster, conversion.from.clone(), part), component, false);
            }
            conversion.notes.retain(|it| it.text != STALE_SOURCE);
            if conversion.names().any(|it| self.emptied.contains(&(cluster, it.into()))) {
                let text = "it delivers only Flux's sources, and is not written; delete the Component after the takeover";
                conversion.note("files", text);
            }
            let is_parent = drafts
                .iter()
                .filter_map(Draft::parent)
                .any(|it| it.0 == cluster && it.1 == conversion.from);
            if is_parent
                && conversion
                    .components
                    .iter()
                    .any(|it| it["spec"]["serviceAccountName"].is_string())
            {
                let text = "its account must create Components in Freshet's namespace, which makes it an administrator";
                conversion.note("spec.serviceAccountName", text);
            }
        }
    }

    fn apply(&self, key: &Key, component: &mut Value, escapes: bool) {
        retain(component, "/spec/kustomize", "patches", |it| {
            !self.obsolete.contains(&it.to_string())
        });
        retain(component, "/spec", "dependsOn", |it| {
            it["kind"].is_string() || !self.emptied.contains(&(key.0, text(&it["name"]).into()))
        });
        let Some(additions) = self.additions.get(key) else { return };
        for mut patch in additions.patches.iter().chain(&additions.last).cloned() {
            if escapes {
                patch["patch"] = escape_placeholders(text(&patch["patch"])).into();
            }
            append(component, "patches", [patch]);
        }
        if additions.ignores_health {
            component["spec"]["health"]["ignore"] =
                json!([{"group": "freshet.dev", "kind": additions.kinds()}]);
        }
    }
}

/// Whether a chart keeps a template with old objects.
fn has_old_templates(edits: &Edits<'_>, delivery: &Delivery) -> bool {
    let mut kept = delivery
        .files
        .iter()
        .filter(|it| it.contains("templates/") && !edits.files.contains_key(*it));
    kept.any(|it| edits.repository.texts.get(it).is_some_and(|it| it.contains("kind: Application")))
}

/// kustomize puts a Component into the namespace of its other objects.
fn moving_to(namespace: &str, kinds: &str) -> Value {
    json!({
        "target": {"group": "freshet.dev", "kind": kinds, "annotationSelector": IMPORTED_FROM},
        "patch": format!("[{{op: add, path: /metadata/namespace, value: {}}}]", json!(namespace)),
        "optional": true,
    })
}

/// Filters the list `field` of the mapping at `pointer`, and removes the list if it is then empty.
fn retain(component: &mut Value, pointer: &str, field: &str, stays: impl Fn(&Value) -> bool) {
    let Some(Value::Object(fields)) = component.pointer_mut(pointer) else { return };
    if let Some(Value::Array(list)) = fields.get_mut(field) {
        list.retain(stays);
        if list.is_empty() {
            fields.remove(field);
        }
    }
}
