use aws_lc_rs::hmac;

use super::*;

const MARKUP: &str =
    "<!channel> @here <at>Bob</at> [x](http://a.example) {{DATE(x)}} a&b \u{202e}\u{1b} 🐛";

fn to(kind: &str) -> Value {
    json!({kind: {"url": "https://example.com/hook"}})
}

fn body(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

fn with_markup(name: &str, repeats: usize) -> Reading {
    let mut status = saying(healthy(1), "Healthy", "False", "Unhealthy", &MARKUP.repeat(repeats));
    status["history"][0]["commit"]["subject"] = MARKUP.repeat(repeats).into();
    status["history"][0]["commit"]["author"] = MARKUP.repeat(repeats).into();
    reading(name, &status)
}

/// The `type` and the `text` of each object that has a text.
fn texts(value: &Value) -> Vec<(&str, &str)> {
    let own = value["type"].as_str().zip(value["text"].as_str());
    let inner = value.as_array().into_iter().flatten();
    let inner = inner.chain(value.as_object().into_iter().flat_map(serde_json::Map::values));
    own.into_iter().chain(inner.flat_map(texts)).collect()
}

#[test]
fn a_webhook_has_the_cause_the_commit_and_the_trace_and_is_signed_only_with_a_key() {
    let failed = [reading("web", &unhealthy(2))];
    let unsigned = request(&to("webhook"), &[], &failed).unwrap();
    let id = body(&unsigned)["id"].take();
    let component = json!({
        "kind": "Component", "name": "web", "time": LATER,
        "condition": "Healthy", "reason": "Unhealthy", "message": "the cause",
        "digest": revision(2)["digest"], "commit": revision(2)["commit"], "traceId": TRACE,
    });
    assert_eq!(
        body(&unsigned),
        json!({
            "id": id, "event": "Failed", "text": "shop/web failed", "namespace": "shop", "notifier": "team",
            "components": [component],
        })
    );
    assert_eq!(unsigned.headers, [("x-freshet-delivery", id.as_str().unwrap().to_owned())]);

    let mut notifier = to("webhook");
    notifier["webhook"]["secretRef"] = json!({"name": "key"});
    let signed = request(&notifier, &[("token", "hunter2\n")], &failed).unwrap();
    let tag = hex::decode(signed.headers[1].1.strip_prefix("sha256=").unwrap()).unwrap();
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"hunter2");
    assert!(hmac::verify(&key, signed.body.as_bytes(), &tag).is_ok());
}

#[test]
fn the_text_of_a_source_mentions_nobody_and_adds_no_markup() {
    for (kind, element) in [("slack", "plain_text"), ("teams", "TextRun")] {
        let body = body(&request(&to(kind), &[], &[with_markup("web", 1)]).unwrap());
        let texts = texts(&body);
        assert_eq!(texts.iter().map(|it| it.0).collect::<Vec<_>>(), [element; 3]);
        assert!(texts[1].1.contains("Bob") && texts[2].1.contains(TRACE), "{texts:?}");
        for markup in ["<!", "@here", "<at", "](", "{{", "\u{202e}", "\u{1b}"] {
            assert!(texts.iter().all(|it| !it.1.contains(markup)), "{markup} in {texts:?}");
        }
    }
}

#[test]
fn the_largest_messages_keep_to_the_limits_of_slack_and_teams() {
    for count in [1, 300] {
        let name = |n| format!("{}{n}", "a".repeat(250));
        let readings: Vec<_> = (0..count).map(|n| with_markup(&name(n), 50)).collect();
        let slack = body(&request(&to("slack"), &[], &readings).unwrap());
        assert!(slack["blocks"].as_array().unwrap().len() <= 50);
        assert!(texts(&slack)[0].1.chars().count() <= 150);
        assert!(texts(&slack).iter().all(|it| (1..=3000).contains(&it.1.chars().count())));
        let teams = request(&to("teams"), &[], &readings).unwrap().body;
        assert!(teams.len() < 28_000);
        assert_eq!(teams.contains("300 Components in shop failed"), count > 1);
    }
}

#[test]
fn a_commit_status_goes_to_the_repository_of_the_source_on_the_host_of_the_notifier() {
    let status = |kind: &str, mut fields: Value, git: &str| {
        fields["secretRef"] = json!({"name": "token"});
        let failed = reading_with("web", json!({"source": {"git": {"url": git}}}), &unhealthy(1));
        let request = request(&json!({kind: fields}), &[("token", "t")], &[failed])?;
        Some(request.url.as_str().strip_suffix(&format!("/statuses/{}", commit_id(1)))?.to_owned())
    };
    let (none, own) = (json!({}), json!({"url": "https://git.example/api/v3/"}));
    for (kind, fields, git, url) in [
        ("github", &none, "https://me@github.com/a/b.git", "https://api.github.com/repos/a/b"),
        ("github", &none, "ssh://git@ssh.github.com:443/a/b", "https://api.github.com/repos/a/b"),
        ("github", &none, "https://elsewhere.example/a/b", ""),
        ("github", &none, "git@github.com:../user", ""),
        ("github", &none, "git@github.com:a/b/issues", ""),
        ("github", &none, "https://github.com/a/b%2Fc", ""),
        ("github", &own, "git@ssh.example:a/b.git", "https://git.example/api/v3/repos/a/b"),
        (
            "github",
            &json!({"repository": "c/d"}),
            "https://mirror.example/x",
            "https://api.github.com/repos/c/d",
        ),
        (
            "gitlab",
            &none,
            "git@gitlab.com:a/b/c.git",
            "https://gitlab.com/api/v4/projects/a%2Fb%2Fc",
        ),
        (
            "gitlab",
            &json!({"url": "https://git.example/api/v4"}),
            "https://git.example/a/b",
            "https://git.example/api/v4/projects/a%2Fb",
        ),
    ] {
        assert_eq!(status(kind, fields.clone(), git).unwrap_or_default(), url, "{git}");
    }
}

#[test]
fn a_commit_status_has_a_description_that_github_accepts() {
    for (kind, state, name) in [("github", "failure", "context"), ("gitlab", "failed", "name")] {
        let notifier = json!({kind: {"repository": "a/b", "secretRef": {"name": "token"}}});
        let body = body(&request(&notifier, &[("token", "t")], &[with_markup("web", 9)]).unwrap());
        assert_eq!((&body["state"], &body[name]), (&json!(state), &json!("freshet/shop/web")));
        let text = body["description"].as_str().unwrap();
        assert!(text.starts_with("Unhealthy: ") && text.ends_with(&format!("(trace {TRACE})")));
        assert!(text.chars().count() <= 140 && !text.contains('🐛') && !text.contains("@here"));
    }
}

#[test]
fn a_forged_commit_id_reaches_no_url() {
    let mut status = unhealthy(1);
    status["history"][0]["commit"]["id"] = "../../../user".into();
    let mut observer = Observer::new(&json!({"github": {"secretRef": {"name": "token"}}}));
    observer.see(&reading("web", &status));
    assert_eq!(observer.messages(), []);
}
