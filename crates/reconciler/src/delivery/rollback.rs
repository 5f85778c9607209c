//! Going back to an earlier revision, and staying there.
//!
//! The state is in the record, so that it outlasts a restart, and whatever re-applies the Component.

use std::time::Duration;

use freshet_api::{ComponentSpec, RevisionStatus};
use freshet_proto::Digest;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::wish::Demand;
use super::{Delivery, Pass};
use crate::component::Observed;
use crate::record::history::Target;
use crate::record::{Record, Spent};
use crate::status::Event;

/// What a spec says of how a revision is kept, and not of which it is.
const POLICIES: [&str; 8] =
    ["adopt", "adoptFrom", "deletionPolicy", "dependsOn", "drift", "prune", "suspend", "timeout"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rollback {
    /// The number of the revision to go back to, until that has begun.
    pub to: Option<i64>,
    pub rejected: RevisionStatus,
    /// What the source had, which may have been waiting behind the rejected one.
    offered: Option<Digest>,
    spec: Digest,
    /// Unset if only the bytes went back. A Secret that is rotated then does not bring the rejected
    /// ones with it.
    inputs: Option<Digest>,
}

fn digest_of_spec(spec: &ComponentSpec) -> Digest {
    let mut fields = json!(spec);
    for pointer in POLICIES
        .map(|field| format!("/{field}"))
        .iter()
        .map(String::as_str)
        .chain(["/source/interval"])
    {
        fields.pointer_mut(pointer).map(serde_json::Value::take);
    }
    fields["revision"] = json!(spec.revision.pin);
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
    Digest::of(fields.to_string())
}

fn digest_of_inputs(demand: &Demand) -> Option<Digest> {
    demand.asked.as_ref().map(|asked| Digest::of(json!(asked).to_string()))
}

impl Rollback {
    pub fn follows_values(&self) -> bool {
        self.inputs.is_none()
    }

    pub fn is_news(&self, digest: Digest) -> bool {
        Some(digest) != self.offered && digest.to_string() != self.rejected.digest
    }

    /// News ends it too, but only by being applied.
    fn is_over(&self, demand: &Demand, component: &Observed, record: &Record) -> bool {
        let is_moved_on = self.to.is_none()
            && demand.wanted.is_some()
            && demand.wanted.as_ref() == record.header.latest();
        is_moved_on
            || component.spec.as_ref().is_ok_and(|spec| digest_of_spec(spec) != self.spec)
            || self.inputs.zip(digest_of_inputs(demand)).is_some_and(|(then, now)| then != now)
    }
}

impl Delivery {
    /// Ends a rollback that is over, and begins one that the annotation asks for.
    pub(super) async fn heed_commands(
        &mut self,
        demand: &Demand,
        record: &mut Record,
        pass: Pass<'_>,
    ) {
        let component = pass.component;
        if record.header.rollback.as_ref().is_some_and(|it| it.is_over(demand, component, record)) {
            record.header.rollback = None;
            self.selection.reconsider();
        }
        // Once an annotation has gone, the same value is a new command.
        let header = &mut record.header;
        if component.approval.is_none() {
            header.spent_approvals = Spent::default();
        }
        if component.rollback_to.is_none() {
            (header.spent_rollbacks, header.handled_rollback) = Default::default();
        }
        if let Some(value) =
            component.rollback_to.as_ref().filter(|it| !header.spent_rollbacks.has(it))
        {
            header.spent_rollbacks.add(value);
            let target = match value.split_whitespace().next() {
                None | Some("previous") => Target::Previous,
                Some(name) => Target::Named(name),
            };
            let refusal = self.roll_back(target, "as asked", demand, record, pass).await.err();
            record.header.handled_rollback = Some((value.clone(), refusal));
        }
    }

    /// `rollbackOnFailure`, after a pass over the latest revision. True if it has begun one.
    pub(super) async fn heed_health(
        &mut self,
        demand: &Demand,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> bool {
        let (history, rules) = (&record.header.history, pass.component.revisions());
        let Some(entry) = history.0.first() else { return false };
        let is_judged =
            self.progress.survey.as_ref().is_some_and(|it| !it.is_partial && it.paused.is_empty());
        let is_due = rules.rollback_on_failure
            && is_judged
            && !entry.healthy
            && !history.is_at_rollback()
            && record.header.rollback.is_none()
            && self.gave_up_on != Some(entry.revision);
        if !is_due {
            return false;
        }
        // The entry's time is cut to the second.
        let allowed = pass.component.timeout() + Duration::from_secs(1);
        let waited =
            jiff::Timestamp::now().duration_since(entry.time.0).try_into().unwrap_or_default();
        if waited < allowed {
            self.judged_at = Some(Instant::now() + allowed.saturating_sub(waited));
            return false;
        }
        self.gave_up_on = Some(entry.revision);
        self.roll_back(Target::Healthy, "since it was not healthy in time", demand, record, pass)
            .await
            .is_ok()
    }

    /// Either way there is an Event.
    async fn roll_back(
        &mut self,
        target: Target<'_>,
        why: &str,
        demand: &Demand,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<(), String> {
        let begun = self.begin_rollback(target, demand, record, pass).await;
        self.events.push(match &begun {
            Ok(words) => Event::new(true, "RolledBack", format!("{words}, {why}")),
            Err(refusal) => {
                Event::new(true, "RollbackRefused", format!("cannot roll back: {refusal}"))
            }
        });
        begun.map(drop)
    }

    async fn begin_rollback(
        &mut self,
        target: Target<'_>,
        demand: &Demand,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<String, String> {
        let spec = pass.component.spec.as_ref().map_err(ToString::to_string)?;
        let number =
            record.header.history.find(target, |a, b| record.past(a) == record.past(b))?.revision;
        let (to, from) = record
            .past(number)
            .cloned()
            .zip(record.header.latest().cloned())
            .ok_or("the record has lost that revision")?;
        if to.inputs.kube_config != from.inputs.kube_config {
            return Err(format!(
                "revision {number} has another kubeConfig; change the spec instead"
            ));
        }
        let blob = self
            .selection
            .content(&to, record, &mut self.vault, pass)
            .await
            .map_err(|it| it.message)?;
        // The cache may be emptied before the revision begins.
        record
            .keep(&mut self.vault, blob, to.digest, self.context.args.max_kept_size)
            .await
            .map_err(|it| it.message)?;
        let earlier = record.header.rollback.take();
        let is_bytes_alone = demand
            .asked
            .as_ref()
            .is_none_or(|(id, inputs)| (id, inputs) == (&to.source_id, &to.inputs))
            && to.follows(&from);
        let unknown_inputs = || Digest::of(json!((&from.source_id, &from.inputs)).to_string());
        record.header.rollback = Some(Rollback {
            to: Some(number),
            offered: demand
                .wanted
                .as_ref()
                .map(|it| it.digest)
                .or(earlier.as_ref().and_then(|it| it.offered)),
            rejected: earlier.map_or_else(|| from.to_status(), |it| it.rejected),
            spec: digest_of_spec(spec),
            inputs: (!is_bytes_alone)
                .then(|| digest_of_inputs(demand).unwrap_or_else(unknown_inputs)),
        });
        // An approval from before must not undo it.
        pass.component.approval.iter().for_each(|it| record.header.spent_approvals.add(it));
        self.selection.reconsider();
        let present = record.header.history.0.first().map_or(0, |it| it.revision);
        Ok(format!(
            "going back from revision {present}, {}, to revision {number}, {}",
            from.short(),
            to.short()
        ))
    }
}
