//! A record, as commands and pages read it.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_apply::{Cluster, Inventory, Owner, Redactor};
use freshet_lifecycle::Stored;
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::{LimitArgs, RenderContext, Rendered, Revision, render};

use crate::rendered::StoredObjects;
use crate::store::RecordStore;

/// A Component's record, as it was when it was opened. A reader writes nothing.
pub struct RecordReader {
    store: RecordStore,
    stored: Stored,
    owner: Owner,
}

impl RecordReader {
    /// Reads the record of `owner`. `namespace` is Freshet's own.
    pub async fn open(cluster: &Cluster, namespace: &str, owner: Owner) -> Result<Self, Fault> {
        let mut store = RecordStore::new(
            cluster.client().clone(),
            namespace.into(),
            owner.clone(),
            BTreeSet::new(),
        );
        let stored = store.load().await?;
        Ok(Self { store, stored, owner })
    }

    /// Whose record this is.
    #[doc(hidden)]
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// The objects that were written.
    pub fn inventory(&self) -> &Inventory {
        &self.store.inventory
    }

    /// Whether the inventory is of the cluster with this id.
    pub fn is_about(&self, cluster: &str) -> bool {
        self.stored.cluster == cluster
    }

    /// The revision that was last sent to the cluster.
    pub fn current(&self) -> Option<&Revision> {
        self.stored.current().map(|revision| &**revision)
    }

    /// Whether the pre-hooks of a revision have begun, and that revision has not.
    #[doc(hidden)]
    pub fn is_at_pre_hooks(&self) -> bool {
        self.stored.pre_hooks.is_some()
    }

    /// The revision that is held.
    pub fn pending(&self) -> Option<&Revision> {
        self.stored.pending.as_deref()
    }

    /// The revision with this number in the history.
    pub fn past(&self, number: i64) -> Option<&Revision> {
        self.stored.revisions.get(&number).map(|revision| &**revision)
    }

    /// The number of the revision that a rollback with no target goes to.
    #[doc(hidden)]
    pub fn previous(&self) -> Option<i64> {
        self.stored.previous()
    }

    /// The revisions of the history with their numbers, oldest first.
    pub fn history(&self) -> impl Iterator<Item = (i64, &Revision)> {
        self.stored.revisions.iter().map(|(number, revision)| (*number, &**revision))
    }

    /// The source's bytes that have this digest, if the record keeps them.
    pub async fn content(&mut self, digest: Digest) -> Result<Option<Bytes>, Fault> {
        self.store.content(digest).await
    }

    /// A redactor for all that live objects may have from Secrets: the values that any revision was
    /// given or has decrypted, and the forms that the current revision made of them.
    ///
    /// The redactor is [incomplete](Redactor::is_incomplete) if a revision that may still be live
    /// cannot be decrypted here.
    pub async fn redactor(&mut self, cluster: &Cluster, limits: &LimitArgs) -> Redactor {
        self.checked_redactor(cluster, limits).await.0
    }

    /// As [`Self::redactor`], and whether every read succeeded. If not, another try may find more.
    #[doc(hidden)]
    pub async fn checked_redactor(
        &mut self,
        cluster: &Cluster,
        limits: &LimitArgs,
    ) -> (Redactor, bool) {
        let (mut redactor, mut is_final) = (Redactor::default(), true);
        let mut has_variables = false;
        for revision in self.stored.revisions.values() {
            redactor.extend(&revision.inputs.redactor());
            for value in revision.inputs.secret_variables() {
                redactor.add(&value.into());
                has_variables = true;
            }
        }
        let (current, applied) = (self.stored.current().cloned(), self.stored.applied().cloned());
        let newest_first = self.stored.revisions.values().rev();
        let revisions: Vec<_> =
            current.iter().chain(newest_first).chain(&applied).cloned().collect();
        if let Some(current) = &current {
            match self.stored_objects(current).await {
                // It has what a chart has looked up in Secrets.
                Ok(Some(stored)) => redactor.extend(stored.redactor()),
                absent => is_final &= absent.is_ok(),
            }
        }
        // The applied revision has overwritten what the revisions before it wrote, but a paused
        // object or an ignored field can keep an older value.
        let mut is_overwritten = false;
        for (index, revision) in revisions.iter().enumerate() {
            let is_needed = revision.inputs.can_decrypt()
                || has_variables && Some(revision) == current.as_ref();
            if is_needed && !revisions[..index].contains(revision) {
                let rendered = self.render(revision, cluster, limits).await;
                // The record keeps the content of only some old revisions.
                is_final &= rendered
                    .as_ref()
                    .err()
                    .is_none_or(|it| it.reason == Reason::ContentUnavailable);
                match rendered {
                    Ok(rendered) => redactor.extend(&rendered.redactor),
                    Err(_) if is_overwritten || !revision.inputs.can_decrypt() => {}
                    Err(_) => redactor.mark_incomplete(),
                }
            }
            is_overwritten |= Some(revision) == applied.as_ref();
        }
        (redactor, is_final)
    }

    /// The context for rendering `revision`, or a new spec, with the random values that the
    /// Component has.
    pub fn render_context<'a>(
        &self,
        cluster: &'a Cluster,
        revision: Option<&Revision>,
    ) -> RenderContext<'a> {
        let stored = &self.stored;
        let mut context = RenderContext::default();
        context.cluster = Some((cluster, cluster.client().clone()));
        context.owner = Some(self.owner.clone());
        context.generated_values = stored.generated_values.clone();
        context.version = revision.map(|it| it.version.clone()).unwrap_or_default();
        context.is_from_first_release = revision.is_some_and(Revision::is_from_first_release);
        context.is_upgrade = revision
            .map_or(stored.applied().is_some(), |it| stored.is_upgrade(it, &stored.cluster));
        context.release_number = stored.release_number(revision, &stored.cluster);
        context.has_begun = revision.is_some() && revision == self.current();
        context
    }

    /// The context for rendering the current revision as it was rendered, but with today's answers
    /// to what its chart has read from others. `None` if the first release began it.
    pub async fn current_context<'a>(
        &mut self,
        cluster: &'a Cluster,
    ) -> Result<Option<RenderContext<'a>>, Fault> {
        let Some(current) = self.stored.current().cloned().filter(|it| !it.is_from_first_release())
        else {
            return Ok(None);
        };
        let stored = self.stored_objects(&current).await?;
        let mut context = self.render_context(cluster, Some(&current));
        context.earlier_reads = stored.map(StoredObjects::into_reads);
        Ok(Some(context))
    }

    /// The objects of `revision`. Those of the current revision are the stored ones, so they are
    /// what the reconciler applies, whichever Helm is installed here.
    pub async fn render(
        &mut self,
        revision: &Revision,
        cluster: &Cluster,
        limits: &LimitArgs,
    ) -> Result<Rendered, Fault> {
        if self.current() == Some(revision)
            && let Some(stored) = self.stored_objects(revision).await?
            && let Some(rendered) = stored.into_rendered()
        {
            return Ok(rendered);
        }
        self.render_again(revision, cluster, limits).await
    }

    /// The stored objects, if they are those of `revision`.
    async fn stored_objects(
        &mut self,
        revision: &Revision,
    ) -> Result<Option<StoredObjects<'static>>, Fault> {
        let json = self.store.rendered_item().await?;
        Ok(json.and_then(|json| StoredObjects::parse(&json, revision)))
    }

    /// Renders `revision` from the record's copy of its bytes, even if it is the current one.
    pub async fn render_again(
        &mut self,
        revision: &Revision,
        cluster: &Cluster,
        limits: &LimitArgs,
    ) -> Result<Rendered, Fault> {
        let content = self.content(revision.blob_digest()).await?.ok_or_else(|| {
            let message =
                format!("the Component's record does not have the content of {}", revision.short());
            Fault::new(Reason::ContentUnavailable, message)
        })?;
        render(content, &revision.inputs, self.render_context(cluster, Some(revision)), limits)
            .await
    }
}
