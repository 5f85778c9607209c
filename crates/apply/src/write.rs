//! Writes or inspects one object, and never takes it from another owner.
//!
//! Every apply has a precondition: the object is absent, has a known UID, or has the
//! resourceVersion that was just read. If the precondition fails, the object is read, its owner is
//! checked, and the write starts again.

pub(crate) mod adopt;
mod recover;

use std::collections::HashMap;
use std::sync::Arc;

use freshet_manifest::{ApplyMode, ObjectId};
use freshet_reason::Reason;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::bundle::DesiredObject;
use crate::change::Drift;
use crate::context::ApplyContext;
use crate::crds::{CrdGuard, LeftBecause};
use crate::decision::Precondition;
use crate::hash::Hash;
use crate::live::{LiveView, refuse_if_paused};
use crate::{ApiError, CrdMode, Failure, Owner, Resource, managed_fields, pointer, redact};

/// As a resourceVersion, this makes an apply create-only: the server ignores it on creation, and no
/// existing object has it.
const ONLY_IF_ABSENT: &str = "1";
const LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// The most applies for one step. A failed precondition or a recovered error each use one.
const ATTEMPTS: usize = 6;

/// One object to send or inspect.
pub struct WriteStep {
    pub id: ObjectId,
    pub desired: Arc<DesiredObject>,
    pub resource: Resource,

    pub ignored: Vec<String>,
    pub precondition: Precondition,
    /// Set for an inspection: the view that caused it, and the fingerprint that our fields should
    /// have.
    pub inspection: Option<(LiveView, Option<Hash>)>,
    /// Set for an object from a chart's `crds/` folder.
    pub crd: Option<CrdStep>,
}

#[derive(Clone, Copy)]
pub struct CrdStep {
    pub mode: CrdMode,
    /// Another copy of the object was left before this one.
    pub has_changed: bool,
}

impl WriteStep {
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
    /// Nothing was written: there is no drift, or the drift is only reported.
    NotWritten(Option<Drift>),
    /// An object of a chart's `crds/` folder stays as it is. It has a UID here if it is ours.
    Left {
        why: LeftBecause,
        own_uid: Option<String>,
    },
}

/// The writes of one pass.
pub struct Writer<'a> {
    context: &'a ApplyContext,
    /// Whether each other owner exists. Each is looked up once in a pass.
    other_owners: Mutex<HashMap<Owner, bool>>,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a ApplyContext) -> Self {
        Self { context, other_owners: Mutex::default() }
    }

    pub async fn write(&self, step: &WriteStep) -> Result<Outcome, Failure> {
        let body = step.desired.body();
        let outcome = redact::guard(&step.id, &body, self.attempts(step, &body)).await;
        let redactor = &self.context.policy.hidden;
        let mut outcome =
            outcome.map_err(|failure| redactor.redact_failure(&failure.redact_name(&step.id)))?;
        if let Outcome::Written { repaired: Some(drift), .. } | Outcome::NotWritten(Some(drift)) =
            &mut outcome
        {
            redactor.redact_drift(drift);
        }
        if let Outcome::Written { live, .. } = &outcome {
            refuse_if_terminating(live)?;
            // A name conflict in the response may be from before this write, so wait and read
            // again.
            if step.id.is_crd() && crate::establish::is_established(live) != Ok(true) {
                self.context.client.await_established(&step.id.name).await?;
            }
        }
        Ok(outcome)
    }

    async fn attempts(&self, step: &WriteStep, manifest: &Value) -> Result<Outcome, Failure> {
        let mut precondition = step.precondition.clone();
        // The object as it was before any of our own patches.
        let mut found = None;
        let mut attempts = 1..ATTEMPTS;
        loop {
            let mut body = manifest.clone();
            let (field, value) = match std::mem::replace(&mut precondition, Precondition::Unknown) {
                Precondition::Absent => ("resourceVersion", ONLY_IF_ABSENT.into()),
                Precondition::Uid(uid) if step.ignored.is_empty() => ("uid", uid.into()),
                _ => match self.context.client.get::<Value>(&step.path()).await? {
                    None if self.only_reports(step) => {
                        return Ok(Outcome::NotWritten(Some(Drift::Deleted)));
                    }
                    None => ("resourceVersion", ONLY_IF_ABSENT.into()),
                    Some(live) => {
                        step.ignored
                            .iter()
                            .for_each(|ignored| pointer::carry_over(&mut body, &live, ignored));
                        if let Some(left) = self.inspect_paused(step, &live, &body) {
                            return Ok(left);
                        }
                        if let Some(left) = self.check_holder(step, &live, manifest).await? {
                            return Ok(left);
                        }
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
            match self.context.client.apply::<Value>(&step.path(), &body).await {
                Ok((live, created)) => {
                    let repaired = step.inspection.as_ref().and_then(|_| match &found {
                        Some(before) if !created => {
                            Drift::between(before, pointer::differences(before, &live))
                        }
                        _ => Some(Drift::Deleted),
                    });
                    return Ok(Outcome::Written { live, created, repaired });
                }
                Err(error) if error.is_unknown_path() => {
                    self.context.cluster.discovery.forget(Some(&step.resource.group));
                    return Err(step.desired.unknown_kind());
                }
                Err(error) if attempts.next().is_none() => return Err(error.into()),
                Err(error) if is_unmet_precondition(&error) => {}
                Err(error) => self.recover(step, manifest, error).await?,
            }
        }
    }

    fn only_reports(&self, step: &WriteStep) -> bool {
        step.inspection.is_some() && self.context.policy.drift.report_only
    }

    fn additions(&self, step: &WriteStep, live: &Value, body: &Value) -> Vec<String> {
        if self.context.policy.drift.keep_added || step.desired.directives.apply == ApplyMode::Merge
        {
            Vec::new()
        } else {
            managed_fields::additions(live, body)
        }
    }

    /// Inspects a paused object. Reports drift without paths, because finding them would take a dry
    /// run.
    fn inspect_paused(&self, step: &WriteStep, live: &Value, body: &Value) -> Option<Outcome> {
        let (view, expected) = step.inspection.as_ref()?;
        view.paused_until(jiff::Timestamp::now())?;
        refuse_if_paused(live).err()?;
        let differs = *expected != Some(managed_fields::fingerprint(live, &step.ignored))
            || !self.additions(step, live, body).is_empty();
        Some(Outcome::NotWritten(
            differs.then(|| Drift::Changed { paths: [].into(), managers: [].into() }),
        ))
    }

    /// Returns the outcome of an inspection that needs no write. `None` means that the object must
    /// be written.
    async fn inspect(
        &self,
        step: &WriteStep,
        live: &Value,
        body: &Value,
    ) -> Result<Option<Outcome>, Failure> {
        let Some((_, expected)) = &step.inspection else { return Ok(None) };
        let mut paths = self.additions(step, live, body);
        // The hooks of many charts run `kubectl apply` on the chart's own CRDs.
        paths.retain(|path| step.crd.is_none() || path != LAST_APPLIED);
        let ours_differ = *expected != Some(managed_fields::fingerprint(live, &step.ignored));
        if !self.only_reports(step) {
            return Ok((!ours_differ && paths.is_empty()).then_some(Outcome::NotWritten(None)));
        }
        if ours_differ {
            paths.extend(pointer::differences(
                live,
                &self.context.client.dry_run_apply(&step.path(), body).await?,
            ));
        }
        Ok(Some(Outcome::NotWritten(Drift::between(live, paths))))
    }

    /// Takes ownership of the fields that this write must remove. Returns the resourceVersion after
    /// that.
    async fn take_over(
        &self,
        step: &WriteStep,
        live: &Value,
        body: &Value,
    ) -> Result<Value, Failure> {
        let entries = if adopt::is_new_to_us(live) && step.inspection.is_none() {
            managed_fields::take_over(live, |manager| {
                adopt::is_former_manager(manager, self.context.policy.adopt_from)
            })
        } else if self.additions(step, live, body).is_empty() {
            None
        } else {
            managed_fields::take_over(live, managed_fields::FieldManager::is_manual)
        };
        let Some(entries) = entries else { return Ok(live["metadata"]["resourceVersion"].clone()) };
        let patched = self.set(step, live, "/metadata/managedFields", entries).await?;
        Ok(patched.as_ref().unwrap_or(live)["metadata"]["resourceVersion"].clone())
    }

    /// Patches one path. Returns `None` if the object has changed since `live` was read.
    async fn set(
        &self,
        step: &WriteStep,
        live: &Value,
        path: &str,
        value: Value,
    ) -> Result<Option<Value>, ApiError> {
        let operation = json!({"op": "add", "path": path, "value": value});
        match self
            .context
            .client
            .patch_if_unchanged(&step.path(), &live["metadata"]["resourceVersion"], operation)
            .await
        {
            Err(error) if error.code() == Some(409) => Ok(None),
            patched => patched.map(Some),
        }
    }

    /// Fails if the object must not be written. Returns an outcome if it need not be written.
    async fn check_holder(
        &self,
        step: &WriteStep,
        live: &Value,
        manifest: &Value,
    ) -> Result<Option<Outcome>, Failure> {
        let Some(CrdStep { mode, has_changed }) = step.crd else {
            return self.check_may_write(live, manifest).await.map(|()| None);
        };
        refuse_if_terminating(live)?;
        let ApplyContext { client, owners, cluster, owner, .. } = self.context;
        let guard =
            CrdGuard { client, owners: &**owners, peers: Some(&cluster.peers), mode, has_changed };
        let Some(why) = guard.check(&step.id, live, manifest).await? else {
            return refuse_if_paused(live).map(|()| None);
        };
        if step.id.is_crd() && crate::establish::is_established(live) != Ok(true) {
            client.await_established(&step.id.name).await?;
        }
        let is_own = Owner::of(live).is_some_and(|other| other.uid == owner.uid);
        let own_uid = live["metadata"]["uid"].as_str().filter(|_| is_own).map(str::to_owned);
        Ok(Some(Outcome::Left { why, own_uid }))
    }

    async fn check_may_write(&self, live: &Value, manifest: &Value) -> Result<(), Failure> {
        refuse_if_terminating(live)?;
        refuse_if_paused(live)?;
        match Owner::of(live) {
            Some(other) if other.uid != self.context.owner.uid => self.check_gone(other).await,
            None if !self.context.policy.adopt && adopt::is_new_to_us(live) => {
                adopt::refuse_if_marked(live, manifest)
            }
            _ => Ok(()),
        }
    }

    async fn check_gone(&self, other: Owner) -> Result<(), Failure> {
        // We cannot see whether an owner in another cluster still exists.
        if other.home() != self.context.owner.home() && !self.context.policy.adopt {
            let why = format!(
                "the object belongs to Component {} of a Freshet installation in another cluster; \
                 set spec.adopt to take it over",
                other.name
            );
            return Err(Failure::with_reason(Reason::OwnedByAnotherTool, why));
        }
        let mut other_owners = self.other_owners.lock().await;
        let exists = match other_owners.get(&other) {
            Some(&exists) => exists,
            None => self.context.owners.exists(&other).await?,
        };
        other_owners.insert(other.clone(), exists);
        if exists {
            return Err(Failure::with_reason(
                Reason::OwnedByAnother,
                format!("the object belongs to Component {}", other.name),
            ));
        }
        Ok(())
    }
}

fn refuse_if_terminating(live: &Value) -> Result<(), Failure> {
    if live["metadata"]["deletionTimestamp"].is_string() {
        return Err(Failure::with_reason(
            Reason::Terminating,
            "the object is being deleted; Freshet will create it again when the deletion finishes",
        ));
    }
    Ok(())
}

/// The server answers 409 to a wrong resourceVersion, and to a UID for an absent object. It reports
/// a wrong UID as an invalid field.
fn is_unmet_precondition(error: &ApiError) -> bool {
    error.code() == Some(409) || error.causes().any(|(field, _)| field == "metadata.uid")
}
