//! `revision.follow`: which bytes have earned promotion in another Component, the *leader*.
//!
//! For each revision of the leader, the follower keeps a *candidate*: what it reads itself from the same
//! source and includes. The leader's status is the clock, so a restart of either loses nothing.
//!
//! | The leader's revision | Its candidate |
//! |---|---|
//! | Has been healthy for `healthyFor` | Has earned promotion, and keeps that when a newer revision begins |
//! | Is replaced sooner | Is dropped |
//! | Fails while it is the newest | Must earn promotion again |
//! | Is rolled back | Is dropped |

mod capture;
mod track;

use std::sync::Arc;
use std::time::{Duration, Instant};

use freshet_api::CandidateStatus;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

pub use self::capture::step;
use crate::approval::is_approved;
use crate::component::ObservedComponent;
use crate::leader::Leader;
use crate::observation::api_time;
use crate::situation::Situation;
use crate::stored::{Candidate, Stored};

/// Whom a Component follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Following<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// In seconds.
    pub(crate) healthy_for: u64,
    /// The Component joins a set, and takes only its first revision from this leader.
    pub is_start: bool,
}

impl ObservedComponent {
    /// Whom the Component follows, if its record is `stored`.
    #[doc(hidden)]
    pub fn following(&self, stored: &Stored) -> Option<Following<'_>> {
        let is_new = self.status.history.is_empty() && stored.current().is_none();
        if let Some(name) = self.start_from.as_deref().filter(|_| is_new) {
            let namespace = &self.namespace;
            return Some(Following { namespace, name, healthy_for: 0, is_start: true });
        }
        let follow = self.spec.as_ref().ok()?.revision.follow.as_ref()?;
        let period = follow.healthy_for.as_ref().map(|it| it.duration().unwrap_or(Duration::MAX));
        Some(Following {
            namespace: follow.namespace.as_ref().unwrap_or(&self.namespace),
            name: &follow.component,
            healthy_for: period.unwrap_or_default().as_secs(),
            is_start: false,
        })
    }
}

impl<'a> Situation<'a> {
    pub fn following(self) -> Option<Following<'a>> {
        self.component.following(self.stored)
    }

    fn known_leader(self) -> Option<&'a Leader> {
        self.leader?.as_ref().ok()
    }

    /// Whether the current revision has the bytes of `revision`.
    fn has_content_of(self, revision: &Revision) -> bool {
        self.stored.current().is_some_and(|it| has_same_content(it, revision))
    }

    /// The candidate under the present spec. The source's head stands for it while both read the same.
    fn revision_of(self, candidate: &Candidate) -> Option<Arc<Revision>> {
        let revision = self.source.with_present_inputs(&candidate.revision)?;
        let head = self.source.offered.as_ref().filter(|it| it.repeats(&revision));
        Some(self.as_known(head.unwrap_or(&revision)))
    }
}

fn has_same_content(a: &Revision, b: &Revision) -> bool {
    (&a.source_id, a.content_digest()) == (&b.source_id, b.content_digest())
}

/// The newest revision that has earned promotion, unless a person has approved an earlier one.
pub fn wanted(following: Following<'_>, situation: Situation<'_>) -> Option<Arc<Revision>> {
    let earned = || {
        let candidates = situation.stored.candidates().iter().rev();
        let earned = candidates.filter(|it| it.has_earned(following.healthy_for));
        earned.filter_map(|it| situation.revision_of(it))
    };
    let approved = earned().find(|it| is_approved(it, situation));
    approved.or_else(|| earned().next()).or_else(|| {
        let head = situation.offered()?;
        let only_starts = following.is_start && situation.component.revisions().follow.is_none();
        (only_starts || situation.has_content_of(&head)).then_some(head)
    })
}

/// The next content that has not earned promotion: what the leader has now, or else the source's head.
pub fn upcoming(wanted: Option<&Revision>, situation: Situation<'_>) -> Option<Arc<Revision>> {
    let healthy_for = situation.following()?.healthy_for;
    let newest = situation.stored.candidates().last().filter(|it| !it.has_earned(healthy_for));
    let newest = newest.and_then(|it| situation.revision_of(it));
    let is_other = |it: &Arc<Revision>| {
        !situation.has_content_of(it) && wanted.is_none_or(|wanted| !has_same_content(wanted, it))
    };
    newest.into_iter().chain(situation.offered()).find(is_other)
}

/// Whether it is not known that the leader still stands by `revision`, which has earned promotion.
pub fn is_unconfirmed(revision: &Revision, situation: Situation<'_>) -> bool {
    let is_candidate =
        situation.stored.candidates().iter().any(|it| has_same_content(&it.revision, revision));
    is_candidate
        && situation.component.revisions().pin.is_none()
        && !situation.has_content_of(revision)
        && situation.known_leader().is_none_or(|leader| !leader.is_checked)
}

/// A leader that may not be read, or a circle.
pub fn refusal(situation: Situation<'_>) -> Option<Fault> {
    let fault = situation.leader?.as_ref().err()?;
    matches!(fault.reason, Reason::Forbidden | Reason::PromotionCycle).then(|| fault.clone())
}

/// The end of the summary. It tells of a mistyped name before a revision waits in vain.
pub fn missing_leader(situation: Situation<'_>) -> Option<String> {
    let name = situation.following().filter(|it| !it.is_start)?.name;
    let fault = situation.leader?.as_ref().err()?;
    (fault.reason == Reason::NotFound).then(|| format!("; it follows {name}, which does not exist"))
}

/// What `held` waits for, as the end of a sentence.
pub fn describe(held: &Revision, situation: Situation<'_>) -> Option<String> {
    let following = situation.following()?;
    let Following { namespace, name, healthy_for, .. } = following;
    let is_near = namespace == situation.component.namespace;
    let name = if is_near { name.to_owned() } else { format!("{namespace}/{name}") };
    let leader = match situation.leader? {
        Ok(leader) => leader,
        Err(fault) => return Some(format!("from {name}: {}", fault.message)),
    };
    let mut candidates = situation.stored.candidates().iter();
    let candidate = candidates.rfind(|it| situation.revision_of(it).as_deref() == Some(held));
    let earns_at = leader.component.earns_at(Duration::from_secs(healthy_for));
    let entry = leader.history().iter().find(|it| it.digest == held.digest.to_string());
    let why = match (candidate, earns_at) {
        (Some(it), _) if it.has_earned(healthy_for) => "whose health is being checked".into(),
        (Some(_), Some(at)) => format!("where it must stay healthy until {at}"),
        (Some(_), None) if leader.component.is_suspended() => "which is suspended".into(),
        (Some(_), None) => "where it is not healthy".into(),
        (None, _) if entry.is_some_and(|it| leader.has_withdrawn(it.revision)) => {
            "which has rolled back from it".into()
        }
        (None, _) => capture::obstacle(leader, situation).unwrap_or("which does not run it".into()),
    };
    Some(format!("from {name}, {why}"))
}

/// When the leader's newest revision earns promotion, or a copy is tried again.
pub fn wake_at(situation: Situation<'_>) -> Option<Instant> {
    let healthy_for = situation.following()?.healthy_for;
    let newest = situation.stored.candidates().last().filter(|it| !it.has_earned(healthy_for));
    let earns_at = newest.and(situation.known_leader()).and_then(|leader| {
        situation.now.until(leader.component.earns_at(Duration::from_secs(healthy_for))?)
    });
    earns_at.into_iter().chain(situation.state.captures.retry_at()).min()
}

/// The candidates that the cluster does not have, as the status shows them.
pub fn candidates(shown: &[CandidateStatus], situation: Situation<'_>) -> Vec<CandidateStatus> {
    let Some(Following { healthy_for, .. }) = situation.following() else { return Vec::new() };
    let since = situation.known_leader().and_then(|leader| leader.component.healthy_since());
    let to_status = |it: &Candidate| {
        let content_digest = Some(it.revision.content_digest().to_string());
        // The record is not written for a commit elsewhere, so after a restart it has an earlier digest.
        let same = shown.iter().find(|known| known.content_digest == content_digest);
        CandidateStatus {
            digest: same.map_or(it.revision.digest.to_string(), |known| known.digest.clone()),
            content_digest,
            earned: it.has_earned(healthy_for),
            healthy_since: since.filter(|_| !it.has_earned(healthy_for)).map(api_time),
        }
    };
    let candidates = situation.stored.candidates().iter();
    candidates.filter(|it| !situation.has_content_of(&it.revision)).map(to_status).collect()
}
