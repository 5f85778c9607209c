//! The failures of a ComponentSet itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use freshet_testbed::{Origin, Reply};
use serde_json::{Value, json};

use super::{accepted, body, declare, pending, restart, start, told};
use crate::sets;
use crate::support::{World, app, config_map, manifest, tgz};

/// Reports on the set `shop`, and not on its members.
async fn listen(world: &World, receiver: &Origin) {
    let no_member = json!({"key": "freshet.dev/set", "operator": "DoesNotExist"});
    let webhook = json!({"url": receiver.url("/hook")});
    declare(
        world,
        "team",
        &json!({"webhook": webhook, "selector": {"matchExpressions": [no_member]}}),
    )
    .await;
}

#[tokio::test]
async fn a_generator_that_fails_is_told_once_through_a_restart() {
    let (mut world, receiver) = start().await;
    let archive = tgz(&[("a/app.yaml", &app("one")), ("README.md", "")]);
    world.origin.put("/all.tgz", archive.clone());
    let folders = json!({"source": world.http("/all.tgz", "1s")["source"], "glob": "*"});
    sets::declare(&world, &json!({"forEach": {"folders": folders}, "template": {"spec": {}}}))
        .await;
    sets::shows(&world, "Ready", "").await;
    world.origin.reply("/all.tgz", Reply::status(404));
    sets::shows(&world, "NotFound", "").await;
    listen(&world, &receiver).await;
    let failed = body(&accepted(&receiver, "/hook", 1).await[0]);
    assert_eq!(failed["text"], format!("ComponentSet {}/shop failed", world.namespace));
    let set = &failed["components"][0];
    assert_eq!([&set["kind"], &set["reason"]], ["ComponentSet", "NotFound"]);

    let before = sets::shows(&world, "NotFound", "").await;
    restart(&mut world).await;
    world.origin.next_requests("/all.tgz", 1).await.unwrap();
    assert_eq!(sets::shows(&world, "NotFound", "").await, before);
    world.origin.put("/all.tgz", archive);
    assert_eq!(told(&receiver, "/hook", 2).await, ["Failed shop", "Recovered shop"]);
}

#[tokio::test]
async fn one_error_of_a_webhook_is_not_told_and_a_lasting_one_is_told_once_through_a_restart() {
    let (mut world, receiver) = start().await;
    let errors = Arc::new(AtomicUsize::new(0));
    let left = errors.clone();
    let hook = world
        .webhook_for("Validating", 10, ["freshet.dev", "v1alpha1", "components"], move |request| {
            let review: Value = serde_json::from_slice(&request.body).unwrap();
            if left.try_update(Ordering::SeqCst, Ordering::SeqCst, |it| it.checked_sub(1)).is_ok() {
                return Reply::status(500);
            }
            let response = json!({"uid": review["request"]["uid"], "allowed": true});
            let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
            Reply::ok(answer.to_string())
        })
        .await;
    listen(&world, &receiver).await;
    let inline = manifest(&[config_map("{{name}}", "one")]);
    let template =
        json!({"metadata": {"labels": {"hooked": "yes"}}, "spec": {"source": {"inline": inline}}});
    let with = |list: Value| json!({"forEach": {"list": list}, "template": template});
    errors.store(1, Ordering::SeqCst);
    sets::declare(&world, &with(json!([{"name": "a"}]))).await;
    sets::shows(&world, "Ready", "").await;
    world.settle("shop-a").await;

    errors.store(usize::MAX, Ordering::SeqCst);
    sets::declare(&world, &with(json!([{"name": "a"}, {"name": "b"}]))).await;
    let failed = body(&accepted(&receiver, "/hook", 1).await[0]);
    let message = failed["components"][0]["message"].as_str().unwrap();
    assert!(message.contains("shop-b: "), "{message}");
    restart(&mut world).await;
    hook.next_requests("/hook", 2).await.unwrap();
    errors.store(0, Ordering::SeqCst);
    sets::shows(&world, "Ready", "all 2").await;
    told(&receiver, "/hook", 2).await;
    pending(&world, "team", 0).await;
    assert_eq!(told(&receiver, "/hook", 2).await, ["Failed shop", "Recovered shop"]);
}
