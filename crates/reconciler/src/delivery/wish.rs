//! Which revisions may be applied, best first, and what holds back the source's. No I/O.

use freshet_api::RevisionPolicy;
use freshet_proto::Digest;

use super::hooks::Phase;
use crate::Inputs;
use crate::component::Observed;
use crate::record::{Header, Record};
use crate::revision::Revision;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Approval,
    Pin,
    Rollback,
}

/// What the source and the spec ask for.
pub struct Demand {
    /// The source's id and the inputs. `None` while either cannot be read.
    pub asked: Option<(String, Box<Inputs>)>,
    pub offered: Option<Revision>,
    /// The pinned revision, or else the offered one. `None` while that is not known.
    pub wanted: Option<Revision>,
    /// The source has not answered since the start.
    pub is_unknown: bool,
}

pub struct Wish {
    pub candidates: Vec<Revision>,
    pub hold: Option<Hold>,
    /// A rollback is in force, and nothing new is tried.
    pub stays_back: bool,
}

/// Whether the annotation names `digest`, and has not been used.
pub fn is_approved(digest: Digest, component: &Observed, header: &Header) -> bool {
    let value = component.approval.as_deref().filter(|value| !header.spent_approvals.has(value));
    value.and_then(|value| value.split_whitespace().next()) == Some(&digest.to_string())
}

/// What is wanted; else the bytes that the source gave before, as the spec now wants them; else the
/// last revision as it was.
pub fn wish(demand: &Demand, component: &Observed, record: &Record) -> Wish {
    let (header, rules) = (&record.header, component.revisions());
    let (latest, mut wanted) = (header.latest().cloned(), demand.wanted.clone());
    let mut respecified =
        latest.clone().zip(demand.asked.clone()).and_then(|(latest, (source_id, inputs))| {
            let inputs = Inputs { named: latest.inputs.named.clone(), ..*inputs };
            (latest.source_id == source_id).then_some(Revision { inputs: inputs.into(), ..latest })
        });
    // After a restart, hooks that have begun may be for bytes that are about to be offered again.
    if demand.is_unknown && header.hooks[Phase::Before as usize].is_some() {
        respecified = None;
    }
    let is_new =
        |digest| !header.applied.iter().chain(&header.attempt).any(|it| it.digest == digest);
    let waits = |it: &mut Revision| {
        rules.policy == RevisionPolicy::Approve
            && rules.pin.is_none()
            && is_new(it.digest)
            && !is_approved(it.digest, component, header)
    };
    let hold = if let Some(rollback) = &header.rollback {
        respecified.take_if(|_| rollback.to.is_some() || !rollback.follows_values());
        // News is tried first. Until it has begun, what was rejected stays out.
        wanted
            .take_if(|it| {
                !rollback.is_news(it.digest) && !is_approved(it.digest, component, header)
            })
            .map(|_| Hold::Rollback)
            .or_else(|| wanted.take_if(waits).map(|_| Hold::Approval))
            .or(wanted.is_none().then_some(Hold::Rollback))
    } else if let Some(pin) = &rules.pin {
        respecified = None;
        demand.offered.as_ref().filter(|it| it.digest.to_string() != *pin).map(|_| Hold::Pin)
    } else {
        wanted.take_if(waits).map(|_| Hold::Approval)
    };
    let stays_back = header.rollback.is_some() && wanted.is_none();
    let candidates = [wanted, record.rollback_target().cloned(), respecified, latest];
    Wish { candidates: candidates.into_iter().flatten().collect(), hold, stays_back }
}
