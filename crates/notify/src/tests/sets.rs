use freshet_api::ComponentSetStatus;

use super::*;

fn status(reason: &str, pruned: &str) -> ComponentSetStatus {
    let ready = if reason == "Ready" { "True" } else { "False" };
    let status = with(json!({"conditions": []}), "Ready", ready, reason);
    serde_json::from_value(with(status, "Pruned", "True", pruned)).unwrap()
}

fn set(name: &str, reason: &str, pruned: &str) -> Reading {
    Reading::of_set(name, &BTreeMap::new(), &status(reason, pruned), false)
}

/// The title of each message.
fn titles(observer: &mut Observer) -> Vec<String> {
    let receiver = receiver(&json!({"webhook": {"url": "https://example.com"}}), &[]).unwrap();
    let title = |message| {
        let body = Request::new(&receiver, SENDER, message).unwrap().body;
        serde_json::from_str::<Value>(&body).unwrap()["text"].as_str().unwrap().to_owned()
    };
    observer.messages().iter().map(title).collect()
}

#[test]
fn a_failure_of_the_set_itself_is_told_and_so_is_its_end_whatever_the_members_do() {
    for failure in ["NotFound", "Forbidden", "InvalidSpec", "MemberRefused", "NoEntries"] {
        let mut observer = Observer::new(&json!({}));
        for mended in ["Ready", "RollingOut", "WaveFailed", "NoEntries"] {
            for unknown in ["Suspended", "CacheUnavailable", "FetcherUnavailable"] {
                observer.see(&set("web", failure, "Kept"));
                observer.see(&set("web", unknown, "Pruned"));
            }
            // A Component of the same name is another thing.
            observer.see(&reading("web", &healthy(1)));
            assert_eq!(titles(&mut observer), ["ComponentSet shop/web failed"], "{failure}");
            observer.see(&set("web", mended, "Pruned"));
            assert_eq!(titles(&mut observer), ["ComponentSet shop/web recovered"], "{mended}");
        }
    }
}

#[test]
fn a_set_that_is_suspended_or_is_meant_to_become_empty_is_not_told() {
    let mut observer = Observer::new(&json!({}));
    observer.see(&set("web", "NoEntries", "Pruned"));
    observer.see(&set("web", "CacheUnavailable", "Pruned"));
    observer.see(&Reading::of_set("web", &BTreeMap::new(), &status("NotFound", "Pruned"), true));
    assert_eq!(observer.messages(), []);
}

#[test]
fn a_failure_is_remembered_until_the_sets_are_listed() {
    for (has_all_sets, messages) in [(false, 1), (true, 2)] {
        let mut observer = Observer::new(&json!({}));
        observer.see(&set("web", "NotFound", "Pruned"));
        observer.ledger.retain([].iter(), has_all_sets, &observer.rules);
        observer.see(&set("web", "NotFound", "Pruned"));
        assert_eq!(observer.messages().len(), messages);
    }
}

#[test]
fn sets_have_their_own_summary_and_no_commit_status() {
    let mut chat = Observer::new(&json!({}));
    let mut github = Observer::new(&json!({"github": {"secretRef": {"name": "token"}}}));
    for name in ["a", "b", "c", "d", "e", "f"] {
        chat.see(&reading(name, &unhealthy(1)));
        chat.see(&set(name, "NotFound", "Pruned"));
        github.see(&set(name, "NotFound", "Pruned"));
    }
    assert_eq!(
        titles(&mut chat),
        ["6 Components in shop failed", "6 ComponentSets in shop failed"]
    );
    assert_eq!(github.messages(), []);
}
