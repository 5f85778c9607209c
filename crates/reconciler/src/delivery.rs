//! Holding the cluster to the best revision that there is.

mod converge;
mod course;
mod dependencies;
mod gauge;
pub mod hooks;
mod pin;
pub mod policy;
mod preview;
mod progress;
mod removal;
mod republication;
mod rollback;
mod selection;
mod wish;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use freshet_apply::{Hidden, Target};
use freshet_service::Backoff;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::dependencies::Dependencies;
pub use self::gauge::Gauge;
use self::hooks::Run;
use self::pin::Pin;
use self::preview::Preview;
pub use self::progress::Progress;
pub use self::republication::Republication;
pub use self::rollback::Rollback;
use self::selection::Selection;
pub use self::wish::Hold;
use crate::Problem;
use crate::component::Observed;
use crate::context::Context;
use crate::feed::{Health, Subscription};
use crate::metrics::Meter;
use crate::neighbours::{Neighbour, Standing};
use crate::place::{AWAY, Guide, Place, Places};
use crate::record::Record;
use crate::record::vault::Vault;
use crate::references::Interest;
use crate::revision::Revision;
use crate::source::Look;
use crate::status::Event;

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

        let asked =
            look.id.as_ref().map(ToString::to_string).zip(look.inputs.clone().map(Box::new));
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
}
