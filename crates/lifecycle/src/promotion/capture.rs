//! The steps that give a follower its own copy of each candidate.

use freshet_proto::Digest;
use freshet_reason::Fault;
use freshet_render::Revision;

use super::track::promotable;
use crate::leader::Leader;
use crate::observation::{Head, Now, Observation};
use crate::situation::Situation;
use crate::state::{State, Subject};
use crate::step::{CandidateRequest, Step};
use crate::text::short_digest;

fn located(leader: &Leader, number: i64, situation: Situation<'_>) -> Subject {
    let head = situation.source.head.as_ref().map(|head| head.digest);
    Subject::Located { leader: leader.component.uid.clone(), number, head }
}

/// Copies a candidate into the record, or looks for one that the source no longer has.
pub fn step(situation: Situation<'_>) -> Option<Step> {
    let Situation { state, stored, .. } = situation;
    situation.following().filter(|_| state.unwritable().is_none())?;
    let mut revisions = stored.candidates().iter().rev().map(|it| &it.revision);
    let unkept = revisions.find(|it| {
        !situation.has_content_of(it) && state.captures.is_due(&Subject::Kept(it.blob_digest()))
    });
    unkept
        .cloned()
        .map(Step::KeepCandidate)
        .or_else(|| locate(situation).map(Step::LocateCandidate))
}

/// Looks for the leader's newest revision, and for the last one that has earned promotion.
fn locate(situation: Situation<'_>) -> Option<CandidateRequest> {
    let Situation { state, stored, source, .. } = situation;
    let (leader, healthy_for) = (situation.known_leader()?, situation.following()?.healthy_for);
    let promotion = stored.promotion.as_ref()?;
    let (source_id, inputs) = source.wanted_inputs().filter(|_| !situation.expects_source())?;
    let earned = promotion.candidates.iter().rfind(|it| it.has_earned(healthy_for));
    let reached = earned.map_or(promotion.floor_in(situation), |it| it.number);
    let entry = promotable(leader, healthy_for).take(2).find(|entry| {
        entry.revision > reached
            && promotion.leader == leader.component.owner().uid
            && promotion.candidate(entry.revision).is_none()
            && state.captures.is_due(&located(leader, entry.revision, situation))
    })?;
    let digest = entry.digest.parse().unwrap_or(Digest::of(""));
    Some(CandidateRequest {
        leader: leader.component.owner(),
        number: entry.revision,
        revision: Revision::new(source_id.into(), digest, inputs.clone()).into(),
        own_includes: source.offered.iter().flat_map(|it| &it.includes).map(|it| it.key).collect(),
    })
}

/// Why the leader's newest revision has no candidate, as the end of a sentence.
pub fn obstacle(leader: &Leader, situation: Situation<'_>) -> Option<String> {
    let promotion = situation.stored.promotion.as_ref()?;
    let entry = leader.history().first().filter(|it| promotion.candidate(it.revision).is_none())?;
    let digest = short_digest(&entry.digest);
    Some(match situation.state.captures.answer(&located(leader, entry.revision, situation))? {
        Err(setback) => format!("which runs {digest}: {}", setback.fault.message),
        Ok(()) => format!(
            "which runs {digest}. The source of this Component has never had that; \
             both must name the same source"
        ),
    })
}

impl State {
    pub(crate) fn on_candidate_located(
        &mut self,
        request: &CandidateRequest,
        answer: Result<Option<Head>, Fault>,
        observation: &Observation,
        now: Now,
    ) {
        let situation = Situation::new(self, observation, now);
        let Some(leader) = situation.known_leader() else { return };
        let subject = located(leader, request.number, situation);
        let entry = leader.entry(request.number).cloned();
        let found = answer.as_ref().ok().and_then(Option::as_ref);
        let found = found.and_then(|head| observation.source.revision_of(head)).zip(entry);
        if let Some(((revision, entry), promotion)) = found.zip(self.stored.promotion.as_mut()) {
            promotion.put(&entry, revision);
        }
        self.captures.note(subject, answer.err(), now);
    }

    pub(crate) fn on_candidate_kept(&mut self, kept: &Revision, fault: Option<Fault>, now: Now) {
        self.captures.note(Subject::Kept(kept.blob_digest()), fault, now);
    }
}
