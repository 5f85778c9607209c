//! What a Component's status says about one revision. No I/O.

use freshet_api::{APPLIED, APPROVE_IN_WINDOW, FETCHED, HEALTHY, HistoryEntry, READY, UP_TO_DATE};
use freshet_lifecycle::ObservedComponent;
use freshet_reason::Reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{Awaited, RolloutFailure, RolloutStep};
use crate::component::ComponentName;
use crate::history::RevisionOutcome;

/// How far the rollout of one revision has come.
#[derive(Debug, PartialEq, Eq)]
pub enum WaitVerdict {
    /// The status says nothing about the digest yet.
    NoNews,
    /// The status has the source's digest, but not yet the includes that were fetched with it.
    IncludeLags,
    At(RolloutStep),
    Healthy,
    /// With the message of the hold.
    AwaitsApproval(String),
    /// With the message of the hold.
    OutsideWindow(String),
    Failed(RolloutFailure),
}

impl WaitVerdict {
    fn failed(condition: &Condition) -> Self {
        Self::Failed(RolloutFailure::Reported(condition.message.clone()))
    }
}

/// If an approval or a rollback has just released `awaited`, `released_after` is the number of the
/// newest revision before that. The status may then still show the hold, which is ignored.
pub fn judge(
    component: &ObservedComponent,
    awaited: &Awaited,
    released_after: Option<i64>,
) -> WaitVerdict {
    let status = &component.status;
    let is_released = released_after.is_some();
    if is_released && status.lost_record.is_some() {
        return WaitVerdict::NoNews;
    }
    let is_awaited =
        |entry: &HistoryEntry| awaited.is_entry(entry) && Some(entry.revision) > released_after;
    // A condition about an earlier spec says nothing about the present one.
    let condition = |name, value: &str| {
        status
            .condition(name)
            .filter(|it| it.status == value && it.observed_generation == Some(component.generation))
    };
    let offered = status.available_revision.as_ref();
    if offered.is_some_and(|offered| awaited.lags_in(offered)) && !component.is_suspended() {
        return WaitVerdict::IncludeLags;
    }
    let is_offered = offered.is_some_and(|it| awaited.is(it));
    let is_latest = status.history.first().is_some_and(is_awaited);
    let is_applied = is_latest && status.applied_revision.as_ref().is_some_and(|it| awaited.is(it));

    if component.is_suspended() {
        return WaitVerdict::Failed(RolloutFailure::Suspended);
    }
    let mut attempts = status.history.iter().filter(|entry| is_awaited(entry));
    if is_released
        && attempts.any(|entry| RevisionOutcome::of(entry) == Some(RevisionOutcome::RolledBack))
    {
        return WaitVerdict::Failed(RolloutFailure::RolledBack);
    }
    if let Some(progress) = status.progress.as_ref().filter(|it| it.digest == awaited.digest()) {
        let step = RolloutStep::Writing { written: progress.written, total: progress.total };
        return WaitVerdict::At(step);
    }
    // A follower may wait with a revision that its source no longer has.
    if !is_latest
        && (is_offered || awaited.is_pending_in(status))
        && let Some(hold) = condition(UP_TO_DATE, "False")
        && let Some(verdict) = judge_passing_hold(component, hold, is_released)
    {
        return verdict;
    }
    if is_offered && !is_released {
        if let Some(hold) = condition(UP_TO_DATE, "False") {
            return judge_hold(component, hold);
        }
        // The applied revision may have this digest too, with values from before they broke.
        if let Some(unusable) = condition(FETCHED, "False") {
            return WaitVerdict::failed(unusable);
        }
    }
    if is_applied && condition(READY, "True").is_some() {
        return WaitVerdict::Healthy;
    }
    // The rest of the revision is written once its first waves are healthy.
    let awaits_health = |it: &Condition| it.reason == Reason::AwaitingHealth;
    let is_up_to_health =
        is_applied || is_latest && condition(APPLIED, "False").is_some_and(awaits_health);
    if let Some(unwritten) = condition(APPLIED, "False").filter(|_| is_latest || is_offered)
        && let Some(verdict) = judge_unwritten(component, unwritten, is_latest)
    {
        return verdict;
    }
    if is_up_to_health && let Some(unhealthy) = condition(HEALTHY, "False") {
        return WaitVerdict::failed(unhealthy);
    }
    if is_up_to_health && let Some(progressing) = condition(HEALTHY, "Unknown") {
        return WaitVerdict::At(RolloutStep::AwaitingHealth(progressing.message.clone()));
    }
    match condition(FETCHED, "False") {
        Some(unusable) if is_offered || status.available_revision.is_none() => {
            WaitVerdict::failed(unusable)
        }
        _ => WaitVerdict::NoNews,
    }
}

/// For the holds that end by themselves. `None` for any other, and for one that was just ended.
fn judge_passing_hold(
    component: &ObservedComponent,
    hold: &Condition,
    is_released: bool,
) -> Option<WaitVerdict> {
    let cycle =
        component.status.condition(APPLIED).filter(|it| it.reason == Reason::PromotionCycle);
    let mut words = component.approval.iter().flat_map(|token| token.split_whitespace());
    match Reason::parse(&hold.reason)? {
        Reason::AwaitingPromotion => Some(cycle.map_or_else(
            || WaitVerdict::At(RolloutStep::Blocked(hold.message.clone())),
            WaitVerdict::failed,
        )),
        Reason::OutsideWindow if !is_released || words.any(|word| word == APPROVE_IN_WINDOW) => {
            Some(WaitVerdict::OutsideWindow(hold.message.clone()))
        }
        _ => None,
    }
}

/// For an `UpToDate` condition that is false.
fn judge_hold(component: &ObservedComponent, hold: &Condition) -> WaitVerdict {
    let message = hold.message.clone();
    match Reason::parse(&hold.reason) {
        Some(Reason::AwaitingApproval) => WaitVerdict::AwaitsApproval(message),
        Some(Reason::AwaitingPromotion) => WaitVerdict::At(RolloutStep::Blocked(message)),
        Some(Reason::OutsideWindow) => WaitVerdict::OutsideWindow(message),
        Some(Reason::RolledBack) if component.revisions().pin.is_none() => {
            let component = ComponentName::of(component);
            WaitVerdict::Failed(RolloutFailure::Rejected { component, message })
        }
        _ => WaitVerdict::failed(hold),
    }
}

/// For an `Applied` condition that is false. `None` if the condition is not about the digest.
fn judge_unwritten(
    component: &ObservedComponent,
    unwritten: &Condition,
    is_latest: bool,
) -> Option<WaitVerdict> {
    let has_failed = match Reason::parse(&unwritten.reason) {
        Some(
            Reason::NoRevision
            | Reason::AwaitingApproval
            | Reason::AwaitingHealth
            | Reason::AwaitingPromotion
            | Reason::OutsideWindow,
        ) => {
            return None;
        }
        Some(Reason::ApplyFailed) if !is_latest => return None,
        Some(Reason::ApplyFailed) => {
            component.status.failures.iter().any(|failure| needs_a_person(&failure.reason))
        }
        // Here these mean that the kubeconfig's Secret may not be read. The right may be on its way.
        Some(Reason::Forbidden | Reason::ReferenceNotAllowed) => false,
        _ => needs_a_person(&unwritten.reason),
    };
    Some(if has_failed {
        WaitVerdict::failed(unwritten)
    } else {
        WaitVerdict::At(RolloutStep::Blocked(unwritten.message.clone()))
    })
}

/// A reason from a later release may pass by itself, so the wait goes on.
fn needs_a_person(reason: &str) -> bool {
    Reason::parse(reason).is_some_and(|reason| reason.retry().needs_a_person())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixture::{
        component, condition, digest, failure, history_entry, revision, with_content,
    };
    use crate::wait::FreshContent;

    /// The source offers `b`, which is revision 2 and has this outcome.
    fn begun(outcome: &str, conditions: &[Value]) -> Value {
        json!({
            "availableRevision": revision('b'),
            "appliedRevision": revision(if outcome == "Applied" { 'b' } else { 'a' }),
            "history": [history_entry(2, 'b', outcome), history_entry(1, 'a', "Applied")],
            "conditions": conditions,
        })
    }

    /// The source offers `b`, and the newest revision is `a`.
    fn offered(conditions: &[Value]) -> Value {
        json!({
            "availableRevision": revision('b'),
            "appliedRevision": revision('a'),
            "history": [history_entry(1, 'a', "Applied")],
            "conditions": conditions,
        })
    }

    fn verdict(status: &Value, released_after: Option<i64>) -> WaitVerdict {
        judge(&component(&json!({}), status), &Awaited::named(digest('b')), released_after)
    }

    fn failed() -> WaitVerdict {
        WaitVerdict::Failed(RolloutFailure::Reported("why".into()))
    }

    fn blocked() -> WaitVerdict {
        WaitVerdict::At(RolloutStep::Blocked("why".into()))
    }

    #[test]
    fn ready_counts_only_for_this_digest_this_spec_and_this_release() {
        let mut ready = [condition(READY, "True", Reason::Ready)];
        assert_eq!(verdict(&begun("Applied", &ready), None), WaitVerdict::Healthy);
        assert_eq!(verdict(&begun("Applied", &ready), Some(1)), WaitVerdict::Healthy);
        assert_eq!(verdict(&begun("Applied", &ready), Some(2)), WaitVerdict::NoNews);
        assert_eq!(verdict(&offered(&ready), None), WaitVerdict::NoNews);
        ready[0]["observedGeneration"] = 1.into();
        assert_eq!(verdict(&begun("Applied", &ready), None), WaitVerdict::NoNews);
    }

    #[test]
    fn a_failed_write_ends_the_wait_only_if_it_needs_a_person() {
        use Reason::*;
        let after = |reason| {
            let mut status = begun("Failed", &[condition(APPLIED, "False", ApplyFailed)]);
            status["failures"] = json!([failure(reason)]);
            verdict(&status, None)
        };
        for reason in [DuplicateObject, Forbidden, Immutable, Invalid, OwnedByAnotherTool, Paused] {
            assert_eq!(after(reason), failed(), "{reason}");
        }
        for reason in [Conflict, NotEstablished, NotFound, OwnedByAnother, ServerError, UnknownKind]
        {
            assert_eq!(after(reason), blocked(), "{reason}");
        }
    }

    #[test]
    fn an_obstacle_ends_the_wait_only_if_it_needs_a_person() {
        use Reason::*;
        let after = |reason| verdict(&offered(&[condition(APPLIED, "False", reason)]), None);
        for reason in [HookFailed, DependencyCycle, RecordUnreadable] {
            assert_eq!(after(reason), failed(), "{reason}");
        }
        for reason in [HookRunning, DependencyNotReady, ClusterUnreachable, NotFound, Forbidden] {
            assert_eq!(after(reason), blocked(), "{reason}");
        }
        assert_eq!(
            after(ApplyFailed),
            WaitVerdict::NoNews,
            "the failure is of the revision before"
        );
    }

    #[test]
    fn a_hold_ends_the_wait_unless_it_was_just_released() {
        let held = |reason| offered(&[condition(UP_TO_DATE, "False", reason)]);
        let awaiting = held(Reason::AwaitingApproval);
        assert_eq!(verdict(&awaiting, None), WaitVerdict::AwaitsApproval("why".into()));
        assert_eq!(verdict(&awaiting, Some(1)), WaitVerdict::NoNews);
        assert_eq!(verdict(&held(Reason::Pinned), None), failed());
        assert!(matches!(
            verdict(&held(Reason::RolledBack), None),
            WaitVerdict::Failed(RolloutFailure::Rejected { .. })
        ));
        assert_eq!(
            verdict(&begun("RolledBack", &[]), Some(1)),
            WaitVerdict::Failed(RolloutFailure::RolledBack)
        );
    }

    #[test]
    fn promotion_is_waited_for_unless_it_is_a_circle() {
        let awaiting = condition(UP_TO_DATE, "False", Reason::AwaitingPromotion);
        let mut status = offered(std::slice::from_ref(&awaiting));
        assert_eq!([verdict(&status, None), verdict(&status, Some(1))], [blocked(), blocked()]);
        (status["availableRevision"], status["pendingRevision"]) = (revision('c'), revision('b'));
        assert_eq!(verdict(&status, Some(1)), blocked());
        let circle = offered(&[awaiting, condition(APPLIED, "False", Reason::PromotionCycle)]);
        assert_eq!(verdict(&circle, None), failed());
    }

    #[test]
    fn a_closed_window_counts_unless_an_approval_has_just_passed_it() {
        let status = offered(&[condition(UP_TO_DATE, "False", Reason::OutsideWindow)]);
        assert_eq!(verdict(&status, None), WaitVerdict::OutsideWindow("why".into()));
        assert_eq!(verdict(&status, Some(1)), WaitVerdict::NoNews);
        let mut approved = component(&json!({}), &status);
        approved.approval = Some(format!("{} in-window 1", digest('b')));
        let verdict = judge(&approved, &Awaited::named(digest('b')), Some(1));
        assert_eq!(verdict, WaitVerdict::OutsideWindow("why".into()));
    }

    #[test]
    fn a_rejected_revision_names_the_events_and_the_approval() {
        let held = offered(&[condition(UP_TO_DATE, "False", Reason::RolledBack)]);
        let WaitVerdict::Failed(failure) = verdict(&held, None) else { panic!("not a failure") };
        assert_eq!(
            failure.to_string(),
            "why.\nSee why: kubectl -n shop events --for component/app\n\
             To apply the revision anyway: freshet approve app -n shop"
        );
    }

    #[test]
    fn an_applied_revision_is_followed_until_its_health_is_known() {
        let health = |value, reason| begun("Applied", &[condition(HEALTHY, value, reason)]);
        assert_eq!(
            verdict(&health("Unknown", Reason::Progressing), None),
            WaitVerdict::At(RolloutStep::AwaitingHealth("why".into()))
        );
        assert_eq!(verdict(&health("False", Reason::Timeout), None), failed());
    }

    #[test]
    fn a_wave_that_fails_ends_the_wait_though_later_waves_are_not_written() {
        let status = |value, reason| {
            let waiting = condition(APPLIED, "False", Reason::AwaitingHealth);
            begun("Applying", &[waiting, condition(HEALTHY, value, reason)])
        };
        assert_eq!(
            verdict(&status("Unknown", Reason::Progressing), None),
            WaitVerdict::At(RolloutStep::AwaitingHealth("why".into()))
        );
        assert_eq!(verdict(&status("False", Reason::Unhealthy), None), failed());
    }

    #[test]
    fn broken_values_fail_the_wait_though_the_digest_is_applied_and_ready() {
        let conditions = [
            condition(READY, "True", Reason::Ready),
            condition(FETCHED, "False", Reason::InvalidValues),
        ];
        assert_eq!(verdict(&begun("Applied", &conditions), None), failed());
    }

    /// Ready, with this source and content applied, and with one include that has the content's
    /// digest.
    fn ready_at(source: char, content: char) -> Value {
        let mut applied = with_content(revision(source), content);
        applied["includes"] = json!([{"url": "https://a.test/base", "digest": digest(content)}]);
        json!({
            "availableRevision": applied,
            "appliedRevision": applied,
            "history": [with_content(history_entry(2, source, "Applied"), content)],
            "conditions": [condition(READY, "True", Reason::Ready)],
        })
    }

    fn follow(awaited: &mut Awaited, status: &Value) -> WaitVerdict {
        let component = component(&json!({}), status);
        awaited.learn_from(&component.status);
        judge(&component, awaited, None)
    }

    #[test]
    fn the_wait_follows_the_content_when_an_unrelated_commit_moves_the_digest() {
        for name in ['b', '1'] {
            let mut awaited = Awaited::named(digest(name));
            let mut before = ready_at('a', '0');
            before["availableRevision"] = with_content(revision('b'), '1');
            assert_eq!(follow(&mut awaited, &before), WaitVerdict::NoNews);
            assert_eq!(follow(&mut awaited, &ready_at('b', '2')), WaitVerdict::NoNews);
            assert_eq!(follow(&mut awaited, &ready_at('c', '1')), WaitVerdict::Healthy);
        }
    }

    #[test]
    fn a_changed_include_must_be_applied_though_the_digest_already_is() {
        let fresh =
            FreshContent { includes: vec![digest('2'), digest('f')], ..FreshContent::default() };
        let mut awaited = Awaited::Named { digest: digest('a'), fresh: Some(fresh) };
        let mut status = ready_at('a', '1');
        assert_eq!(follow(&mut awaited, &status), WaitVerdict::IncludeLags);
        status["availableRevision"] = ready_at('a', '2')["availableRevision"].take();
        assert_eq!(follow(&mut awaited, &status), WaitVerdict::NoNews);
        assert_eq!(follow(&mut awaited, &ready_at('a', '2')), WaitVerdict::Healthy);
    }
}
