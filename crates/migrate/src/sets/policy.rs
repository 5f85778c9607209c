//! Converts the strategy and the sync policy of an ApplicationSet. No I/O.

use std::collections::BTreeMap;

use freshet_api::{LabelSelector, SetRollout, Wave};
use freshet_manifest::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Generated, as_template};
use crate::fields::{entries, items, text};
use crate::spec_reader::{Note, Refusal, SpecReader};

/// The limit of `spec.rollout.waves`.
const MAX_WAVES: usize = 20;

pub struct Policy {
    waves: Vec<Wave>,
    /// With `RollingSync`, Argo CD turns off the automated sync of each Application. This merge patch for
    /// a member's spec says what happens instead.
    rolling: Option<Value>,
    /// Whether a member is deleted with its entry.
    prunes: bool,
    /// Whether the objects are deleted with their member.
    deletes_objects: bool,
}

impl Policy {
    pub(super) fn of(
        set: &Object,
        generated: &[Generated<'_>],
        reader: &mut SpecReader,
    ) -> Result<Self, Refusal> {
        for field in
            ["goTemplate", "goTemplateOptions", "template", "templatePatch", "applyNestedSelectors"]
        {
            reader.discard(field);
        }
        let prunes = match reader.text("syncPolicy.applicationsSync")?.as_deref() {
            None | Some("sync") => true,
            Some("create-update") => false,
            Some(other) => {
                let why = format!(
                    "{other} leaves each Application as it is, and a set updates its members"
                );
                return Err(reader.note_for("syncPolicy.applicationsSync", why));
            }
        };
        let template = &set.body()["spec"]["template"];
        let sync = &template["spec"]["syncPolicy"];
        let mut finalizers = items(&template["metadata"]["finalizers"]).iter();
        let has_finalizer = finalizers.any(|it| text(it).starts_with("resources-finalizer."));
        let is_kept = reader.flag("syncPolicy.preserveResourcesOnDeletion")? && !has_finalizer
            || items(&sync["syncOptions"]).iter().any(|it| text(it).starts_with("Delete="));
        let deletes_objects = prunes && !is_kept;
        if deletes_objects {
            let text = "as in Argo CD, a member and its objects are deleted when its entry is gone \
                or the set is deleted. To keep the objects, remove deletionPolicy from the template";
            reader.note("syncPolicy", text);
        }
        reader.drop_all_because(
            &["ignoreApplicationDifferences", "preservedFields"],
            "the set owns the fields of its template, and no others",
        );
        let mut policy = Self { waves: Vec::new(), rolling: None, prunes, deletes_objects };
        if reader.text("strategy.type")?.as_deref() == Some("RollingSync") {
            policy.read_steps(&sync["automated"], generated, reader)?;
        }
        Ok(policy)
    }

    fn read_steps(
        &mut self,
        automated: &Value,
        generated: &[Generated<'_>],
        reader: &mut SpecReader,
    ) -> Result<(), Refusal> {
        const FIELD: &str = "strategy.rollingSync.steps";
        let mut has_manual_step = false;
        for step in items(&reader.discard(FIELD)) {
            let limit = &step["maxUpdate"];
            let number = limit.as_u64().or_else(|| text(limit).trim_end_matches('%').parse().ok());
            has_manual_step |= number == Some(0);
            let limit = match number {
                None if !limit.is_null() => {
                    return Err(reader.note_for(FIELD, "maxUpdate is not valid"));
                }
                Some(1..=9999) if text(limit).ends_with('%') => limit.clone(),
                number => json!(number.filter(|it| (1..=9999).contains(it))),
            };
            let terms = items(&step["matchExpressions"]);
            let selector = (!terms.is_empty()).then(|| json!({"matchExpressions": terms}));
            let wave = Wave::deserialize(json!({"selector": selector, "maxUnavailable": limit}));
            self.waves.push(wave.map_err(|_| reader.note_for(FIELD, "a step is not valid"))?);
        }
        if self.waves.len() > MAX_WAVES {
            return Err(reader.note_for(FIELD, "a set has at most 20 waves"));
        } else if self.waves.is_empty() {
            return Ok(());
        }
        let is_in_no_step = |it: &Generated<'_>| self.wave_of(&it.application) == self.waves.len();
        let is_manual = has_manual_step || generated.iter().any(is_in_no_step);
        if is_manual {
            let text = "some Applications wait for a manual sync, so every member waits for freshet \
                approve. To let the waves go on by themselves, remove revision.policy from the template";
            reader.note(FIELD, text);
        } else if self.waves.iter().all(|wave| wave.selector.is_some()) {
            reader.note(
                FIELD,
                "a member that no wave selects comes last, and waits for no manual sync",
            );
        }
        self.rolling = Some(json!({
            "revision": is_manual.then(|| json!({"policy": "Approve"})),
            "prune": {"enabled": automated["prune"] == true},
            "drift": {"mode": (automated["selfHeal"] != true).then_some("Report")},
        }));
        Ok(())
    }

    /// The step that Argo CD puts an Application in, counted from 0.
    pub fn wave_of(&self, application: &Object) -> usize {
        let labels = entries(&application.body()["metadata"]["labels"]);
        let labels: BTreeMap<_, _> =
            labels.map(|(key, it)| (key.clone(), text(it).into())).collect();
        let selects = |selector: &LabelSelector| selector.matches(&labels);
        let found = self.waves.iter().position(|wave| wave.selector.as_ref().is_none_or(selects));
        found.unwrap_or(self.waves.len())
    }

    /// What the Component of one Application is as a member, in the form of a template.
    pub fn template_of(&self, component: &Value) -> Value {
        let mut template = as_template(component);
        if let Some(patch) = &self.rolling {
            json_patch::merge(&mut template["spec"], patch);
        }
        if self.deletes_objects {
            template["spec"]["deletionPolicy"] = "Delete".into();
        }
        template
    }

    /// Whether a note about a single Application is not true of a member.
    pub fn replaces(&self, note: &Note) -> bool {
        match &*note.field {
            "metadata.ownerReferences" => true,
            "metadata.finalizers" => self.deletes_objects,
            "spec.syncPolicy" => self.rolling.is_some(),
            _ => false,
        }
    }

    /// The spec of the ComponentSet.
    pub fn spec(&self, for_each: Value, template: &Value) -> Value {
        let mut spec = json!({"template": template});
        spec["forEach"] = for_each;
        if !self.waves.is_empty() {
            spec["rollout"] = json!(SetRollout { waves: self.waves.clone() });
        }
        if self.prunes {
            spec["prune"] = json!({"enabled": true});
        }
        spec
    }
}
