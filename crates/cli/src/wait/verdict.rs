//! What a status says about one digest. No I/O.

use freshet_api::{APPLIED, FETCHED, HEALTHY, READY, UP_TO_DATE};
use freshet_reconciler::Observed;

use crate::output::number;

/// Reasons of a failed write that no waiting mends.
const LASTING: [&str; 6] =
    ["DuplicateObject", "Forbidden", "Immutable", "Invalid", "OwnedByAnotherTool", "Paused"];

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Waiting(String),
    Healthy,
    AwaitsApproval(String),
    Failed(String),
}

/// `is_released` if a command has just lifted whatever holds `digest` back.
pub fn judge(component: &Observed, digest: &str, is_released: bool) -> Verdict {
    let status = &component.status;
    // One from an earlier spec says nothing of this one.
    let said = |name, value: &str| {
        status
            .condition(name)
            .filter(|it| it.status == value && it.observed_generation == Some(component.generation))
    };
    let is_offered = status.available_revision.as_ref().is_some_and(|it| it.digest == digest);
    let is_latest = status.history.first().is_some_and(|it| it.digest == digest);
    let is_applied =
        is_latest && status.applied_revision.as_ref().is_some_and(|it| it.digest == digest);
    if component.is_suspended() {
        return Verdict::Failed("it is suspended; freshet resume lets it go on".into());
    } else if let Some(progress) = status.progress.as_ref().filter(|it| it.digest == digest) {
        return Verdict::Waiting(format!(
            "{} of {} applied",
            number(&progress.written),
            number(&progress.total)
        ));
    } else if let Some(hold) = said(UP_TO_DATE, "False").filter(|_| is_offered && !is_released) {
        let verdict = if hold.reason == "AwaitingApproval" {
            Verdict::AwaitsApproval
        } else {
            Verdict::Failed
        };
        return verdict(hold.message.clone());
    } else if is_applied && said(READY, "True").is_some() {
        return Verdict::Healthy;
    }
    if let Some(unwritten) = said(APPLIED, "False").filter(|_| is_latest || is_offered) {
        let has_failed = match &*unwritten.reason {
            "ApplyFailed" => {
                is_latest && status.failures.iter().any(|it| LASTING.contains(&&*it.reason))
            }
            reason => matches!(reason, "HookFailed" | "DependencyCycle" | "RecordUnreadable"),
        };
        if has_failed {
            return Verdict::Failed(unwritten.message.clone());
        } else if !matches!(&*unwritten.reason, "NoRevision" | "AwaitingApproval")
            && (is_latest || unwritten.reason != "ApplyFailed")
        {
            return Verdict::Waiting(unwritten.message.clone());
        }
    }
    match (said(HEALTHY, "False"), said(HEALTHY, "Unknown"), said(FETCHED, "False")) {
        (Some(unhealthy), ..) if is_applied => Verdict::Failed(unhealthy.message.clone()),
        (_, Some(progressing), _) if is_applied => {
            Verdict::Waiting(format!("applied; {}", progressing.message))
        }
        (.., Some(unusable)) if is_offered || status.available_revision.is_none() => {
            Verdict::Failed(unusable.message.clone())
        }
        _ => Verdict::Waiting(String::new()),
    }
}
