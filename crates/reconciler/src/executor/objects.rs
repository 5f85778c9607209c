//! The steps that write and delete a Component's objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use freshet_apply::{Applier, ChangeSet, DeletionRules, PruneScope, Redactor};
use freshet_lifecycle::{
    ApplyRequest, ApplyResult, DeleteRequest, Event, ObservedComponent, Outcome, PruneResult,
    RenderedRevision, Saving, Stored, UnblockRequest,
};
use freshet_manifest::ObjectId;
use freshet_reason::Fault;
use freshet_service::trace::{self, TraceContext};

use super::{Executor, PassContext, namespace};
use crate::destination::Destination;
use crate::reconcile_trace;

impl Executor {
    pub(super) async fn apply(
        &mut self,
        request: &ApplyRequest,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Result<Outcome, Fault> {
        let RenderedRevision { revision, bundle, redactor, chart, .. } = &*request.rendered;
        let digest = revision.digest.to_string();
        trace::set("freshet.digest", digest.clone());
        let destination = self.destinations.of(revision)?;
        self.lookups.follow(&request.rendered, &destination);
        let earlier = self.applier.take();
        let applier = self.applier_for(earlier, &destination, redactor.clone(), pass.component);
        let applier = self.applier.insert(applier);
        applier.set_namespace_to_create(namespace::to_create(pass.component, revision));
        applier.set_health_policy(pass.component.health_policy());
        applier.set_chart_crds(pass.component.chart_crds(chart));

        applier.keep_later_content(request.may_be_outdated);
        applier.set_last_wave(request.last_wave);
        applier.set_deletion_rules(deletion_rules(chart.unmanaged.clone(), stored, pass.component));
        if !request.yields_to_hooks {
            self.record.inventory.reclaim_from_hooks();
        }

        let mut changes = ChangeSet::default();
        let mut has_new_content = false;
        let mut repaired = Vec::new();
        let mut saving = request.saving;
        self.in_force = Arc::downgrade(&request.rendered);
        let waves = loop {
            let plan = applier.plan(bundle, &mut self.record.inventory).await;
            let is_new = plan.has_new_content();
            if saving == Saving::Required || saving == Saving::IfPossible && is_new {
                saving = match self.record.save_without_cleanup(stored).await {
                    Ok(()) => Saving::IfPossible,
                    Err(fault) if saving == Saving::Required || self.record.is_stale() => {
                        return Err(fault);
                    }
                    // The save at the end of the pass reports the failure.
                    Err(_) => Saving::Skipped,
                };
            }
            let is_repair = !(is_new || request.is_new || plan.is_empty());
            let write = async {
                let inventory = &mut self.record.inventory;
                let changes = applier
                    .apply(plan, inventory, pass.is_superseded, &pass.progress.written)
                    .await;
                if changes.created + changes.configured + changes.repaired.len() > 0 {
                    trace::keep();
                }
                if !changes.repaired.is_empty() {
                    self.step_trace = TraceContext::current();
                }
                changes
            };
            let mut of_wave = if is_repair {
                // A repair gets a trace of its own, whichever change the pass may be waiting for.
                let span =
                    reconcile_trace::span("repair drift", &TraceContext::default(), pass.component);
                span.with("freshet.digest", digest.clone()).run(write).await
            } else {
                write.await
            };
            self.metrics.count_writes(&of_wave);
            if let Some(event) = Event::for_left_crds(applier.newly_left_crds()) {
                self.events.queue(event, TraceContext::default());
            }
            has_new_content |= is_new;
            repaired.append(&mut of_wave.repaired);
            changes.add(of_wave);
            let waves = applier.waves(&self.record.inventory);
            if !waves.can_go_on || changes.postponed > 0 {
                break waves;
            }
        };
        changes.repaired = repaired;
        let mut statuses = applier.statuses(&self.record.inventory);
        applier.explain(&mut statuses).await;
        Ok(Outcome::Applied(ApplyResult::new(changes, statuses, waves, has_new_content)))
    }

    pub(super) async fn prune(
        &mut self,
        scope: PruneScope,
        component: &ObservedComponent,
    ) -> Outcome {
        let Some(applier) = &mut self.applier else { return Outcome::Pruned(None) };
        if scope == PruneScope::Unwanted
            && applier.has_unread_candidates(&self.record.inventory)
            && !self.barrier.may_delete(component, None, &self.wake)
        {
            applier.postpone_pruning();
            return Outcome::Pruned(None);
        }
        Outcome::Pruned(self.run_prune(scope).await)
    }

    pub(super) async fn unblock(
        &mut self,
        request: UnblockRequest,
        stored: &Stored,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        let RenderedRevision { revision, bundle, redactor, chart, .. } = &*request.rendered;
        let destination = self.destinations.of(revision)?;
        // An applier of its own, because the revision may have another account than the one in force.
        let mut applier = self.applier_for(None, &destination, redactor.clone(), component);
        applier.set_deletion_rules(deletion_rules(chart.unmanaged.clone(), stored, component));
        let may_delete = self.barrier.may_delete(component, None, &self.wake);
        let inventory = &mut self.record.inventory;
        let result = applier.unblock(bundle, &request.refusal, inventory, may_delete).await;
        let changed = result.unwrap_or_else(|failure| {
            let (name, why) = (component.owner().name, redactor.redact(&failure.message));
            tracing::warn!(component = name, "cannot change what refuses the new revision: {why}");
            Vec::new()
        });
        if let Some(applier) = self.applier.as_mut().filter(|_| !changed.is_empty()) {
            applier.retry_all();
        }
        Ok(Outcome::Unblocked(request, changed))
    }

    pub(super) async fn delete_objects(
        &mut self,
        request: &DeleteRequest,
        stored: &Stored,
        component: &ObservedComponent,
    ) -> Result<Outcome, Fault> {
        if !self.barrier.may_delete(component, request.source.as_ref(), &self.wake) {
            return Ok(Outcome::ObjectsDeleted(None));
        }
        let destination = self.destinations.get(&request.destination)?;
        let earlier = self.applier.take();
        let mut applier = self.applier_for(earlier, &destination, Redactor::default(), component);
        applier.set_deletion_rules(deletion_rules(BTreeSet::new(), stored, component));
        self.applier = Some(applier);
        Ok(Outcome::ObjectsDeleted(self.run_prune(PruneScope::Everything).await))
    }

    async fn run_prune(&mut self, scope: PruneScope) -> Option<PruneResult> {
        let applier = self.applier.as_mut()?;
        let pruned = applier.prune(&mut self.record.inventory, scope).await;
        self.metrics.count_deletions(pruned.deleted.len());
        Some(PruneResult::new(pruned, applier.pending_deletions().clone()))
    }

    /// The applier for `destination`, with the Component's present rights and policy. That is `earlier`, if it
    /// is for the same cluster.
    fn applier_for(
        &self,
        earlier: Option<Applier>,
        destination: &Destination,
        redactor: Redactor,
        component: &ObservedComponent,
    ) -> Applier {
        let cluster = &destination.cluster;
        let same = earlier.filter(|it| it.cluster().shares_connections_with(cluster));
        let mut applier = same.unwrap_or_else(|| {
            let owner = destination.owner(component);
            Applier::new(cluster.clone(), owner, self.context.owners.clone(), self.wake.clone())
        });
        let policy = component.policy(redactor, &self.context.args.protected_kinds);
        applier.configure(destination.identity.clone(), policy);
        applier
    }
}

fn deletion_rules(
    unmanaged: BTreeSet<ObjectId>,
    stored: &Stored,
    component: &ObservedComponent,
) -> DeletionRules {
    let mut rules = DeletionRules::default();
    rules.timeout = component.timeout();
    rules.ignores_argo_annotations = stored.ignores_argo_annotations;
    rules.unmanaged = unmanaged;
    rules
}
