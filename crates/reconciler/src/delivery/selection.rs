//! Which revision the cluster is held to, and its objects.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use freshet_apply::{Bundle, Cluster, Hidden, Hooks};
use freshet_proto::{CACHE_UNAVAILABLE, describe};
use freshet_service::Backoff;
use freshet_service::trace::{self, Span};
use tokio::time::Instant;

use super::hooks::{self, Phase, Runner};
use super::{Pass, policy};
use crate::Problem;
use crate::context::Context;
use crate::feed::{Health, Subscription};
use crate::record::Record;
use crate::record::vault::Vault;
use crate::render::{Chart, Remarks, Rendered, Site, provider, render};
use crate::revision::Revision;
use crate::trust::Trust;

/// Faults of a render that say nothing about the revision.
const PASSING: [&str; 4] = ["ServerError", "ProgramMissing", "Timeout", "InternalError"];

const TRUSTED_RENDERS: usize = 3;

/// A revision, rendered.
pub struct Loaded {
    pub revision: Revision,
    /// The id of the one that it was rendered for.
    cluster: String,
    pub bundle: Bundle,
    pub chart: Chart,
    pub hidden: Hidden,
    pub remarks: Remarks,
    needs_cert_manager: bool,
}

pub struct Selection {
    context: Arc<Context>,
    /// In memory, so that a repair needs neither the cache nor a render.
    held: Option<Arc<Loaded>>,
    /// One whose first hooks have not ended, with its blob. Until they do, the one before it is held.
    staged: Option<(Loaded, Bytes)>,
    refused: Vec<Refusal>,
    backoff: Backoff,
    /// Hooks are asked after, and not watched.
    hook_polls: Backoff,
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
        let hook_polls = Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
        Self {
            context,
            held: None,
            staged: None,
            refused: Vec::new(),
            backoff,
            hook_polls,
            unkept: false,
        }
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

    /// For a rollback, which renders a revision otherwise and may take one that was refused.
    pub fn reconsider(&mut self) {
        (self.refused, self.staged) = (Vec::new(), None);
    }

    /// For when the record is lost, and with it the bytes that were added to it.
    pub fn release(&mut self) {
        (self.held, self.staged) = (None, None);
    }

    /// The first of `candidates` that can be used. An error is the record's.
    pub async fn choose(
        &mut self,
        candidates: &[Revision],
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Result<Option<Arc<Loaded>>, Problem> {
        let now = Instant::now();
        self.refused
            .retain(|r| candidates.contains(&r.revision) && r.retry_at.is_none_or(|at| at > now));
        let has_moved = |it: &Loaded| {
            pass.places.of(&it.revision.inputs).is_ok_and(|place| place.id != it.cluster)
        };
        self.held.take_if(|held| has_moved(held));
        self.staged
            .take_if(|(staged, _)| !candidates.contains(&staged.revision) || has_moved(staged));
        for revision in candidates {
            // The hooks of a second new revision would undo those of the first.
            let is_behind = self.staged.as_ref().is_some_and(|(staged, _)| {
                staged.revision != *revision && self.refusal(&staged.revision).is_some()
            });
            if is_behind
                && Some(revision) != candidates.first()
                && Some(revision) != record.header.latest()
            {
                continue;
            }
            if self.held.as_ref().is_some_and(|held| held.revision == *revision) {
                return Ok(self.held.clone());
            } else if self.refusal(revision).is_some() {
                continue;
            }
            let staged = self.staged.take_if(|(staged, _)| staged.revision == *revision);
            let loaded = match staged {
                Some(staged) => Ok(staged),
                None => self.load(revision, record, vault, pass).await.map(|(mut loaded, blob)| {
                    record.header.note_drawn(revision, std::mem::take(&mut loaded.chart.drawn));
                    (loaded, blob)
                }),
            };
            let (loaded, blob) = match loaded {
                Ok(loaded) => loaded,
                Err((problem, may_pass)) => {
                    trace::fail(&problem.reason, &problem);
                    let retry_at = may_pass.then(|| Instant::now() + self.backoff.next_delay());
                    self.refused.push(Refusal { revision: revision.clone(), problem, retry_at });
                    continue;
                }
            };
            if !record.header.has_begun(revision, &loaded.cluster)
                && (self
                    .lacks_cert_manager(&loaded, &pass.places.of(&revision.inputs)?.cluster)
                    .await
                    || self.run_hooks(Phase::Before, &loaded, record, vault, pass).await?.is_some())
            {
                self.staged = Some((loaded, blob));
                continue;
            }
            self.unkept =
                !record.keep(vault, blob, revision.digest, self.context.args.max_kept_size).await?;
            self.backoff.reset();
            return Ok(Some(self.held.insert(loaded.into()).clone()));
        }
        Ok(None)
    }

    /// Without it a provider's webhooks would never answer, and would refuse every change meanwhile.
    async fn lacks_cert_manager(&mut self, loaded: &Loaded, cluster: &Cluster) -> bool {
        let certificates = cluster.resource_of("cert-manager.io/v1", "Certificate");
        let lacks = loaded.needs_cert_manager
            && certificates.await.is_err_and(|failure| failure.reason == "UnknownKind");
        if lacks {
            let why = "the provider needs cert-manager, and the cluster serves no Certificate in \
                cert-manager.io/v1; install cert-manager, and this goes on by itself";
            self.refused.push(Refusal {
                revision: loaded.revision.clone(),
                problem: Problem::new("CertManagerMissing", why),
                retry_at: Some(Instant::now() + self.hook_polls.next_delay()),
            });
        }
        lacks
    }

    /// What is in the way, if anything is. That stands as the revision's refusal until the next look.
    pub async fn run_hooks(
        &mut self,
        phase: Phase,
        loaded: &Loaded,
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Result<Option<Problem>, Problem> {
        let Loaded { revision, chart, .. } = loaded;
        if let Some(refusal) = self.refusal(revision) {
            return Ok(Some(refusal.problem.clone()));
        }
        let place = pass.places.of(&revision.inputs)?;
        let (client, owner) = (place.client(), place.owner(pass.component));
        let policy =
            policy::of(pass.component, loaded.hidden.clone(), &self.context.args.protected_kinds);
        let hooks =
            Hooks { cluster: &place.cluster, client: &client, owner: &owner, policy: &policy };
        let obstacle = Runner { hooks, timeout: pass.component.timeout(), record, vault }
            .advance(phase, chart, revision)
            .await?;
        match &obstacle {
            None => self.hook_polls.reset(),
            Some(problem) => {
                let pause = if problem.reason == hooks::FAILED {
                    Duration::from_hours(24)
                } else {
                    self.hook_polls.next_delay()
                };
                self.refused.push(Refusal {
                    revision: revision.clone(),
                    problem: problem.clone(),
                    retry_at: Some(Instant::now() + pause),
                });
            }
        }
        Ok(obstacle)
    }

    /// An error also says whether it may pass.
    pub async fn load(
        &self,
        revision: &Revision,
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Result<(Loaded, Bytes), (Problem, bool)> {
        let place = pass.places.of(&revision.inputs).map_err(|problem| (problem, true))?;
        if let Some(applied) = record.header.applied.as_ref().filter(|_| {
            record.header.is_about(&place.id)
                && record.header.latest() != Some(revision)
                && !record.is_rollback(revision)
        }) {
            provider::refuse_downgrade(applied, revision).map_err(|problem| (problem, false))?;
        }
        let step = |name| Span::step(name).with("freshet.digest", revision.digest.to_string());
        let blob = step("read content")
            .try_run(self.content(revision, record, vault, pass), |problem| &problem.reason);
        let blob = blob.await.map_err(|problem| (problem, true))?;
        let cluster = Some((&place.cluster, place.client()));
        let site = Site {
            cluster,
            version: revision.version.clone(),
            is_rollback: record.is_rollback(revision),
            is_upgrade: record.header.is_upgrade(revision, &place.id),
            drawn: record.header.drawn_for(revision).clone(),
        };
        let loaded = step("render")
            .try_run(self.render(revision, blob.clone(), site, pass), |problem| &problem.reason)
            .await;
        let loaded =
            loaded.map_err(|problem| (problem.clone(), PASSING.contains(&&*problem.reason)))?;
        Ok((loaded, blob))
    }

    pub async fn content(
        &self,
        revision: &Revision,
        record: &mut Record,
        vault: &mut Vault,
        pass: Pass<'_>,
    ) -> Result<Bytes, Problem> {
        let digest = revision.digest;
        let is_offered = pass.look.offer.as_ref().is_some_and(|offer| offer.digest == digest);
        if let Some(blob) = pass.look.blob.as_ref().filter(|_| is_offered) {
            return Ok(blob.clone());
        }
        if let Some(blob) = record.content(vault, digest).await? {
            return Ok(blob);
        }
        let read = match &pass.look.health {
            // A call that hangs would keep the revision in force from being repaired.
            Health::Unknown(outage) if outage.reason == CACHE_UNAVAILABLE => {
                Err(tonic::Status::unavailable(&outage.message))
            }
            _ => self.context.cache.read_blob(digest).await,
        };
        read.map_err(|status| {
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
        blob: Bytes,
        site: Site<'_>,
        pass: Pass<'_>,
    ) -> Result<Loaded, Problem> {
        let (component, place) = (pass.component, pass.places.of(&revision.inputs)?);
        let owner = place.owner(component);
        // A render may wait for its cluster, so neither a tenant nor one remote cluster has all turns.
        let _turn = match Trust::of(&component.namespace, &self.context.args).trusted {
            true if revision.inputs.kube_config.is_none() => {
                self.context.renders.enter("", TRUSTED_RENDERS).await
            }
            true => self.context.renders.enter(&component.destination(), 1).await,
            false => self.context.renders.enter(&component.namespace, 1).await,
        };
        let Rendered { objects, chart, hidden, remarks } =
            render(blob, &revision.inputs, site, &self.context.args.limits).await?;
        trace::set("freshet.objects", objects.len());
        let needs_cert_manager =
            revision.inputs.tailoring.provider.is_some() && provider::needs_cert_manager(&objects);
        let bundle = tokio::task::spawn_blocking(move || Bundle::new(objects, &owner)).await?;
        Ok(Loaded {
            revision: revision.clone(),
            cluster: place.id.clone(),
            bundle,
            chart,
            hidden,
            remarks,
            needs_cert_manager,
        })
    }
}
