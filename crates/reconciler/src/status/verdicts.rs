//! What each condition says.

use std::fmt::Display;

use freshet_apply::{Pruning, Survey};
use freshet_manifest::{Health as ObjectHealth, ObjectId};

use super::{rights, truncate};
use crate::Problem;
use crate::delivery::{Hold, Progress};
use crate::feed::Health;
use crate::render::Remarks;

const NAMED_OBJECTS: usize = 10;
const CHARS_FOR_EACH: usize = 512;

/// A condition's status, reason and message.
#[derive(Clone)]
pub struct Verdict(pub &'static str, pub Problem);

fn verdict(status: &'static str, reason: &str, message: impl Into<String>) -> Verdict {
    Verdict(status, Problem::new(reason, message))
}

pub fn list<T: Display>(items: impl ExactSizeIterator<Item = T>) -> String {
    let more = items
        .len()
        .checked_sub(NAMED_OBJECTS)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    let named = items.take(NAMED_OBJECTS).map(|item| truncate(&item.to_string(), CHARS_FOR_EACH));
    named.chain(more).collect::<Vec<_>>().join("; ")
}

fn pairs<T: Display>(items: &[(ObjectId, T)]) -> String {
    list(items.iter().map(|(id, what)| format!("{id}: {what}")))
}

pub fn fetched(health: &Health, progress: &Progress) -> Verdict {
    match (health, &progress.unusable) {
        (Health::Failing(problem), _) | (Health::Fine, Some(problem)) => {
            Verdict("False", problem.clone())
        }
        (Health::Unknown(problem), _) => Verdict("Unknown", problem.clone()),
        (Health::Fine, None) => verdict("True", "Fetched", "the source gave a usable revision"),
    }
}

pub fn applied(progress: &Progress) -> Verdict {
    if let Some(obstacle) = &progress.obstacle {
        return Verdict("False", obstacle.clone());
    }
    let Some((header, latest)) =
        progress.header.as_ref().and_then(|header| Some((header, header.latest()?)))
    else {
        let none = || verdict("False", "NoRevision", "the source has given no usable revision yet");
        return up_to_date(progress).unwrap_or_else(none);
    };
    let (digest, total) = (latest.short(), header.objects);
    let objects = if total == 1 { "1 object".into() } else { format!("{total} objects") };
    match progress.survey.as_ref().map_or(&[][..], |survey| &survey.failed) {
        [] if header.attempt.is_none() => {
            verdict("True", "Applied", format!("applied {objects} of {digest}"))
        }
        failed => {
            let advice =
                rights::advice(failed.iter().map(|it| &*it.failure.message), rights::TO_DELIVER);
            let others = failed.iter().filter(|it| !rights::is_refusal(&it.failure.message));
            let named: Vec<_> = advice
                .into_iter()
                .chain(others.map(|it| format!("{}: {}", it.id, it.failure)))
                .collect();
            let named = list(named.iter());
            verdict(
                "False",
                "ApplyFailed",
                format!("{} of {objects} of {digest} failed: {named}", failed.len()),
            )
        }
    }
}

/// The message begins with `revision`, so that a new one starts the timeout anew.
pub fn healthy(survey: &Survey, revision: &str, is_overdue: bool) -> Verdict {
    let those = |failed: bool| -> Vec<_> {
        let reasons = survey.unhealthy.iter().filter_map(|(id, health)| match health {
            ObjectHealth::Failed(why) if failed => Some((id.clone(), why)),
            ObjectHealth::InProgress(why) if !failed => Some((id.clone(), why)),
            _ => None,
        });
        reasons.collect()
    };
    let (failed, waiting) = (those(true), those(false));
    match (&failed[..], &waiting[..]) {
        ([], []) => verdict("True", "Healthy", "every object is healthy"),
        ([], _) if is_overdue => verdict(
            "False",
            "Timeout",
            format!("{revision} is not healthy in time: {}", pairs(&waiting)),
        ),
        ([], _) => {
            verdict("Unknown", "Progressing", format!("{revision} waits for {}", pairs(&waiting)))
        }
        _ => verdict("False", "Unhealthy", format!("{revision} has failed: {}", pairs(&failed))),
    }
}

pub fn drifted(survey: &Survey) -> Verdict {
    match survey.drifted.first().map(|(_, first)| first.reason) {
        None => verdict("False", "InSync", "no drift is left"),
        Some(reason @ ("Reported" | "Contested" | "Paused")) => {
            verdict("True", reason, pairs(&survey.drifted))
        }
        Some(_) => verdict("True", "RepairFailed", pairs(&survey.drifted)),
    }
}

pub fn pruned(pruning: &Pruning) -> Verdict {
    if let Some(held) = &pruning.held {
        let (why, id, objects) = (&held.why, &held.id, list(held.objects.iter()));
        verdict(
            "False",
            "Held",
            format!(
                "{why}. To go ahead, annotate with freshet.dev/approve-prune={id}. Waiting: {objects}"
            ),
        )
    } else if !pruning.refused.is_empty() {
        verdict("False", "DeleteFailed", pairs(&pruning.refused))
    } else if pruning.kept.is_empty() {
        verdict("True", "Pruned", "nothing waits to be deleted")
    } else {
        verdict(
            "True",
            "Kept",
            format!("kept, though no longer in the source: {}", pairs(&pruning.kept)),
        )
    }
}

pub fn supported(Remarks { unsupported, .. }: &Remarks) -> Option<Verdict> {
    let message = format!("the source has {}", list(unsupported.iter()));
    (!unsupported.is_empty()).then(|| verdict("False", "PartlySupported", message))
}

pub fn patched(Remarks { unmatched, .. }: &Remarks) -> Option<Verdict> {
    let message = format!("nothing matches {}", list(unmatched.iter()));
    (!unmatched.is_empty()).then(|| verdict("False", "NoMatch", message))
}

pub fn up_to_date(progress: &Progress) -> Option<Verdict> {
    let short = |digest: &str| digest.chars().take(19).collect::<String>();
    let (reason, message) = match (progress.hold?, &progress.pending) {
        (Hold::Rollback, _) => {
            let header = progress.header.as_ref()?;
            let digest = &header.rollback.as_ref()?.rejected.digest;
            let entry = header
                .history
                .0
                .iter()
                .find(|it| it.outcome == "RolledBack" && it.digest == *digest);
            let rejected =
                entry.map(|it| format!("revision {}, ", it.revision)).unwrap_or_default()
                    + &short(digest);
            (
                "RolledBack",
                format!("rolled back from {rejected}, until the source or the spec changes"),
            )
        }
        (Hold::Pin, _) => (
            "Pinned",
            format!("pinned, while the source has {}", progress.offered.as_ref()?.short()),
        ),
        (Hold::Approval, pending) => {
            let pending = pending.as_ref()?;
            (
                "AwaitingApproval",
                format!(
                    "{} awaits approval: it would {}",
                    short(&pending.digest),
                    pending.effect()
                ),
            )
        }
    };
    Some(verdict("False", reason, message))
}

pub fn ready(applied: &Verdict, healthy: Option<&Verdict>) -> Verdict {
    match (applied, healthy) {
        (Verdict("True", _), Some(Verdict("True", _))) => {
            verdict("True", "Ready", &applied.1.message)
        }
        (Verdict("True", _), Some(healthy)) => Verdict("False", healthy.1.clone()),
        _ => Verdict("False", applied.1.clone()),
    }
}
