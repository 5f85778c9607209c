use freshet_api::{NotifierShard, NotifierStatus};
use freshet_reason::Reason;

use super::*;
use crate::outbox::CAPACITY;
use crate::with_shard;

fn github() -> Value {
    json!({"github": {"secretRef": {"name": "token"}}})
}

/// "Event Reason commit" of each message for one Component that has these statuses in turn.
fn told(notifier: &Value, statuses: &[Value]) -> Vec<String> {
    let mut observer = Observer::new(notifier);
    for status in statuses {
        observer.see(&reading("web", status));
        observer.see(&reading("web", status));
    }
    let describe = |Message { first, .. }: &Message| {
        let commit = &first.finding.commit_id().unwrap()[..1];
        format!("{:?} {} {commit}", first.event, first.finding.reason)
    };
    observer.messages().iter().map(describe).collect()
}

fn awaiting(number: i64) -> Value {
    let mut status = with(healthy(1), "UpToDate", "False", "AwaitingApproval");
    status["pendingRevision"] = revision(number);
    for count in ["created", "configured", "deleted"] {
        status["pendingRevision"][count] = 1.into();
    }
    status
}

#[test]
fn a_failure_is_told_once_whatever_follows_until_all_is_well() {
    let statuses = [
        healthy(1),
        unhealthy(2),
        with(unhealthy(2), "Fetched", "False", "Unreachable"),
        with(healthy(3), "Healthy", "Unknown", "Progressing"),
        with(healthy(3), "Healthy", "False", "Timeout"),
        healthy(4),
    ];
    assert_eq!(told(&json!({}), &statuses), ["Failed Unhealthy 2", "Recovered Ready 4"]);
    assert_eq!(told(&json!({"events": ["Recovered"]}), &statuses), ["Recovered Ready 4"]);
}

#[test]
fn a_wait_is_neither_a_failure_nor_a_recovery() {
    let reasons = "Applying AwaitingApproval AwaitingHealth AwaitingPromotion OutsideWindow \
        DependencyNotReady HookRunning NoRevision";
    let waits = reasons.split(' ').map(|reason| with(healthy(1), "Applied", "False", reason));
    let waits: Vec<_> =
        waits.chain([with(healthy(1), "Fetched", "Unknown", "CacheUnavailable")]).collect();
    assert_eq!(told(&json!({}), &waits), [""; 0]);
    assert_eq!(told(&json!({}), &[&[unhealthy(1)], &waits[..]].concat()), ["Failed Unhealthy 1"]);
}

#[test]
fn a_suspended_or_unselected_component_and_a_healthy_one_leave_nothing_to_store() {
    let mut observer = Observer::new(&json!({"selector": {"matchLabels": {"name": "web"}}}));
    let mut suspended = component_spec();
    suspended["suspend"] = true.into();
    observer.see(&reading_with("web", suspended, &unhealthy(1)));
    observer.see(&reading("other", &unhealthy(1)));
    observer.see(&reading("web", &healthy(1)));
    assert_eq!(observer.ledger.encode(), "");

    observer.see(&reading("web", &unhealthy(1)));
    assert_eq!(observer.messages().len(), 1);
    observer.ledger.retain([].iter(), false, &observer.rules);
    assert_eq!(observer.ledger.encode(), "");
}

#[test]
fn a_revision_that_cannot_be_used_is_named_and_not_the_applied_one() {
    let mut status = with(healthy(1), "Fetched", "False", "InvalidSyntax");
    status["availableRevision"] = revision(2);
    assert_eq!(told(&json!({}), &[status]), ["Failed InvalidSyntax 2"]);
}

#[test]
fn an_automatic_rollback_is_a_failure_even_if_no_condition_showed_it() {
    let mut status = healthy(3);
    let mut rejected = healthy(2)["history"][0].take();
    rejected["outcome"] = "RolledBack".into();
    rejected["healthy"] = false.into();
    status["history"].as_array_mut().unwrap().push(rejected);
    assert_eq!(told(&json!({}), &[status.clone()]), ["Failed RolledBack 2", "Recovered Ready 3"]);
    assert_eq!(
        told(&json!({}), &[unhealthy(2), status]),
        ["Failed Unhealthy 2", "Recovered Ready 3"]
    );
}

#[test]
fn each_new_revision_approval_and_drift_is_told_once() {
    let mut old = healthy(1);
    old["history"][0]["time"] = CREATED.into();
    let drifted = with(healthy(3), "Drifted", "True", "Reported");
    let notifier = json!({"events": ["Applied", "AwaitingApproval", "Drifted"]});
    assert_eq!(
        told(&notifier, &[old, awaiting(2), awaiting(3), healthy(3), drifted]),
        [
            "AwaitingApproval AwaitingApproval 2",
            "AwaitingApproval AwaitingApproval 3",
            "Applied SourceChanged 3",
            "Drifted Reported 3"
        ]
    );
}

#[test]
fn a_component_that_is_created_again_has_a_new_first_revision() {
    let statuses = [healthy(1), json!({}), healthy(1)];
    assert_eq!(told(&json!({"events": ["Applied"]}), &statuses), ["Applied SourceChanged 1"; 2]);
}

#[test]
fn the_repairs_of_one_pass_are_one_change() {
    let Observer { rules, mut ledger } = Observer::new(&json!({"events": ["Drifted"]}));
    let web = reading("web", &healthy(1));
    for event in [(Reason::Repaired, "a"), (Reason::Repaired, "b"), (Reason::Republished, "c")] {
        ledger.observe_event(&web, event, None, &rules, time(LATER));
    }
    let messages = Observer { rules, ledger }.messages();
    assert_eq!(messages.iter().map(|it| &*it.first.finding.message).collect::<Vec<_>>(), ["a\nb"]);
}

#[test]
fn each_commit_gets_its_own_status_and_an_outage_blames_none() {
    let statuses = [
        with(healthy(1), "Healthy", "Unknown", "Progressing"),
        healthy(1),
        with(healthy(1), "Fetched", "False", "Unreachable"),
        unhealthy(2),
        unhealthy(3),
        healthy(4),
        unhealthy(4),
        healthy(4),
    ];
    assert_eq!(
        told(&github(), &statuses),
        [
            "Applied SourceChanged 1",
            "Failed Unhealthy 2",
            "Failed Unhealthy 3",
            "Applied SourceChanged 4",
            "Failed Unhealthy 4",
            "Recovered Ready 4"
        ]
    );
}

#[test]
fn a_hundred_failures_are_one_summary_and_each_component_stays_in_order() {
    for (notifier, expected) in [(json!({}), vec![100, 1, 1]), (github(), vec![1; 102])] {
        let mut observer = Observer::new(&notifier);
        for status in [unhealthy(1), healthy(1), unhealthy(1)] {
            observer.see(&reading("first", &status));
        }
        (1..100).for_each(|n| observer.see(&reading(&format!("app-{n}"), &unhealthy(1))));
        let counts: Vec<_> = observer.messages().iter().map(Message::count).collect();
        assert_eq!(counts, expected);
    }
}

#[test]
fn a_full_outbox_drops_its_oldest_changes_and_fits_into_a_status() {
    let Observer { rules, mut ledger } = Observer::new(&json!({}));
    let noise = || (0..30).map(|_| hex::encode(rand::random::<[u8; 16]>())).collect::<String>();
    for _ in 0..CAPACITY + 5 {
        let status = saying(healthy(1), "Healthy", "False", "Unhealthy", &noise());
        ledger.observe(
            &reading(&noise()[..100], &status),
            Some(&noise()[..32]),
            &rules,
            time(LATER),
        );
    }
    assert_eq!((ledger.pending(), ledger.dropped()), (CAPACITY, 5));
    let text = ledger.encode();
    assert!(text.len() <= 384 << 10);
    assert_eq!(ledger.pending() + ledger.dropped(), CAPACITY + 5);
    assert_eq!(Ledger::decode(&text), Some(ledger));
    assert_eq!([Ledger::decode("1:AAAA"), Ledger::decode("2:")], [None, None]);
}

#[test]
fn ready_is_false_while_any_shard_of_the_present_spec_fails() {
    let set = |shown: &NotifierStatus, name: &str, reason: Option<&str>, generation| {
        let entry = reason.map(|reason| NotifierShard {
            name: name.into(),
            reason: reason.into(),
            observed_generation: generation,
            ..NotifierShard::default()
        });
        with_shard(shown, name, entry, generation, time(LATER))
    };
    let failing = set(&NotifierStatus::default(), "b", Some("DeliveryFailed"), 1);
    let both = set(&failing, "a", Some("Ready"), 1);
    let edited = set(&both, "a", Some("Ready"), 2);
    let empty = set(&failing, "b", None, 1);
    let values = [&both, &edited, &empty].map(|it| (&*it.conditions[0].status, it.shards.len()));
    assert_eq!(values, [("False", 2), ("True", 2), ("Unknown", 0)]);
}
