//! A Component that is beyond its namespace's budget of Components.
//!
//! Its worker runs no pass, so the Component gets no record, no finalizer and no fetch. The worker only
//! keeps the refusal in the status, and looks out for a record that the Component already has.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use freshet_apply::ApiError;
use freshet_lifecycle::{Claims, ObservedComponent, refusal_report};
use freshet_reason::{Fault, Reason};
use freshet_record::RecordStore;
use freshet_service::Backoff;
use freshet_service::trace::TraceContext;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Worker;
use crate::budgets::{Admission, Budget, ComponentClaim};
use crate::context::Context;
use crate::events::EventWriter;
use crate::reconcile_trace;
use crate::status::{StatusWriter, now};

impl Worker {
    /// Returns once the Component is admitted, or is being deleted.
    pub(super) async fn wait_for_admission(
        &self,
        claim: &ComponentClaim,
        starting: &mut Option<TaskTrackerToken>,
    ) {
        let mut admission = claim.admission.clone();
        let decided = admission.wait_for(|it| *it != Admission::Undecided).await.map(|it| *it);
        if decided.ok() != Some(Admission::Refused) {
            return;
        }
        *starting = None;

        let Context { cluster, budgets, references, args, metrics, .. } = &*self.context;
        let mut updates = self.updates.clone();
        let first = updates.borrow().clone();
        let fault = budgets.refuse(&first.namespace, Budget::Components);
        let client = cluster.client().clone();
        let mut writer = StatusWriter::new(client.clone());
        let mut record =
            RecordStore::new(client, args.namespace.clone(), first.owner(), BTreeSet::new());
        let wake = Arc::new(Notify::new());
        let root = references.on_change_of::<Secret>(&args.namespace, &record.name(), &wake);
        let mut must_read_record = first.is_restored() || !first.status.history.is_empty();
        let metrics = metrics.of(first.clone());
        let mut retries = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
        loop {
            if root.take_change() || must_read_record {
                let loaded = record.load().await;
                must_read_record = loaded.is_err_and(|it| it.reason == Reason::RecordUnavailable);
                // A tenant can name the record of a Component that it has just deleted, but cannot
                // make that record a restored one. Its own record may be from another shard.
                let is_own = record.holder().unwrap_or(&first.owner().uid) == first.uid;
                if record.is_restored() || record.exists() && is_own {
                    claim.admit();
                }
            }
            let component = updates.borrow_and_update().clone();
            let is_admitted = *admission.borrow_and_update() == Admission::Admitted;
            if is_admitted || component.deleted_at.is_some() {
                return self.barrier.set(Claims::Unknown);
            }
            metrics.update(component.clone());
            let shown = self.show_refusal(&mut writer, &component, &fault).await;
            if let Err(error) = &shown {
                tracing::warn!(
                    component = component.owner().name,
                    "cannot write the status: {error}"
                );
            }
            let retry_after = (must_read_record || shown.is_err()).then(|| retries.next_delay());
            tokio::select! {
                _ = admission.changed() => {}
                Ok(()) = updates.changed() => {}
                () = wake.notified() => {}
                () = sleep(retry_after.unwrap_or_default()), if retry_after.is_some() => {}
            }
        }
    }

    async fn show_refusal(
        &self,
        writer: &mut StatusWriter,
        component: &ObservedComponent,
        fault: &Fault,
    ) -> Result<(), ApiError> {
        let report = refusal_report(writer.shown(component), component.generation, fault, now());
        let Some((status, event)) = report else { return Ok(()) };
        let write = async {
            writer.write(component, status).await?;
            EventWriter::new(self.context.cluster.client().clone()).write(component, event).await;
            Ok(())
        };
        reconcile_trace::span("reconcile", &TraceContext::default(), component).run(write).await
    }
}
