//! Each kind of receiver, for a Component on Git.

use freshet_testbed::Reply;
use serde_json::json;

use super::{BROKEN, accepted, body, declare, pending, ready, start};
use crate::git::served;
use crate::support::{app, assert_has};

#[tokio::test]
async fn commits_get_statuses_and_chats_name_the_commit() {
    let (world, receiver) = start().await;
    let (repository, origin, keys) = served().await;
    repository.serve_if(&origin, "/acme/shop.git", |_| true);
    world.secret("login", &keys).await;
    let host = json!({"url": receiver.url(""), "secretRef": {"name": "login"}});
    declare(&world, "github", &json!({"clusterName": "eu", "github": host})).await;
    declare(&world, "gitlab", &json!({"gitlab": host})).await;
    for chat in ["slack", "teams"] {
        declare(&world, chat, &json!({chat: {"url": receiver.url(&format!("/{chat}"))}})).await;
    }
    let good = repository.commit(&[("app.yaml", &app("one"))]).await.unwrap();
    let git = json!({"url": origin.url("/acme/shop.git"), "ref": "main"});
    let source = json!({"git": git, "secretRef": {"name": "login"}, "interval": "1h"});
    world.declare("app", &json!({"source": source})).await;
    world.delivers("app", "one").await;
    let bad = repository.commit(&[("app.yaml", BROKEN)]).await.unwrap();
    world.invalidate("app").await;

    for (commit, states) in [(&good, ["success"; 2]), (&bad, ["failure", "failed"])] {
        let path = format!("/repos/acme/shop/statuses/{commit}");
        let github = accepted(&receiver, &path, 1).await.remove(0);
        let path = format!("/api/v4/projects/acme%2Fshop/statuses/{commit}");
        let gitlab = accepted(&receiver, &path, 1).await.remove(0);
        assert_eq!([body(&github)["state"].take(), body(&gitlab)["state"].take()], states);
        assert_eq!(body(&github)["context"], format!("freshet/eu/{}/app", world.namespace));
        assert_eq!(github.header("authorization"), Some("Bearer hunter2"));
        assert_eq!(gitlab.header("private-token"), Some("hunter2"));
    }
    let trace = world.trace_of_event("app", "InvalidSyntax").await;
    for chat in ["/slack", "/teams"] {
        let text = body(&accepted(&receiver, chat, 1).await[0]).to_string();
        for part in ["app failed", "InvalidSyntax", &bad[..12], &trace] {
            assert_has(&text, part);
        }
    }

    world.declare("inline", &json!({"source": {"inline": BROKEN}})).await;
    world
        .until(&super::path(&world, "github"), |it| it.to_string().contains("such as inline"))
        .await;
}

#[tokio::test]
async fn a_message_that_is_rejected_makes_way_for_the_next() {
    let (world, receiver) = start().await;
    receiver.handle("/hook", |request| {
        Reply::status(if body(request)["components"][0]["name"] == "first" { 422 } else { 200 })
    });
    declare(&world, "team", &json!({"webhook": {"url": receiver.url("/hook")}})).await;
    world.declare("first", &json!({"source": {"inline": BROKEN}})).await;
    assert_has(ready(&world, "team", "DeliveryFailed").await, "422");
    world.declare("second", &json!({"source": {"inline": BROKEN}})).await;
    assert_eq!(super::told(&receiver, "/hook", 1).await, ["Failed second"]);
    assert_eq!(pending(&world, "team", 0).await["status"]["shards"][0]["dropped"], 1);
    ready(&world, "team", "Ready").await;
}
