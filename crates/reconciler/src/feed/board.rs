//! Which heads may be believed. No I/O.
//!
//! The cache may be emptied or rewound, and a head may be left from long ago. So a Component is
//! offered a head only once a fetch that began after it subscribed has confirmed that head, or an
//! earlier one, in the cache's present epoch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use freshet_apply::Owner;
use freshet_proto::v1::track_response::Outcome;
use freshet_proto::{CACHE_UNAVAILABLE, Digest, SourceId, v1};
use freshet_service::mirror::Table;
use freshet_service::trace::TraceContext;
use tokio::sync::{Notify, watch};

use crate::Problem;

/// Rises with each request to the fetcher, over all sources.
pub type Generation = u64;
/// The generation at which a member joined.
pub type MemberId = Generation;
/// Each with the fetcher that is to poll it.
pub type Wanted = Table<SourceId, (Option<Arc<str>>, Arc<v1::Source>)>;

/// What a source holds.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub digest: Digest,
    pub version: String,
    pub etag: String,
    /// When the cache took it.
    pub changed_at: Option<SystemTime>,
    /// Of the fetch that found it, if that was after the Component subscribed.
    pub trace: TraceContext,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Health {
    Fine,
    Failing(Problem),
    /// Nothing is known against the source, and nothing for it.
    Unknown(Problem),
}

pub struct Standing {
    pub offer: Option<Offer>,
    pub health: Health,
    pub answered: Generation,
    pub failure_trace: TraceContext,
}

#[derive(Clone, Copy)]
pub enum Link {
    Cache,
    Fetcher,
}

#[derive(Default)]
pub struct Board {
    generation: Generation,
    epoch: String,
    heads: HashMap<SourceId, Known>,
    sources: HashMap<SourceId, Tracked>,
    /// By [`Link`].
    outages: [Option<Problem>; 2],
    wanted: watch::Sender<Wanted>,
    /// Those that answer, once for each stream to them.
    fetchers: Vec<Arc<str>>,
    /// Those of them that have no cache.
    detached: HashSet<Arc<str>>,
    /// A fetcher has confirmed a head in another epoch than the one that is watched.
    is_astray: bool,
}

struct Known {
    sequence: u64,
    offer: Offer,
    /// The generation at which it came.
    heard: Generation,
}

#[derive(Default)]
struct Tracked {
    members: BTreeMap<MemberId, Member>,
    /// As a member last read them.
    credentials: Option<v1::Credentials>,
    generation: Generation,
    refresh: Generation,
    /// Who polls it, and since when. An older answer is another's, and may come late.
    fetcher: (Option<Arc<str>>, Generation),
    answered: Generation,
    confirmed: Option<(Generation, v1::Position)>,
    failure: Option<v1::Failure>,
}

struct Member {
    source: v1::Source,
    retained: Option<(Owner, Vec<Digest>)>,
    wake: Arc<Notify>,
}

impl Tracked {
    fn wake(&self) {
        self.members.values().for_each(|member| member.wake.notify_one());
    }

    fn merged(&self) -> Option<v1::Source> {
        let sources = || self.members.values().map(|member| &member.source);
        Some(v1::Source {
            credentials: self.credentials.clone(),
            interval_millis: sources().map(|source| source.interval_millis).min()?,
            components: sources().flat_map(|source| source.components.clone()).collect(),
            generation: self.generation,
            refresh: self.refresh,
            ..sources().next()?.clone()
        })
    }
}

/// What workers do.
impl Board {
    pub fn join(&mut self, id: &SourceId, source: v1::Source, wake: Arc<Notify>) -> MemberId {
        self.generation += 1;
        let tracked = self.sources.entry(id.clone()).or_default();
        tracked.generation = self.generation;
        tracked.credentials.clone_from(&source.credentials);
        tracked.members.insert(self.generation, Member { source, retained: None, wake });
        self.announce(id);
        self.generation
    }

    pub fn update(&mut self, id: &SourceId, member: MemberId, source: v1::Source) {
        let Some(tracked) = self.sources.get_mut(id) else { return };
        let Some(member) =
            tracked.members.get_mut(&member).filter(|member| member.source != source)
        else {
            return;
        };
        let rotated = member.source.credentials != source.credentials
            && tracked.credentials != source.credentials;
        member.source = source;
        if rotated {
            tracked.credentials.clone_from(&member.source.credentials);
            self.refresh(id);
        }
        self.announce(id);
    }

    pub fn refresh(&mut self, id: &SourceId) -> Generation {
        self.generation += 1;
        if let Some(tracked) = self.sources.get_mut(id) {
            (tracked.generation, tracked.refresh) = (self.generation, self.generation);
        }
        self.announce(id);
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
        self.announce(id);
    }

    pub fn set_complete(&mut self, complete: bool) {
        self.wanted.send_modify(|wanted| wanted.complete = complete);
    }

    pub fn standing(&self, id: &SourceId, joined: MemberId) -> Standing {
        let tracked = self.sources.get(id);
        let confirmed = tracked.and_then(|tracked| tracked.confirmed.as_ref());
        let offer = confirmed
            .filter(|(generation, position)| *generation >= joined && position.epoch == self.epoch)
            .and_then(|(_, position)| {
                self.heads.get(id).filter(|known| known.sequence >= position.sequence)
            })
            .map(|Known { offer, heard, .. }| {
                let trace =
                    if *heard >= joined { offer.trace.clone() } else { TraceContext::default() };
                Offer { trace, ..offer.clone() }
            });
        let answered = tracked.map_or(0, |tracked| tracked.answered);
        let failure =
            tracked.and_then(|tracked| tracked.failure.clone()).filter(|_| answered >= joined);
        let failure_trace =
            failure.as_ref().map(|failure| failure.traceparent.clone()).unwrap_or_default().into();
        let health = match (self.outages.iter().flatten().next(), failure) {
            (Some(outage), _) => Health::Unknown(outage.clone()),
            (None, Some(failure)) if failure.reason == CACHE_UNAVAILABLE => {
                Health::Unknown(failure.into())
            }
            (None, Some(failure)) => Health::Failing(failure.into()),
            (None, None) if offer.is_some() => Health::Fine,
            (None, None) => {
                Health::Unknown(Problem::new("Fetching", "waiting for the origin to answer"))
            }
        };
        Standing { offer, health, answered, failure_trace }
    }

    /// By rendezvous hashing, so that every shard picks the same, and few move when one leaves.
    fn fetcher_of(&self, id: &SourceId) -> Option<Arc<str>> {
        self.fetchers
            .iter()
            .max_by_key(|fetcher| {
                (!self.detached.contains(*fetcher), Digest::of(format!("{fetcher} {id}")))
            })
            .cloned()
    }

    fn announce(&mut self, id: &SourceId) {
        let fetcher = self.fetcher_of(id);
        if let Some(tracked) = self.sources.get_mut(id).filter(|it| it.fetcher.0 != fetcher) {
            // A source that is new has had no fetcher, and has its generation.
            if tracked.fetcher.0.is_some() {
                self.generation += 1;
                tracked.generation = self.generation;
            }
            tracked.fetcher = (fetcher.clone(), tracked.generation);
        }
        if let Some(source) = self.sources.get(id).and_then(Tracked::merged) {
            self.wanted.send_modify(|wanted| {
                drop(wanted.rows.insert(id.clone(), (fetcher, source.into())));
            });
        } else {
            self.sources.remove(id);
            self.wanted.send_modify(|wanted| drop(wanted.rows.remove(id)));
        }
    }
}

/// What the links do.
impl Board {
    pub fn wanted(&self) -> watch::Receiver<Wanted> {
        self.wanted.subscribe()
    }

    /// Each with a Component whose record may have its bytes.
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
            self.set_outage(Link::Fetcher, None);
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
        self.sources.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| self.announce(id));
    }

    pub fn take_astray(&mut self) -> bool {
        std::mem::take(&mut self.is_astray)
    }

    pub fn set_outage(&mut self, link: Link, outage: Option<Problem>) {
        // The first cause stands, so that a status does not follow each variation of it.
        if self.outages[link as usize].is_some() != outage.is_some() {
            self.outages[link as usize] = outage;
            self.sources.values().for_each(Tracked::wake);
        }
    }

    pub fn on_snapshot(&mut self, epoch: String, heads: Vec<v1::Head>) {
        (self.epoch, self.is_astray) = (epoch, false);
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
        tracked.answered = answer.generation;
        match outcome {
            Outcome::Confirmed(position) => {
                self.is_astray = position.epoch != self.epoch;
                (tracked.confirmed, tracked.failure) = (Some((answer.generation, position)), None);
            }
            Outcome::Failure(failure) => tracked.failure = Some(failure),
            Outcome::Detached(_) => {}
        }
        tracked.wake();
    }
}

fn to_entry(head: v1::Head, trace: TraceContext, heard: Generation) -> Option<(SourceId, Known)> {
    let (digest, changed_at) =
        (head.digest.parse().ok()?, head.changed_at.and_then(|at| at.try_into().ok()));
    let offer = Offer { digest, version: head.version, etag: head.etag, changed_at, trace };
    Some((head.source_id.parse().ok()?, Known { sequence: head.sequence, offer, heard }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id() -> SourceId {
        "source".parse().unwrap()
    }

    fn head(content: &str, sequence: u64) -> v1::Head {
        let (source_id, digest) = (id().to_string(), Digest::of(content).to_string());
        v1::Head { source_id, digest, sequence, ..v1::Head::default() }
    }

    fn join(board: &mut Board) -> MemberId {
        board.join(&id(), v1::Source::default(), Arc::default())
    }

    fn confirm(board: &mut Board, generation: Generation, epoch: &str, sequence: u64) {
        let outcome = Some(Outcome::Confirmed(v1::Position::new(epoch, sequence)));
        board.on_answer(v1::TrackResponse { source_id: id().to_string(), generation, outcome });
    }

    fn offered(board: &Board, member: MemberId) -> Option<Digest> {
        board.standing(&id(), member).offer.map(|offer| offer.digest)
    }

    #[test]
    fn a_head_from_before_the_subscription_waits_for_a_fetch() {
        let mut board = Board::default();
        board.on_snapshot("one".into(), vec![head("old", 1)]);
        let first = join(&mut board);
        assert_eq!(offered(&board, first), None);
        confirm(&mut board, first, "one", 1);
        let second = join(&mut board);
        assert_eq!(
            (offered(&board, first), offered(&board, second)),
            (Some(Digest::of("old")), None)
        );
    }

    #[test]
    fn an_answer_that_overtakes_its_change_does_not_confirm_the_old_head() {
        let mut board = Board::default();
        board.on_snapshot("one".into(), vec![head("old", 1)]);
        let member = join(&mut board);
        confirm(&mut board, member, "one", 2);
        assert_eq!(offered(&board, member), None);
        board.on_change(v1::Change {
            source_id: id().to_string(),
            head: Some(head("new", 2)),
            ..Default::default()
        });
        assert_eq!(offered(&board, member), Some(Digest::of("new")));
    }

    #[test]
    fn a_new_epoch_voids_what_was_confirmed() {
        let mut board = Board::default();
        board.on_snapshot("one".into(), vec![head("new", 2)]);
        let member = join(&mut board);
        confirm(&mut board, member, "one", 2);
        board.on_snapshot("two".into(), vec![head("rewound", 2)]);
        assert_eq!(offered(&board, member), None);
    }

    #[test]
    fn the_late_answer_of_a_fetcher_that_has_lost_the_source_counts_for_nothing() {
        let mut board = Board::default();
        board.on_snapshot("two".into(), vec![head("new", 2)]);
        let [first, second] = ["first", "second"].map(Arc::from);
        board.set_fetcher(&first, true);
        let member = join(&mut board);
        board.set_fetcher(&second, true);
        board.set_fetcher(&first, false);
        let (fetcher, source) = board.wanted().borrow().rows[&id()].clone();
        assert_eq!(fetcher, Some(second));
        confirm(&mut board, member, "two", 2);
        assert_eq!(offered(&board, member), None);
        confirm(&mut board, source.generation, "two", 2);
        confirm(&mut board, member, "one", 1);
        assert_eq!(offered(&board, member), Some(Digest::of("new")));
    }

    #[test]
    fn members_share_one_source_at_the_shortest_interval_until_the_last_leaves() {
        let mut board = Board::default();
        let [slow, fast] = [60, 1].map(|interval_millis| {
            board.join(&id(), v1::Source { interval_millis, ..Default::default() }, Arc::default())
        });
        let interval =
            |board: &Board| board.wanted().borrow().rows.get(&id()).map(|s| s.1.interval_millis);
        assert_eq!(interval(&board), Some(1));
        board.leave(&id(), fast);
        assert_eq!(interval(&board), Some(60));
        board.leave(&id(), slow);
        assert_eq!(interval(&board), None);
    }
}
