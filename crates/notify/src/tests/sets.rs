use super::*;

fn set(name: &str, reason: &str, left_over: &[&str]) -> Reading {
    let ready = if reason == "Ready" { "True" } else { "False" };
    let status = with(json!({"conditions": [], "leftOver": left_over}), "Ready", ready, reason);
    Reading::of_set(name, &BTreeMap::new(), &serde_json::from_value(status).unwrap())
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
fn only_a_failure_of_the_set_itself_is_told_and_it_ends_when_the_set_is_ready() {
    let quiet = ["RollingOut", "WaveFailed", "Suspended", "CacheUnavailable", "NoEntries"];
    for failure in ["NotFound", "Forbidden", "InvalidSpec", "MemberRefused", "NoEntries"] {
        let mut observer = Observer::new(&json!({}));
        for reason in quiet.into_iter().chain(["Ready"]) {
            observer.see(&set("web", reason, &[]));
        }
        assert_eq!(titles(&mut observer), [""; 0]);
        for reason in quiet {
            observer.see(&set("web", failure, &["web-eu"]));
            observer.see(&set("web", reason, &[]));
        }
        // A Component of the same name is another thing.
        observer.see(&reading("web", &healthy(1)));
        assert_eq!(titles(&mut observer), ["ComponentSet shop/web failed"], "{failure}");
        observer.see(&set("web", "Ready", &[]));
        assert_eq!(titles(&mut observer), ["ComponentSet shop/web recovered"]);
    }
}

#[test]
fn a_failure_is_remembered_until_the_sets_are_listed() {
    for (has_all_sets, messages) in [(false, 1), (true, 2)] {
        let mut observer = Observer::new(&json!({}));
        observer.see(&set("web", "NotFound", &[]));
        observer.ledger.retain([].iter(), has_all_sets, &observer.rules);
        observer.see(&set("web", "NotFound", &[]));
        assert_eq!(observer.messages().len(), messages);
    }
}

#[test]
fn sets_have_their_own_summary_and_no_commit_status() {
    let mut chat = Observer::new(&json!({}));
    let mut github = Observer::new(&json!({"github": {"secretRef": {"name": "token"}}}));
    for name in ["a", "b", "c", "d", "e", "f"] {
        chat.see(&reading(name, &unhealthy(1)));
        chat.see(&set(name, "NotFound", &[]));
        github.see(&set(name, "NotFound", &[]));
    }
    assert_eq!(
        titles(&mut chat),
        ["6 Components in shop failed", "6 ComponentSets in shop failed"]
    );
    assert_eq!(github.messages(), []);
}
