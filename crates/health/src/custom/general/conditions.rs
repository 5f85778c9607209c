//! Reads conditions whose types are not known beforehand. A type's words give its polarity.

use serde_json::Value;

use super::worst;
use crate::Health;
use crate::custom::words::{self, BUSY, GOOD, NEGATION, RESTING, Words};
use crate::object::Condition;

/// If one of these is true, the object works or has done its work.
const READY: Words = Words::of(&["ready", "succeeded", "complete", "completed"]);

/// These describe the whole object, so they count beside a true `Ready`.
const SUMMARIES: Words = Words::of(&["ready", "available", "healthy", "synced", "reconciled"]);

/// Words of a type or a reason which say that trying again will not help.
const FINAL: Words = Words::of(&["aborted", "fatal", "invalid", "stalled", "terminal"]);

/// An operator may keep any number of past conditions.
const MAX_CONDITIONS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Polarity {
    /// True is wanted, as for `Ready` and `NoErrors`.
    Good,
    /// False is wanted, as for `Degraded` and `NotReady`.
    Bad,
    /// True means that work is under way, as for `Upgrading`.
    Busy,
    Unknown,
}

pub fn is_summary(name: &str) -> bool {
    SUMMARIES.has(name)
}

pub fn is_ready(status: &Value) -> bool {
    latest(status).any(|condition| READY.has(condition.name()) && condition.is_true())
}

pub fn is_resting(status: &Value) -> bool {
    latest(status).any(|condition| RESTING.has(condition.name()) && condition.is_true())
}

pub fn judge(status: &Value) -> Option<Health> {
    let is_ready = is_ready(status);
    let counts = |condition: &Condition| {
        let name = condition.name();
        !is_ready
            || matches!(name, "Degraded" | "Error" | "Failed" | "Stalled")
            || (is_summary(name) && condition.is_false())
    };
    // A summary says more than the condition of a part, so its message is preferred.
    let summaries = latest(status).filter(|condition| is_summary(condition.name()));
    let others = latest(status).filter(|condition| !is_summary(condition.name()));
    let health = worst(summaries.chain(others).filter(counts).map(judge_one));
    health.filter(|health| matches!(health, Health::Failed(_)) || !is_resting(status))
}

/// The last condition of each type.
fn latest(status: &Value) -> impl Iterator<Item = Condition<'_>> {
    let newest_first = || Condition::all(status).rev().take(MAX_CONDITIONS);
    newest_first().enumerate().filter_map(move |(index, condition)| {
        let name = condition.name();
        (!newest_first().take(index).any(|later| later.name() == name)).then_some(condition)
    })
}

fn judge_one(condition: Condition) -> Option<Health> {
    let name = condition.name().rsplit(['/', '.']).next().unwrap_or_default();
    let reason = condition.reason();
    match (polarity(name), condition.status()) {
        (Polarity::Bad, Some(true)) if name.eq_ignore_ascii_case("failed") || FINAL.is_in(name) => {
            Some(condition.failed())
        }
        // As on a Deployment, Progressing may stay true after the rollout.
        (Polarity::Busy, Some(true)) if GOOD.is_in(reason) && !NEGATION.is_in(reason) => None,
        (Polarity::Busy, Some(false))
            if reason == "ProgressDeadlineExceeded" || FINAL.is_in(reason) =>
        {
            Some(condition.failed())
        }
        (Polarity::Good, Some(false) | None) if is_turned_off(name, reason) => None,
        (Polarity::Good, Some(false)) if is_summary(name) && is_final(reason) => {
            Some(condition.failed())
        }
        (Polarity::Bad | Polarity::Busy, Some(true)) | (Polarity::Good, Some(false) | None) => {
            Some(condition.in_progress())
        }
        (Polarity::Unknown, Some(false)) if words::names_fault(reason) => {
            Some(condition.in_progress())
        }
        _ => None,
    }
}

fn polarity(name: &str) -> Polarity {
    let is_negated = NEGATION.is_in(name);
    let last = words::split(name).last().unwrap_or_default();
    let is_good = GOOD.has(last) || name.ends_with("UpToDate") || name == "ResolvedRefs";
    if words::FAILURE.is_in(name) || words::TROUBLE.is_in(name) {
        // In `FailureDomainsReady`, the last word decides.
        if is_negated || is_good { Polarity::Good } else { Polarity::Bad }
    } else if is_good {
        if is_negated { Polarity::Bad } else { Polarity::Good }
    } else if BUSY.is_in(name) && !is_negated && !name.ends_with("Active") {
        Polarity::Busy
    } else {
        Polarity::Unknown
    }
}

/// Whether the reason says that nobody has asked for what the condition describes.
fn is_turned_off(name: &str, reason: &str) -> bool {
    // In a reason such as `DatabaseStopped`, it may be something else that rests.
    if is_summary(name) {
        return RESTING.has(reason);
    }
    let endings = ["NotApplicable", "NotEnabled", "NotNeeded", "NotRequested", "NotRequired"];
    (RESTING.is_in(reason) && !words::names_fault(reason))
        || endings.into_iter().any(|ending| reason.ends_with(ending))
}

/// Most errors are tried again, and are usual while the objects that an operator needs are created.
fn is_final(reason: &str) -> bool {
    matches!(reason, "Failed" | "InvalidSpec" | "ProgressDeadlineExceeded" | "TerminalError")
}
