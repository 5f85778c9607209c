//! The steps that load, check and save the record, and what ties the record to its Component.

use freshet_apply::ApiError;
use freshet_lifecycle::{Event, ObservedComponent, Outcome, Stored};
use freshet_reason::{Fault, Reason};
use freshet_record::mark_component;
use freshet_service::trace::TraceContext;

use super::{Executor, PassContext};

impl Executor {
    pub(super) async fn open_record(&mut self, pass: PassContext<'_>) -> Result<Outcome, Fault> {
        let component = pass.component;
        self.record_watch.await_root();
        let mut stored = self.load_record(pass).await?;
        if !self.record.exists() {
            return Ok(Outcome::RecordAbsent);
        }
        let owner = component.owner();
        let has_new_holder = self.record.holder().unwrap_or(&owner.uid) != component.uid;
        if has_new_holder {
            let home = &*self.context.cluster_id;
            stored.note_restore(home);
            let mark = owner.with_home_cluster(Some(home).filter(|home| *home != stored.cluster));
            self.record.note_restore(&stored, mark).await?;
            self.events.queue(Event::for_restore(), TraceContext::default());
        }
        // After an upgrade, a Component names its record from its next revision on. One that is held may
        // never have another. The annotation is a write, which an upgrade must not make to a managed object.
        let is_held = stored.rollback.is_some() || component.revisions().pin.is_some();
        let cannot_wait = is_held && !component.is_managed && self.record.holder().is_none();
        if has_new_holder || cannot_wait || self.record.holder().is_some() {
            self.record.set_holder(&component.uid);
        }
        if has_new_holder || cannot_wait || self.record.is_restored() {
            self.record.touch();
        }
        let loaded =
            if self.record.is_restored() { Outcome::RecordRestored } else { Outcome::RecordLoaded };
        Ok(loaded(stored.into()))
    }

    pub(super) async fn save_record(&mut self, stored: &Stored) -> Result<Outcome, Fault> {
        let result = self.record.save(stored).await;
        self.after_write(result, Outcome::RecordSaved)
    }

    pub(super) async fn check_record(
        &mut self,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Result<Outcome, Fault> {
        let result = self.write_again(stored, pass).await;
        self.after_write(result, Outcome::RecordChecked)
    }

    /// Makes the Component name its record, so that a backup of the Component leads to the record.
    pub async fn mark_component(
        &self,
        component: &ObservedComponent,
        disowns: bool,
    ) -> Result<(), ApiError> {
        let owner = component.owner();
        let is_held =
            self.record.holder() == Some(&component.uid) && component.deleted_at.is_none();
        let is_marked = component.record == Some(ObservedComponent::record_mark(&owner));
        let is_due = if disowns { component.record.is_some() } else { is_held && !is_marked };
        if !is_due {
            return Ok(());
        }
        mark_component(self.context.cluster.client(), component, (!disowns).then_some(&owner)).await
    }

    async fn write_again(&mut self, stored: &Stored, pass: PassContext<'_>) -> Result<(), Fault> {
        self.lacks_items |= self.record.forget_deleted().await?;
        // Only a write shows whether writes work again.
        if self.has_failed_write {
            self.record.touch();
        }
        if !self.record.exists() {
            let context = &self.context;
            // If this fails, the write says why.
            let _ = context.cluster.ensure_namespace(&context.args.namespace).await;
        }
        self.record.save(stored).await?;
        if self.lacks_items {
            for revision in stored.all_revisions() {
                if !self.record.has_content(revision.blob_digest())
                    && let Err(fault) = self.keep_content(revision, pass).await
                    // The cache may no longer have an old revision.
                    && fault.reason == Reason::RecordUnavailable
                {
                    return Err(fault);
                }
            }
            // Large objects are stored as their difference from the content, so they come second.
            if let Some(rendered) = self.in_force.upgrade() {
                self.record.add_objects(rendered, self.context.args.max_kept_size).await?;
            }
            self.record.save(stored).await?;
            self.lacks_items = false;
        }
        Ok(())
    }

    fn after_write(&mut self, result: Result<(), Fault>, done: Outcome) -> Result<Outcome, Fault> {
        self.has_failed_write = result.is_err();
        match result {
            Ok(()) => Ok(done),
            Err(fault) if self.record.is_stale() => Err(fault),
            Err(fault) => Ok(Outcome::RecordNotSaved(fault)),
        }
    }
}
