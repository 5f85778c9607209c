//! Dry-runs the Components against the cluster, and suspends those that would do harm.
//!
//! A Component changes objects as soon as it is created. So this comes first. What cannot be checked
//! is unknown, and is suspended too.

mod verdict;

use std::collections::BTreeSet;

use freshet_apply::{ApiError, Cluster, ServedKind};
use freshet_manifest::{Object, ObjectId};
use freshet_ops::preview::{Preview, Previewer, destination_of};
use freshet_service::with_causes;
use futures::StreamExt;
use serde_json::Value;

use self::verdict::Effect;
use crate::conversion::Conversion;
use crate::fields::{annotation, object};
use crate::input::ImportInput;
use crate::live;
use crate::relations::inventory;
use crate::release::{Storage, objects_in};
use crate::spec_reader::Note;

/// How many old objects are checked at once.
pub const CONCURRENCY: usize = 4;
const FIELD: &str = "dry run";

/// What the cluster says about one old object.
struct Findings {
    previews: Vec<Preview>,
    /// The live objects that the old object has, and its Components lack. Each says whether the
    /// old tool would have kept it.
    left: Vec<(ObjectId, bool)>,
    is_in_cluster: bool,
    /// The hooks that exist, and would be deleted before they run.
    replaced_hooks: Vec<ObjectId>,
}

pub struct Check<'a> {
    pub previewer: &'a Previewer,
    pub home: &'a Cluster,
    pub kinds: &'a [ServedKind],
    pub input: &'a ImportInput,
}

impl Check<'_> {
    pub async fn run(&self, conversions: &mut [Conversion]) {
        let mut checked: Vec<_> =
            conversions.iter_mut().filter(|it| it.refusal.is_none()).collect();
        let each = checked.iter().map(|it| Box::pin(self.examine(it)));
        let all: Vec<_> = futures::stream::iter(each).buffered(CONCURRENCY).collect().await;
        let previews = all.iter().flatten().flat_map(|it| &it.previews);
        let applied: BTreeSet<_> = previews.flat_map(|it| &it.applied).cloned().collect();
        for (conversion, findings) in checked.iter_mut().zip(all) {
            match findings {
                Ok(findings) => judge(conversion, findings, &applied),
                Err(why) => {
                    let text = format!(
                        "it is not known what would change: {why} (--no-check skips the dry run)"
                    );
                    conversion.hold(Note { field: FIELD.into(), text });
                }
            }
        }
    }

    async fn examine(&self, conversion: &Conversion) -> Result<Findings, String> {
        let mut with_handover = conversion.clone();
        with_handover.hand_over();
        let secrets = conversion.secret_objects();
        let near: Vec<_> = secrets.iter().collect();
        let (mut previews, mut destination) = (Vec::new(), self.home.clone());
        for (_, component) in with_handover.objects() {
            destination = destination_of(self.home, &component, &near)
                .await
                .map_err(|it| with_causes(&it))?;
            let preview = self.previewer.dry_run(&component, &near, [self.home, &destination]);
            previews.push(Box::pin(preview).await.map_err(|it| with_causes(&it))?);
        }
        let found = self.find_left(conversion, &previews, &destination).await;
        let (left, is_in_cluster) = found.map_err(|it| with_causes(&it))?;
        let hooks: Vec<_> = previews.iter().flat_map(|it| it.replaceable_hooks.clone()).collect();
        let live = self.existing(&destination, hooks).await.map_err(|it| with_causes(&it))?;
        let replaced_hooks = live.into_iter().map(|(id, _)| id).collect();
        Ok(Findings { previews, left, is_in_cluster, replaced_hooks })
    }

    async fn find_left(
        &self,
        conversion: &Conversion,
        previews: &[Preview],
        destination: &Cluster,
    ) -> Result<(Vec<(ObjectId, bool)>, bool), ApiError> {
        let old: Option<Object> = if self.input.is_live {
            self.input.get(&conversion.from).cloned()
        } else {
            live::get(self.home, self.kinds, &conversion.from).await?.and_then(|(_, it)| object(it))
        };
        let Some(old) = old else { return Ok((Vec::new(), false)) };
        let mut listed = inventory(old.body());
        if let Some(storage) = Storage::of(&old) {
            listed = storage
                .secrets(destination.client())
                .await?
                .last()
                .map(objects_in)
                .unwrap_or_default();
        }
        let own = previews.iter().flat_map(|it| it.applied.iter().chain(&it.unmanaged));
        let own: BTreeSet<_> = own.cloned().collect();
        listed.retain(|id| !is_among(id, &own));
        let spec = &conversion.components[0]["spec"];
        let mut left = Vec::new();
        for (id, live) in self.existing(destination, listed).await? {
            let is_target = id.is("", "Namespace")
                && spec["targetNamespace"] == *id.name
                && spec["createNamespace"] == true;
            let is_kept =
                is_target || spec["prune"]["enabled"] == false || is_marked_to_stay(&live);
            left.push((id, is_kept));
        }
        Ok((left, true))
    }

    /// Those of `ids` that `cluster` has, with their content.
    async fn existing(
        &self,
        cluster: &Cluster,
        ids: Vec<ObjectId>,
    ) -> Result<Vec<(ObjectId, Value)>, ApiError> {
        let kinds = if ids.is_empty() || self.home.shares_connections_with(cluster) {
            self.kinds
        } else {
            &live::kinds(cluster).await?
        };
        let mut all = Vec::new();
        for id in ids {
            all.extend(live::get(cluster, kinds, &id).await?.map(|(_, live)| (id, live)));
        }
        Ok(all)
    }
}

/// A manifest may name a namespace for a cluster-scoped object.
fn is_among(id: &ObjectId, all: &BTreeSet<ObjectId>) -> bool {
    let is_alike =
        |it: &ObjectId| (&it.group, &it.kind, &it.name) == (&id.group, &id.kind, &id.name);
    all.contains(id)
        || all.iter().any(|it| is_alike(it) && (it.namespace.is_none() || id.namespace.is_none()))
}

fn is_marked_to_stay(live: &Value) -> bool {
    annotation(live, "helm.sh/resource-policy") == Some("keep")
        || annotation(live, "kustomize.toolkit.fluxcd.io/prune") == Some("disabled")
        || annotation(live, "argocd.argoproj.io/sync-options")
            .is_some_and(|it| it.contains("Prune=false"))
}

/// `applied` are the objects of all Components.
fn judge(conversion: &mut Conversion, findings: Findings, applied: &BTreeSet<ObjectId>) {
    let (mut changes, mut harms) = (Vec::new(), Vec::new());
    let mut creates = false;
    for (part, preview) in findings.previews.into_iter().enumerate() {
        for effect in preview.changes.iter().filter_map(|it| Effect::of(it, &preview.redactor)) {
            creates |= effect.is_creation;
            harms.extend(effect.is_harmful.then(|| effect.text.clone()));
            changes.push(effect.text);
        }
        harms.extend(preview.failures.iter().map(|it| format!("the API server would refuse {it}")));
        for warning in preview.warnings {
            conversion.note(FIELD, warning);
        }
        conversion.applied.insert(part, preview.applied);
    }
    for (id, is_kept) in findings.left.iter().filter(|(id, _)| !is_among(id, applied)) {
        let text = format!("{id} is not in the source, and would be left with no owner");
        let text =
            if *is_kept { text } else { format!("{text}, where the old tool would delete it") };
        harms.extend((!is_kept).then(|| text.clone()));
        changes.push(text);
    }
    harms.extend(
        findings
            .replaced_hooks
            .iter()
            .map(|id| format!("{id} is a hook, and would be deleted and created again")),
    );
    if creates && !findings.is_in_cluster {
        harms
            .push(format!("this cluster has no {}, and objects would be created", conversion.from));
    }
    for text in harms {
        conversion.hold(Note { field: FIELD.into(), text });
    }
    conversion.is_rendered = true;
    conversion.changes = Some(changes);
}
