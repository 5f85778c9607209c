//! Which actions make sense for a Component now, besides those that always do. No I/O.

use freshet_api::HistoryEntry;
use freshet_lifecycle::ObservedComponent;

use crate::component::{has_failed_hook, is_rolled_back_revision_waiting};
use crate::digests::Digests;
use crate::history::RevisionOutcome;
use crate::status::NextStep;

/// An action that a person may want to take now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    /// Approve the revision that waits for that, or go on without a lost record.
    Approve,
    /// Let the revision through a closed window.
    PassWindow,
    /// Apply the revision that was rolled back after all.
    EndRollback,
    /// Approve the held deletions.
    ApproveDeletions,
    /// Run a hook that has failed again.
    RetryHook,
    /// Go back to the previous revision.
    RollBack,
}

pub fn offers_for(component: &ObservedComponent, steps: &[NextStep]) -> Vec<Offer> {
    if component.is_suspended() {
        return Vec::new();
    }
    let of_steps = steps.iter().filter_map(|step| match step {
        NextStep::ApproveRevision(_) if is_rolled_back_revision_waiting(component) => {
            Some(Offer::EndRollback)
        }
        NextStep::ApproveRevision(_) => Some(Offer::Approve),
        NextStep::PassWindow(_) => Some(Offer::PassWindow),
        NextStep::ApproveDeletions(_) => Some(Offer::ApproveDeletions),
        _ => None,
    });
    let mut offers: Vec<_> = of_steps.collect();
    if component.status.lost_record.is_some() && !offers.contains(&Offer::Approve) {
        offers.push(Offer::Approve);
    }
    offers.extend(has_failed_hook(component).then_some(Offer::RetryHook));

    offers.extend(has_other_good_revision(&component.status.history).then_some(Offer::RollBack));
    offers
}

/// Only the record can tell for certain, because a status does not show the values of a revision.
fn has_other_good_revision(history: &[HistoryEntry]) -> bool {
    let Some((newest, earlier)) = history.split_first() else { return false };
    let applied =
        earlier.iter().filter(|it| RevisionOutcome::of(it) == Some(RevisionOutcome::Applied));
    let (same, others): (Vec<_>, Vec<_>) =
        applied.partition(|it| Digests::from(newest).is_same(*it));
    // The same content may have had other values. After a rollback, one of those entries is in force.
    let has_other_values =
        history.iter().any(|it| matches!(&*it.cause, "SpecChanged" | "LookupChanged"));
    !others.is_empty() || has_other_values && same.len() > usize::from(newest.cause == "Rollback")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, history_entry, revision};

    #[test]
    fn the_same_content_is_another_revision_only_with_other_values() {
        let history = json!([
            history_entry(3, 'a', "Applied"),
            history_entry(2, 'b', "Failed"),
            history_entry(1, 'a', "Applied")
        ]);
        let mut history: Vec<HistoryEntry> = serde_json::from_value(history).unwrap();
        assert!(!has_other_good_revision(&history));
        history[0].cause = "SpecChanged".into();
        assert!(has_other_good_revision(&history));
    }

    #[test]
    fn after_a_rollback_to_the_only_good_revision_it_can_only_be_ended() {
        let mut history =
            json!([history_entry(2, 'b', "Applied"), history_entry(1, 'a', "Applied")]);
        assert_eq!(
            offers_for(&component(&json!({}), &json!({"history": history})), &[]),
            [Offer::RollBack]
        );

        history = json!([
            history_entry(3, 'a', "Applied"),
            history_entry(2, 'b', "RolledBack"),
            history[1]
        ]);
        history[0]["cause"] = "Rollback".into();
        let status = json!({"history": history, "pendingRevision": revision('b'), "rejectedRevision": revision('b')});
        let steps = [NextStep::ApproveRevision(String::new())];
        assert_eq!(offers_for(&component(&json!({}), &status), &steps), [Offer::EndRollback]);
        assert_eq!(offers_for(&component(&json!({"suspend": true}), &status), &steps), []);
    }
}
