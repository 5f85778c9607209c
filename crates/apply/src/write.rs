//! Writes or inspects one object, and never takes it from another owner.
//!
//! Every apply has a precondition: the object is absent, has a known UID, or has the
//! resourceVersion that was just read. If the precondition fails, the object is read, its owner is
//! checked, and the write starts again.
//!
//! Server-side apply refuses some changes that kubectl makes, and does harm with others. A write
//! then has [corrections](correction). `foresee` finds those that must come before the first apply,
//! and `search` those that get a refused apply through. If there are none, `replace` decides whether
//! the object is deleted and created again.

pub(crate) mod adopt;
mod candidates;
mod correction;
mod foresee;
mod merge;
mod normalize;
mod probe;
mod recover;
mod replace;
mod restored;
mod retake;
mod search;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use freshet_manifest::{ApplyMode, ObjectId};
use freshet_reason::Reason;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::correction::Correction;
pub(crate) use self::normalize::sendable;
use self::probe::ONLY_IF_ABSENT;
pub(crate) use self::probe::Probe;
pub(crate) use self::restored::Restored;
use crate::at_risk::AtRisk;
use crate::bundle::DesiredObject;
use crate::change::Drift;
use crate::context::ApplyContext;
use crate::crds::{CrdGuard, LeftBecause};
use crate::decision::Precondition;
use crate::hash::Hash;
use crate::live::{LiveView, is_watched_by_metadata, refuse_if_paused};
use crate::sightings::Sighting;
use crate::{ApiError, CrdMode, Failure, Owner, Resource, managed_fields, pointer, redact};

const LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// The most applies for one step. A failed precondition or a recovered error each use one.
const ATTEMPTS: usize = 8;

/// One object to send or inspect.
pub struct WriteStep {
    pub id: ObjectId,
    pub desired: Arc<DesiredObject>,
    pub resource: Resource,

    pub ignored: Vec<String>,
    pub precondition: Precondition,
    /// As the watch shows it. It counts only with [`Precondition::Uid`].
    pub at_risk: Option<Arc<AtRisk>>,
    /// Set for an inspection: the view that caused it, and the fingerprint that our fields should
    /// have.
    pub inspection: Option<(LiveView, Option<Hash>)>,
    /// The object as it caused the inspection, if the watch has kept it.
    pub sighting: Option<Sighting>,
    /// Set for an object from a chart's `crds/` folder.
    pub crd: Option<CrdStep>,
    pub restored: Option<Restored>,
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
    /// An object that is only created, or is of a chart's `crds/` folder, stays as it is. It has a UID
    /// here if it is ours.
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
        let body = sendable(&step.id, step.desired.body());
        let outcome = redact::guard(&step.id, &body, self.shortest_way(step, &body)).await;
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

    async fn shortest_way(&self, step: &WriteStep, manifest: &Value) -> Result<Outcome, Failure> {
        let mut sighted = step.sighting.as_ref().map(|it| &it.object);
        let metadata = sighted.take_if(|_| is_watched_by_metadata(&step.id.group, &step.id.kind));
        if let Some(seen) = metadata
            && let Some(outcome) = self.retake(step, seen, manifest).await?
        {
            return Ok(outcome);
        }
        self.attempts(step, manifest, sighted).await
    }

    /// `sighted` stands in for the first read.
    async fn attempts(
        &self,
        step: &WriteStep,
        manifest: &Value,
        mut sighted: Option<&Value>,
    ) -> Result<Outcome, Failure> {
        let probe = self.probe(step);
        let mut manifest = manifest.clone();
        let mut precondition = step.precondition.clone();
        // The object as it was before any of our own patches.
        let mut found = None;
        // What the refusals so far have called for.
        let mut learned = Vec::new();
        let mut attempts = 1..ATTEMPTS;
        loop {
            let mut body = manifest.clone();
            let (field, value) = match std::mem::replace(&mut precondition, Precondition::Unknown) {
                Precondition::Absent => ("resourceVersion", ONLY_IF_ABSENT.into()),
                Precondition::Uid(uid)
                    if step.ignored.is_empty()
                        && !probe.needs_foresight(step.at_risk.as_deref(), &manifest) =>
                {
                    ("uid", uid.into())
                }
                _ => match self.read(step, sighted.take()).await? {
                    None if self.only_reports(step) => {
                        return Ok(Outcome::NotWritten(Some(Drift::Deleted)));
                    }
                    None => ("resourceVersion", ONLY_IF_ABSENT.into()),
                    Some(live) if step.desired.directives.apply == ApplyMode::IfNotPresent => {
                        refuse_if_terminating(&live)?;
                        let why = LeftBecause::Present;
                        return Ok(Outcome::Left { why, own_uid: self.own_uid(&live) });
                    }
                    Some(live) => {
                        step.ignored
                            .iter()
                            .for_each(|ignored| pointer::carry_over(&mut body, &live, ignored));
                        let mut corrections = probe.foresee(&live, &body).await?;
                        let added = probe.additions(&live, &body, &corrections);
                        if let Some(left) = Self::inspect_paused(step, &live, &added) {
                            return Ok(left);
                        }
                        if let Some(left) = self.check_holder(step, &live, &manifest).await? {
                            return Ok(left);
                        }
                        if self.disown_restorer(step, &live).await? && attempts.next().is_some() {
                            continue;
                        }
                        if found.is_none()
                            && let Some(left) = self.inspect(step, &live, &body, added).await?
                        {
                            return Ok(left);
                        }
                        corrections.extend(learned.iter().cloned());
                        let version = match self.prepare(step, &live, &body, &corrections).await {
                            // Admission judges the old content in that patch, and may refuse what
                            // the manifest mends.
                            Err(error)
                                if error.is_refusal()
                                    && Correction::carry_instead(&mut corrections, &live) =>
                            {
                                live["metadata"]["resourceVersion"].clone()
                            }
                            version => version?,
                        };
                        for correction in &corrections {
                            correction.edit(&mut body);
                        }
                        found.get_or_insert(live);
                        ("resourceVersion", version)
                    }
                },
            };
            let is_creation = value == ONLY_IF_ABSENT;
            body["metadata"][field] = value;
            if let Some(restored) = step.restored.as_ref().filter(|_| is_creation) {
                restored.prepare_creation(&mut body);
            }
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
                Err(error) if is_unmet_precondition(&error) => {
                    // Unless we have changed the object since, the next read shows what we repair.
                    let sent = &body["metadata"]["resourceVersion"];
                    found.take_if(|it| it["metadata"]["resourceVersion"] == *sent);
                }
                Err(error) if normalize::omit_refused_blanks(&step.id, &mut manifest, &error) => {}
                Err(error) if error.is_refusal() && is_creation => return Err(error.into()),
                Err(error) => {
                    learned = self.recover(step, &mut manifest, error, field == "uid").await?;
                }
            }
        }
    }

    async fn read(
        &self,
        step: &WriteStep,
        sighted: Option<&Value>,
    ) -> Result<Option<Value>, ApiError> {
        match sighted {
            Some(object) => Ok(Some(object.clone())),
            None => self.context.client.get(&step.path()).await,
        }
    }

    fn probe<'s>(&'s self, step: &'s WriteStep) -> Probe<'s> {
        Probe {
            client: &self.context.client,
            discovery: self.context.cluster.client(),
            policy: &self.context.policy,
            id: &step.id,
            resource: &step.resource,
            directives: &step.desired.directives,
            is_repair: step.inspection.is_some(),
        }
    }

    fn only_reports(&self, step: &WriteStep) -> bool {
        step.inspection.is_some() && self.context.policy.drift.report_only
    }

    /// Inspects a paused object. Reports drift without paths, because finding them would take a dry
    /// run.
    fn inspect_paused(step: &WriteStep, live: &Value, added: &[String]) -> Option<Outcome> {
        let (view, expected) = step.inspection.as_ref()?;
        view.paused_until(jiff::Timestamp::now())?;
        refuse_if_paused(live).err()?;
        let differs = *expected != Some(managed_fields::fingerprint(live, &step.ignored))
            || !added.is_empty();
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
        mut paths: Vec<String>,
    ) -> Result<Option<Outcome>, Failure> {
        let Some((_, expected)) = &step.inspection else { return Ok(None) };
        // The hooks of many charts run `kubectl apply` on the chart's own CRDs.
        paths.retain(|path| step.crd.is_none() || path != LAST_APPLIED);
        let ours_differ = *expected != Some(managed_fields::fingerprint(live, &step.ignored));
        if ours_differ && step.restored.is_some() && self.context.keeps_later_content {
            let repaired = self.probe(step).preview(live, body).await?;
            if let Some(drift) = restored::later_content(live, &repaired) {
                return Ok(Some(Outcome::NotWritten(Some(drift))));
            }
        }
        if !self.only_reports(step) {
            return Ok((!ours_differ && paths.is_empty()).then_some(Outcome::NotWritten(None)));
        }
        if ours_differ {
            paths.extend(pointer::differences(live, &self.probe(step).preview(live, body).await?));
        }
        Ok(Some(Outcome::NotWritten(Drift::between(live, paths))))
    }

    /// Makes the patches that must come before the apply: we take the fields that the apply must
    /// remove, and give away those that it must leave. Returns the resourceVersion after that.
    ///
    /// If the object has changed meanwhile, that version is out of date, and the apply fails too.
    async fn prepare(
        &self,
        step: &WriteStep,
        live: &Value,
        body: &Value,
        corrections: &[Correction],
    ) -> Result<Value, ApiError> {
        let mut owned = self.probe(step).taken_over(live, body, corrections);
        for correction in corrections {
            correction.reassign(&mut owned);
        }
        let entries = owned["metadata"]["managedFields"].take();
        let ownership = (entries != live["metadata"]["managedFields"])
            .then(|| ("/metadata/managedFields".to_owned(), entries));
        let patches = corrections.iter().filter_map(|correction| correction.patch(live));
        let mut version = live["metadata"]["resourceVersion"].clone();
        for (pointer, value) in ownership.into_iter().chain(patches).collect::<Vec<_>>() {
            let Some(patched) = self.set(step, &version, &pointer, value).await? else { break };
            version = patched["metadata"]["resourceVersion"].clone();
        }
        Ok(version)
    }

    /// Returns whether the object must be read again.
    async fn disown_restorer(&self, step: &WriteStep, live: &Value) -> Result<bool, ApiError> {
        let entries =
            restored::without_restorer(live, &self.context.owner, step.restored.is_some());
        let Some(entries) = entries.filter(|_| !self.only_reports(step)) else { return Ok(false) };
        let version = &live["metadata"]["resourceVersion"];
        self.set(step, version, "/metadata/managedFields", entries).await.map(|_| true)
    }

    /// Patches one path. Returns `None` if the object is no longer at `version`.
    async fn set(
        &self,
        step: &WriteStep,
        version: &Value,
        path: &str,
        value: Value,
    ) -> Result<Option<Value>, ApiError> {
        let operation = json!({"op": "add", "path": path, "value": value});
        match self.context.client.patch_if_unchanged(&step.path(), version, operation).await {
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
        let ApplyContext { client, owners, cluster, .. } = self.context;
        let guard =
            CrdGuard { client, owners: &**owners, peers: Some(&cluster.peers), mode, has_changed };
        let Some(why) = guard.check(&step.id, live, manifest).await? else {
            return refuse_if_paused(live).map(|()| None);
        };
        if step.id.is_crd() && crate::establish::is_established(live) != Ok(true) {
            client.await_established(&step.id.name).await?;
        }
        Ok(Some(Outcome::Left { why, own_uid: self.own_uid(live) }))
    }

    /// The object's UID, if the object is ours.
    fn own_uid(&self, live: &Value) -> Option<String> {
        Owner::of(live).filter(|other| other.uid == self.context.owner.uid)?;
        live["metadata"]["uid"].as_str().map(str::to_owned)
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
