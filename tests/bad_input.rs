//! Each bad input is named in a condition, leaves the cluster as it was, and passes by itself.

use freshet_testbed::Reply;
use serde_json::json;

use crate::support::{Flags, World, app, assert_has, condition, config_map, gzip, manifest};

async fn survives(flags: Flags<'_>, cases: Vec<(Reply, &str, &str)>) {
    let world = World::with(flags).await;
    let mut good = world.install("app", "1s", app("good")).await;
    for (index, (reply, reason, words)) in cases.into_iter().enumerate() {
        let audit = world.settle("app").await;
        world.origin.reply("/app", reply);
        assert_has(world.condition("app", "Fetched", reason).await, words);

        let component = world.get("app").await;
        assert_eq!(condition(&component, "Fetched")["status"], "False");
        assert_eq!(condition(&component, "Applied")["status"], "True");
        assert_eq!(component["status"]["appliedRevision"]["digest"], *good);
        assert_eq!(audit.managed_writes().unwrap(), [""; 0]);

        good = world.origin.put("/app", app(&format!("recovered {index}")));
        world.applied("app", &good).await;
    }
}

/// After a document that is fine, and that must not be applied either.
fn second_document(text: &str) -> Reply {
    Reply::ok(format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: app}}\n---\n{text}"))
}

#[tokio::test]
async fn an_error_status() {
    let with_body = |status| Reply { status, ..Reply::ok(app("bad")) };
    let cases = vec![
        (with_body(404), "NotFound", "answered 404 Not Found"),
        (with_body(401), "Unauthorized", "answered 401"),
        (with_body(500), "OriginError", "answered 500"),
        (with_body(206), "OriginError", "answered 206"),
    ];
    survives(Flags::default(), cases).await;
}

#[tokio::test]
async fn a_timeout() {
    let flags = Flags { fetcher: &["--fetch-timeout=3s"], ..Flags::default() };
    survives(flags, vec![(Reply::never(), "Timeout", "--fetch-timeout")]).await;
}

#[tokio::test]
async fn a_cut_off_body() {
    let packed = gzip(app("bad").as_bytes());
    let cases = vec![
        (
            Reply { missing: 100, ..Reply::ok(app("bad")) },
            "IncompleteBody",
            "damaged or incomplete",
        ),
        (
            Reply::ok(&packed[..packed.len() - 4]).header("Content-Encoding", "gzip"),
            "IncompleteBody",
            "damaged or incomplete",
        ),
    ];
    survives(Flags::default(), cases).await;
}

#[tokio::test]
async fn an_empty_file() {
    let cases = ["", "# nothing here\n---\n"]
        .map(|text| (Reply::ok(text), "EmptySource", "holds no objects"));
    survives(Flags::default(), cases.into()).await;
}

#[tokio::test]
async fn an_error_page() {
    let cases = vec![
        (Reply::ok("<!DOCTYPE html>\n<html><body>Sign in</body></html>"), "NotAManifest", "HTML"),
        (
            Reply::ok(r#"{"message": "API rate limit exceeded"}"#),
            "NotAManifest",
            "may be an error page",
        ),
    ];
    survives(Flags::default(), cases).await;
}

#[tokio::test]
async fn broken_yaml() {
    let cases = vec![(
        second_document("a: b\n c: d\n"),
        "InvalidSyntax",
        "document 2, line 6: invalid YAML",
    )];
    survives(Flags::default(), cases).await;
}

#[tokio::test]
async fn a_document_with_no_kind_or_name() {
    let cases = vec![
        (
            second_document("apiVersion: v1\nmetadata: {name: a}"),
            "InvalidObject",
            "document 2, line 5: the object has no kind",
        ),
        (
            second_document("apiVersion: v1\nkind: Secret"),
            "InvalidObject",
            "document 2, line 5: the object has no metadata.name",
        ),
    ];
    survives(Flags::default(), cases).await;
}

#[tokio::test]
async fn one_object_twice() {
    let words = "app is defined twice; the first is at document 1, line 1";
    survives(Flags::default(), vec![(second_document(&app("again")), "DuplicateObject", words)])
        .await;
}

#[tokio::test]
async fn a_download_past_a_limit() {
    let large = app(&"x".repeat(20_000));
    let cases = vec![
        (Reply::ok(large.clone()), "LimitExceeded", "--max-download-size"),
        (
            Reply::ok(gzip(large.as_bytes())).header("Content-Encoding", "gzip"),
            "LimitExceeded",
            "--max-download-size",
        ),
        (Reply::ok(app(&"x".repeat(6_000))), "LimitExceeded", "--max-blob-size"),
        (Reply::status(302).header("Location", "/app"), "LimitExceeded", "more than 10 times"),
    ];
    survives(
        Flags {
            fetcher: &["--max-download-size=10KiB"],
            cache: &["--max-blob-size=5KiB"],
            ..Flags::default()
        },
        cases,
    )
    .await;
}

#[tokio::test]
async fn a_manifest_past_a_limit() {
    let many = manifest(&["a", "b", "c"].map(|name| config_map(name, "x")));
    let laughs: String = (1..20)
        .map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9)))
        .collect::<Vec<_>>()
        .concat();
    let cases = vec![
        (Reply::ok(many), "LimitExceeded", "--max-objects"),
        (second_document(&"[".repeat(100_000)), "LimitExceeded", "--max-depth"),
        (second_document(&format!("l0: &l0 x\n{laughs}")), "LimitExceeded", "--max-alias-size"),
        (Reply::ok(gzip(&vec![b' '; 2 << 20])), "LimitExceeded", "--max-unpacked-size"),
    ];
    survives(
        Flags { reconciler: &["--max-objects=2", "--max-unpacked-size=1MiB"], ..Flags::default() },
        cases,
    )
    .await;
}

#[tokio::test]
async fn a_lasting_fault_is_reported_once() {
    let world = World::new().await;
    let digest = world.install("app", "1s", app("good")).await;
    world.origin.reply("/app", Reply::status(503));
    world.condition("app", "Fetched", "OriginError").await;
    let audit = world.settle("app").await;
    world.invalidate("app").await;
    world.invalidate("app").await;
    assert_eq!(audit.requests().unwrap(), [""; 0]);

    world.origin.put("/app", app("good"));
    world.invalidate("app").await;
    world.applied("app", &digest).await;
    let events = world.events("app", 3).await;
    let kinds: Vec<_> = events.iter().map(|event| event.split(':').next().unwrap()).collect();
    assert_eq!(kinds, ["Normal Applied", "Warning OriginError", "Normal Fetched"]);
}

#[tokio::test]
async fn a_later_spec_whose_source_fails_is_not_called_applied_and_renders_no_earlier_bytes() {
    let world = World::new().await;
    let digest = world.install("app", "1s", app("good")).await;
    let audit = world.settle("app").await;

    let mut spec = world.http("/next", "1s");
    spec["targetNamespace"] = json!(world.new_namespace("next").await);
    world.declare("app", &spec).await;
    world.condition("app", "Fetched", "NotFound").await;

    let component = world.get("app").await;
    assert_eq!(component["status"]["appliedRevision"]["digest"], *digest);
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    let wait =
        ["-n", &world.namespace, "wait", "--for=condition=Applied", "--timeout=0", "component/app"];
    assert_eq!(world.kube.kubectl(&wait, "").await.unwrap().code, Some(1));
}
