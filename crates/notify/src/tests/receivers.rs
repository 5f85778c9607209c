use super::*;

const INLINE: &str = "https://inline.example/";
const HIDDEN: &str = "https://hidden.example/hunter2";

/// The URL and the token, or the error.
fn read(kind: &str, url: Option<&str>, key: Option<&str>, keys: &[(&str, &str)]) -> String {
    let notifier = json!({kind: {"url": url, "secretRef": {"name": "s", "key": key}}});
    receiver(&notifier, keys).map_or_else(
        |error| error,
        |it| format!("{} {}", it.url, String::from_utf8(it.token.unwrap_or_default()).unwrap()),
    )
}

#[test]
fn a_secret_may_use_the_usual_names_or_have_one_key_of_any_name() {
    let (hidden, inline) = (|token| format!("{HIDDEN} {token}"), format!("{INLINE} t"));
    for key in ["address", "url", "webhook-url", "WEBHOOK_URL", "anything"] {
        assert_eq!(read("slack", None, None, &[(key, &format!("{HIDDEN}\n"))]), hidden(""));
    }
    for key in ["token", "key", "secret", "anything"] {
        assert_eq!(read("webhook", Some(INLINE), None, &[(key, "t")]), inline);
    }
    let both = [("address", HIDDEN), ("token", "t")];
    assert_eq!(read("webhook", None, None, &both), hidden("t"));
    assert_eq!(read("webhook", Some(INLINE), None, &both), hidden("t"));
    assert_eq!(read("teams", None, Some("b"), &[("a", INLINE), ("b", HIDDEN)]), hidden(""));
    assert_eq!(read("webhook", None, Some("b"), &[("url", HIDDEN), ("b", "t")]), hidden("t"));
    assert_eq!(read("gitlab", None, None, &[("pat", "t")]), "https://gitlab.com/ t");
}

#[test]
fn the_page_of_a_repository_on_github_stands_for_its_api() {
    let notifier = json!({"github": {"secretRef": {"name": "s"}}});
    let keys = [("address", "https://github.com/a/b"), ("token", "t")];
    let receiver = receiver(&notifier, &keys).unwrap();
    assert_eq!(
        (receiver.url.as_str(), receiver.path_of(None)),
        ("https://api.github.com/", Some("a/b"))
    );
}

#[test]
fn a_secret_that_cannot_be_used_is_named_and_not_quoted() {
    let two = [("a", "hunter2"), ("b", "hunter2")];
    for (error, expected) in [
        (read("slack", None, None, &two), "has no key address with the URL"),
        (read("webhook", Some(INLINE), None, &two), "has no key token with the signing key"),
        (read("github", None, None, &two), "has no key token with the API token"),
        (read("github", None, Some("c"), &two), "has no key c"),
        (
            read("webhook", Some(INLINE), None, &[("token", " ")]),
            "has an empty value in the key token",
        ),
        (
            read("slack", None, None, &[("address", "file:///hunter2")]),
            "has an address that is not an http or https URL",
        ),
        (
            read("github", None, None, &[("token", "hunter2\r\nHost: x")]),
            "has a token with characters that no token has",
        ),
        (
            read("webhook", Some(INLINE), None, &[("ca.crt", "hunter2")]),
            "has a ca.crt that holds no PEM certificate",
        ),
    ] {
        assert_eq!(error, format!("the Secret s {expected}"));
    }
}
