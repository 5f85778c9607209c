//! The sources that Components subscribe to, and which of their heads can be trusted. No I/O.
//!
//! The cache may be emptied or rewound, and a head may be left from long ago. So a Component is
//! offered a head only once a fetch that began after it subscribed has confirmed that head, or an
//! earlier one, in the cache's present epoch.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use freshet_api::Commit;
use freshet_apply::Owner;
use freshet_lifecycle::{Head, SourceHealth};
use freshet_proto::v1::track_response::Outcome;
use freshet_proto::{Digest, SourceId, v1};
use freshet_reason::{Fault, Reason};
use freshet_service::replication::SharedTable;
use freshet_service::trace::TraceContext;
use tokio::sync::Notify;

/// Rises with each request to the fetcher, over all sources.
pub type Generation = u64;
/// The generation at which a member joined.
pub type MemberId = Generation;
/// The sources to track, each with the fetcher that must poll it.
pub type Wanted = SharedTable<SourceId, (Option<Arc<str>>, Arc<v1::Source>)>;

/// What is known about a source, for one of its subscribers.
pub struct SourceStatus {
    /// `None` until a fetch has confirmed the head.
    pub head: Option<Head>,
    pub health: SourceHealth,
    /// The generation of the last request that the fetcher has answered.
    pub answered: Generation,
    /// The trace of the fetch that found the head, if that was after the Component subscribed.
    pub change_trace: TraceContext,
    /// The trace of the last fetch, if it failed.
    pub failure_trace: TraceContext,
}

/// A service whose outage makes the health of every source unknown.
#[derive(Clone, Copy)]
pub enum Service {
    Cache,
    Fetcher,
}

#[derive(Default)]
pub struct SourceIndex {
    generation: Generation,
    epoch: String,
    heads: HashMap<SourceId, KnownHead>,
    sources: HashMap<SourceId, Tracked>,
    /// By [`Service`].
    outages: [Option<Fault>; 2],
    wanted: Wanted,
    /// The sources whose rows in `wanted` are out of date.
    unannounced: HashSet<SourceId>,
    changed: Arc<Notify>,
    /// The fetchers that answer, once for each stream to them.
    fetchers: Vec<Arc<str>>,
    /// The fetchers that reach no cache.
    detached: HashSet<Arc<str>>,
    /// A fetcher has confirmed a head in another epoch than the one that is watched.
    has_epoch_mismatch: bool,
}

struct KnownHead {
    sequence: u64,
    head: Head,
    trace: TraceContext,
    /// The generation at which the head arrived.
    received: Generation,
}

#[derive(Default)]
struct Tracked {
    /// On the heap, because a map has room for many, and most sources have one.
    members: BTreeMap<MemberId, Box<Member>>,
    /// The credentials that a member has read most recently.
    credentials: Option<v1::Credentials>,
    generation: Generation,
    refresh: Generation,
    /// The fetcher that polls the source, and since which generation. An older answer comes from
    /// the fetcher before, and is ignored.
    fetcher: (Option<Arc<str>>, Generation),
    answered: Generation,
    confirmed: Option<(Generation, v1::Position)>,
    failure: Option<v1::Failure>,
}

struct Member {
    source: v1::Source,
    retained: Option<(Owner, Vec<Digest>)>,
    /// The generation of its last request: when it joined, or asked for a refresh.
    asked: Generation,
    wake: Arc<Notify>,
}

impl Tracked {
    fn wake(&self) {
        self.members.values().for_each(|member| member.wake.notify_one());
    }

    fn outcome(&self) -> (Option<v1::Position>, Option<v1::Failure>) {
        (self.confirmed.as_ref().map(|(_, position)| position.clone()), self.failure.clone())
    }

    /// The identity whose token was requested last.
    fn identity(&self) -> Option<&v1::WorkloadIdentity> {
        let all = self.members.values().filter_map(|member| member.source.identity.as_ref());
        all.max_by_key(|identity| identity.expires_at)
    }

    fn merged(&self) -> Option<v1::Source> {
        let sources = || self.members.values().map(|member| &member.source);
        // One Component may have the same source as its own and as an include.
        let all = |list: fn(&v1::Source) -> &Vec<String>| {
            let mut seen = HashSet::new();
            sources().flat_map(list).filter(|it| seen.insert(*it)).cloned().collect()
        };
        Some(v1::Source {
            credentials: self.credentials.clone(),
            identity: self.identity().cloned(),
            interval_millis: sources().map(|source| source.interval_millis).min()?,
            components: all(|source| &source.components),
            included_by: all(|source| &source.included_by),
            generation: self.generation,
            refresh: self.refresh,
            ..sources().next()?.clone()
        })
    }
}

/// The calls of workers.
impl SourceIndex {
    pub fn join(&mut self, id: &SourceId, source: v1::Source, wake: Arc<Notify>) -> MemberId {
        self.generation += 1;
        let tracked = self.sources.entry(id.clone()).or_default();
        tracked.generation = self.generation;
        tracked.credentials.clone_from(&source.credentials);
        let member = Member { source, retained: None, asked: self.generation, wake };
        tracked.members.insert(self.generation, member.into());
        self.on_changed(id);
        self.generation
    }

    pub fn update(&mut self, id: &SourceId, joined: MemberId, source: v1::Source) {
        let Some(tracked) = self.sources.get_mut(id) else { return };
        let role = |it: &v1::WorkloadIdentity| (it.role.clone(), it.realm.clone());
        let role_before = tracked.identity().map(role);
        let Some(member) =
            tracked.members.get_mut(&joined).filter(|member| member.source != source)
        else {
            return;
        };
        let rotated = member.source.credentials != source.credentials
            && tracked.credentials != source.credentials;
        let has_new_token = member.source.identity != source.identity;
        member.source = source;
        if rotated {
            tracked.credentials.clone_from(&member.source.credentials);
        }
        if rotated || tracked.identity().map(role) != role_before {
            self.refresh(id, joined);
        } else if has_new_token && tracked.failure.is_some() {
            // The old token may have expired.
            self.generation += 1;
            tracked.generation = self.generation;
        }
        self.on_changed(id);
    }

    /// Gives the member the token of `identity`, if it logs in as the same ServiceAccount.
    pub fn renew(&mut self, id: &SourceId, joined: MemberId, identity: &v1::WorkloadIdentity) {
        let is_outdated = |own: &v1::WorkloadIdentity| {
            own != identity
                && (&own.provider, &own.service_account)
                    == (&identity.provider, &identity.service_account)
        };
        let member = self.sources.get(id).and_then(|tracked| tracked.members.get(&joined));
        if let Some(member) =
            member.filter(|it| it.source.identity.as_ref().is_some_and(is_outdated))
        {
            let source = v1::Source { identity: Some(identity.clone()), ..member.source.clone() };
            self.update(id, joined, source);
        }
    }

    pub fn refresh(&mut self, id: &SourceId, member: MemberId) -> Generation {
        self.generation += 1;
        if let Some(tracked) = self.sources.get_mut(id) {
            tracked.generation = self.generation;
            tracked.refresh = self.generation;
            tracked.members.entry(member).and_modify(|it| it.asked = self.generation);
        }
        self.on_changed(id);
        self.generation
    }

    pub fn retain(&mut self, id: &SourceId, member: MemberId, owner: Owner, digests: Vec<Digest>) {
        if let Some(member) =
            self.sources.get_mut(id).and_then(|tracked| tracked.members.get_mut(&member))
        {
            member.retained = Some((owner, digests));
        }
    }

    pub fn leave(&mut self, id: &SourceId, member: MemberId) {
        if let Some(tracked) = self.sources.get_mut(id) {
            tracked.members.remove(&member);
        }
        self.on_changed(id);
    }

    pub fn set_complete(&mut self, complete: bool) {
        self.announce();
        self.wanted.set_complete(complete);
    }

    pub fn status(&self, id: &SourceId, joined: MemberId) -> SourceStatus {
        let tracked = self.sources.get(id);
        let confirmed = tracked.and_then(|tracked| tracked.confirmed.as_ref());
        let known = confirmed
            .filter(|(generation, position)| *generation >= joined && position.epoch == self.epoch)
            .and_then(|(_, position)| {
                self.heads.get(id).filter(|known| known.sequence >= position.sequence)
            });
        let change_trace =
            known.filter(|known| known.received >= joined).map(|it| it.trace.clone());
        let answered = tracked.map_or(0, |tracked| tracked.answered);
        let failure =
            tracked.and_then(|tracked| tracked.failure.as_ref()).filter(|_| answered >= joined);
        let failure_trace = failure.map(|failure| failure.traceparent.clone()).unwrap_or_default();
        let health = match (self.outages.iter().flatten().next(), failure.map(to_fault)) {
            (Some(outage), _) => SourceHealth::Unknown(outage.clone()),
            (None, Some(fault)) if fault.reason == Reason::CacheUnavailable => {
                SourceHealth::Unknown(fault)
            }
            (None, Some(fault)) => SourceHealth::Failing(fault),
            (None, None) if known.is_some() => SourceHealth::Fine,
            (None, None) => SourceHealth::Unknown(Fault::new(
                Reason::Fetching,
                "waiting for the first fetch of the source",
            )),
        };
        SourceStatus {
            head: known.map(|known| known.head.clone()),
            health,
            answered,
            change_trace: change_trace.unwrap_or_default(),
            failure_trace: failure_trace.into(),
        }
    }

    /// Rendezvous hashing: every shard picks the same fetcher, and few sources move when one leaves.
    fn fetcher_of(&self, id: &SourceId) -> Option<Arc<str>> {
        self.fetchers
            .iter()
            .max_by_key(|fetcher| {
                (!self.detached.contains(*fetcher), Digest::of(format!("{fetcher} {id}")))
            })
            .cloned()
    }

    fn on_changed(&mut self, id: &SourceId) {
        let fetcher = self.fetcher_of(id);
        if let Some(tracked) = self.sources.get_mut(id).filter(|it| it.fetcher.0 != fetcher) {
            // A new source has had no fetcher, so its generation is already new.
            if tracked.fetcher.0.is_some() {
                self.generation += 1;
                tracked.generation = self.generation;
            }
            tracked.fetcher = (fetcher.clone(), tracked.generation);
        }
        if self.sources.get(id).is_some_and(|tracked| tracked.members.is_empty()) {
            self.sources.remove(id);
        }
        self.unannounced.insert(id.clone());
        self.changed.notify_one();
    }
}

/// The calls of the streams to the cache and the fetchers.
impl SourceIndex {
    pub fn wanted(&self) -> Wanted {
        self.wanted.clone()
    }

    /// Is notified when there is something to [announce](Self::announce).
    pub fn changed(&self) -> Arc<Notify> {
        self.changed.clone()
    }

    /// Brings what the fetchers are told up to date.
    pub fn announce(&mut self) {
        for id in std::mem::take(&mut self.unannounced) {
            let tracked = self.sources.get(&id);
            let row = tracked.and_then(|it| Some((it.fetcher.0.clone(), it.merged()?.into())));
            self.wanted.set(&id, row);
        }
    }

    /// The blobs to keep, each with a Component whose record may have a copy.
    pub fn retained(&self) -> BTreeMap<Digest, Owner> {
        let members = self.sources.values().flat_map(|tracked| tracked.members.values());
        let lists = members.filter_map(|member| member.retained.as_ref());
        lists
            .flat_map(|(owner, digests)| digests.iter().map(|digest| (*digest, owner.clone())))
            .collect()
    }

    pub fn has_fetcher(&self) -> bool {
        !self.fetchers.is_empty()
    }

    pub fn set_fetcher(&mut self, instance: &Arc<str>, answers: bool) {
        if answers {
            self.fetchers.push(instance.clone());
            self.set_outage(Service::Fetcher, None);
        } else if let Some(at) = self.fetchers.iter().position(|it| it == instance) {
            self.fetchers.remove(at);
        }
        self.set_detached(instance, false);
    }

    pub fn set_detached(&mut self, instance: &Arc<str>, is_detached: bool) {
        if is_detached {
            self.detached.insert(instance.clone());
        } else {
            self.detached.remove(instance);
        }
        self.sources.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| self.on_changed(id));
        self.announce();
    }

    pub fn take_epoch_mismatch(&mut self) -> bool {
        std::mem::take(&mut self.has_epoch_mismatch)
    }

    pub fn set_outage(&mut self, service: Service, outage: Option<Fault>) {
        // The first message stays, so that a status is not written for each variation.
        if self.outages[service as usize].is_some() != outage.is_some() {
            self.outages[service as usize] = outage;
            self.sources.values().for_each(Tracked::wake);
        }
    }

    pub fn on_snapshot(&mut self, epoch: String, heads: Vec<v1::Head>) {
        self.epoch = epoch;
        self.has_epoch_mismatch = false;
        self.heads = heads
            .into_iter()
            .filter_map(|head| to_entry(head, TraceContext::default(), self.generation))
            .collect();
        self.sources.values().for_each(Tracked::wake);
    }

    pub fn on_change(&mut self, change: v1::Change) {
        let v1::Change { source_id, head, traceparent, tracestate, .. } = change;
        let Ok(id) = source_id.parse() else { return };
        self.heads.remove(&id);
        self.heads.extend(head.and_then(|head| {
            to_entry(head, TraceContext { traceparent, tracestate }, self.generation)
        }));
        self.sources.get(&id).into_iter().for_each(Tracked::wake);
    }

    pub fn on_answer(&mut self, answer: v1::TrackResponse) {
        let id = answer.source_id.parse::<SourceId>().ok();
        let (Some(tracked), Some(outcome)) =
            (id.and_then(|id| self.sources.get_mut(&id)), answer.outcome)
        else {
            return;
        };
        if answer.generation < tracked.fetcher.1.max(tracked.answered) {
            return;
        }
        let answered_before = std::mem::replace(&mut tracked.answered, answer.generation);
        let before = tracked.outcome();
        match outcome {
            Outcome::Confirmed(position) => {
                self.has_epoch_mismatch = position.epoch != self.epoch;
                tracked.confirmed = Some((answer.generation, position));
                tracked.failure = None;
            }
            Outcome::Failure(failure) => tracked.failure = Some(failure),
            Outcome::Detached(_) => {}
        }
        // Each Component that joins causes a fetch. Its answer must not wake all the others.
        let is_news = tracked.outcome() != before;
        let concerned = tracked.members.values().filter(|it| is_news || it.asked > answered_before);
        concerned.for_each(|member| member.wake.notify_one());
    }
}

fn to_entry(
    message: v1::Head,
    trace: TraceContext,
    received: Generation,
) -> Option<(SourceId, KnownHead)> {
    let (id, sequence) = (message.source_id.parse().ok()?, message.sequence);
    Some((id, KnownHead { sequence, head: to_head(message)?, trace, received }))
}

pub fn to_head(message: v1::Head) -> Option<Head> {
    let changed_at = message.changed_at.and_then(|at| SystemTime::try_from(at).ok());
    let mut head = Head::new(message.digest.parse().ok()?);
    head.version = message.version;
    head.etag = message.etag;
    head.changed_at = changed_at.and_then(|at| at.try_into().ok());
    head.commit =
        message.commit.map(|v1::Commit { id, subject, author }| Commit { id, subject, author });
    head.submodules = message.submodules;
    Some(head)
}

/// A newer fetcher may give a reason that this build lacks. The message then names that reason.
fn to_fault(failure: &v1::Failure) -> Fault {
    match failure.known_reason() {
        Some(reason) => Fault::new(reason, &failure.message),
        None => Fault::new(Reason::OriginError, failure.to_string()),
    }
}
