//! Judges the written objects by the owner's rules.
//!
//! The watches have Freshet's own verdict on each object. Three things can replace that verdict: the
//! owner's policy, the CRD of an object with no status, and the storage class of a pending claim.
//! [`Applier::prepare_health`] gathers those, and makes a request only for what is new to it. Just after
//! a change, a status that names no generation does not count at all.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use freshet_health::{Health, Inconclusive, has_undated_status};
use freshet_manifest::ObjectId;
use freshet_service::Backoff;
use futures::StreamExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Applier, TrackedObject};
use crate::context::CONCURRENCY;
use crate::inventory::Entry;
use crate::judgement::{AWAITS_CONSUMER, IGNORED, Judgement};
use crate::live::{LiveState, LiveView};
use crate::rule_verdicts::{ObjectVersion, Override};
use crate::storage_classes::ClassWatch;
use crate::{HealthPolicy, Inventory, Resource};

/// How long a pass waits for a watch to show its own writes, and then for its rules. A later verdict
/// starts another pass.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long a controller gets to react to a change, if its status does not say which spec it describes.
const REACTION_TIME: Duration = Duration::from_secs(3);

/// The verdict while a watch or a rule has yet to answer.
pub(super) const NOT_JUDGED: Health =
    Health::InProgress(Cow::Borrowed("its health is being checked"));

/// What judging remembers between passes.
#[derive(Default)]
pub(super) struct HealthTracker {
    policy: HealthPolicy,
    /// What is wrong with the rules that cannot be used.
    pub mistakes: Vec<String>,
    /// When the last preparation ended. Verdicts are as of then, so that they agree within a pass.
    prepared_at: Option<Instant>,
    unreported: HashMap<ObjectId, Unreported>,
    /// The objects that were just changed, each with the time from which its status counts again.
    changed: HashMap<ObjectId, Instant>,
    /// Held while a claim is pending that no pod has asked for.
    classes: Option<Arc<ClassWatch>>,
    failed_reads: Option<FailedReads>,
}

/// An object with no status and no rule.
struct Unreported {
    uid: String,
    /// The end of the wait for a status. `None` if the kind reports no conditions.
    until: Option<Instant>,
}

/// The objects that a rule needs and that could not be read, each with the cause.
struct FailedReads {
    causes: HashMap<ObjectId, String>,
    backoff: Backoff,
    retry_at: Instant,
}

impl HealthTracker {
    /// When a verdict changes by time alone.
    pub fn wake_at(&self) -> Option<Instant> {
        let waits = self.unreported.values().filter_map(|it| it.until);
        let waits = waits.filter(|until| Some(*until) > self.prepared_at);
        let retry = self.failed_reads.as_ref().map(|it| it.retry_at);
        waits.chain(self.changed.values().copied()).chain(retry).min()
    }

    /// Notes that new content was written to an existing object, which is now `live`.
    pub fn on_changed(&mut self, id: &ObjectId, live: &Value) {
        if has_undated_status(&id.group, &id.kind, live) {
            let wait = REACTION_TIME.min(self.policy.status_wait());
            self.changed.insert(id.clone(), Instant::now() + wait);
        }
    }
}

impl Applier {
    /// Sets how the objects are judged.
    pub fn set_health_policy(&mut self, policy: HealthPolicy) {
        policy.replace(&mut self.health.policy);
    }

    /// Reads what [`Self::health_of`] needs and no watch has. It runs before and after the writes.
    pub(super) async fn prepare_health(&mut self, inventory: &Inventory) {
        // Before any wait, so that the first list of a new watch already serves the rules.
        self.track_overrides();
        self.health.mistakes = self.health.policy.mistakes().await;
        self.await_verdicts(inventory).await;
        self.follow_inconclusive().await;
        let now = Instant::now();
        self.health.changed.retain(|_, until| *until > now);
        self.health.prepared_at = Some(now);
    }

    /// The verdict on an object whose content is written. Makes no request.
    pub(super) fn health_of(
        &self,
        id: &ObjectId,
        tracked: &TrackedObject,
        entry: Option<&Entry>,
    ) -> Health {
        self.judgement_of(id, tracked, entry).map_or(NOT_JUDGED, |it| it.health)
    }

    /// `None` while a watch or a rule has yet to answer. The answer starts a pass.
    pub(super) fn judgement_of(
        &self,
        id: &ObjectId,
        tracked: &TrackedObject,
        entry: Option<&Entry>,
    ) -> Option<Judgement> {
        if self.health.policy.ignores(id) {
            return Some(Judgement::healthy_because(IGNORED));
        }
        Some(Judgement::of(match tracked.view(id, &self.kinds) {
            LiveView::Present(state) => return self.judge_present(id, tracked, &state),
            LiveView::Absent(_) if entry.is_some_and(|entry| entry.failed) => {
                Health::Failed("the object has failed".into())
            }
            LiveView::Absent(_) if tracked.desired.expires => Health::Current,
            LiveView::Absent(_) => Health::InProgress("the object does not exist".into()),
            LiveView::Unknown => Health::InProgress("Freshet cannot watch the object".into()),
        }))
    }

    fn judge_present(
        &self,
        id: &ObjectId,
        tracked: &TrackedObject,
        state: &LiveState,
    ) -> Option<Judgement> {
        let health = &self.health;
        if health.changed.contains_key(id) {
            let why = "its status may still describe the earlier spec";
            return Some(Judgement::of(Health::InProgress(why.into())));
        }
        if health.policy.rule_for(id).is_some() {
            let unread = || Some(health.failed_reads.as_ref()?.causes.get(id)?.clone().into());
            let verdict = self.peer.verdicts.verdict(id, &needed_version(tracked, state));
            return verdict.or_else(|| unread().map(Health::InProgress)).map(Judgement::of);
        }
        Some(match state.inconclusive.as_deref() {
            Some(Inconclusive::NoStatus { .. }) => {
                match health.unreported.get(id).filter(|it| it.uid == state.uid)?.until {
                    Some(until) => Judgement::unreported(until.duration_since(health.prepared_at?)),
                    None => Judgement::of(state.health.clone()),
                }
            }
            Some(Inconclusive::UnusedClaim { class })
                if health.classes.as_ref()?.waits_for_consumer(class)? =>
            {
                Judgement::healthy_because(AWAITS_CONSUMER)
            }
            _ => Judgement::of(state.health.clone()),
        })
    }

    fn track_overrides(&self) {
        let policy = &self.health.policy;
        let overrides =
            self.objects.iter().take_while(|_| !policy.is_empty()).filter_map(|(id, tracked)| {
                let by = if policy.ignores(id) {
                    Override::Ignored
                } else {
                    Override::Rule(policy.rule_for(id)?.clone(), tracked.desired.version.clone())
                };
                Some((id.clone(), by))
            });
        self.peer.verdicts.track(overrides.collect());
    }

    /// Gets a verdict on each written object that has a rule. The watches bring the objects that
    /// change. An object is read only if a watch had passed it before the rule was there.
    async fn await_verdicts(&mut self, inventory: &Inventory) {
        let verdicts = self.peer.verdicts.clone();
        let policy = &self.health.policy;
        let deadline = Instant::now() + PATIENCE;
        let mut needed = Vec::new();
        let mut unseen = Vec::new();
        for (id, tracked) in self.objects.iter().take_while(|_| !policy.is_empty()) {
            if policy.rule_for(id).is_some()
                && !policy.ignores(id)
                && inventory.0.get(id).is_some_and(|it| it.sent == Some(tracked.desired.hash))
                && let Some(kind) = tracked.kind.map(|at| &self.kinds[at])
                && let Some(watch) = &kind.watch
                && let LiveView::Present(state) = tracked.view(id, &self.kinds)
            {
                let version = needed_version(tracked, &state);
                if !verdicts.was_offered(id, &version) {
                    // After the deadline, the object is read.
                    let _ = timeout_at(deadline, watch.reach(version.version)).await;
                }
                if !verdicts.was_offered(id, &version) {
                    let path = kind.resource.object(id.namespace.as_deref(), &id.name);
                    unseen.push((id.clone(), version.clone(), path));
                }
                needed.push((id.clone(), version));
            }
        }
        self.read_for_rules(unseen).await;
        let deadline = Instant::now() + PATIENCE;
        for (id, version) in &needed {
            if timeout_at(deadline, verdicts.evaluation_of(id, version)).await.is_err() {
                break;
            }
        }
    }

    /// Reads the objects with the owner's rights, and has the rules evaluate them.
    async fn read_for_rules(&mut self, mut unseen: Vec<(ObjectId, ObjectVersion, String)>) {
        let earlier = self.health.failed_reads.take().filter(|_| !unseen.is_empty());
        let waiting = earlier.as_ref().filter(|it| it.retry_at > Instant::now());
        let mut causes = HashMap::new();
        unseen.retain(|(id, ..)| {
            let cause = waiting.and_then(|it| it.causes.get(id));
            causes.extend(cause.map(|cause| (id.clone(), cause.clone())));
            cause.is_none()
        });
        let retry_at = waiting.map(|it| it.retry_at);
        let client = &self.context.client;
        let reads = unseen.into_iter().map(|(id, version, path)| async move {
            (id, version, client.get::<Value>(&path).await)
        });
        let mut reads =
            futures::stream::iter(reads.collect::<Vec<_>>()).buffer_unordered(CONCURRENCY);
        while let Some((id, version, result)) = reads.next().await {
            let cause = match result {
                Ok(Some(object)) => {
                    self.peer.verdicts.offer_read(&id, &version, &object, &client.account);
                    continue;
                }
                Ok(None) => "the object does not exist".into(),
                // The server's message may have a concealed name.
                Err(error) => {
                    format!("it cannot be read for its health rule: {}", error.typed_reason())
                }
            };
            causes.insert(id, cause);
        }
        if !causes.is_empty() {
            let first = || Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
            let mut backoff = earlier.map_or_else(first, |it| it.backoff);
            let retry_at = retry_at.unwrap_or_else(|| Instant::now() + backoff.next_delay());
            self.health.failed_reads = Some(FailedReads { causes, backoff, retry_at });
        }
    }

    /// Looks up the CRD of each object with no status, and watches storage classes if a claim needs it.
    async fn follow_inconclusive(&mut self) {
        let cluster = &self.context.cluster;
        let HealthTracker { policy, unreported, classes, .. } = &mut self.health;
        let earlier = std::mem::take(unreported);
        let mut reports_conditions = HashMap::new();
        let mut has_unused_claim = false;
        for (id, tracked) in &self.objects {
            let Some(at) = tracked.kind else { continue };
            if !Inconclusive::is_possible(&id.group, &id.kind) || self.peer.verdicts.overrides(id) {
                continue;
            }
            let LiveView::Present(state) = tracked.view(id, &self.kinds) else { continue };
            let Some(Inconclusive::NoStatus { created }) = state.inconclusive.as_deref() else {
                has_unused_claim |= state.inconclusive.is_some();
                continue;
            };
            let reports = match reports_conditions.get(&at) {
                Some(known) => *known,
                None => cluster.discovery.may_report_conditions(&self.kinds[at].resource).await,
            };
            reports_conditions.insert(at, reports);
            let known = earlier.get(id).filter(|it| it.uid == state.uid).and_then(|it| it.until);
            let until = known.unwrap_or_else(|| {
                // An earlier process, which may have had no such wait, has called the object healthy.
                let has_waited = policy.was_healthy && tracked.memory.written.is_none();
                let wait = if has_waited { Duration::ZERO } else { policy.status_wait() };
                Instant::now() + Inconclusive::wait_left(*created, wait, Timestamp::now())
            });
            let until = reports.then_some(until);
            unreported.insert(id.clone(), Unreported { uid: state.uid.clone(), until });
        }
        let join = || {
            let path = format!("{}?labelSelector=", Resource::STORAGE_CLASSES.collection(None));
            cluster.discovery.storage_classes.join(&self.peer, cluster.list_watch(path, false))
        };
        *classes = has_unused_claim.then(|| classes.take().unwrap_or_else(join));
    }
}

/// The oldest state of an object whose verdict counts: that of our last write.
fn needed_version(tracked: &TrackedObject, state: &LiveState) -> ObjectVersion {
    let version = tracked.memory.written.as_ref().map_or(0, |written| written.version);
    ObjectVersion { uid: state.uid.clone(), version }
}
