//! One pass over one Component: observe, decide, act, report.

use std::sync::Arc;
use std::time::Duration;

use freshet_lifecycle::{
    Event, Notice, Observation, ObservedComponent, Report, Signal, State, Step, next,
};
use freshet_reason::Reason;
use freshet_record::RecordStore;
use freshet_service::trace;
use freshet_service::{Backoff, KeyedPermit};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::context::Context;
use crate::executor::{Executor, PassContext};
use crate::follow_ups::{PATIENCE, has_same_verdicts};
use crate::followed::FollowedReader;
use crate::prune_barrier::BarrierMember;
use crate::reconcile_trace::ReconcileTrace;
use crate::source::{ResolvedSource, SourceResolver};
use crate::status::{ApplyProgress, StatusWriter, now};

/// A pass that takes longer than this shows its progress, and gives way to a newer revision.
pub const SLOW_PASS: Duration = Duration::from_secs(2);

/// All that one Component's worker keeps between passes.
pub struct Reconciler {
    context: Arc<Context>,
    updates: watch::Receiver<Arc<ObservedComponent>>,
    wake: Arc<Notify>,
    state: State,
    source: SourceResolver,
    was_source_unknown: bool,
    followed: FollowedReader,
    executor: Executor,
    status: StatusWriter,
    status_retries: Backoff,
    /// When a status began to wait for its turn, if a pass has ended that wait.
    status_deferred_at: Option<Instant>,
    trace: ReconcileTrace,
}

impl Reconciler {
    /// `wake` is notified whenever another pass is due.
    pub fn new(
        context: Arc<Context>,
        updates: watch::Receiver<Arc<ObservedComponent>>,
        record: RecordStore,
        barrier: Arc<BarrierMember>,
        wake: &Arc<Notify>,
    ) -> Self {
        let component = updates.borrow().clone();
        // A restore brings the annotation back without the status. That is no request to run failed hooks.
        let is_copy = component.is_restored() && component.status.observed_generation.is_none();
        let handled_refresh =
            if is_copy { &component.refresh } else { &component.status.last_handled_refresh };
        let handled_refresh = handled_refresh.clone();
        Self {
            wake: wake.clone(),
            state: State::default(),
            source: SourceResolver::new(context.clone(), wake.clone(), handled_refresh),
            was_source_unknown: false,
            followed: FollowedReader::new(wake.clone()),
            executor: Executor::new(context.clone(), component, record, barrier, wake),
            status: StatusWriter::new(context.cluster.client().clone()),
            status_retries: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            status_deferred_at: None,
            trace: ReconcileTrace::default(),
            context,
            updates,
        }
    }

    /// Runs one pass. Returns when to run the next one if nothing wakes the worker before.
    ///
    /// `is_reconnected` says that the API server answers again. `starting` is dropped once the
    /// source is tracked.
    pub async fn reconcile(
        &mut self,
        component: Arc<ObservedComponent>,
        is_reconnected: bool,
        starting: Option<TaskTrackerToken>,
    ) -> Option<Instant> {
        self.source.read_sets.memory.start(&component.namespace);
        let (observation, source) = self.observe(component, is_reconnected).await;
        drop(starting);
        let span = self.trace.span(&observation.component, &source.traces);
        span.run(async {
            Box::pin(self.decide_and_act(&observation, &source)).await;
            self.source.read_sets.memory.end();
            self.report(&observation).await
        })
        .await
    }

    async fn observe(
        &mut self,
        component: Arc<ObservedComponent>,
        is_reconnected: bool,
    ) -> (Observation, ResolvedSource) {
        self.executor.metrics.update(component.clone());
        if is_reconnected {
            self.source.retry_now();
        }
        let handled_before = self.source.handled_refresh().cloned();
        let (resolved, observed) = self.source.resolve(&component, self.state.stored()).await;
        let is_unknown = resolved.health.is_unknown();
        let is_source_back =
            std::mem::replace(&mut self.was_source_unknown, is_unknown) && !is_unknown;

        let leader = self.followed.read(&self.context, &component, self.state.stored()).await;

        let mut observation = Observation::new(component, observed);
        observation.leader = leader;
        observation.handled_refresh = self.source.handled_refresh().cloned();
        observation.record_namespace.clone_from(&self.context.args.namespace);
        let signals = [
            (observation.handled_refresh != handled_before).then_some(Signal::Refreshed),
            (is_reconnected || is_source_back).then_some(Signal::Reconnected),
            self.executor.lookups.take_change().then_some(Signal::LookupChanged),
        ];
        let of_record = self.executor.record_watch.take_signals();
        observation.signals.extend(signals.into_iter().chain(of_record).flatten());
        (observation, resolved)
    }

    async fn decide_and_act(&mut self, observation: &Observation, source: &ResolvedSource) {
        let Self { state, executor, status, .. } = self;
        let component = &*observation.component;
        let slow_at = Instant::now() + SLOW_PASS;
        let is_superseded = || {
            Instant::now() > slow_at
                && (self.updates.borrow().generation != component.generation
                    || self.source.has_changed_since(source))
        };
        let pass = PassContext {
            component,
            source,
            subscription: self.source.subscription(),
            read_sets: &self.source.read_sets,
            is_superseded: &is_superseded,
            progress: &ApplyProgress::default(),
        };
        let tell = |event: &Event| self.context.notifier_inbox.on_event(component, event);
        let ended = CancellationToken::new();
        let steps = async {
            executor.retry_for(&observation.signals);
            pass_on(state.start_pass(observation, now()), executor, tell);
            loop {
                let step = next(state, observation, now());
                if matches!(step, Step::Rest) {
                    break;
                } else if matches!(step, Step::Apply(_) | Step::Prune(_)) {
                    pass.read_sets.memory.release();
                }
                let needs_no_content = matches!(
                    step,
                    Step::CheckDependencies
                        | Step::FindDestinations(_)
                        | Step::CheckCertManager(_)
                        | Step::PrepareHooks(_)
                        | Step::RunHook(_)
                        | Step::CleanUpHooks(_)
                        | Step::Unblock(_)
                );
                let work = executor.execute(step, state.stored(), pass);
                let outcome = if needs_no_content {
                    pass.read_sets.memory.release_if_slow(work).await
                } else {
                    work.await
                };
                pass_on(state.advance(outcome, observation, now()), executor, tell);
            }
            ended.cancel();
        };
        let show_progress = async {
            ended.run_until_cancelled(sleep_until(slow_at)).await;
            let permits = &self.context.progress_reports;
            status.show_progress(component, pass.progress, permits, &ended).await;
        };
        tokio::join!(steps, show_progress);
    }

    async fn report(&mut self, observation: &Observation) -> Option<Instant> {
        let component = &*observation.component;
        let mut report = self.state.end_pass(observation, self.status.shown(component), now());
        let engine_wakes_at = self.executor.end_pass(&report);
        if let Some((subscription, digests)) =
            self.source.subscription().zip(report.retained.take())
        {
            subscription.retain(component.owner(), digests);
        }
        self.executor.events.flush(component).await;

        // The annotation comes first, so a backup of a Component that says `Ready` leads to its record.
        let marked = self.executor.mark_component(component, false).await;
        let wake_at = report.wake_at.map(Instant::from_std);
        let leader_retry_at = self.followed.end_pass(wake_at);
        let wake_at = [wake_at, engine_wakes_at, self.source.retry_at(), leader_retry_at];
        let wake_at = wake_at.into_iter().flatten().min();
        let mut _turn = None;
        let deferred_at = self.status_deferred_at.take().unwrap_or_else(Instant::now);
        if deferred_at.elapsed() < PATIENCE && self.only_follows(component, &report) {
            let Some(turn) = self.await_turn(component, deferred_at, wake_at).await else {
                self.status_deferred_at = Some(deferred_at);
                self.trace.end(report.is_unfinished);
                return wake_at;
            };
            _turn = Some(turn);
        }
        let mut written = match report.status {
            Some(status) => self.status.write(component, status).await,
            None => Ok(()),
        };
        if written.is_ok() {
            if report.is_checked {
                self.context.checked.confirm(&component.uid, self.status.unseen_version());
            }
            self.context.notifier_inbox.on_pass(component, self.status.shown(component));
            for event in report.events {
                self.context.notifier_inbox.on_event(component, &event);
                self.executor.events.write(component, event).await;
            }
            if report.disowns_record {
                written = self.executor.mark_component(component, true).await;
            }
        }
        let mut status_retry_at = None;
        match written.and(marked) {
            Ok(()) => self.status_retries.reset(),
            // The Component is gone, and the watch is about to say so.
            Err(error) if error.code() == Some(404) && component.deleted_at.is_some() => {}
            Err(error) => {
                tracing::warn!(
                    component = component.owner().name,
                    "cannot write the status: {error}"
                );
                status_retry_at = Some(Instant::now() + self.status_retries.next_delay());
            }
        }
        self.trace.end(report.is_unfinished);
        wake_at.into_iter().chain(status_retry_at).min()
    }

    /// Whether the new status has no news but the source's digest.
    fn only_follows(&mut self, component: &ObservedComponent, report: &Report) -> bool {
        let shown = self.status.shown(component);
        let is_quiet = report.events.is_empty() && !report.disowns_record;
        report.status.as_ref().is_some_and(|status| {
            is_quiet
                && status.applied_revision != shown.applied_revision
                && has_same_verdicts(shown, status)
        })
    }

    /// `None` if another pass is due first. That pass then writes the status.
    async fn await_turn(
        &self,
        component: &ObservedComponent,
        since: Instant,
        wake_at: Option<Instant>,
    ) -> Option<KeyedPermit> {
        let mut updates = self.updates.clone();
        tokio::select! {
            biased;
            turn = self.context.follow_ups.turn(&component.namespace, since) => Some(turn),
            () = self.wake.notified() => {
                self.wake.notify_one();
                None
            }
            _ = updates.wait_for(|it| it.resource_version != component.resource_version) => None,
            () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => None,
        }
    }
}

/// Passes what the life cycle has to tell on to the Events, the metrics and the trace.
fn pass_on(notices: Vec<Notice>, executor: &mut Executor, tell: impl Fn(&Event)) {
    // An Event belongs to the trace of the step that caused it.
    let step_trace = std::mem::take(&mut executor.step_trace);
    for notice in notices {
        #[warn(clippy::wildcard_enum_match_arm)]
        match notice {
            Notice::Event(event) => {
                if event.reason == Reason::Republished {
                    executor.metrics.count_republication();
                }
                tell(&event);
                executor.events.queue(event, step_trace.clone());
            }
            Notice::NewRevisionWanted => trace::keep(),
            Notice::RevisionApplied(took) => executor.metrics.change_to_applied.observe(took),
            _ => {}
        }
    }
}
