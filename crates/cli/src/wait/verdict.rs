//! What a status says about one digest. No I/O.

use freshet_api::{APPLIED, FETCHED, HEALTHY, HistoryEntry, READY, UP_TO_DATE};
use freshet_reconciler::Observed;

use crate::output::number;
use crate::session::words_for;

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

/// If a command has just lifted whatever holds `digest` back, `released_after` is the number of the
/// latest revision before that.
pub fn judge(component: &Observed, digest: &str, released_after: Option<i64>) -> Verdict {
    let (status, is_released) = (&component.status, released_after.is_some());
    let is_it = |it: &HistoryEntry| it.digest == digest && Some(it.revision) > released_after;
    // One from an earlier spec says nothing of this one.
    let said = |name, value: &str| {
        status
            .condition(name)
            .filter(|it| it.status == value && it.observed_generation == Some(component.generation))
    };
    let is_offered = status.available_revision.as_ref().is_some_and(|it| it.digest == digest);
    let is_latest = status.history.first().is_some_and(is_it);
    let is_applied =
        is_latest && status.applied_revision.as_ref().is_some_and(|it| it.digest == digest);
    if component.is_suspended() {
        return Verdict::Failed("it is suspended; freshet resume lets it go on".into());
    } else if is_released && status.history.iter().any(|it| is_it(it) && it.outcome == "RolledBack")
    {
        return Verdict::Failed("it began, and was rolled back".into());
    } else if let Some(progress) = status.progress.as_ref().filter(|it| it.digest == digest) {
        return Verdict::Waiting(format!(
            "{} of {} applied",
            number(&progress.written),
            number(&progress.total)
        ));
    } else if let Some(hold) = said(UP_TO_DATE, "False").filter(|_| is_offered && !is_released) {
        return match &*hold.reason {
            "AwaitingApproval" => Verdict::AwaitsApproval(hold.message.clone()),
            "RolledBack" if component.revisions().pin.is_none() => Verdict::Failed(format!(
                "{}. To apply it all the same: freshet approve {}",
                hold.message,
                words_for(component)
            )),
            _ => Verdict::Failed(hold.message.clone()),
        };
    } else if let Some(unusable) = said(FETCHED, "False").filter(|_| is_offered && !is_released) {
        // What is applied may have this digest, and the values from before they broke.
        return Verdict::Failed(unusable.message.clone());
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
