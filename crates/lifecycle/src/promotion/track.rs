//! Keeps the candidates in step with the leader's history. It needs no I/O.

use std::sync::Arc;
use std::time::Duration;

use freshet_api::HistoryEntry;
use freshet_render::Revision;

use crate::leader::{Leader, includes_agree};
use crate::observation::{Now, Observation};
use crate::situation::Situation;
use crate::state::State;
use crate::stored::{Candidate, Promotion};

/// Candidates that have earned promotion may wait for an approval or a window. The oldest make room.
const MAX_CANDIDATES: usize = 4;

impl State {
    pub(crate) fn track_leader(&mut self, observation: &Observation, now: Now) {
        let situation = Situation::new(self, observation, now);
        match situation.following() {
            None if observation.component.spec.is_ok() => {
                self.stored.promotion = None;
                self.captures.clear();
            }
            None => {}
            Some(following) => {
                let leader = situation.known_leader();
                let next = leader.and_then(|it| tracked(it, following.healthy_for, situation));
                self.stored.promotion = next.or(self.stored.promotion.take());
            }
        }
    }
}

/// `None` while too little is known to begin.
fn tracked(leader: &Leader, healthy_for: u64, situation: Situation<'_>) -> Option<Promotion> {
    let Situation { stored, source, now, .. } = situation;
    let known = stored.promotion.clone().filter(|it| is_of(it, leader));
    let Some(mut promotion) = known.or_else(|| begin(leader, situation)) else {
        // What an earlier leader has promoted must not be applied meanwhile.
        let leader = String::new();
        return stored.promotion.as_ref().map(|_| Promotion {
            leader,
            floor: 0,
            candidates: vec![],
        });
    };
    promotion.candidates.retain(|it| {
        source.id.as_ref().is_none_or(|id| id.as_str() == it.revision.source_id)
            && !leader.has_withdrawn(it.number)
    });
    for entry in promotable(leader, healthy_for) {
        if entry.revision < promotion.floor_in(situation) {
            break;
        }
        if let Some(revision) = at_hand(entry, &promotion, leader, situation) {
            promotion.put(entry, revision);
        }
        if promotion.candidate(entry.revision).is_some_and(|it| it.has_earned(healthy_for)) {
            break;
        }
    }

    let earns_at = leader.component.earns_at(Duration::from_secs(healthy_for));
    for candidate in &mut promotion.candidates {
        let has_earned = if !leader.is_newest(candidate.number) {
            leader.entry(candidate.number).is_some_and(|it| had_earned(it, healthy_for))
        } else if leader.has_failed() {
            candidate.earned = None;
            false
        } else {
            leader.is_checked && earns_at.is_some_and(|at| at <= now.timestamp)
        };
        if has_earned && !candidate.has_earned(healthy_for) {
            candidate.earned = Some(healthy_for);
        }
    }
    promotion.candidates.retain(|it| leader.is_newest(it.number) || it.has_earned(healthy_for));

    let reached = promotion.candidates.iter().rfind(|it| situation.has_content_of(&it.revision));
    promotion.floor = reached.map_or(promotion.floor, |it| it.number);
    let too_old = promotion.candidates.len().saturating_sub(MAX_CANDIDATES);
    promotion.candidates.drain(..too_old);
    let floor = promotion.floor_in(situation);
    promotion.candidates.retain(|it| it.number >= floor);
    Some(promotion)
}

/// Whether the numbers of `promotion` are those of the leader's present history.
fn is_of(promotion: &Promotion, leader: &Leader) -> bool {
    let newest = leader.history().first().map_or(0, |entry| entry.revision);
    let is_known = |it: &Candidate| {
        it.number <= newest
            && leader.entry(it.number).is_none_or(|entry| entry.time.0.as_second() == it.began)
    };
    promotion.leader == leader.component.owner().uid
        && promotion.floor <= newest
        && promotion.candidates.iter().all(is_known)
}

/// A Component that begins to follow is not taken back to what the leader had earlier.
fn begin(leader: &Leader, situation: Situation<'_>) -> Option<Promotion> {
    let Situation { stored, source, .. } = situation;
    let floor = match leader.history().first().filter(|_| stored.current().is_some()) {
        None => 0,
        Some(newest) => {
            let is_ahead = situation.has_content_of(source.offered.as_ref()?)
                || stored.history.number_of(&newest.digest).is_some();
            newest.revision - i64::from(!is_ahead)
        }
    };
    Some(Promotion { leader: leader.component.owner().uid, floor, candidates: Vec::new() })
}

fn had_earned(entry: &HistoryEntry, healthy_for: u64) -> bool {
    entry.healthy_seconds.and_then(|it| u64::try_from(it).ok()).is_some_and(|it| it >= healthy_for)
}

/// The leader's revisions that have earned promotion or still may, newest first.
pub fn promotable(leader: &Leader, healthy_for: u64) -> impl Iterator<Item = &HistoryEntry> {
    leader.history().iter().filter(move |entry| {
        (leader.is_newest(entry.revision) || had_earned(entry, healthy_for))
            && !leader.has_withdrawn(entry.revision)
    })
}

/// What this Component reads from the bytes of `entry`, if the source's head or the history has that.
fn at_hand(
    entry: &HistoryEntry,
    promotion: &Promotion,
    leader: &Leader,
    situation @ Situation { stored, source, .. }: Situation<'_>,
) -> Option<Arc<Revision>> {
    let has_its_includes = |it: &&Arc<Revision>| match leader.includes_of(entry) {
        Some(theirs) => includes_agree(&it.to_status().includes, theirs),
        None => it.includes.is_empty(),
    };
    let head = source.offered.iter().filter(|it| it.digest.to_string() == entry.digest);
    let is_new = entry.revision > promotion.floor_in(situation)
        && promotion.candidate(entry.revision).is_none();
    let past = stored.history.0.iter().filter(|own| is_new && own.digest == entry.digest);
    let past = past.filter_map(|own| stored.revisions.get(&own.revision)).filter(|it| {
        !it.is_from_first_release()
            && source.id.as_ref().is_some_and(|id| id.as_str() == it.source_id)
    });
    head.chain(past).find(has_its_includes).cloned()
}

impl Promotion {
    /// A spec that names another source or version may go back to any that has earned promotion.
    pub(super) fn floor_in(&self, Situation { stored, source, .. }: Situation<'_>) -> i64 {
        let both = stored.current().zip(source.id.as_ref());
        if both.is_some_and(|(current, id)| current.source_id != id.as_str()) {
            0
        } else {
            self.floor
        }
    }

    /// A commit that changes only what the follower reads is no new revision for the leader. It takes
    /// the candidate's place, and what that has earned.
    pub(super) fn put(&mut self, entry: &HistoryEntry, mut revision: Arc<Revision>) {
        if revision.repeat != 0 {
            Arc::make_mut(&mut revision).repeat = 0;
        }
        match self.candidates.binary_search_by_key(&entry.revision, |it| it.number) {
            // Another commit with the same content is equal, and so costs no write of the record.
            Ok(at) => self.candidates[at].revision = revision,
            Err(at) => {
                let (number, began) = (entry.revision, entry.time.0.as_second());
                self.candidates.insert(at, Candidate { number, began, revision, earned: None });
            }
        }
    }
}
