//! The steps that get a revision's content and objects, and add them to the record.

use std::sync::Arc;

use bytes::Bytes;
use freshet_api::CrdPolicy;
use freshet_apply::Replay;
use freshet_lifecycle::{
    ContentCopy, Outcome, RecheckRequest, RenderOutput, RenderRequest, RenderedRevision,
    RollbackRequest, Stored,
};
use freshet_reason::{Fault, Reason};
use freshet_render::{ClusterReads, ReadLog, RenderContext, Revision};
use freshet_service::trace::{self, Span};
use futures::FutureExt;

use super::{Executor, PassContext};
use crate::open_sources::blocking;
use crate::render_turns::Renderer;
use crate::trust::Trust;

#[derive(Clone, Copy)]
struct RenderJob<'a> {
    request: &'a RenderRequest,
    log: &'a ReadLog,
    earlier_reads: Option<&'a ClusterReads>,
    /// Whether the namespace's budget of render time may refuse it.
    is_growth: bool,
}

impl Executor {
    pub(super) async fn read_objects(
        &mut self,
        revision: Arc<Revision>,
        pass: PassContext<'_>,
    ) -> Result<Outcome, Fault> {
        let destination = self.destinations.of(&revision)?;
        let owner = destination.owner(pass.component);
        let turn = self.context.load_turn(&pass.component.namespace).await;
        let rendered = self.record.objects(revision.clone(), destination.id, owner).await?;
        drop(turn);
        let Some(rendered) = rendered else { return Ok(Outcome::ObjectsRead(None)) };
        // The objects are enough to go on with. The content is for a later change of the spec.
        let content = if self.record.has_content(revision.blob_digest()) {
            ContentCopy::Kept
        } else {
            self.keep_content(&revision, pass).await.map_or(ContentCopy::Missing, copy_of)
        };
        Ok(Outcome::ObjectsRead(Some((rendered.into(), content))))
    }

    pub(super) async fn render(
        &mut self,
        request: RenderRequest,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Outcome {
        let log = ReadLog::default();
        let result = self.load(&request, &log, stored, pass).await;
        if let Err(fault) = &result {
            trace::fail(fault.reason.as_str(), fault);
        }
        if let Ok(destination) = self.destinations.of(&request.revision) {
            self.lookups.follow_attempt(log.get(), &destination);
        }
        Outcome::Rendered(request, result)
    }

    pub(super) async fn recheck(
        &mut self,
        request: RecheckRequest,
        pass: PassContext<'_>,
    ) -> Result<Outcome, Fault> {
        let RecheckRequest { render, earlier, .. } = &request;
        let log = ReadLog::default();
        // A check of the current revision may give a new one. A failed check of any other
        // revision is not repeated, so that is never refused.
        let job = RenderJob {
            is_growth: render.has_begun,
            request: render,
            log: &log,
            earlier_reads: Some(&earlier.reads),
        };
        let result = self.run_render(job, pass).await.map(|it| request.differs_from(&it.rendered));
        let destination = self.destinations.of(&render.revision)?;
        if render.has_begun {
            self.lookups.resume(earlier, log.get(), &destination);
        } else {
            self.lookups.follow_attempt(log.get(), &destination);
        }
        Ok(Outcome::Rechecked(request.earlier, result))
    }

    pub(super) async fn preview(
        &mut self,
        request: RenderRequest,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Outcome {
        let mut result = self.load(&request, &ReadLog::default(), stored, pass).await;
        if let Ok(output) = &result {
            let limit = self.context.args.max_kept_size;
            let digest = request.revision.blob_digest();
            match self.record.add_content(output.content.clone(), digest, limit).await {
                Ok(_) => {}
                Err(fault) if fault.reason == Reason::BudgetExceeded => result = Err(fault),
                // A person must be able to approve the revision that would let the record be written again.
                Err(fault) => {
                    let name = pass.component.owner().name;
                    tracing::warn!(component = name, "cannot keep the held revision: {fault}");
                }
            }
        }
        Outcome::Previewed(request, result)
    }

    /// The cache may be emptied before the target begins, so the record gets its content first.
    pub(super) async fn prepare_rollback(
        &mut self,
        request: RollbackRequest,
        pass: PassContext<'_>,
    ) -> Outcome {
        let result = match request.target() {
            Some(target) => self.keep_content(target, pass).await.map(drop),
            None => Ok(()),
        };
        // The content is at hand, and the rollback may be what lets the record be written again.
        let result = result
            .or_else(|it| if it.reason == Reason::RecordUnavailable { Ok(()) } else { Err(it) });
        Outcome::RollbackPrepared(request, result)
    }

    pub(super) async fn check_cert_manager(
        &self,
        rendered: &RenderedRevision,
    ) -> Result<Outcome, Fault> {
        let cluster = self.destinations.of(&rendered.revision)?.cluster;
        let found = cluster.resource_of("cert-manager.io/v1", "Certificate").await;
        let is_absent = found.is_err_and(|failure| failure.typed_reason() == Reason::UnknownKind);
        Ok(Outcome::CertManagerChecked(!is_absent))
    }

    pub(super) async fn store_objects(&mut self, output: &RenderOutput) -> Outcome {
        // The objects are repaired from memory, even if the record does not take them.
        let added = self.record.add_revision(output, self.context.args.max_kept_size).await;
        Outcome::ObjectsStored(added.map_or(ContentCopy::Missing, copy_of))
    }

    pub(super) async fn begin(
        &mut self,
        output: &RenderOutput,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Outcome {
        let RenderedRevision { revision, cluster, bundle, .. } = &*output.rendered;
        let is_content_kept =
            match self.record.add_revision(output, self.context.args.max_kept_size).await {
                Ok(is_kept) => is_kept,
                Err(fault) => return Outcome::NotBegun(fault),
            };
        self.record.set_holder(&pass.component.uid);
        self.lookups.release_attempt();
        let mut orphans = 0;
        // In another cluster, nothing is known to be written.
        if stored.cluster != *cluster {
            self.applier = None;
            orphans = std::mem::take(&mut self.record.inventory).objects().count();
        }
        pass.progress.start(revision.digest, bundle.len());
        Outcome::Begun { content: copy_of(is_content_kept), orphans, trace_id: trace::id() }
    }

    async fn load(
        &mut self,
        request: &RenderRequest,
        log: &ReadLog,
        stored: &Stored,
        pass: PassContext<'_>,
    ) -> Result<RenderOutput, Fault> {
        let revision = &request.revision;
        let is_growth = !(request.has_begun || request.is_rollback);
        let job = RenderJob { request, log, earlier_reads: None, is_growth };
        let output = self.run_render(job, pass).await?;
        // A rollback is meant to remove what came after its target.
        if !request.is_rollback && !stored.current().is_some_and(|current| current == revision) {
            self.refuse_lost_objects(&output.rendered.warnings.skipped, stored, pass).await?;
        }
        Ok(output)
    }

    fn check_render_time(&self, job: RenderJob<'_>, pass: PassContext<'_>) -> Result<(), Fault> {
        if job.is_growth {
            self.context.budgets.check_render_time(&pass.component.namespace)?;
        }
        Ok(())
    }

    async fn run_render(
        &mut self,
        job: RenderJob<'_>,
        pass: PassContext<'_>,
    ) -> Result<RenderOutput, Fault> {
        let (context, revision) = (self.context.clone(), &job.request.revision);
        let span = |name| Span::child(name).with("freshet.digest", revision.digest.to_string());
        let reason: fn(&Fault) -> &'static str = |fault| fault.reason.as_str();
        let namespace = &pass.component.namespace;
        let is_trusted = Trust::of(namespace, &context.args).trusted;
        let remote = revision.inputs.kube_config.is_some().then(|| pass.component.destination());
        let renderer = Renderer { namespace, is_trusted, remote };
        let mut render = context.renders.begin(renderer, &pass.read_sets.memory).await;
        loop {
            let mut queued = render.queue().await?;
            // Before the content is read, so that a retry that is refused makes no request.
            self.check_render_time(job, pass)?;
            let read = span("read content").try_run(self.content(revision, pass), reason);
            let content = queued.read(read).await?;
            let attempt = |replay| {
                let clock = (!is_trusted).then(|| context.budgets.start_render(namespace));
                let attempt = self.attempt_render(job, content, replay, pass);
                span("render").try_run(attempt, reason).inspect(|_| drop(clock)).boxed()
            };
            if let Some(result) = render.attempt(queued, attempt).await {
                return result;
            }
        }
    }

    async fn attempt_render(
        &self,
        RenderJob { request, log, earlier_reads, .. }: RenderJob<'_>,
        content: Bytes,
        replay: Replay,
        pass: PassContext<'_>,
    ) -> Result<RenderOutput, Fault> {
        let revision = request.revision.clone();
        let component = pass.component;
        let mut destination = self.destinations.of(&revision)?;
        destination.cluster = destination.cluster.with_replay(replay);

        let mut context = RenderContext::default();
        context.cluster = Some((&destination.cluster, destination.client()));
        context.version.clone_from(&revision.version);
        context.is_upgrade = request.is_upgrade;
        context.is_rollback = request.is_rollback;
        context.is_from_first_release = revision.is_from_first_release();
        context.generated_values = request.generated_values.clone();
        context.release_number = request.release_number;
        context.has_begun = request.has_begun;
        context.adopts_from = (component.spec.as_ref().ok())
            .filter(|_| request.adopts_release)
            .map(|spec| spec.helm_storage_namespace(&component.namespace).into());
        let release = component.spec.as_ref().ok().and_then(|spec| spec.helm_release.as_ref());
        context.skips_crds = release.is_some_and(|it| it.crds == Some(CrdPolicy::Skip));
        context.owner = Some(destination.owner(component));
        context.earlier_reads = earlier_reads.cloned();
        context.read_log = log.clone();
        let limits = &self.context.args.limits;
        let rendered =
            freshet_render::render(content.clone(), &revision.inputs, context, limits).await?;
        trace::set("freshet.objects", rendered.objects.len());
        let owner = destination.owner(component);
        blocking(move || RenderOutput::new(revision, destination.id, content, rendered, &owner))
            .await
    }
}

fn copy_of(is_kept: bool) -> ContentCopy {
    if is_kept { ContentCopy::Kept } else { ContentCopy::TooLarge }
}
