//! Which actions make sense for a Component now, besides those that always do. No I/O.

use freshet_lifecycle::ObservedComponent;

use crate::component::{has_failed_hook, is_rolled_back_revision_waiting};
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

    let history = &component.status.history;
    let applied = history
        .iter()
        .skip(1)
        .filter(|it| RevisionOutcome::of(it) == Some(RevisionOutcome::Applied));
    // After a rollback, one of those is the revision in force.
    let in_force = history.first().is_some_and(|newest| newest.cause == "Rollback");
    offers.extend((applied.count() > usize::from(in_force)).then_some(Offer::RollBack));
    offers
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixture::{component, history_entry, revision};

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
