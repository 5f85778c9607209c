//! Holding the cluster to the best revision that there is.

mod converge;
mod dependencies;
mod gauge;
pub mod hooks;
mod pin;
pub mod policy;
mod preview;
mod republication;
mod rollback;
mod selection;
mod wish;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use freshet_api::{PendingRevision, RevisionStatus};
use freshet_apply::{ChangeSet, Hidden, Pruning, Scope, Survey, Target};
use freshet_service::Backoff;
use freshet_service::trace::{self};
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::dependencies::Dependencies;
pub use self::gauge::Gauge;
use self::hooks::Run;
use self::pin::Pin;
use self::preview::Preview;
pub use self::republication::Republication;
pub use self::rollback::Rollback;
use self::selection::Selection;
pub use self::wish::Hold;
use self::wish::{Demand, Wish, wish};
use crate::component::Observed;
use crate::context::Context;
use crate::feed::{Health, Subscription};
use crate::metrics::Meter;
use crate::neighbours::{Neighbour, Standing};
use crate::place::{AWAY, Guide, Place, Places};
use crate::record::vault::Vault;
use crate::record::{Header, Record};
use crate::references::Interest;
use crate::render::Remarks;
use crate::revision::Revision;
use crate::source::Look;
use crate::status::{Event, events};
use crate::trust::Trust;
use crate::{Inputs, Problem};

/// Where delivery stands.
#[derive(Default)]
pub struct Progress {
    /// `None` while the record cannot be read.
    pub header: Option<Header>,
    /// What the source offers.
    pub offered: Option<Revision>,
    /// Its bytes, which are known even if its inputs cannot be read.
    pub available: Option<RevisionStatus>,
    /// What keeps that from being applied.
    pub hold: Option<Hold>,
    /// What it would then change.
    pub pending: Option<PendingRevision>,
    /// Why it can never be used.
    pub unusable: Option<Problem>,
    /// Why it cannot be applied now.
    pub obstacle: Option<Problem>,
    /// What the last pass with new content did.
    pub changes: ChangeSet,
    /// `None` while there is no revision to compare with.
    pub survey: Option<Survey>,
    /// `None` until pruning has had its turn.
    pub pruning: Option<Pruning>,
    /// Whether all this is about the source and inputs of the present spec.
    pub current: bool,
    /// The content is too large to be kept in the cluster.
    pub unkept: bool,
    /// Of the revision that is held.
    pub remarks: Remarks,
    /// The pass gave way to news, and another is due.
    pub interrupted: bool,
}

impl Progress {
    /// Whether a usable revision is not wholly written yet.
    pub fn is_waiting(&self) -> bool {
        let latest = self.header.as_ref().and_then(Header::latest);
        self.header.as_ref().is_some_and(|header| header.attempt.is_some())
            || self.unusable.is_none()
                && self.hold.is_none()
                && self.offered.as_ref().is_some_and(|offered| Some(offered) != latest)
    }
}

/// What one run goes by.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub component: &'a Observed,
    pub look: &'a Look,
    pub subscription: Option<&'a Subscription>,
    /// Whether to start no more writes, since the worker has news.
    pub superseded: &'a (dyn Fn() -> bool + Sync),
    pub gauge: &'a Gauge,
    /// Empty until the record is read.
    pub places: &'a Places,
}

pub struct Delivery {
    context: Arc<Context>,
    wake: Arc<Notify>,
    vault: Vault,
    record: Option<Record>,
    record_deleted: Interest,
    /// After the record failed: when to load it again, for which generation.
    reload: Option<(Instant, i64)>,
    reloads: Backoff,
    selection: Selection,
    guide: Guide,
    dependencies: Dependencies,
    pin: Pin,
    preview: Option<Preview>,
    /// When the latest revision's time to become healthy ends, if it is then rolled back.
    judged_at: Option<Instant>,
    /// The number of the last revision whose time has ended.
    gave_up_on: Option<i64>,
    /// `None` while nothing is looked after, so that no watch runs.
    target: Option<Target>,
    neighbour: Neighbour,
    /// The revision that the source and the spec last asked for, and since when.
    wanted_since: Option<(Revision, SystemTime)>,
    pub meter: Meter,
    pub progress: Progress,
    /// Repairs and deletions, until the worker reports them.
    pub events: Vec<Event>,
}

impl Delivery {
    pub fn new(
        context: Arc<Context>,
        vault: Vault,
        neighbour: Neighbour,
        meter: Meter,
        wake: Arc<Notify>,
    ) -> Self {
        Self {
            record_deleted: context.references.deletion::<Secret>(
                &context.args.namespace,
                &vault.root_name(),
                wake.clone(),
            ),
            selection: Selection::new(context.clone()),
            guide: Guide::new(context.clone(), wake.clone()),
            dependencies: Dependencies::new(context.cluster.clone(), wake.clone()),
            context,
            wake,
            vault,
            pin: Pin::new(),
            preview: None,
            judged_at: None,
            gave_up_on: None,
            record: None,
            reload: None,
            reloads: Backoff::new(Duration::from_secs(1), Duration::from_secs(30)),
            target: None,
            neighbour,
            wanted_since: None,
            meter,
            progress: Progress::default(),
            events: Vec::new(),
        }
    }

    pub fn retry_at(&self) -> Option<Instant> {
        let own = [
            self.selection.retry_at(),
            self.guide.retry_at(),
            self.dependencies.retry_at,
            self.pin.retry_at,
            self.preview.as_ref().and_then(|preview| preview.retry_at),
            self.judged_at,
            self.target.as_ref().and_then(Target::wake_at),
        ];
        self.reload.map(|(at, _)| at).or_else(|| own.into_iter().flatten().min())
    }

    /// Has what failed tried again at the next run.
    pub fn hurry(&mut self) {
        self.reload = None;
        self.record
            .iter_mut()
            .flat_map(|record| &mut record.header.hooks)
            .flatten()
            .for_each(Run::retry);
        self.selection.hurry();
        self.pin.forget();
        self.target.iter_mut().for_each(Target::hurry);
    }

    /// For when a service is back. Unlike [`Self::hurry`], it runs no failed hook again.
    pub fn resume(&mut self) {
        self.reload = None;
        self.selection.hurry();
        self.pin.forget();
        self.target.iter_mut().for_each(Target::retry_failures);
    }

    pub async fn run(&mut self, pass: Pass<'_>) {
        let Pass { component, look, .. } = pass;

        let asked = look.id.as_ref().map(ToString::to_string).zip(look.inputs.clone());
        (self.progress.interrupted, self.judged_at) = (false, None);
        let offered = look.offer.clone().map(|offer| {
            let (source_id, inputs) = asked.clone().unwrap_or_default();
            Revision {
                source_id,
                inputs,
                digest: offer.digest,
                version: offer.version,
                etag: offer.etag,
            }
        });
        self.progress.available = offered.as_ref().map(Revision::to_status);
        self.progress.offered = offered.filter(|_| asked.is_some());
        if let Some(mut record) = self.take_record(component).await {
            if let Ok(spec) = &component.spec {
                self.note_republication(&spec.source, &mut record.header);
            }
            let mut result = if component.is_suspended() {
                self.rest();
                self.guide.find(&component.namespace, &[]).await;
                Ok(())
            } else {
                Box::pin(self.deliver(asked, &mut record, pass)).await
            };
            if result.is_ok() && record.has_news() {
                result = record.save(&mut self.vault).await;
            }
            pass.subscription.inspect(|subscription| {
                subscription.retain(component.owner(), record.digests().concat());
            });
            self.put_back(result.map(|()| record), component);
        }
        // Only a pass over what the present spec gives has made its claims.
        let Progress { current, survey, obstacle, interrupted, .. } = &self.progress;
        self.neighbour.set(match (&look.health, &look.id) {
            _ if *current && survey.is_some() && obstacle.is_none() && !interrupted => {
                Standing::Decided
            }
            (Health::Unknown(_), _) if !component.is_suspended() => Standing::Undecided,
            _ if obstacle.as_ref().is_some_and(|it| AWAY.contains(&&*it.reason)) => {
                Standing::Away(component.destination())
            }

            (_, Some(source)) => Standing::Without(source.clone()),
            (_, None) => Standing::Decided,
        });
    }

    /// Deletes what may be deleted. It needs neither the source nor the cache.
    pub async fn remove(&mut self, component: &Observed) -> Result<(), String> {
        self.neighbour.set(Standing::Decided);
        let Some(mut record) = self.take_record(component).await else {
            return Err(self
                .progress
                .obstacle
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default());
        };
        let source = record.header.latest().and_then(|revision| revision.source_id.parse().ok());
        // As the spec now says, which may have mended a lack of rights.
        let service_account_name =
            component.spec.as_ref().ok().and_then(|spec| spec.service_account_name.clone());
        let kube_config = record.header.latest().and_then(|it| it.inputs.kube_config.clone());
        let inputs = Inputs { service_account_name, kube_config, ..Inputs::default() };
        let places = self.guide.find(&component.namespace, &[&inputs]).await;
        let outcome = match places.of(&inputs) {
            _ if record.header.latest().is_none() => Ok(()),
            Err(problem) => Err(problem.message),
            Ok(place) if !record.header.is_about(&place.id) => {
                self.events.push(Event::new(
                    true,
                    "Orphaned",
                    "objects are left in the cluster that it delivered to before",
                ));
                Ok(())
            }
            Ok(place) if self.neighbour.may_delete(component, source.as_ref(), &self.wake) => {
                let pruning = self
                    .target(component, place, Hidden::default())
                    .prune(&mut record.inventory, Scope::Everything)
                    .await;
                self.meter.count_deleted(pruning.deleted.len());
                self.events.extend(events::pruned(&pruning));
                pruning
                    .refused
                    .first()
                    .map_or(Ok(()), |(id, failure)| Err(format!("{id}: {failure}")))
            }
            Ok(_) => Err("another Component, which may want them, has no revision yet".into()),
        };
        self.record = Some(record);
        outcome
    }

    fn rest(&mut self) {
        (self.target, self.progress.survey, self.progress.obstacle) = (None, None, None);
        self.selection.hurry();
        self.pin.forget();
        self.preview.take_if(|preview| preview.retry_at.is_some());
        self.dependencies.rest();
    }

    async fn take_record(&mut self, component: &Observed) -> Option<Record> {
        if self.reload.is_some_and(|(at, generation)| {
            Instant::now() < at && generation == component.generation
        }) {
            return None;
        }
        let record = match self.record.take() {
            Some(record) if !self.record_deleted.take() => return Some(record),
            Some(record) => record.restore(&mut self.vault).await,
            None => Record::load(&mut self.vault).await,
        };
        self.reload = None;
        match record {
            Ok(record) => {
                self.progress.header = Some(record.header.clone());
                Some(record)
            }
            failed => {
                self.put_back(failed, component);
                None
            }
        }
    }

    /// After an error, the record in memory may hold what could not be stored.
    fn put_back(&mut self, record: Result<Record, Problem>, component: &Observed) {
        match record {
            Ok(record) => {
                self.reloads.reset();
                self.progress.header = Some(record.header.clone());
                self.record = Some(record);
            }
            Err(problem) => {
                self.selection.release();
                (self.preview, self.gave_up_on) = (None, None);
                self.reload =
                    Some((Instant::now() + self.reloads.next_delay(), component.generation));
                (self.progress.obstacle, self.progress.current, self.progress.survey) =
                    (Some(problem), true, None);
            }
        }
    }

    fn target(&mut self, component: &Observed, place: &Place, hidden: Hidden) -> &mut Target {
        let (Context { owners, args, .. }, cluster) = (&*self.context, &place.cluster);
        self.target.take_if(|target| !target.cluster().is(cluster));
        let new = || {
            Target::new(cluster.clone(), place.owner(component), owners.clone(), self.wake.clone())
        };
        let target = self.target.get_or_insert_with(new);
        target.configure(
            place.identity.clone(),
            policy::of(component, hidden, &args.protected_kinds),
        );
        target
    }

    async fn deliver(
        &mut self,
        asked: Option<(String, Inputs)>,
        record: &mut Record,
        pass: Pass<'_>,
    ) -> Result<(), Problem> {
        let (demand, mut unmet) = self.demand(asked, record, pass).await;
        self.heed_commands(&demand, record, pass).await;
        let Wish { mut candidates, hold, stays_back: is_rolled_back } =
            wish(&demand, pass.component, record);
        let latest = record.header.latest().cloned();
        unmet.take_if(|_| is_rolled_back);
        let is_pin_missing = unmet.is_some();
        let first = candidates.first().cloned();
        if let Some(first) = &first {
            self.note_wanted(first, latest.as_ref(), pass.look);
        }
        if first == latest || is_rolled_back {
            self.dependencies.rest();
        } else {
            let Context { cores, args, .. } = &*self.context;
            let trust = Trust::of(&pass.component.namespace, args);
            unmet = self
                .dependencies
                .unmet(pass.component, &cores.awaited_by(pass.component, args), &trust)
                .await;
            candidates.retain(|candidate| unmet.is_none() || Some(candidate) == latest.as_ref());
        }

        let inputs: Vec<_> =
            candidates.iter().chain(&demand.offered).map(|it| &it.inputs).collect();
        let places = &self.guide.find(&pass.component.namespace, &inputs).await;
        let pass = Pass { places, ..pass };
        unmet = unmet.or(first.as_ref().and_then(|first| places.of(&first.inputs).err()));
        candidates.retain(|candidate| places.of(&candidate.inputs).is_ok());

        let chosen = self.selection.choose(&candidates, record, &mut self.vault, pass).await?;
        // That of the chosen one is about its last hooks, which are asked again below.
        let passed_over = first
            .as_ref()
            .filter(|first| chosen.as_ref().is_none_or(|chosen| chosen.revision != **first));
        let refusal = passed_over.and_then(|first| self.selection.refusal(first));
        let problem = |passing: bool| {
            refusal.filter(|r| r.retry_at.is_some() == passing).map(|r| r.problem.clone())
        };
        (self.progress.unusable, self.progress.obstacle) =
            (problem(false), unmet.or(problem(true)));
        let about = if self.progress.obstacle.is_some() {
            first.as_ref()
        } else {
            chosen.as_ref().map(|chosen| &chosen.revision)
        };
        let is_asked = |it: &Revision| {
            demand
                .asked
                .as_ref()
                .is_some_and(|(id, inputs)| (id, inputs) == (&it.source_id, &it.inputs))
        };
        self.progress.current = is_rolled_back || is_pin_missing || about.is_some_and(is_asked);
        self.progress.unkept = self.selection.unkept;
        self.progress.remarks =
            chosen.as_ref().map(|chosen| chosen.remarks.clone()).unwrap_or_default();

        // Behind a new revision that is on its way, an unhealthy one is not worth going back from.
        let is_settled = passed_over.is_none() || self.progress.unusable.is_some();
        self.progress.hold = hold;
        let pending = demand.offered.as_ref().filter(|_| hold.is_some());
        self.preview(pending, chosen.as_deref(), record, pass).await?;

        let Some(loaded) = chosen else {
            (self.target, self.progress.survey) = (None, None);
            return Ok(());
        };
        if !is_rolled_back && demand.wanted.as_ref() == Some(&loaded.revision) {
            record.header.rollback = None;
        }
        Box::pin(self.converge(&loaded, record, pass)).await?;
        let is_back = is_settled && self.heed_health(&demand, record, pass).await;
        // A rollback to what is wanted anyway is over as soon as it has begun.
        if is_back
            || is_rolled_back
                && record.rollback_target().is_none()
                && demand.wanted.as_ref() == Some(&loaded.revision)
        {
            self.progress.interrupted = true;
        }
        Ok(())
    }

    /// Also why a pinned revision cannot be had.
    async fn demand(
        &mut self,
        asked: Option<(String, Inputs)>,
        record: &Record,
        pass: Pass<'_>,
    ) -> (Demand, Option<Problem>) {
        let offered = self.progress.offered.clone();
        let wanted =
            if let (Some(pin), Some(asked)) = (pass.component.revisions().pin, asked.clone()) {
                self.pin
                    .locate(
                        &pin,
                        asked,
                        offered.as_ref(),
                        record,
                        pass.subscription.map(|_| &self.context.cache),
                    )
                    .await
                    .map(Some)
            } else {
                self.pin.forget();
                Ok(offered.clone())
            };
        let (missing, is_unknown) =
            (wanted.clone().err(), matches!(pass.look.health, Health::Unknown(_)));
        (Demand { asked, offered, wanted: wanted.unwrap_or_default(), is_unknown }, missing)
    }

    /// New bytes count from when the cache took them, and anything else from now.
    fn note_wanted(&mut self, wanted: &Revision, latest: Option<&Revision>, look: &Look) {
        if self.wanted_since.as_ref().is_some_and(|(known, _)| known == wanted) {
            return;
        }
        if Some(wanted) != latest {
            trace::keep();
        }
        let published = look.offer.as_ref().and_then(|offer| offer.changed_at);
        let published = published.filter(|_| latest.is_some_and(|latest| wanted.follows(latest)));
        self.wanted_since = Some((wanted.clone(), published.unwrap_or_else(SystemTime::now)));
    }
}
