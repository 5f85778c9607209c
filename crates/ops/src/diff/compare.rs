//! Comparing rendered objects with the cluster, or with the objects of another revision.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use freshet_apply::{
    ApiError, Bundle, ChangeKind, Client, Cluster, DryRunResult, Inventory, Owner, Owners, Policy,
    Redactor, Resource,
};
use freshet_lifecycle::{COMPONENTS, DEFAULT_PROTECTED_KINDS, ObservedComponent};
use freshet_manifest::{ApplyMode, Directives, Object, ObjectId};
use freshet_record::RecordReader;
use freshet_render::{LimitArgs, Rendered};
use serde_json::Value;

use super::NotCompared;
use super::fields::{Change, ChangeNote};
use crate::render::applied_objects;

/// The objects that differ, and the objects that could not be compared.
#[derive(Default)]
pub struct Differences {
    pub changes: Vec<Change>,
    pub failures: Vec<NotCompared>,
}

/// Compares rendered objects with the cluster, by a dry run.
pub struct ClusterComparison<'a> {
    /// The cluster that the Component is in.
    pub home: &'a Cluster,
    /// The cluster that its objects are in.
    pub destination: &'a Cluster,
    pub component: &'a ObservedComponent,
    pub limits: &'a LimitArgs,
    /// Whether the compared spec prunes, and the spec in force does not.
    pub turns_pruning_on: bool,
    /// If false, the caller must mask what it shows of a change. The data of a Secret is always masked.
    pub masks_changes: bool,
}

impl ClusterComparison<'_> {
    /// `record` is `None` for a Component that has not been delivered yet.
    pub async fn run(
        &self,
        rendered: Rendered,
        mut record: Option<&mut RecordReader>,
    ) -> Differences {
        let mut redactor = rendered.redactor;
        if let Some(record) = &mut record {
            redactor.extend(&record.redactor(self.destination, self.limits).await);
        }
        let protected: Vec<_> = DEFAULT_PROTECTED_KINDS.split(',').map(Into::into).collect();
        let policy = self.component.policy(redactor, &protected);
        let destination_id = self.destination.id().await.ok();
        let home_id = if self.home.shares_connections_with(self.destination) {
            None
        } else {
            self.home.id().await.ok().filter(|id| Some(id) != destination_id.as_ref())
        };
        let owner = self.component.owner().with_home_cluster(home_id.as_deref());
        let bundle = Bundle::with_annotations(rendered.objects, &owner, rendered.chart.annotations);

        // An inventory of another cluster says nothing about the objects of this one.
        let record = record.filter(|it| destination_id.as_ref().is_none_or(|id| it.is_about(id)));
        let empty = Inventory::default();
        let inventory = record.as_ref().map_or(&empty, |record| record.inventory());
        let crds = self.component.chart_crds(&rendered.chart);
        let owners = NamedComponents(self.home.client());
        let results = self.destination.dry_run_chart(&bundle, &policy, &crds, inventory, &owners);

        let (mut found, nothing) = (Differences::default(), Redactor::default());
        let hidden = if self.masks_changes { &policy.hidden } else { &nothing };
        // An object that has become a hook, or is ignored, is not deleted.
        let mut wanted = rendered.chart.unmanaged;
        for DryRunResult { id, outcome, .. } in results.await {
            match outcome {
                Ok([before, after]) if before == after => {}
                Ok(pair) => {
                    let [before, after] = pair.each_ref().map(|it| &it["metadata"]["uid"]);
                    let note = (before != after).then_some(ChangeNote::Replaced);
                    let change = Change::between(&id, pair, hidden);
                    found.changes.extend(change.map(|it| Change { note, ..it }));
                }
                Err(failure) => {
                    let object = id.to_string();
                    found.failures.push(NotCompared { object, fault: failure.into() });
                }
            }
            wanted.insert(id);
        }
        found.changes.extend(deletions(inventory, &wanted, &policy, self.turns_pruning_on));
        found
    }

    /// The namespace that `createNamespace` would create, unless it is among `changes` already.
    /// `None` too if the user may not read the namespace.
    pub async fn created_namespace(&self, changes: &[Change]) -> Option<Change> {
        let spec = self.component.spec.as_ref().ok().filter(|spec| spec.create_namespace)?;
        let name = spec.target_namespace.as_ref().unwrap_or(&self.component.namespace);
        let object = format!("Namespace {name}");
        if changes.iter().any(|change| change.object == object) {
            return None;
        }
        let path = Resource::NAMESPACES.object(None, name);
        let live = self.destination.client().get::<Value>(&path).await.ok()?;
        let note = Some(ChangeNote::CreatedNamespace);
        live.is_none().then(|| Change {
            object,
            verb: ChangeKind::Create,
            fields: Vec::new(),
            note,
        })
    }
}

/// Looks an owner up by its name. An owner that the user may not read is taken to exist.
struct NamedComponents<'a>(&'a Client);

#[async_trait]
impl Owners for NamedComponents<'_> {
    async fn exists(&self, owner: &Owner) -> Result<bool, ApiError> {
        let name = owner.name.split('@').next().and_then(|name| name.split_once('/'));
        let Some((namespace, name)) = name else { return Ok(true) };
        match self.0.get::<Value>(&COMPONENTS.object(Some(namespace), name)).await {
            Err(error) if error.code() == Some(403) => Ok(true),
            found => Ok(found?.is_some_and(|it| owner.is(&it))),
        }
    }
}

/// The objects that leave the source with this revision.
///
/// An object that an earlier revision left as kept is no change, unless pruning is now turned on.
fn deletions(
    inventory: &Inventory,
    wanted: &BTreeSet<ObjectId>,
    policy: &Policy,
    turns_pruning_on: bool,
) -> Vec<Change> {
    let is_protected = |id: &ObjectId| policy.protects(id) || inventory.is_kept_by_annotation(id);
    let stays_kept =
        |id: &ObjectId| inventory.is_kept(id) && (!turns_pruning_on || is_protected(id));
    let leaving = inventory.objects().filter(|(id, _)| !wanted.contains(id) && !stays_kept(id));
    let deletion = |(id, _): (&ObjectId, _)| {
        let will_be_kept =
            !policy.prune.enabled || policy.protects(id) || inventory.outlives_manifest(id);
        Change {
            object: id.to_string(),
            verb: ChangeKind::Delete,
            fields: Vec::new(),
            note: will_be_kept.then_some(ChangeNote::KeptUnlessAnnotated),
        }
    };
    leaving.map(deletion).collect()
}

/// Each hook is shown in full, because it runs whether or not it has changed.
pub fn hook_changes(rendered: &Rendered) -> Vec<Change> {
    let in_full = |hook: &Object| {
        let created = [Value::Null, hook.body().clone()];
        let change = Change::between(hook.id(), created, &rendered.redactor)?;
        Some(Change { note: Some(ChangeNote::Hook), ..change })
    };
    rendered.chart.hooks().filter_map(in_full).collect()
}

/// Compares the objects of two revisions as they were rendered. No cluster is asked.
pub fn between_revisions(
    from: Rendered,
    to: Rendered,
    component: &ObservedComponent,
) -> Differences {
    let redactor = redactor_of(&from, &to);
    let pairs = paired([from, to].map(|it| applied_objects(it, component)), component).into_iter();
    let changes = pairs.filter_map(|(id, pair)| Change::between(&id, pair, &redactor));
    Differences { changes: changes.collect(), failures: Vec::new() }
}

/// Compares the two sides of a pull request. `orphans` is true if the Component is removed, and
/// leaves its objects. If anything differs, the hooks run, and those that are the same are named.
pub fn between_checkouts(
    [from, to]: [Rendered; 2],
    component: &Object,
    orphans: bool,
) -> Vec<Change> {
    let component = ObservedComponent::new(component.body());
    let protected: Vec<_> = DEFAULT_PROTECTED_KINDS.split(',').map(Into::into).collect();
    let policy = component.policy(redactor_of(&from, &to), &protected);
    let is_removed = to.objects.is_empty();
    let hooks = [&from, &to].map(|side| side.chart.hooks().cloned().collect());

    let foreign = [&from, &to].map(|side| side.chart.annotations);
    let unmanaged = to.chart.unmanaged.clone();

    let mut changes = Vec::new();
    for (id, pair) in paired([from, to].map(|it| applied_objects(it, &component)), &component) {
        let [before, after] =
            [0, 1].map(|side| Directives::of(&pair[side]["metadata"], foreign[side]));
        if unmanaged.contains(&id) || after.apply == ApplyMode::IfNotPresent && !pair[0].is_null() {
            continue;
        }
        let is_kept = match pair[0]["metadata"]["annotations"]["freshet.dev/prune"].as_str() {
            Some(annotation) => annotation != "true",
            None if is_removed && before.outlives_owner
                || !is_removed && before.outlives_manifest =>
            {
                true
            }
            None => policy.protects(&id) || !(policy.prune.enabled || is_removed),
        };
        let note = match (pair[1].is_null(), orphans) {
            (true, true) => Some(ChangeNote::Orphaned),
            (true, false) => is_kept.then_some(ChangeNote::KeptUnlessAnnotated),
            (false, _) => None,
        };
        changes.extend(Change::between(&id, pair, &policy.hidden).map(|it| Change { note, ..it }));
    }
    let mut has_differences = !changes.is_empty();
    for (id, pair) in paired(hooks, &component).into_iter().filter(|(_, pair)| !pair[1].is_null()) {
        let change = Change::between(&id, pair, &policy.hidden);
        has_differences |= change.is_some();
        let (verb, fields) =
            change.map_or((ChangeKind::Create, Vec::new()), |it| (it.verb, it.fields));
        changes.push(Change { object: id.to_string(), verb, fields, note: Some(ChangeNote::Hook) });
    }
    changes.retain(|_| has_differences);
    changes
}

fn redactor_of(from: &Rendered, to: &Rendered) -> Redactor {
    let mut redactor = from.redactor.clone();
    redactor.extend(&to.redactor);
    redactor
}

/// The bodies of each object as they would be sent. Null stands for an absent object.
fn paired(
    sides: [Vec<Object>; 2],
    component: &ObservedComponent,
) -> BTreeMap<ObjectId, [Value; 2]> {
    let mut pairs = BTreeMap::<_, [Value; 2]>::new();
    for (side, objects) in sides.into_iter().enumerate() {
        for (id, body) in Bundle::new(objects, &component.owner()).bodies() {
            pairs.entry(id.clone()).or_default()[side] = body;
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn id(kind: &str, name: &str) -> ObjectId {
        serde_json::from_value(json!({"group": "", "kind": kind, "name": name})).unwrap()
    }

    fn deleted(prunes: bool, turns_pruning_on: bool) -> Vec<(String, bool)> {
        let entry = |kind, name, kept: bool| json!([id(kind, name), {"version": "v1", "kept": kept.then_some("Policy")}]);
        let inventory = serde_json::from_value(json!([
            entry("Node", "wanted", false),
            entry("Node", "leaving", false),
            entry("Node", "kept", true),
            [id("Node", "annotated"), {"version": "v1", "kept": "Annotation"}],
            entry("Namespace", "leaving", false),
            entry("Namespace", "kept", true),
        ]));
        let mut policy = Policy { protected: vec!["Namespace".into()], ..Policy::default() };
        policy.prune.enabled = prunes;
        let wanted = [id("Node", "wanted")].into();
        let changes = deletions(&inventory.unwrap(), &wanted, &policy, turns_pruning_on);
        changes.into_iter().map(|change| (change.object, change.note.is_some())).collect()
    }

    #[test]
    fn what_an_earlier_revision_left_as_kept_is_no_deletion() {
        let namespace = || ("Namespace leaving".to_owned(), true);
        assert_eq!(deleted(true, false), [namespace(), ("Node leaving".into(), false)]);
        assert_eq!(deleted(false, false), [namespace(), ("Node leaving".into(), true)]);
    }

    #[test]
    fn any_number_of_kept_objects_gives_no_deletion() {
        let kept =
            |n| json!([id("Node", &format!("node{n}")), {"version": "v1", "kept": "Policy"}]);
        let inventory: Inventory = serde_json::from_value((0..15).map(kept).collect()).unwrap();
        assert_eq!(inventory.objects().count(), 15);
        assert_eq!(deletions(&inventory, &BTreeSet::new(), &Policy::default(), false).len(), 0);
    }

    #[test]
    fn turning_pruning_on_deletes_what_was_kept_unless_its_kind_or_its_annotation_protects_it() {
        let objects: Vec<_> = deleted(true, true).into_iter().map(|(object, _)| object).collect();
        assert_eq!(objects, ["Namespace leaving", "Node kept", "Node leaving"]);
    }
}
