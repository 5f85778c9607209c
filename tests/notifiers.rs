//! Notifiers, with receivers on loopback.

mod configuration;
mod receivers;
mod sets;

use aws_lc_rs::hmac;
use freshet_testbed::{Origin, Reply, Request, Topology};
use serde_json::{Value, json};

use crate::support::{
    Flags, Services, World, app, assert_has, condition, deployment, eventually, manifest, metric,
    shared_plane,
};

const BROKEN: &str = "kind: [";

fn flags() -> Flags<'static> {
    Flags { reconciler: &["--allow-cidr=127.0.0.1/32"], ..Flags::default() }
}

/// A world, and a receiver that accepts everything.
async fn start() -> (World, Origin) {
    let receiver = Origin::start().await.unwrap();
    receiver.handle_others(|_| Reply::ok("ok"));
    (World::with(flags()).await, receiver)
}

fn notifier(namespace: &str, name: &str, spec: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Notifier", "metadata": metadata, "spec": spec})
}

async fn declare(world: &World<impl Services>, name: &str, spec: &Value) {
    world.create(notifier(&world.namespace, name, spec)).await;
}

fn path(world: &World<impl Services>, name: &str) -> String {
    world.component_path(name).replace("/components/", "/notifiers/")
}

/// The message of `Ready`, once that has `reason` for the present spec.
async fn ready(world: &World, name: &str, reason: &str) -> String {
    let has_reason = |it: &Value| {
        condition(it, "Ready")["reason"] == reason
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    };
    let found = world.until(&path(world, name), has_reason).await;
    condition(&found, "Ready")["message"].as_str().unwrap().into()
}

async fn pending(world: &World<impl Services>, name: &str, count: usize) -> Value {
    world.until(&path(world, name), |it| it["status"]["shards"][0]["pending"] == count).await
}

/// Restarts the reconciler once the Notifier `team` has sent everything. Returns the Notifier as it was then.
async fn restart(world: &mut World) -> Value {
    let before = pending(world, "team", 0).await;
    world.stack.reconciler.restart().await.unwrap();
    let series = format!("freshet_notifier_ready{{notifier=\"{}/team\"}}", world.namespace);
    eventually(&series, async || metric(&world.stack.reconciler, &series).await == Some(1.0)).await;
    before
}

/// The requests that the receiver has accepted at `path`, once there are at least `count`.
async fn accepted(receiver: &Origin, path: &str, count: usize) -> Vec<Request> {
    let all = || {
        let log = receiver.log(path).into_iter().filter(|it| it.status < 300);
        log.map(|it| it.request).collect::<Vec<_>>()
    };
    eventually(&format!("{count} messages at {path}"), async || all().len() >= count).await;
    all()
}

fn body(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

/// "Event component" of each message of a webhook, once there are at least `count`.
async fn told(receiver: &Origin, path: &str, count: usize) -> Vec<String> {
    let describe = |request: &Request| {
        let body = body(request);
        format!("{} {}", body["event"], body["components"][0]["name"]).replace('"', "")
    };
    accepted(receiver, path, count).await.iter().map(describe).collect()
}

/// Serves `text` as the source of the Component `name`, and waits for `Fetched` to have `reason`.
async fn publish(world: &World, name: &str, text: &str, reason: &str) {
    world.origin.put(&format!("/{name}"), text);
    world.invalidate(name).await;
    world.condition(name, "Fetched", reason).await;
}

#[tokio::test]
async fn a_failure_and_its_recovery_are_told_once_and_a_restart_repeats_and_writes_nothing() {
    let (mut world, receiver) = start().await;
    world.secret("key", &json!({"token": "hunter2"})).await;
    let webhook = json!({"url": receiver.url("/hook"), "secretRef": {"name": "key"}});
    world.install("app", "1h", app("one")).await;
    declare(&world, "team", &json!({"webhook": webhook})).await;
    ready(&world, "team", "Ready").await;

    publish(&world, "app", BROKEN, "InvalidSyntax").await;
    let request = accepted(&receiver, "/hook", 1).await.remove(0);
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"hunter2"), &request.body);
    assert_eq!(request.headers["x-freshet-signature"], format!("sha256={}", hex::encode(tag)));
    let failed = &body(&request)["components"][0];
    let shown = world.get("app").await;
    assert_eq!(failed["message"], condition(&shown, "Fetched")["message"]);
    assert_eq!(failed["digest"], shown["status"]["availableRevision"]["digest"]);
    assert_eq!(failed["traceId"], world.trace_of_event("app", "InvalidSyntax").await);

    let before = restart(&mut world).await;
    let audit = world.settle("app").await;
    world.refresh("app").await;
    let requests = audit.requests().unwrap();
    assert!(
        !requests.iter().any(|it| it.contains("notifiers") || it.contains("/key")),
        "{requests:?}"
    );
    assert_eq!(world.kube.get(&path(&world, "team")).await.unwrap(), before);

    publish(&world, "app", &app("two"), "Fetched").await;
    assert_eq!(told(&receiver, "/hook", 2).await, ["Failed app", "Recovered app"]);
}

#[tokio::test]
async fn a_new_leader_repeats_nothing_and_tells_of_the_recovery() {
    let receiver = Origin::start().await.unwrap();
    receiver.handle_others(|_| Reply::ok("ok"));
    let mut world = World::replicated(Topology::Alone, flags()).await;
    world.install("app", "1s", app("one")).await;
    declare(&world, "team", &json!({"webhook": {"url": receiver.url("/hook")}})).await;
    world.origin.put("/app", BROKEN);
    accepted(&receiver, "/hook", 1).await;
    pending(&world, "team", 0).await;

    let first = world.stack.leader().await.unwrap();
    assert!(world.stack.reconcilers[first].service.process.terminate().await.unwrap().success());
    world.refresh("app").await;
    world.origin.put("/app", app("two"));
    assert_eq!(told(&receiver, "/hook", 2).await, ["Failed app", "Recovered app"]);
}

#[tokio::test]
async fn messages_wait_in_order_through_an_outage_and_a_restart_and_delay_nothing_else() {
    let (mut world, receiver) = start().await;
    let echo = Reply { body: receiver.url("/hunter2").into(), ..Reply::status(503) };
    receiver.reply("/hunter2", echo);
    receiver.reply("/slow", Reply::never());
    world.secret("hook", &json!({"address": receiver.url("/hunter2")})).await;
    declare(&world, "down", &json!({"webhook": {"secretRef": {"name": "hook"}}})).await;
    for name in ["slow", "fast"] {
        declare(&world, name, &json!({"webhook": {"url": receiver.url(&format!("/{name}"))}}))
            .await;
    }
    world.install("app", "1h", app("one")).await;

    publish(&world, "app", BROKEN, "InvalidSyntax").await;
    assert_has(ready(&world, "down", "DeliveryFailed").await, "503");
    eventually("the slow request", async || !receiver.log("/slow").is_empty()).await;
    publish(&world, "app", &app("two"), "Fetched").await;
    publish(&world, "app", BROKEN, "InvalidSyntax").await;
    let expected = ["Failed app", "Recovered app", "Failed app"];
    assert_eq!(told(&receiver, "/fast", 3).await, expected);
    assert_eq!(world.value("app").await, "two");
    pending(&world, "slow", 3).await;
    let shown = pending(&world, "down", 3).await.to_string() + &world.logs();
    assert!(!shown.contains("hunter2"), "{shown}");

    world.stack.reconciler.restart().await.unwrap();
    receiver.reply("/hunter2", Reply::status(204));
    assert_eq!(told(&receiver, "/hunter2", 3).await, expected);
    let first_attempt = receiver.log("/hunter2").remove(0).request;
    assert_eq!(accepted(&receiver, "/hunter2", 3).await[0].body, first_attempt.body);
    ready(&world, "down", "Ready").await;
}

#[tokio::test]
async fn a_hundred_components_that_fail_together_are_one_message() {
    let (world, receiver) = start().await;
    declare(&world, "team", &json!({"webhook": {"url": receiver.url("/hook")}})).await;
    // They wait for approval, so they need no objects of their own.
    world.origin.put("/app-0", app("one"));
    let mut spec = world.http("/app-0", "1h");
    spec["revision"] = json!({"policy": "Approve"});
    let names: Vec<_> = (0..100).map(|n| format!("app-{n}")).collect();
    for name in &names {
        world.declare(name, &spec).await;
    }
    for name in &names {
        world.condition(name, "UpToDate", "AwaitingApproval").await;
    }
    publish(&world, "app-0", BROKEN, "InvalidSyntax").await;

    let summary = body(&accepted(&receiver, "/hook", 1).await[0]);
    assert_eq!(summary["text"], format!("100 Components in {} failed", world.namespace));
    assert_eq!(summary["components"].as_array().unwrap().len(), 100);
    pending(&world, "team", 0).await;
    assert_eq!(receiver.log("/hook").len(), 1);
}

#[tokio::test]
async fn each_shard_tells_of_its_own_selected_components() {
    let (world, receiver) = start().await;
    let user = shared_plane().await.new_user().unwrap();
    let _east = world.start_reconciler(flags(), &user, &["--shard=east"]).await;
    let selector = json!({"matchLabels": {"team": "shop"}});
    let spec = json!({"selector": selector, "webhook": {"url": receiver.url("/hook")}});
    declare(&world, "team", &spec).await;
    let create = async |name: &str, labels: Value| {
        let mut component = world.component(name, &json!({"source": {"inline": BROKEN}}));
        json_patch::merge(&mut component["metadata"]["labels"], &labels);
        world.create(component).await;
        world.condition(name, "Fetched", "InvalidSyntax").await;
    };
    create("unselected", json!({})).await;
    create("west", json!({"team": "shop"})).await;
    assert_eq!(told(&receiver, "/hook", 1).await, ["Failed west"]);
    let writes = user.audit.entries().unwrap();
    assert!(!writes.iter().any(|it| it.resource == "notifiers/status"), "{writes:?}");

    create("east", json!({"team": "shop", "freshet.dev/shard": "east"})).await;
    assert_eq!(told(&receiver, "/hook", 2).await, ["Failed west", "Failed east"]);
    let has_shards = |count: usize| {
        move |it: &Value| it["status"]["shards"].as_array().is_some_and(|it| it.len() == count)
    };
    world.until(&path(&world, "team"), has_shards(2)).await;
    world.kube.delete(&world.component_path("east")).await.unwrap();
    world.until(&path(&world, "team"), has_shards(1)).await;
}

#[tokio::test]
async fn approvals_revisions_and_repairs_are_told_on_request() {
    let (world, receiver) = start().await;
    let events = ["Failed", "Applied", "Drifted", "AwaitingApproval"];
    declare(&world, "all", &json!({"events": events, "webhook": {"url": receiver.url("/all")}}))
        .await;
    let digest = world.origin.put("/app", app("one"));
    let mut spec = world.http("/app", "1h");
    spec["revision"] = json!({"policy": "Approve"});
    world.declare("app", &spec).await;
    world.condition("app", "UpToDate", "AwaitingApproval").await;
    world.annotate("app", "freshet.dev/approve", &digest).await;
    world.applied("app", &digest).await;
    accepted(&receiver, "/all", 2).await;

    let edit = json!({"data": {"value": "edited"}});
    world.kube.patch(&world.path("configmaps", "app"), "kubectl-edit", &edit).await.unwrap();
    let expected = ["AwaitingApproval app", "Applied app", "Drifted app"];
    assert_eq!(told(&receiver, "/all", 3).await, expected);
    let drift = &body(&accepted(&receiver, "/all", 3).await[2])["components"][0];
    assert_has(drift["message"].as_str().unwrap(), "kubectl-edit");
}

#[tokio::test]
async fn a_revision_that_is_rolled_back_is_told_as_a_failure_and_a_recovery() {
    let (world, receiver) = start().await;
    declare(&world, "team", &json!({"webhook": {"url": receiver.url("/hook")}})).await;
    let mut spec = world.http("/app", "1h");
    spec["timeout"] = "1s".into();
    spec["revision"] = json!({"rollbackOnFailure": true});
    let good = world.origin.put("/app", app("one"));
    world.declare("app", &spec).await;
    world.condition("app", "Ready", "Ready").await;
    let bad = world.origin.put("/app", manifest(&[deployment("web")]));
    world.invalidate("app").await;

    assert_eq!(told(&receiver, "/hook", 2).await, ["Failed app", "Recovered app"]);
    let messages = accepted(&receiver, "/hook", 2).await;
    let digests = [0, 1].map(|n| body(&messages[n])["components"][0]["digest"].take());
    assert_eq!(digests, [bad, good]);
}

#[tokio::test]
async fn new_bytes_under_an_exact_version_are_told_on_request() {
    let (world, receiver) = start().await;
    let spec = json!({"events": ["Republished"], "webhook": {"url": receiver.url("/hook")}});
    declare(&world, "team", &spec).await;
    let first = world.origin.put("/v1.0.0/app", app("one"));
    world.declare("app", &world.http("/v1.0.0/app", "1h")).await;
    world.applied("app", &first).await;
    ready(&world, "team", "Ready").await;
    let second = world.origin.put("/v1.0.0/app", app("two"));
    world.invalidate("app").await;

    assert_eq!(told(&receiver, "/hook", 1).await, ["Republished app"]);
    assert_has(body(&accepted(&receiver, "/hook", 1).await[0]).to_string(), &second);
}
