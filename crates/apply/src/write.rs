//! Writing or inspecting one object, without ever taking it from another owner.

pub(crate) mod adopt;
mod remedy;

use std::collections::HashMap;
use std::sync::Arc;

use freshet_manifest::ObjectId;
use freshet_reason::Reason;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::bundle::Wanted;
use crate::change::Drift;
use crate::hash::Hash;
use crate::plan::Precondition;
use crate::seen::{View, refuse_if_paused};
use crate::target::Actor;
use crate::{ApiError, Failure, Owner, Resource, diff, fields, redact};

/// The server ignores this precondition when it creates, and no existing object meets it.
const ONLY_IF_ABSENT: &str = "1";
/// How often a write starts over, after a lost race or a remedy.
const ATTEMPTS: usize = 6;

/// One object to send or inspect.
pub struct Step {
    pub id: ObjectId,
    pub wanted: Arc<Wanted>,
    pub resource: Resource,

    pub ignored: Vec<String>,
    pub precondition: Precondition,
    /// For an inspection: what prompted it, and the fingerprint that our fields should have.
    pub inspection: Option<(View, Option<Hash>)>,
}

impl Step {
    pub fn path(&self) -> String {
        self.resource.object(self.id.namespace.as_deref(), &self.id.name)
    }
}

pub enum Outcome {
    Written {
        live: Value,
        created: bool,
        repaired: Option<Drift>,
    },
    /// Nothing was written: there is no drift, or it is only to be reported.
    Left(Option<Drift>),
}

/// The writes of one pass.
pub struct Writer<'a> {
    actor: &'a Actor,
    /// Whether each other owner exists, asked once.
    rivals: Mutex<HashMap<Owner, bool>>,
}

impl<'a> Writer<'a> {
    pub fn new(actor: &'a Actor) -> Self {
        Self { actor, rivals: Mutex::default() }
    }

    pub async fn write(&self, step: &Step) -> Result<Outcome, Failure> {
        let body = step.wanted.body();
        let outcome = redact::guard(&step.id, &body, self.attempts(step, &body)).await;
        let hidden = &self.actor.policy.hidden;
        let mut outcome =
            outcome.map_err(|failure| hidden.redact_failure(&failure.redact_name(&step.id)))?;
        if let Outcome::Written { repaired: Some(drift), .. } | Outcome::Left(Some(drift)) =
            &mut outcome
        {
            hidden.redact_drift(drift);
        }
        if let Outcome::Written { live, .. } = &outcome {
            refuse_if_terminating(live)?;
            // An answer that shows a conflict of names may be from before this write.
            if step.id.is_crd() && crate::establish::is_established(live) != Ok(true) {
                self.actor.client.await_established(&step.id.name).await?;
            }
        }
        Ok(outcome)
    }

    async fn attempts(&self, step: &Step, manifest: &Value) -> Result<Outcome, Failure> {
        let mut precondition = step.precondition.clone();
        // The object as it was before any of our own patches.
        let mut found = None;
        let mut attempts = 1..ATTEMPTS;
        loop {
            let mut body = manifest.clone();
            let (field, value) = match std::mem::replace(&mut precondition, Precondition::Unknown) {
                Precondition::Absent => ("resourceVersion", ONLY_IF_ABSENT.into()),
                Precondition::Uid(uid) if step.ignored.is_empty() => ("uid", uid.into()),
                _ => match self.actor.client.get::<Value>(&step.path()).await? {
                    None if self.only_reports(step) => {
                        return Ok(Outcome::Left(Some(Drift::Deleted)));
                    }
                    None => ("resourceVersion", ONLY_IF_ABSENT.into()),
                    Some(live) => {
                        step.ignored
                            .iter()
                            .for_each(|pointer| diff::carry_over(&mut body, &live, pointer));
                        if let Some(left) = self.inspect_paused(step, &live, &body) {
                            return Ok(left);
                        }
                        self.check_may_write(&live, manifest).await?;
                        if found.is_none()
                            && let Some(left) = self.inspect(step, &live, &body).await?
                        {
                            return Ok(left);
                        }
                        let version = self.take_over(step, &live, &body).await?;
                        found.get_or_insert(live);
                        ("resourceVersion", version)
                    }
                },
            };
            body["metadata"][field] = value;
            match self.actor.client.apply::<Value>(&step.path(), &body).await {
                Ok((live, created)) => {
                    let repaired = step.inspection.as_ref().and_then(|_| match &found {
                        Some(before) if !created => {
                            Drift::between(before, diff::differences(before, &live))
                        }
                        _ => Some(Drift::Deleted),
                    });
                    return Ok(Outcome::Written { live, created, repaired });
                }
                Err(error) if error.is_unknown_path() => {
                    self.actor.cluster.discovery.forget(Some(&step.resource.group));
                    return Err(step.wanted.unknown_kind());
                }
                Err(error) if attempts.next().is_none() => return Err(error.into()),
                Err(error) if is_unmet_precondition(&error) => {}
                Err(error) => self.remedy(step, manifest, error).await?,
            }
        }
    }

    fn only_reports(&self, step: &Step) -> bool {
        step.inspection.is_some() && self.actor.policy.drift.report_only
    }

    fn additions(&self, live: &Value, body: &Value) -> Vec<String> {
        if self.actor.policy.drift.keep_added { Vec::new() } else { fields::additions(live, body) }
    }

    /// Only whether it has drifted: finding the paths would take a dry run.
    fn inspect_paused(&self, step: &Step, live: &Value, body: &Value) -> Option<Outcome> {
        let (view, expected) = step.inspection.as_ref()?;
        view.paused_until(jiff::Timestamp::now())?;
        refuse_if_paused(live).err()?;
        let differs = *expected != Some(fields::fingerprint(live, &step.ignored))
            || !self.additions(live, body).is_empty();
        Some(Outcome::Left(
            differs.then(|| Drift::Changed { paths: [].into(), managers: [].into() }),
        ))
    }

    /// `None` if it is to be written.
    async fn inspect(
        &self,
        step: &Step,
        live: &Value,
        body: &Value,
    ) -> Result<Option<Outcome>, Failure> {
        let Some((_, expected)) = &step.inspection else { return Ok(None) };
        let mut paths = self.additions(live, body);
        let ours_differ = *expected != Some(fields::fingerprint(live, &step.ignored));
        if !self.only_reports(step) {
            return Ok((!ours_differ && paths.is_empty()).then_some(Outcome::Left(None)));
        }
        if ours_differ {
            paths.extend(diff::differences(
                live,
                &self.actor.client.dry_run_apply(&step.path(), body).await?,
            ));
        }
        Ok(Some(Outcome::Left(Drift::between(live, paths))))
    }

    /// Makes ours the fields that this write is to remove. Returns the resourceVersion after that.
    async fn take_over(&self, step: &Step, live: &Value, body: &Value) -> Result<Value, Failure> {
        let entries = if adopt::is_new_to_us(live) && step.inspection.is_none() {
            fields::take_over(live, |manager| {
                adopt::is_former_manager(manager, self.actor.policy.adopt_from)
            })
        } else if self.additions(live, body).is_empty() {
            None
        } else {
            fields::take_over(live, fields::Manager::is_person)
        };
        let Some(entries) = entries else { return Ok(live["metadata"]["resourceVersion"].clone()) };
        let patched = self.set(step, live, "/metadata/managedFields", entries).await?;
        Ok(patched.as_ref().unwrap_or(live)["metadata"]["resourceVersion"].clone())
    }

    /// Sets one path, unless the object has changed since `live`.
    async fn set(
        &self,
        step: &Step,
        live: &Value,
        path: &str,
        value: Value,
    ) -> Result<Option<Value>, ApiError> {
        let operation = json!({"op": "add", "path": path, "value": value});
        match self
            .actor
            .client
            .patch_if_unchanged(&step.path(), &live["metadata"]["resourceVersion"], operation)
            .await
        {
            Err(error) if error.code() == Some(409) => Ok(None),
            patched => patched.map(Some),
        }
    }

    async fn check_may_write(&self, live: &Value, manifest: &Value) -> Result<(), Failure> {
        refuse_if_terminating(live)?;
        refuse_if_paused(live)?;
        match Owner::of(live) {
            Some(rival) if rival.uid != self.actor.owner.uid => self.check_gone(rival).await,
            None if !self.actor.policy.adopt && adopt::is_new_to_us(live) => {
                adopt::refuse_if_marked(live, manifest)
            }
            _ => Ok(()),
        }
    }

    async fn check_gone(&self, rival: Owner) -> Result<(), Failure> {
        // Whether it exists cannot be seen from here.
        if rival.home() != self.actor.owner.home() && !self.actor.policy.adopt {
            let why = format!(
                "it belongs to Component {} of the Freshet in another cluster; set adopt to take it",
                rival.name
            );
            return Err(Failure::with_reason(Reason::OwnedByAnotherTool, why));
        }
        let mut rivals = self.rivals.lock().await;
        let exists = match rivals.get(&rival) {
            Some(&exists) => exists,
            None => self.actor.owners.exists(&rival).await?,
        };
        rivals.insert(rival.clone(), exists);
        if exists {
            return Err(Failure::with_reason(
                Reason::OwnedByAnother,
                format!("it belongs to Component {}", rival.name),
            ));
        }
        Ok(())
    }
}

fn refuse_if_terminating(live: &Value) -> Result<(), Failure> {
    if live["metadata"]["deletionTimestamp"].is_string() {
        return Err(Failure::with_reason(
            Reason::Terminating,
            "it is being deleted, and will be created again once it is gone",
        ));
    }
    Ok(())
}

/// A wrong resourceVersion, or a UID for an absent object, is a conflict. A wrong UID is invalid.
fn is_unmet_precondition(error: &ApiError) -> bool {
    error.code() == Some(409) || error.causes().any(|(field, _)| field == "metadata.uid")
}
