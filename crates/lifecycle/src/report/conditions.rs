//! What each condition says. Every function here derives one condition from the state.

use std::sync::Arc;

use freshet_apply::ObjectStatuses;
use freshet_reason::{Fault, Reason};
use freshet_render::RenderWarnings;

use super::findings::Findings;
use super::rights;
use crate::chart_tests;
use crate::hooks::Hooks;
use crate::observation::SourceHealth;
use crate::outcome::PruneResult;
use crate::rendered::RenderedRevision;
use crate::situation::Situation;
use crate::text::list;
pub use crate::text::pairs;

/// The status, the reason and the message of a condition.
#[derive(Debug, Clone)]
pub struct Verdict {
    /// `None` is the status `Unknown`.
    pub is_true: Option<bool>,
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    pub fn new(is_true: bool, reason: Reason, message: impl Into<String>) -> Self {
        Self { is_true: Some(is_true), reason, message: message.into() }
    }

    pub fn unknown(reason: Reason, message: impl Into<String>) -> Self {
        Self { is_true: None, reason, message: message.into() }
    }

    fn failed(fault: &Fault) -> Self {
        Self::new(false, fault.reason, &fault.message)
    }
}

pub fn fetched(health: &SourceHealth, findings: &Findings) -> Verdict {
    match (health, &findings.unusable) {
        (SourceHealth::Failing(fault), _) | (SourceHealth::Fine, Some(fault)) => {
            Verdict::failed(fault)
        }
        (SourceHealth::Unknown(fault), _) => Verdict::unknown(fault.reason, &fault.message),
        (SourceHealth::Fine, None) => {
            Verdict::new(true, Reason::Fetched, "the last fetch of the source succeeded")
        }
    }
}

pub fn applied(findings: &Findings, situation: Situation<'_>) -> Verdict {
    let Situation { state, stored, .. } = situation;
    if let Some(obstacle) = &findings.obstacle {
        return Verdict::failed(obstacle);
    }
    let Some(current) = stored.current() else {
        let message = "the source has no usable revision yet";
        return up_to_date(findings, situation)
            .unwrap_or_else(|| Verdict::new(false, Reason::NoRevision, message));
    };
    let digest = current.short();
    let objects = match stored.objects {
        1 => "1 object".into(),
        count => format!("{count} objects"),
    };
    let failed = state.live.statuses.as_ref().map_or(&[][..], |statuses| &statuses.failed);
    if failed.is_empty() && stored.attempted().is_none() {
        return Verdict::new(true, Reason::Applied, format!("applied {objects} of {digest}"));
    }
    let advice = rights::advice(failed.iter().map(|it| &*it.failure.message), rights::TO_DELIVER);
    let others = failed.iter().filter(|it| !rights::is_refusal(&it.failure.message));
    let details: Vec<_> =
        advice.into_iter().chain(others.map(|it| format!("{}: {}", it.id, it.failure))).collect();
    let message =
        format!("{} of {objects} of {digest} failed: {}", failed.len(), list(details.iter()));
    Verdict::new(false, Reason::ApplyFailed, message)
}

/// `Healthy` while the objects of a wave are still to come.
pub fn with_waves(written: Verdict, waiting: Option<i32>) -> Verdict {
    match waiting.filter(|_| written.is_true == Some(true)) {
        Some(wave) => {
            Verdict::unknown(Reason::Progressing, format!("wave {wave} is not applied yet"))
        }
        None => written,
    }
}

/// `Healthy` with the chart's tests. They count once the `objects` are healthy.
pub fn tested(
    objects: Verdict,
    rendered: &Arc<RenderedRevision>,
    Situation { state, stored, component, .. }: Situation<'_>,
) -> Verdict {
    match chart_tests::progress(rendered, component, state) {
        _ if objects.is_true != Some(true) => objects,
        Hooks::Done => objects,
        Hooks::Stopped(fault) if fault.reason == Reason::TestFailed => Verdict::failed(&fault),
        Hooks::Stopped(fault) if stored.attempted().is_none() => {
            Verdict::unknown(fault.reason, fault.message)
        }
        Hooks::Stopped(_) | Hooks::Next(_) => {
            Verdict::unknown(Reason::HookRunning, "the chart's tests have not run yet")
        }
    }
}

pub fn drifted(statuses: &ObjectStatuses) -> Verdict {
    let reason = match statuses.drifted.first().map(|(_, first)| first.typed_reason()) {
        None => return Verdict::new(false, Reason::InSync, "no drift needs repair"),
        Some(reason @ (Reason::Reported | Reason::Contested | Reason::Paused)) => reason,
        Some(_) => Reason::RepairFailed,
    };
    Verdict::new(true, reason, pairs(&statuses.drifted))
}

pub fn pruned(result: &PruneResult) -> Verdict {
    let PruneResult { outcome, pending } = result;
    if let Some(held) = &outcome.held {
        let message = format!(
            "{}. To approve, annotate the Component with freshet.dev/approve-prune={}. \
             Objects to delete: {}",
            held.why,
            held.id,
            list(held.objects.iter())
        );
        Verdict::new(false, Reason::Held, message)
    } else if !outcome.refused.is_empty() {
        Verdict::new(false, Reason::DeleteFailed, pairs(&outcome.refused))
    } else if let Some(fault) = result.finalizing() {
        Verdict::failed(&fault)
    } else if !pending.in_use.is_empty() {
        let stays = |(id, user): &_| format!("{id} stays until the rollout of {user} is complete");
        Verdict::new(false, Reason::InUse, list(pending.in_use.iter().map(stays)))
    } else if outcome.kept.is_empty() {
        Verdict::new(true, Reason::Pruned, "nothing waits to be deleted")
    } else {
        let message = format!("no longer in the source, but not deleted: {}", pairs(&outcome.kept));
        Verdict::new(true, Reason::Kept, message)
    }
}

pub fn supported(RenderWarnings { unsupported, .. }: &RenderWarnings) -> Option<Verdict> {
    let message = format!(
        "the source uses features that Freshet does not support: {}",
        list(unsupported.iter())
    );
    (!unsupported.is_empty()).then(|| Verdict::new(false, Reason::PartlySupported, message))
}

pub fn patched(RenderWarnings { unmatched, .. }: &RenderWarnings) -> Option<Verdict> {
    let message = format!("nothing matches {}", list(unmatched.iter()));
    (!unmatched.is_empty()).then(|| Verdict::new(false, Reason::NoMatch, message))
}

pub fn up_to_date(findings: &Findings, situation: Situation<'_>) -> Option<Verdict> {
    let Findings { selection, preview, .. } = findings;
    let fault = selection.hold?.describe(selection.held.as_deref(), preview.as_ref(), situation)?;
    Some(Verdict::failed(&fault))
}

pub fn ready(applied: &Verdict, healthy: Option<&Verdict>) -> Verdict {
    let is_up_to_health = |healthy: &&Verdict| {
        applied.is_true == Some(true)
            || applied.reason == Reason::AwaitingHealth && healthy.is_true != Some(true)
    };
    match healthy.filter(is_up_to_health) {
        Some(Verdict { is_true: Some(true), .. }) => {
            Verdict::new(true, Reason::Ready, &applied.message)
        }
        Some(healthy) => Verdict::new(false, healthy.reason, &healthy.message),
        None => Verdict::new(false, applied.reason, &applied.message),
    }
}
