use freshet_api::{APPLIED, DRIFTED, FETCHED, HEALTHY, PRUNED, READY};
use freshet_reason::Reason;

use super::*;
use crate::fixture::{condition, digest, history_entry, object, revision, with_content};

type Row<'a> = (&'a str, &'a str, Reason);

const IS_READY: Row<'_> = (READY, "True", Reason::Ready);

fn with_conditions(rows: &[Row<'_>], mut status: Value) -> Value {
    status["conditions"] = rows.iter().map(|it| condition(it.0, it.1, it.2)).collect();
    status
}

fn state(rows: &[Row<'_>], status: Value) -> State {
    Summary::of_component(&object(&json!({}), &with_conditions(rows, status))).state
}

#[test]
fn a_fault_is_a_failure_even_if_the_component_is_ready() {
    for fault in [
        (FETCHED, "False", Reason::NotFound),
        (FETCHED, "Unknown", Reason::CacheUnavailable),
        (APPLIED, "False", Reason::ApplyFailed),
        (HEALTHY, "False", Reason::Timeout),
        (PRUNED, "False", Reason::DeleteFailed),
        (DRIFTED, "True", Reason::Contested),
    ] {
        let status = with_conditions(&[IS_READY, fault], json!({"pendingRevision": revision('b')}));
        let summary = Summary::of_component(&object(&json!({}), &status));
        assert_eq!((summary.state, summary.reason.unwrap()), (State::Failed, fault.2.to_string()));
    }
}

#[test]
fn only_an_approval_waits_for_a_person() {
    let held = |reason| {
        state(&[IS_READY, (UP_TO_DATE, "False", reason)], json!({"pendingRevision": revision('b')}))
    };
    assert_eq!(held(Reason::AwaitingApproval), State::Waiting);
    assert_eq!(held(Reason::RolledBack), State::Waiting);
    assert_eq!(held(Reason::AwaitingPromotion), State::Ready);
    assert_eq!(held(Reason::OutsideWindow), State::Ready);
    let deletions = json!({"heldPrune": {"id": "1", "objects": 9}});
    assert_eq!(state(&[IS_READY, (PRUNED, "False", Reason::Held)], deletions), State::Waiting);
}

#[test]
fn an_automatic_rollback_is_a_failure() {
    let history = [history_entry(3, 'a', "Applied"), history_entry(2, 'b', "RolledBack")];
    let status = json!({"pendingRevision": revision('b'), "rejectedRevision": revision('b'), "history": history});
    let status = with_conditions(&[IS_READY, (UP_TO_DATE, "False", Reason::RolledBack)], status);
    for (is_on, expected) in [(true, State::Failed), (false, State::Waiting)] {
        let summary = Summary::of_component(&object(
            &json!({"revision": {"rollbackOnFailure": is_on}}),
            &status,
        ));
        assert_eq!(summary.state, expected);
    }
}

#[test]
fn ready_is_said_only_of_what_is_ready() {
    assert_eq!(state(&[IS_READY], json!({})), State::Ready);
    assert_eq!(state(&[IS_READY], json!({"observedGeneration": 1})), State::Unknown);
    assert_eq!(state(&[], json!({})), State::Unknown);
    assert_eq!(state(&[(READY, "False", Reason::Progressing)], json!({})), State::Progressing);
    assert_eq!(state(&[IS_READY, (DRIFTED, "True", Reason::Reported)], json!({})), State::Drifted);
    let suspended = object(&json!({"suspend": true}), &with_conditions(&[IS_READY], json!({})));
    assert_eq!(Summary::of_component(&suspended).state, State::Suspended);
}

#[test]
fn a_set_fails_by_itself_and_waits_for_its_deletions() {
    let rolling = (READY, "False", Reason::RollingOut);
    for (rows, expected) in [
        (vec![IS_READY], State::Ready),
        (vec![rolling], State::Progressing),
        (vec![rolling, (PRUNED, "False", Reason::Held)], State::Waiting),
        (vec![(READY, "False", Reason::WaveFailed)], State::Failed),
        (vec![(READY, "False", Reason::InvalidSpec)], State::Failed),
        (vec![IS_READY, (PRUNED, "False", Reason::DeleteFailed)], State::Failed),
        (vec![], State::Unknown),
    ] {
        let set = object(&json!({}), &with_conditions(&rows, json!({"members": 1})));
        assert_eq!(Summary::of_set(&set).state, expected, "{rows:?}");
    }
}

#[test]
fn the_fingerprint_follows_the_content_and_not_an_unrelated_commit() {
    let pending =
        |source, content| json!({"pendingRevision": with_content(revision(source), content)});
    let of = |status: Value| fingerprint(&object(&json!({}), &status));
    let seen = of(pending('a', 'c'));
    assert_eq!(of(pending('b', 'c')), seen);
    assert_ne!(of(pending('a', 'd')), seen);

    let mut later = pending('a', 'c');
    later["availableRevision"] = json!({"digest": digest('b')});
    assert_eq!(of(later.clone()), seen);
    later["history"] = json!([history_entry(1, 'e', "Applied")]);
    assert_ne!(of(later), seen);

    for (field, value) in [("generation", json!(3)), ("uid", json!("2"))] {
        let mut other = object(&json!({}), &pending('a', 'c'));
        other["metadata"][field] = value;
        assert_ne!(fingerprint(&other), seen, "{field}");
    }
}
