//! A subscriber that does not read, an API server that is busy, and many sources at once.

use std::time::Duration;

use freshet_proto::v1::watch_response::Event;
use freshet_testbed::{Reply, Request};
use serde_json::{Value, json};

use crate::support::{
    Flags, LoneCache, World, config_map, eventually, hooked, manifest, shared_plane,
};

/// What a validating webhook answers to let an object in, after a while.
pub fn admit(request: &Request, delay: Duration) -> Reply {
    let uid = serde_json::from_slice::<Value>(&request.body).unwrap()["request"]["uid"].take();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": uid, "allowed": true}});
    Reply { delay, ..Reply::ok(review.to_string()).header("content-type", "application/json") }
}

#[tokio::test]
async fn a_subscriber_that_takes_nothing_is_cut_off_and_resumes_with_no_gap() {
    let cache = LoneCache::start(&["--subscriber-timeout=1s"]).await;
    let mut stream = cache.client().watch(String::new()).await.unwrap();
    let mut cursor = stream.message().await.unwrap().unwrap().cursor;
    let (mut published, client, text) = (0, cache.client(), "x".repeat(1000));
    let mut position = cache.header("source", "").await.expected.unwrap();
    // Until the connection's window is full, and then the queue.
    while !cache.service.process.log().contains("disconnecting a subscriber") {
        assert!(published < 5000, "it is not cut off");
        published += 1;
        let content = (published % 2).to_string();
        let header = freshet_proto::v1::PublishHeader {
            source_id: "source".into(),
            expected: Some(position.clone()),
            digest: freshet_proto::Digest::of(&content).to_string(),
            version: text.clone(),
            etag: text.clone(),
            last_modified: text.clone(),
            ..Default::default()
        };
        position.sequence =
            client.publish(header, Some(content.into())).await.unwrap().head.unwrap().sequence;
    }

    let (mut seen, mut ends) = (0, Vec::new());
    while seen < published {
        match stream.message().await.map(Option::unwrap) {
            Ok(message) => {
                cursor = message.cursor;
                seen += u64::from(matches!(message.event, Some(Event::Change(_))));
                assert_eq!(message.position.unwrap().sequence, seen);
            }
            Err(status) => {
                ends.push(status.code());
                stream = client.watch(cursor.clone()).await.unwrap();
            }
        }
    }
    assert_eq!(ends.first(), Some(&tonic::Code::ResourceExhausted));
}

#[tokio::test]
async fn a_429_is_waited_out_for_as_long_as_it_says_and_fails_nothing() {
    let world = World::new().await;
    let (name, version) = (&world.namespace, "flowcontrol.apiserver.k8s.io/v1");
    let limited = json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let rule = json!({
        "subjects": [{"kind": "User", "user": {"name": name.replace("world", "freshet")}}],
        "resourceRules": [{"verbs": ["patch"], "apiGroups": [""], "resources": ["configmaps"], "namespaces": [name]}],
    });
    for (kind, spec) in [
        ("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited})),
        (
            "FlowSchema",
            json!({"matchingPrecedence": 5, "priorityLevelConfiguration": {"name": name}, "rules": [rule]}),
        ),
    ] {
        let object =
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        shared_plane().await.admin().unwrap().apply(&object).await.unwrap();
    }
    world
        .until(&format!("/apis/{version}/flowschemas/{name}"), |it| {
            it["status"]["conditions"][0]["status"] == "False"
        })
        .await;
    let _hook =
        world.webhook("Validating", 30, |request| admit(request, Duration::from_millis(200))).await;
    world
        .install(
            "app",
            "1h",
            manifest(
                &(0..8).map(|n| hooked(config_map(&format!("map{n}"), "x"))).collect::<Vec<_>>(),
            ),
        )
        .await;

    let entries = world.audit.entries().unwrap();
    let refused: Vec<_> = entries.iter().filter(|it| it.code == 429).collect();
    assert!(!refused.is_empty());
    for one in refused {
        let next =
            entries.iter().find(|it| it.uri == one.uri && it.received > one.received).unwrap();
        assert!(next.received >= one.received + Duration::from_secs(1));
    }
    assert!(world.events("app", 1).await.iter().all(|it| it.starts_with("Normal")));
}

#[tokio::test]
async fn the_refill_of_an_emptied_redis_is_paced_and_asks_each_origin_once() {
    let world = World::with(Flags { fetcher: &["--max-poll-rate=4"], ..Flags::default() }).await;
    let names: Vec<_> = (0..11).map(|n| format!("app{n}")).collect();
    futures::future::join_all(
        names.iter().map(|name| world.install(name, "1h", manifest(&[config_map(name, "x")]))),
    )
    .await;
    let emptied = std::time::Instant::now();
    world.stack.redis.command(&["FLUSHALL"]).await.unwrap();
    let logs = || names.iter().map(|name| world.origin.log(&format!("/{name}")));
    eventually("the refill", async || logs().all(|log| log.len() > 1)).await;
    assert!(logs().all(|log| log.len() == 2));
    // Three at once, and then four in a second.
    assert!(logs().any(|log| log[1].request.received >= emptied + Duration::from_secs(2)));
}
