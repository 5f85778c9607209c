//! Carries out the steps of the life cycle. It does the I/O, and decides nothing.

mod candidates;
mod content;
mod hooks;
mod namespace;
mod objects;
mod orphans;
mod record;
mod render;

use std::sync::{Arc, Weak};

use freshet_apply::Applier;
use freshet_lifecycle::{
    Event, Head, ObservedComponent, Outcome, PinRequest, RenderedRevision, Report, Signal, Step,
    Stored,
};
use freshet_proto::{SourceId, status_message};
use freshet_reason::{Fault, Reason};
use freshet_record::{RecordStore, set_finalizer};
use freshet_service::trace::TraceContext;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::context::Context;
use crate::dependencies::Dependencies;
use crate::destination::DestinationResolver;
use crate::events::EventWriter;
use crate::feed::{Subscription, to_head};
use crate::lookups::LookupWatcher;
use crate::metrics::ComponentMetrics;
use crate::prune_barrier::BarrierMember;
use crate::read_set::ReadSetFinder;
use crate::record_watch::RecordWatch;
use crate::source::ResolvedSource;
use crate::status::ApplyProgress;

/// What all steps of one pass share.
#[derive(Clone, Copy)]
pub struct PassContext<'a> {
    pub component: &'a ObservedComponent,
    pub source: &'a ResolvedSource,
    pub subscription: Option<&'a Subscription>,
    pub read_sets: &'a ReadSetFinder,
    /// Whether to start no more writes, because there is a newer revision.
    pub is_superseded: &'a (dyn Fn() -> bool + Sync),
    pub progress: &'a ApplyProgress,
}

/// One Component's record, connections and watches.
pub struct Executor {
    context: Arc<Context>,
    wake: Arc<Notify>,
    record: RecordStore,
    pub record_watch: RecordWatch,
    /// The last write of the record has failed.
    has_failed_write: bool,
    /// Someone has deleted Secrets with content or objects, and those are not written again yet.
    lacks_items: bool,
    /// The revision that was last applied.
    in_force: Weak<RenderedRevision>,
    destinations: DestinationResolver,
    dependencies: Dependencies,
    /// `None` while no objects are looked after, so that no watch runs for them.
    applier: Option<Applier>,
    attempt_log: Option<hooks::AttemptLog>,
    barrier: Arc<BarrierMember>,
    pub lookups: LookupWatcher,
    pub events: EventWriter,
    pub metrics: ComponentMetrics,
    /// The trace of the last step, if that was not the trace of the pass.
    pub step_trace: TraceContext,
}

impl Executor {
    pub fn new(
        context: Arc<Context>,
        component: Arc<ObservedComponent>,
        record: RecordStore,
        barrier: Arc<BarrierMember>,
        wake: &Arc<Notify>,
    ) -> Self {
        let (references, namespace) = (context.references.clone(), context.args.namespace.clone());
        Self {
            record_watch: RecordWatch::new(references, namespace, record.name(), wake.clone()),
            has_failed_write: false,
            lacks_items: false,
            in_force: Weak::new(),
            destinations: DestinationResolver::new(context.clone(), wake.clone()),
            dependencies: Dependencies::new(context.clone(), wake.clone()),
            lookups: LookupWatcher::new(wake.clone()),
            events: EventWriter::new(context.cluster.client().clone()),
            metrics: context.metrics.of(component),
            applier: None,
            attempt_log: None,
            step_trace: TraceContext::default(),
            wake: wake.clone(),
            context,
            record,
            barrier,
        }
    }

    /// Lets the engine retry its failed writes and deletions without waiting.
    pub fn retry_for(&mut self, signals: &[Signal]) {
        let Some(applier) = &mut self.applier else { return };
        if signals.contains(&Signal::Refreshed) {
            applier.retry_all();
        } else if signals.contains(&Signal::Reconnected) {
            applier.retry_failures();
        }
    }

    pub async fn execute(&mut self, step: Step, stored: &Stored, pass: PassContext<'_>) -> Outcome {
        // On the heap, so that the pass does not keep room for its largest step.
        let result = Box::pin(self.try_execute(step, stored, pass)).await;
        self.has_failed_write |= result.is_err();
        result.unwrap_or_else(Outcome::RecordFailed)
    }

    /// An error means that the record could not be used.
    async fn try_execute(
        &mut self,
        step: Step,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Result<Outcome, Fault> {
        let component = pass.component;
        #[warn(clippy::wildcard_enum_match_arm)]
        Ok(match step {
            Step::LoadRecord => self.open_record(pass).await?,
            Step::CheckRecord => self.check_record(stored, pass).await?,
            Step::SaveRecord => self.save_record(stored).await?,

            Step::LocatePin(request) => {
                let answer = self.locate_pin(&request).await;
                Outcome::PinLocated(request, answer)
            }
            Step::LocateCandidate(request) => self.locate_candidate(request, pass).await,
            Step::KeepCandidate(revision) => self.keep_candidate(revision, pass).await,
            Step::PrepareRollback(request) => self.prepare_rollback(request, pass).await,
            Step::CheckDependencies => {
                Outcome::DependenciesChecked(self.dependencies.check(component).await)
            }
            Step::FindDestinations(keys) => Outcome::DestinationsFound(
                self.destinations.resolve(&component.namespace, keys).await,
            ),

            Step::FindReadSet(revision) => self.find_read_set(revision, pass).await,
            Step::ReadObjects(revision) => self.read_objects(revision, pass).await?,
            Step::Render(request) => self.render(request, stored, pass).await,
            Step::Recheck(request) => self.recheck(request, pass).await?,
            Step::Preview(request) => self.preview(request, stored, pass).await,
            Step::CheckCertManager(rendered) => self.check_cert_manager(&rendered).await?,
            Step::StoreObjects(output) => self.store_objects(&output).await,
            Step::Begin(output) => self.begin(&output, stored, pass).await,

            Step::PrepareHooks(request) => self.prepare_hooks(request, component).await?,
            Step::RunHook(request) => self.run_hook(request, component).await?,
            Step::CleanUpHooks(cleanup) => self.clean_up_hooks(&cleanup, component).await?,

            Step::Apply(request) => self.apply(&request, stored, pass).await?,
            Step::Prune(scope) => self.prune(scope, component).await,
            Step::Unblock(request) => self.unblock(request, stored, component).await?,
            Step::FindOrphans(rendered) => self.find_orphans(&rendered, component).await?,

            Step::AddFinalizer => self.change_finalizer(component, true, None).await,
            Step::CheckDependents => {
                let Context { dependents, core_providers, args, .. } = &*self.context;
                let inventory = &self.record.inventory;
                Outcome::DependentsChecked(dependents.of(
                    component,
                    inventory,
                    core_providers,
                    args,
                ))
            }
            Step::CheckHandover(request) => self.check_handover(&request, component).await?,
            Step::DeleteObjects(request) => {
                self.delete_objects(&request, stored, component).await?
            }
            Step::RemoveFinalizer(event) => self.change_finalizer(component, false, event).await,
            Step::Rest | _ => {
                return Err(Fault::new(
                    Reason::InternalError,
                    "the reconciler cannot run this step; please report this as a bug",
                ));
            }
        })
    }

    /// Stops what no longer needs watching. Returns when the rest needs a pass with no event.
    pub fn end_pass(&mut self, report: &Report) -> Option<Instant> {
        if let Some(claims) = &report.claims {
            self.barrier.set(claims.clone());
        }
        let watches = report.watches?;
        self.record_watch.follow(self.record.secret_names());
        if !watches.objects {
            self.applier = None;
            self.lookups.release_in_force();
        }
        if !watches.dependencies {
            self.dependencies.release();
        }
        if !watches.destinations {
            self.destinations.release();
            self.lookups.release_attempt();
        }
        let objects = self.applier.as_ref().and_then(Applier::wake_at);
        [objects, self.dependencies.retry_at(), self.destinations.retry_at()]
            .into_iter()
            .flatten()
            .min()
    }

    async fn locate_pin(&self, request: &PinRequest) -> Result<Option<Head>, String> {
        let heads = self.recent_heads(&request.source).await?;
        Ok(heads.into_iter().find(|head| head.digest == request.digest))
    }

    /// The heads that the cache remembers of `source`. An error says why it could not be asked.
    async fn recent_heads(&self, source: &SourceId) -> Result<Vec<Head>, String> {
        match self.context.cache.list_revisions(source).await {
            Err(status) if status.code() != tonic::Code::NotFound => Err(status_message(&status)),
            heads => Ok(heads.unwrap_or_default().into_iter().filter_map(to_head).collect()),
        }
    }

    async fn change_finalizer(
        &mut self,
        component: &ObservedComponent,
        is_wanted: bool,
        last_event: Option<Event>,
    ) -> Outcome {
        // The worker ends as soon as the Component is gone, so its Events are written first.
        if let Some(event) = last_event {
            self.events.queue(event, TraceContext::default());
        }
        self.events.flush(component).await;
        let result = set_finalizer(self.context.cluster.client(), component, is_wanted).await;
        Outcome::FinalizerChanged(result.map_err(|error| {
            if !matches!(error.code(), Some(404 | 409)) {
                let name = component.owner().name;
                tracing::warn!(component = name, "cannot change the finalizer: {error}");
            }
            Fault::from(error)
        }))
    }
}
