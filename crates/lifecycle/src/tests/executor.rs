//! Carries out steps in the simulated world, by the rules that each step's doc gives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use freshet_apply::{
    ChangeSet, FailedObject, Failure, HookState, ObjectStatuses, PendingDeletions, PruneOutcome,
    PruneScope, WaveProgress,
};
use freshet_health::Health;
use freshet_manifest::ObjectId;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;
use serde_json::{Value, json};

use super::action::Part;
use super::content::{self, has, words_in, words_of};
use super::world::World;
use crate::{
    ApplyRequest, ApplyResult, ContentCopy, Dependents, FINALIZER, Head, HookCleanup, HookRequest,
    Observation, Outcome, PruneResult, RecheckRequest, RenderOutput, RenderRequest,
    RenderedRevision, Saving, Step, Stored,
};

/// The process has died.
pub struct Crash;

#[derive(Default)]
pub struct Cluster {
    number: usize,
    /// The words of each object, by name.
    pub objects: BTreeMap<String, String>,
    pub hooks: BTreeMap<String, LiveHook>,
    pub is_slow_healthy: bool,
}

pub struct LiveHook {
    mark: String,
    /// Whether it has succeeded. `None` while it runs.
    pub result: Option<bool>,
}

impl Cluster {
    pub fn new(number: usize) -> Self {
        Self { number, ..Self::default() }
    }

    pub fn id(&self) -> String {
        self.number.to_string()
    }

    pub fn health_of(&self, name: &str) -> Health {
        match self.objects.get(name).filter(|_| name == "app") {
            Some(words) if has(words, "crashing") => Health::Failed("it crashes".into()),
            Some(words) if has(words, "slow") && !self.is_slow_healthy => {
                Health::InProgress("it starts".into())
            }
            _ => Health::Current,
        }
    }
}

#[derive(Clone, Default)]
pub struct Record {
    pub stored: Stored,
    pub items: Items,
}

/// What a record has beside the stored state.
#[derive(Clone, Default)]
pub struct Items {
    pub objects: Option<Arc<RenderedRevision>>,
    pub content: BTreeSet<String>,
    /// The objects that may exist, each with the words that it is known to be written with.
    inventory: BTreeMap<ObjectId, Option<String>>,
    /// The engine has its own timer for a request that has failed.
    pub has_failed_requests: bool,
}

impl World {
    pub fn execute(&mut self, step: Step, observation: &Observation) -> Result<Outcome, Crash> {
        let is_up = |world: &Self, part, reason| {
            if world.down.contains(&part) { Err(Fault::new(reason, "it is down")) } else { Ok(()) }
        };
        Ok(match step {
            Step::Rest => unreachable!(),
            Step::LoadRecord => self.load()?,
            Step::CheckRecord if self.save()? => Outcome::RecordChecked,
            Step::SaveRecord if self.save()? => Outcome::RecordSaved,
            Step::CheckRecord | Step::SaveRecord => Outcome::RecordNotSaved(record_fault()),

            Step::LocatePin(request) => {
                let mut published = self.published.iter();
                let found = published.find(|(source, it)| {
                    *source == request.source && content::source_digest(it) == request.digest
                });
                let answer = is_up(self, Part::Cache, Reason::CacheUnavailable);
                let answer = answer
                    .map(|()| found.map(|(_, it)| Head { content: None, ..content::head(it) }));
                Outcome::PinLocated(request, answer.map_err(|fault| fault.message))
            }
            Step::LocateCandidate(request) => self.locate_candidate(request),
            Step::KeepCandidate(revision) => self.keep_candidate(revision),
            Step::PrepareRollback(request) => {
                self.promises.on_rollback();
                let content =
                    request.target().map_or(Ok(()), |it| self.keep_content(it.blob_digest()));
                Outcome::RollbackPrepared(request, content)
            }
            Step::CheckDependencies => Outcome::DependenciesChecked(is_up(
                self,
                Part::Dependency,
                Reason::DependencyNotReady,
            )),
            Step::FindDestinations(keys) => {
                let id = is_up(self, Part::Cluster, Reason::ClusterUnreachable)
                    .map(|()| self.cluster.id());
                Outcome::DestinationsFound(keys.into_iter().map(|key| (key, id.clone())).collect())
            }

            Step::FindReadSet(revision) => self.find_read_set(revision),
            Step::ReadObjects(revision) => {
                let objects =
                    self.process.items.objects.clone().filter(|it| it.revision == revision);
                let content = self
                    .keep_content(revision.blob_digest())
                    .map_or(ContentCopy::Missing, |()| ContentCopy::Kept);
                Outcome::ObjectsRead(objects.map(|objects| (objects, content)))
            }
            Step::Render(request) => {
                let result = self.render(&request, observation);
                Outcome::Rendered(request, result)
            }
            Step::Recheck(request) => self.recheck(request, observation),
            Step::Preview(request) => {
                let result = self.render(&request, observation);
                Outcome::Previewed(request, result)
            }
            Step::CheckCertManager(_) => {
                Outcome::CertManagerChecked(!self.down.contains(&Part::CertManager))
            }
            Step::StoreObjects(output) => {
                self.add_revision(&output);
                Outcome::ObjectsStored(ContentCopy::Kept)
            }
            Step::Begin(output) => self.begin(&output),

            Step::PrepareHooks(request) => {
                if !request.is_for_deletion() {
                    self.check_holds(&request.rendered);
                }
                self.promises.on_work(&request.rendered);
                let result = if self.request(|_| {})? { Ok(()) } else { Err(server_error()) };
                Outcome::HooksPrepared(request, result)
            }
            Step::RunHook(request) => {
                let state = self.run_hook(&request)?;
                Outcome::HookChecked(request, state)
            }
            Step::CleanUpHooks(cleanup) => self.clean_up_hooks(&cleanup)?,

            Step::Apply(request) => self.apply(&request)?,
            Step::Prune(PruneScope::Unwanted) if self.down.contains(&Part::Neighbour) => {
                Outcome::Pruned(None)
            }
            Step::DeleteObjects(_) if self.down.contains(&Part::Neighbour) => {
                Outcome::ObjectsDeleted(None)
            }
            Step::Prune(scope) => Outcome::Pruned(Some(self.prune(scope)?)),
            Step::DeleteObjects(_) => {
                Outcome::ObjectsDeleted(Some(self.prune(PruneScope::Everything)?))
            }
            Step::Unblock(request) => Outcome::Unblocked(request, Vec::new()),
            Step::FindOrphans(_) => Outcome::OrphansFound(self.orphans(), true),
            Step::CheckDependents => Outcome::DependentsChecked(self.dependents()),
            Step::CheckHandover(_) => Outcome::HandoverChecked(
                (!self.down.contains(&Part::Neighbour)).then_some(self.has_successor),
            ),
            Step::AddFinalizer => self.set_finalizers(&["example.com/other", FINALIZER])?,
            Step::RemoveFinalizer(event) => {
                self.events.extend(event.map(|event| event.reason));
                self.set_finalizers(&["example.com/other"])?
            }
        })
    }

    fn begin(&mut self, output: &RenderOutput) -> Outcome {
        self.check_holds(&output.rendered);
        self.promises.on_work(&output.rendered);
        self.add_revision(output);
        let mut orphans = 0;
        if self.process.state.stored().cluster != output.rendered.cluster {
            orphans = std::mem::take(&mut self.process.items.inventory).len();
        }
        Outcome::Begun { content: ContentCopy::Kept, orphans, trace_id: None }
    }

    fn orphans(&self) -> Vec<String> {
        let known = &self.process.items.inventory;
        let objects = self.cluster.objects.keys();
        objects.filter(|it| known.keys().all(|id| id.name != **it)).cloned().collect()
    }

    fn dependents(&self) -> Dependents {
        let deleted = self.down.contains(&Part::Dependent).then(|| "shop/web".into());
        let has_others = self.down.contains(&Part::LiveDependent);
        Dependents { deleted: Vec::from_iter(deleted), has_others, is_partial: false }
    }

    fn recheck(&mut self, request: RecheckRequest, observation: &Observation) -> Outcome {
        let result = self.render(&request.render, observation);
        let differs = result.map(|it| request.differs_from(&it.rendered));
        Outcome::Rechecked(request.earlier, differs)
    }

    fn find_read_set(&self, revision: Arc<Revision>) -> Outcome {
        let has_same_includes = |it: &str| {
            revision.includes.is_empty() || content::read_set(it).includes == revision.includes
        };
        let mut published = self.published.iter().map(|(_, it)| *it);
        let whole = published
            .rfind(|it| content::source_digest(it) == revision.digest && has_same_includes(it));
        let found = content::read_set(whole.unwrap());
        let result = self.content(found.digest).map(|_| found);
        Outcome::ReadSetFound(revision, result)
    }

    fn load(&mut self) -> Result<Outcome, Crash> {
        if self.down.contains(&Part::Record) || !self.request(|_| {})? {
            return Ok(record_failed());
        }
        let Record { stored, items } = self.record.clone().unwrap_or_default();
        self.process.items = Items { has_failed_requests: false, ..items };
        Ok(if self.record.is_some() {
            Outcome::RecordLoaded(stored.into())
        } else {
            Outcome::RecordAbsent
        })
    }

    /// Returns whether the record is known to have everything.
    fn save(&mut self) -> Result<bool, Crash> {
        let new = Record {
            stored: self.process.state.stored().clone(),
            items: self.process.items.clone(),
        };
        let old = self.record.clone().unwrap_or_default();
        let identity = |it: &Items| {
            (it.inventory.clone(), it.content.clone(), it.objects.as_ref().map(Arc::as_ptr))
        };
        if !new.stored.must_replace(&old.stored) && identity(&new.items) == identity(&old.items) {
            return Ok(true);
        }
        self.record_writes += 1;
        let is_refused = [Part::Record, Part::RecordWrites].iter().any(|it| self.down.contains(it));
        Ok(!is_refused && self.request(|world| world.record = Some(new))?)
    }

    fn add_revision(&mut self, output: &RenderOutput) {
        self.process.items.objects = Some(output.rendered.clone());
        self.process.items.content.insert(String::from_utf8(output.content.to_vec()).unwrap());
    }

    pub fn keep_content(&mut self, digest: Digest) -> Result<(), Fault> {
        self.content(digest).map(|content| _ = self.process.items.content.insert(content.into()))
    }

    fn content(&self, digest: Digest) -> Result<&'static str, Fault> {
        let content = self
            .published
            .iter()
            .map(|(_, it)| content::read(it))
            .find(|it| Digest::of(it) == digest);
        content
            .filter(|it| {
                self.process.items.content.contains(*it) || !self.down.contains(&Part::Cache)
            })
            .ok_or_else(|| Fault::new(Reason::ContentUnavailable, "the cache is down"))
    }

    fn render(
        &mut self,
        request: &RenderRequest,
        observation: &Observation,
    ) -> Result<RenderOutput, Fault> {
        let revision = request.revision.clone();
        let content = self.content(revision.blob_digest())?;
        let mut words = words_of(content, &revision.inputs.path);
        let looks_up = has(&words, "lookup");
        if looks_up {
            words = words_of(&words, self.looked_up);
        }
        let number = looks_up.then(|| format!(" as {}", request.release_number));
        self.log.push(format!("render {words}{}", number.unwrap_or_default()));
        if self.down.contains(&Part::Helm) {
            return Err(Fault::new(Reason::ProgramKilled, "helm was killed"));
        }
        let mut rendered = content::render(&words, request.is_rollback)?;
        if looks_up {
            rendered.reads = serde_json::from_value(json!({"groups": ["a"]})).unwrap();
            rendered.release.number = request.release_number;
        }
        let owner = observation.component.owner();
        Ok(RenderOutput::new(revision, self.cluster.id(), content.into(), rendered, &owner))
    }

    fn run_hook(&mut self, request: &HookRequest) -> Result<Result<HookState, Fault>, Crash> {
        let name = &request.hook.id().name;
        Ok(Ok(match self.cluster.hooks.get(name) {
            Some(live) if live.mark == request.mark => match live.result {
                None => HookState::Running,
                Some(true) => HookState::Succeeded,
                Some(false) => HookState::Failed("it has failed".into()),
            },
            _ if request.has_started => HookState::Failed("it was deleted".into()),
            Some(earlier) if earlier.result.is_none() => HookState::Queued,
            _ if self.down.contains(&Part::Namespace) => {
                return Ok(Err(Fault::new(Reason::Terminating, "the namespace is being deleted")));
            }
            _ if request.hook.id().kind == "ServiceAccount" => {
                self.log.push(format!("create {name}"));
                let live = LiveHook { mark: request.mark.clone(), result: Some(true) };
                self.cluster.hooks.insert(name.clone(), live);
                HookState::Succeeded
            }
            _ => {
                let create = |world: &mut Self| {
                    world.check_hook(request);
                    world.log.push(format!("run {name}: {}", words_in(request.hook.body())));
                    let live = LiveHook { mark: request.mark.clone(), result: None };
                    world.cluster.hooks.insert(name.clone(), live);
                };
                if !self.request(create)? {
                    return Ok(Err(server_error()));
                }
                HookState::Running
            }
        }))
        .inspect(|state| self.promises.on_hook_state(request, state.as_ref().ok()))
    }

    fn clean_up_hooks(&mut self, cleanup: &HookCleanup) -> Result<Outcome, Crash> {
        for hook in &cleanup.to_delete {
            self.request(|world| drop(world.cluster.hooks.remove(&hook.id().name)))?;
        }
        Ok(Outcome::HooksCleanedUp)
    }

    /// `late` is in wave 1, and all other objects are in wave 0.
    fn apply(&mut self, request: &ApplyRequest) -> Result<Outcome, Crash> {
        let rendered = &*request.rendered;
        let (late, first): (Vec<_>, _) =
            rendered.bundle.bodies().partition(|it| it.0.name == "late");
        let mut waves = WaveProgress::default();
        for (id, _) in &late {
            self.process.items.inventory.entry((*id).clone()).or_default();
        }
        let later_saving =
            if request.saving == Saving::Skipped { Saving::Skipped } else { Saving::IfPossible };
        let Some((mut changes, mut statuses, mut has_new_content)) =
            self.write_all(&first, rendered, request.saving)?
        else {
            return Ok(record_failed());
        };
        let is_done =
            statuses.unhealthy.is_empty() && statuses.failed.is_empty() && changes.postponed == 0;
        waves.unfinished = (!is_done).then_some(0);
        if let Some((id, body)) = late.first() {
            let is_sent =
                self.process.items.inventory.get(id) == Some(&Some(words_in(body).into()));
            if is_sent || is_done && request.last_wave.is_none_or(|last| last >= 1) {
                let Some((more, later, is_new)) = self.write_all(&late, rendered, later_saving)?
                else {
                    return Ok(record_failed());
                };
                changes.postponed += more.postponed;
                statuses.failed.extend(later.failed);
                has_new_content |= is_new;
            } else {
                waves.waiting = Some(1);
            }
        }
        self.process.items.has_failed_requests =
            statuses.failed.iter().any(|it| it.failure.typed_reason() == Reason::ServerError);
        Ok(Outcome::Applied(ApplyResult::new(changes, statuses, waves, has_new_content)))
    }

    /// Also returns whether there was new content. `None` if the record could not be saved.
    fn write_all(
        &mut self,
        objects: &[(&ObjectId, Value)],
        rendered: &RenderedRevision,
        saving: Saving,
    ) -> Result<Option<(ChangeSet, ObjectStatuses, bool)>, Crash> {
        let mut has_new_content = false;
        for &(id, ref body) in objects {
            let written = self.process.items.inventory.entry(id.clone()).or_default();
            written.take_if(|words| words != words_in(body));
            has_new_content |= written.is_none();
        }
        if saving == Saving::IfPossible && has_new_content {
            self.save()?;
        } else if saving == Saving::Required && !self.save()? {
            return Ok(None);
        }
        let (mut changes, mut statuses) = (ChangeSet::default(), ObjectStatuses::default());
        statuses.is_partial = self.down.contains(&Part::Watch);
        if has_new_content && std::mem::take(&mut self.is_superseded) {
            changes.postponed = rendered.bundle.len();
        }
        for &(id, ref body) in objects.iter().skip(changes.postponed) {
            let words = words_in(body);
            if let Err(failure) = self.write(id, words, rendered, &mut changes)? {
                statuses.failed.push(FailedObject {
                    id: id.clone(),
                    api_version: "v1".into(),
                    failure,
                });
                continue;
            }
            self.process.items.inventory.insert(id.clone(), Some(words.into()));
            let health = self.cluster.health_of(&id.name);
            statuses.unhealthy.extend((health != Health::Current).then(|| (id.clone(), health)));
        }
        Ok(Some((changes, statuses, has_new_content)))
    }

    fn write(
        &mut self,
        id: &ObjectId,
        words: &str,
        rendered: &RenderedRevision,
        changes: &mut ChangeSet,
    ) -> Result<Result<(), Failure>, Crash> {
        let count = match self.cluster.objects.get(&id.name) {
            Some(live) if live == words => return Ok(Ok(())),
            _ if id.name == "app" && has(words, "invalid") => {
                return Ok(Err(Failure::with_reason(Reason::Invalid, "it is invalid")));
            }
            Some(_) => &mut changes.configured,
            None => &mut changes.created,
        };
        let write = |world: &mut Self| {
            world.check_write(rendered);
            if id.name == "app" || id.name == "late" {
                world.log.push(format!("write {}: {words}", id.name));
            }
            world.cluster.objects.insert(id.name.clone(), words.into());
        };
        if !self.request(write)? {
            return Ok(Err(Failure::with_reason(Reason::ServerError, "the request failed")));
        }
        *count += 1;
        Ok(Ok(()))
    }

    /// No object of this world is ever in the way of another, so `Obstacles` deletes nothing.
    fn prune(&mut self, scope: PruneScope) -> Result<PruneResult, Crash> {
        let mut pending = PendingDeletions::default();
        if scope == PruneScope::Everything && self.down.contains(&Part::Finalizer) {
            let ids = self.process.items.inventory.keys().take(1);
            pending.finalizing = ids.map(|id| (id.clone(), "example.com/backup".into())).collect();
            return Ok(PruneResult::new(PruneOutcome::default(), pending));
        }
        let items = self.process.items.clone();
        let wanted: Vec<_> =
            items.objects.iter().flat_map(|it| it.bundle.as_sent()).map(|(id, _)| id).collect();
        let mut outcome = PruneOutcome::default();
        for id in items.inventory.keys() {
            if scope == PruneScope::Obstacles
                || scope == PruneScope::Unwanted && wanted.contains(&id)
            {
                continue;
            }
            let delete = |world: &mut Self| {
                if world.cluster.objects.contains_key(&id.name) {
                    world.check_deletion(&id.name, items.objects.as_deref());
                    world.cluster.objects.remove(&id.name);
                    world.log.push(format!("delete {}", id.name));
                }
            };
            if self.request(delete)? {
                self.process.items.inventory.remove(id);
                outcome.deleted.push(id.clone());
            } else {
                self.process.items.has_failed_requests |= scope == PruneScope::Unwanted;
                let failure = Failure::with_reason(Reason::ServerError, "the request failed");
                outcome.refused.push((id.clone(), failure));
            }
        }
        Ok(PruneResult::new(outcome, pending))
    }

    fn set_finalizers(&mut self, finalizers: &[&str]) -> Result<Outcome, Crash> {
        let is_set = self.request(|world| world.metadata()["finalizers"] = json!(finalizers))?;
        Ok(Outcome::FinalizerChanged(if is_set { Ok(()) } else { Err(server_error()) }))
    }
}

fn server_error() -> Fault {
    Fault::new(Reason::ServerError, "the request failed")
}

fn record_failed() -> Outcome {
    Outcome::RecordFailed(record_fault())
}

fn record_fault() -> Fault {
    Fault::new(Reason::RecordUnavailable, "the request failed")
}
