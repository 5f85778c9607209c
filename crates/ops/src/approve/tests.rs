use serde_json::{Value, json};

use super::IfAnotherWaits::{ApproveInAdvance, Refuse};
use super::*;
use crate::fixture::{component, condition, digest, history_entry, revision, with_content};

/// `a` is applied, and `b` waits.
fn waiting(spec: &Value) -> ObservedComponent {
    let history = [history_entry(1, 'a', "Applied")];
    component(spec, &json!({"pendingRevision": revision('b'), "history": history}))
}

#[test]
fn the_waiting_revision_is_approved_by_default_or_by_the_start_of_its_digest() {
    for asked in [None, Some("bbbbbb"), Some("sha256:bbbbbbbb")] {
        let (chosen, effect) = choose_revision(&waiting(&json!({})), asked, Refuse).unwrap();
        assert_eq!(chosen, digest('b'));
        assert!(matches!(effect, ApprovalEffect::Releases(_)));
    }
}

#[test]
fn approving_the_newest_revision_again_changes_nothing() {
    let chosen = choose_revision(&waiting(&json!({})), Some("aaaaaa"), Refuse).unwrap();
    assert_eq!(chosen, (digest('a'), ApprovalEffect::AlreadyBegun));
}

#[test]
fn only_a_whole_digest_is_approved_in_advance() {
    let other = digest('c');
    let held = waiting(&json!({}));
    assert_eq!(
        choose_revision(&held, Some(&other), ApproveInAdvance).unwrap().1,
        ApprovalEffect::InAdvance { waiting: Some(digest('b')) }
    );
    for (asked, rule) in [(&*other, Refuse), ("cccccc", ApproveInAdvance), ("bb", Refuse)] {
        let error = choose_revision(&held, Some(asked), rule).unwrap_err();
        assert!(matches!(error, ApproveError::AnotherRevisionWaits { .. }), "{asked}");
    }
    let idle = component(&json!({}), &json!({}));
    assert_eq!(
        choose_revision(&idle, Some(&other), Refuse).unwrap().1,
        ApprovalEffect::InAdvance { waiting: None }
    );
}

#[test]
fn a_refusal_says_why_nothing_can_be_approved() {
    let refusal = |component| choose_revision(&component, None, Refuse).unwrap_err();
    let pinned = waiting(&json!({"revision": {"pin": digest('a')}}));
    assert!(matches!(refusal(pinned), ApproveError::Pinned(_)));
    let idle = component(&json!({}), &json!({"history": [history_entry(1, 'a', "Applied")]}));
    assert!(matches!(refusal(idle), ApproveError::NoRevisionWaits(_)));
    let rolled_back = component(&json!({}), &json!({"rejectedRevision": revision('b')}));
    assert!(matches!(refusal(rolled_back), ApproveError::RejectedNotOffered { .. }));
}

#[test]
fn either_digest_approves_exactly_the_content_that_waits() {
    // Only an include has changed, so both revisions have the digest `a`.
    let status = json!({
        "pendingRevision": with_content(revision('a'), '2'),
        "history": [with_content(history_entry(1, 'a', "Applied"), '1')],
    });
    let held = component(&json!({}), &status);
    for asked in [None, Some("aaaaaa"), Some("222222")] {
        let (chosen, effect) = choose_revision(&held, asked, Refuse).unwrap();
        assert_eq!(annotation_for(&chosen, &effect), digest('2'), "{asked:?}");
    }
    let begun = choose_revision(&held, Some("111111"), Refuse).unwrap();
    assert_eq!(begun, (digest('1'), ApprovalEffect::AlreadyBegun));
}

fn held_by(reason: Reason, revisions: &Value) -> ObservedComponent {
    let mut spec = json!({"revision": revisions});
    spec["revision"]["windows"] =
        json!([{"kind": "Allow", "schedule": "0 9 * * *", "duration": "1h"}]);
    let status = json!({
        "pendingRevision": revision('b'),
        "history": [history_entry(1, 'a', "Applied")],
        "conditions": [condition("UpToDate", "False", reason)],
    });
    component(&spec, &status)
}

#[test]
fn a_closed_window_is_passed_under_any_policy_and_with_a_pin() {
    for revisions in [json!({}), json!({"policy": "Approve"}), json!({"pin": digest('b')})] {
        let held = held_by(Reason::OutsideWindow, &revisions);
        let (_, effect) = choose_revision(&held, None, Refuse).unwrap();
        assert!(!keeps_to_windows(&held, false));
        assert_eq!(window_effect(&held, &effect, false), Some(WindowEffect::LetThrough));
        assert_eq!(window_effect(&held, &effect, true), Some(WindowEffect::Kept { opens: None }));
    }
    let pinned = held_by(Reason::OutsideWindow, &json!({"pin": digest('b')}));
    let other = choose_revision(&pinned, Some(&digest('c')), ApproveInAdvance);
    assert!(matches!(other, Err(ApproveError::AnotherRevisionWaits { .. })));
}

#[test]
fn promotion_is_never_skipped_and_an_approval_before_it_keeps_to_the_windows() {
    let follower = held_by(Reason::AwaitingPromotion, &json!({}));
    for asked in [None, Some("bbbbbb"), Some(&*digest('c'))] {
        let error = choose_revision(&follower, asked, ApproveInAdvance).unwrap_err();
        assert!(matches!(error, ApproveError::AwaitsPromotion { .. }), "{asked:?}");
    }
    let reviewed = held_by(Reason::AwaitingPromotion, &json!({"policy": "Approve"}));
    assert_eq!(choose_revision(&reviewed, None, Refuse).unwrap().0, digest('b'));
    assert!(keeps_to_windows(&reviewed, false));
}
