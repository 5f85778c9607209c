//! Which revision the cluster is held to, and its objects.

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::Bundle;
use freshet_proto::describe;
use freshet_service::Backoff;
use freshet_service::trace::{self, Span};
use tokio::time::Instant;

use super::Pass;
use crate::context::Context;
use crate::feed::Subscription;
use crate::record::Record;
use crate::record::vault::Vault;
use crate::revision::Revision;
use crate::{Content, Problem};

pub struct Selection {
    context: Arc<Context>,
    /// In memory, so that a repair needs neither the cache nor a render.
    held: Option<(Revision, Arc<Bundle>)>,
    refused: Vec<Refusal>,
    backoff: Backoff,
    /// The held content is too large to be kept in the cluster.
    pub unkept: bool,
}

pub struct Refusal {
    revision: Revision,
    pub problem: Problem,
    /// `None` if these bytes with these inputs will never be objects.
    pub retry_at: Option<Instant>,
}

impl Selection {
    pub fn new(context: Arc<Context>) -> Self {
        let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
        Self { context, held: None, refused: Vec::new(), backoff, unkept: false }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.refused.iter().filter_map(|refusal| refusal.retry_at).min()
    }

    pub fn refusal(&self, revision: &Revision) -> Option<&Refusal> {
        self.refused.iter().find(|refusal| refusal.revision == *revision)
    }

    pub fn hurry(&mut self) {
        self.refused.retain(|refusal| refusal.retry_at.is_none());
    }

    /// For when the record is lost, and with it the bytes that were added to it.
    pub fn release(&mut self) {
        self.held = None;
    }

    /// The first of `candidates` that can be used.
    pub async fn choose(
        &mut self,
        candidates: &[Revision],
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Option<(Revision, Arc<Bundle>)> {
        let now = Instant::now();
        self.refused
            .retain(|r| candidates.contains(&r.revision) && r.retry_at.is_none_or(|at| at > now));
        for revision in candidates {
            if self.held.as_ref().is_some_and(|(held, _)| held == revision) {
                return self.held.clone();
            } else if self.refusal(revision).is_some() {
                continue;
            }
            match self.load(revision, record, vault, pass).await {
                Ok(bundle) => {
                    self.backoff.reset();
                    return Some(self.held.insert((revision.clone(), bundle.into())).clone());
                }
                Err((problem, may_pass)) => {
                    trace::fail(&problem.reason, &problem);
                    let retry_at = may_pass.then(|| Instant::now() + self.backoff.next_delay());
                    self.refused.push(Refusal { revision: revision.clone(), problem, retry_at });
                }
            }
        }
        None
    }

    /// An error also says whether it may pass.
    async fn load(
        &mut self,
        revision: &Revision,
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Result<Bundle, (Problem, bool)> {
        let step = |name| Span::step(name).with("freshet.digest", revision.digest.to_string());
        let content = step("read content")
            .try_run(self.content(revision, record, vault, pass), |problem| &problem.reason);
        let content = content.await.map_err(|problem| (problem, true))?;
        let bundle = step("render")
            .try_run(self.render(revision, content.clone(), pass), |problem| &problem.reason);
        let bundle = bundle.await.map_err(|problem| (problem, false))?;
        let kept =
            record.keep(vault, &content, revision.digest, self.context.args.max_kept_size).await;
        self.unkept = !kept.map_err(|problem| (problem, true))?;
        Ok(bundle)
    }

    async fn content(
        &self,
        revision: &Revision,
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Result<Content, Problem> {
        let digest = revision.digest;
        let is_offered = pass.look.offer.as_ref().is_some_and(|offer| offer.digest == digest);
        if let Some(content) = pass.look.content.as_ref().filter(|_| is_offered) {
            return Ok(content.clone());
        }
        if let Some(content) = record.content(vault, digest).await? {
            return Ok(content);
        }
        self.context.cache.read_blob(digest).await.map(Content::single).map_err(|status| {
            if is_offered && matches!(status.code(), tonic::Code::NotFound | tonic::Code::DataLoss)
            {
                pass.subscription.map(Subscription::refresh);
            }
            Problem::new(
                "ContentUnavailable",
                format!("cannot get the bytes of {}: {}", revision.short(), describe(&status)),
            )
        })
    }

    async fn render(
        &self,
        revision: &Revision,
        content: Content,
        pass: Pass<'_>,
    ) -> Result<Bundle, Problem> {
        let (inputs, limits, owner) =
            (revision.inputs.clone(), self.context.args.limits.limits(), pass.component.owner());
        let _turn = self.context.renders.acquire().await;
        let render =
            move || inputs.render(&content, &limits).map(|objects| Bundle::new(objects, &owner));
        tokio::task::spawn_blocking(render)
            .await?
            .inspect(|bundle| trace::set("freshet.objects", bundle.len()))
    }
}
