//! Bringing the cluster to the best revision that there is.

use std::sync::Arc;
use std::time::Duration;

use freshet_apply::{Bundle, ChangeSet, Target};
use freshet_proto::describe;
use freshet_service::Backoff;
use freshet_service::trace::record_error;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::Instant;
use tracing::Instrument;

use crate::component::Observed;
use crate::context::Context;
use crate::feed::Subscription;
use crate::record::vault::Vault;
use crate::record::{Header, Record};
use crate::references::Interest;
use crate::revision::Revision;
use crate::source::Look;
use crate::trust::Trust;
use crate::{Content, Inputs, Problem};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// For when every failure is one that only another revision is likely to cure.
const LONGEST_PERMANENT_RETRY: Duration = Duration::from_mins(10);

/// Where delivery stands.
#[derive(Default)]
pub struct Progress {
    /// `None` while the record cannot be read.
    pub header: Option<Header>,
    /// What the source offers.
    pub offered: Option<Revision>,
    /// Why that cannot be used.
    pub unusable: Option<Problem>,
    /// What stopped the last try as a whole.
    pub obstacle: Option<Problem>,
    /// What the last try did.
    pub changes: ChangeSet,
    /// Whether all this is about the source and inputs of the present spec.
    pub current: bool,
    /// The last try's content is too large to be kept in the cluster.
    pub unkept: bool,
}

/// What one run goes by.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub component: &'a Observed,
    pub look: &'a Look,
    pub subscription: Option<&'a Subscription>,
    /// Whether to start no more writes, since the worker has news.
    pub superseded: &'a (dyn Fn() -> bool + Sync),
}

enum Setback {
    /// These bytes with these inputs will never be objects.
    Unusable(Problem),
    Obstacle(Problem),
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self::Obstacle(problem)
    }
}

/// A try that did not write every object.
struct Unfinished {
    revision: Revision,
    retry_at: Instant,
    quick: Backoff,
    slow: Backoff,
}

pub struct Delivery {
    context: Arc<Context>,
    vault: Vault,
    record: Option<Record>,
    record_deleted: Interest,
    reload: (Option<Instant>, Backoff),
    unusable: Vec<(Revision, Problem)>,
    unfinished: Option<Unfinished>,
    /// Held while its revision is unfinished.
    bundle: Option<(Revision, Arc<Bundle>)>,
    pub progress: Progress,
}

impl Delivery {
    pub fn new(context: Arc<Context>, vault: Vault, wake: Arc<Notify>) -> Self {
        Self {
            record_deleted: context.references.deletion::<Secret>(
                &context.args.namespace,
                &vault.root_name(),
                wake,
            ),
            context,
            vault,
            record: None,
            reload: (None, Backoff::new(FIRST_RETRY, LONGEST_RETRY)),
            unusable: Vec::new(),
            unfinished: None,
            bundle: None,
            progress: Progress::default(),
        }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.reload.0.or(self.unfinished.as_ref().map(|unfinished| unfinished.retry_at))
    }

    /// Has what failed tried again at the next run, and then backed off from the start.
    pub fn hurry(&mut self) {
        self.unfinished = None;
    }

    pub async fn run(&mut self, pass: Pass<'_>) {
        let Pass { component, look, subscription, .. } = pass;
        let inputs =
            component.spec.as_ref().ok().map(|spec| Inputs::new(spec, &component.namespace));
        let asked = look.id.as_ref().map(ToString::to_string).zip(inputs);
        self.progress.offered =
            look.offer.clone().zip(asked.clone()).map(|(offer, (source_id, inputs))| Revision {
                source_id,
                inputs,
                digest: offer.digest,
                version: offer.version,
                etag: offer.etag,
            });
        let Some(mut record) = self.take_record().await else { return };

        // What the source offers; else the bytes that it gave before, as the spec now wants them;
        // else the last revision as it was.
        let latest = record.header.latest().cloned();
        let respecified =
            latest.clone().zip(asked.clone()).and_then(|(latest, (source_id, inputs))| {
                (latest.source_id == source_id).then_some(Revision { inputs, ..latest })
            });
        let candidates: Vec<_> =
            [self.progress.offered.clone(), respecified, latest].into_iter().flatten().collect();
        self.unusable.retain(|(revision, _)| candidates.contains(revision));
        let mut pursued = None;
        for revision in &candidates {
            if self.unusable.iter().all(|(unusable, _)| unusable != revision)
                && self.pursue(revision, &mut record, pass).await
            {
                pursued = Some((revision.source_id.clone(), revision.inputs.clone()));
                break;
            }
        }
        if pursued.is_none() {
            self.rest();
        }
        self.progress.current = pursued.is_some() && pursued == asked;
        self.progress.unusable = self
            .unusable
            .iter()
            .find(|(revision, _)| Some(revision) == candidates.first())
            .map(|(_, why)| why.clone());
        if let Some(subscription) = subscription {
            subscription.retain(record.header.digests());
        }
        // After an obstacle, the record may hold what could not be stored.
        if self.progress.obstacle.is_none() {
            self.progress.header = Some(record.header.clone());
            self.record = Some(record);
        }
    }

    /// There is nothing to try, now or later.
    fn rest(&mut self) {
        (self.unfinished, self.bundle, self.progress.obstacle) = (None, None, None);
        self.progress.changes.failed.clear();
        self.progress.changes.postponed = 0;
    }

    async fn take_record(&mut self) -> Option<Record> {
        let record = match self.record.take() {
            Some(record) if !self.record_deleted.take() => return Some(record),
            Some(record) => record.restore(&mut self.vault).await,
            None => Record::load(&mut self.vault, &self.context.cluster_id).await,
        };
        match record {
            Ok(record) => {
                self.reload.0 = None;
                self.reload.1.reset();
                self.progress.header = Some(record.header.clone());
                self.progress.obstacle.take_if(|_| self.unfinished.is_none());
                Some(record)
            }
            Err(problem) => {
                self.reload.0 = Some(Instant::now() + self.reload.1.next_delay());
                (self.progress.obstacle, self.progress.current) = (Some(problem), true);
                None
            }
        }
    }

    /// False if the revision turns out to be unusable.
    async fn pursue(&mut self, revision: &Revision, record: &mut Record, pass: Pass<'_>) -> bool {
        let Pass { component, look, .. } = pass;
        if record.header.attempt.is_none() && record.header.applied.as_ref() == Some(revision) {
            self.rest();
            return true;
        }
        let earlier =
            self.unfinished.as_ref().filter(|unfinished| unfinished.revision == *revision);
        if earlier.is_some_and(|earlier| Instant::now() < earlier.retry_at) {
            return true;
        }

        let name = component.owner().name;
        let is_retry = earlier.is_some() || record.header.attempt.as_ref() == Some(revision);
        let span = tracing::info_span!("reconcile", freshet.component = name, freshet.digest = %revision.digest);
        let offer =
            look.offer.as_ref().filter(|offer| !is_retry && offer.digest == revision.digest);
        let span = offer.map(|offer| offer.trace.clone()).unwrap_or_default().adopt(span);
        let delivered = self.deliver(revision, record, pass).instrument(span.clone()).await;
        let _entered = span.enter();
        match delivered {
            Ok(mut changes) => {
                if is_retry {
                    changes.keep_wording_of(&self.progress.changes);
                }
                self.report(&name, revision, &changes);
                (self.progress.obstacle, self.progress.changes) = (None, changes);
            }
            Err(Setback::Obstacle(problem)) => {
                record_error(&problem);
                self.progress.obstacle = Some(problem);
            }
            Err(Setback::Unusable(problem)) => {
                record_error(&problem);
                self.unusable.push((revision.clone(), problem));
                return false;
            }
        }
        self.schedule_retry(revision);
        true
    }

    fn report(&self, component: &str, revision: &Revision, changes: &ChangeSet) {
        self.context.objects.count("Created", changes.created);
        self.context.objects.count("Configured", changes.configured);
        let known: std::collections::BTreeMap<_, _> = self
            .progress
            .changes
            .failed
            .iter()
            .map(|failed| (&failed.id, &failed.failure))
            .collect();
        for failed in &changes.failed {
            self.context.objects.count(failed.failure.reason, 1);
            if known.get(&failed.id) != Some(&&failed.failure) {
                tracing::warn!(component, digest = %revision.digest, "cannot apply {}: {}", failed.id, failed.failure);
            }
        }
    }

    fn schedule_retry(&mut self, revision: &Revision) {
        let Progress { obstacle, changes, .. } = &self.progress;
        let earlier = self.unfinished.take().filter(|earlier| earlier.revision == *revision);
        if obstacle.is_none() && changes.postponed > 0 {
            return;
        }
        if obstacle.is_none() && changes.failed.is_empty() {
            self.bundle = None;
            return;
        }
        let mut unfinished = earlier.unwrap_or_else(|| Unfinished {
            revision: revision.clone(),
            retry_at: Instant::now(),
            quick: Backoff::new(FIRST_RETRY, LONGEST_RETRY),
            slow: Backoff::new(FIRST_RETRY, LONGEST_PERMANENT_RETRY),
        });
        let permanent =
            obstacle.is_none() && changes.failed.iter().all(|failed| failed.failure.is_permanent());
        let backoff = if permanent { &mut unfinished.slow } else { &mut unfinished.quick };
        unfinished.retry_at = Instant::now() + backoff.next_delay();
        self.unfinished = Some(unfinished);
    }

    async fn deliver(
        &mut self,
        revision: &Revision,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<ChangeSet, Setback> {
        let Pass { component, look, subscription, superseded } = pass;
        let context = self.context.clone();
        let bundle = match &self.bundle {
            Some((held, bundle))
                if held == revision && record.header.attempt.as_ref() == Some(revision) =>
            {
                bundle.clone()
            }
            _ => {
                let content = self.content(revision, record, look, subscription).await?;
                let bundle = Arc::new(self.render(revision, content.clone(), component).await?);
                let limit = context.args.max_kept_size;
                self.progress.unkept =
                    !record.keep(&mut self.vault, &content, revision.digest, limit).await?;
                self.bundle.insert((revision.clone(), bundle)).1.clone()
            }
        };
        let trust = Trust::of(&component.namespace, &context.args);
        let identity = trust.identity(revision.inputs.service_account_name.as_deref());
        let target = Target::new(
            context.cluster.clone(),
            identity,
            component.owner(),
            context.owners.clone(),
        );

        let plan = target.plan(&bundle, &mut record.inventory).await;
        (record.header.attempt, record.header.objects) = (Some(revision.clone()), bundle.len());
        if plan.has_writes() {
            record.save(&mut self.vault).await?;
        }
        let changes = target.apply(plan, &mut record.inventory, superseded).await;
        if changes.failed.is_empty() && changes.postponed == 0 {
            record.header.applied = record.header.attempt.take();
        }
        record.save(&mut self.vault).await?;
        Ok(changes)
    }

    #[tracing::instrument(name = "read content", skip_all)]
    async fn content(
        &mut self,
        revision: &Revision,
        record: &mut Record,
        look: &Look,
        subscription: Option<&Subscription>,
    ) -> Result<Content, Problem> {
        let digest = revision.digest;
        let is_offered = look.offer.as_ref().is_some_and(|offer| offer.digest == digest);
        if let Some(content) = look.content.as_ref().filter(|_| is_offered) {
            return Ok(content.clone());
        }
        if let Some(content) = record.content(&mut self.vault, digest).await? {
            return Ok(content);
        }
        self.context.cache.read_blob(digest).await.map(Content::single).map_err(|status| {
            if is_offered && matches!(status.code(), tonic::Code::NotFound | tonic::Code::DataLoss)
            {
                subscription.map(Subscription::refresh);
            }
            Problem::new(
                "ContentUnavailable",
                format!("cannot get the bytes of {}: {}", revision.short(), describe(&status)),
            )
        })
    }

    #[tracing::instrument(skip_all)]
    async fn render(
        &self,
        revision: &Revision,
        content: Content,
        component: &Observed,
    ) -> Result<Bundle, Setback> {
        let (inputs, limits, owner) =
            (revision.inputs.clone(), self.context.args.limits.limits(), component.owner());
        let _turn = self.context.renders.acquire().await;
        let rendered = tokio::task::spawn_blocking(move || {
            Ok(Bundle::new(inputs.render(&content, &limits)?, &owner))
        });
        rendered.await.unwrap_or_else(|panic| Err(panic.into())).map_err(Setback::Unusable)
    }
}
