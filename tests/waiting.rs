//! `freshet invalidate --wait`, the line of a release pipeline, and `freshet create`.

use std::process::Command;

use freshet_testbed::{Process, Reply, Scratch};
use serde_json::{Value, json};

use crate::providers::make_available;
use crate::support::{
    World, app, assert_has, config_map, deployment, eventually, hooked, manifest,
};

/// The same command, with a terminal for its output.
pub fn on_terminal(command: &Command) -> Command {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
    let mut script = Command::new("script");
    script
        .args(["-qefc", &format!("stty cols 200 rows 50; exec {}", line.join(" ")), "/dev/null"])
        .env("TERM", "xterm")
        .env_remove("NO_COLOR");
    script.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    script
}

#[tokio::test]
async fn it_passes_only_once_the_new_bytes_are_healthy() {
    let world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let two = world.origin.put("/app", manifest(&[config_map("app", "two"), deployment("web")]));
    let timed_out = world.says(1, "invalidate app --wait --timeout 10s").await;
    assert_has(&timed_out, &format!("fetched {} (new; trace ", &two[..19]));
    assert_has(&timed_out, "error: timed out at this step: applied; ");

    make_available(&world, &world.namespace, "web").await;
    let said = world.says(0, &format!("invalidate app --wait --expect {two}")).await;
    assert!(
        said.ends_with(&format!(
            "2 of 2 applied\nhealthy: {}/app is at {}\n",
            world.namespace,
            &two[..19]
        )),
        "{said}"
    );
    assert!(!said.contains(['\x1b', '\r']));
    let by_url = world
        .freshet(&format!("invalidate --url {} --wait -o json", world.origin.url("/app")), "")
        .await;
    assert_eq!(
        serde_json::from_str::<Value>(&by_url.success().unwrap()).unwrap()["healthy"][0]["digest"],
        two
    );

    // Straight after a new spec, and with an origin that still has the old bytes.
    let three = world.origin.put("/next", app("three"));
    world.declare("app", &world.http("/next", "1h")).await;
    assert_has(world.says(0, "invalidate app --wait").await, &format!("is at {}", &three[..19]));
    world.says(1, &format!("invalidate app --wait --timeout 3s --expect {two}")).await;
}

#[tokio::test]
async fn each_way_to_fail_has_its_words_and_its_code() {
    let world = World::new().await;
    crate::approval::approving(&world).await;
    let two = world.origin.put("/app", app("two"));
    assert_has(
        world.says(3, "invalidate app --wait").await,
        &format!("freshet approve app -n {} {}", world.namespace, &two[..19]),
    );

    let mut spec = world.http("/app", "1h");
    spec["timeout"] = "1s".into();
    world.declare("app", &spec).await;
    let bad = [
        ("a: [".into(), "invalid YAML"),
        (manifest(&[config_map("Bad_Name", "")]), "Bad_Name"),
        (manifest(&[deployment("web")]), "did not become healthy within the timeout"),
    ];
    for (text, words) in bad {
        world.origin.put("/app", text);
        assert_has(world.says(1, "invalidate app --wait").await, words);
    }
    world.origin.reply("/app", Reply::status(500));
    assert_has(world.says(1, "invalidate app --wait").await, "the fetch failed");
    world.origin.put("/app", app("one"));
    world.says(0, "suspend app").await;
    assert_has(world.says(1, "invalidate app --wait").await, "suspended");
    assert_has(world.says(1, "invalidate other --wait").await, "has no Component other");
}

#[tokio::test]
async fn it_outlasts_a_fetcher_that_is_slow_to_return() {
    let mut world = World::new().await;
    world.install("app", "1h", app("one")).await;
    let (two, scratch) = (world.origin.put("/app", app("two")), Scratch::new().unwrap());
    world.stack.fetcher.process.kill();
    let waiting = Process::start(&scratch, "wait", world.command("invalidate app --wait")).unwrap();
    // Longer than the command allows a cache that does not answer.
    tokio::time::sleep(std::time::Duration::from_secs(7)).await;
    world.stack.fetcher.restart().await.unwrap();
    eventually("the end", async || waiting.log().contains(" is at ")).await;
    assert_has(waiting.log(), &format!("is at {}", &two[..19]));
}

#[tokio::test]
async fn a_digest_that_never_arrives_is_not_blamed_on_an_earlier_release() {
    let world = World::new().await;
    let one = world.install("app", "1h", app("one")).await;
    world.origin.put("/app", "a: [");
    world.says(1, "invalidate app --wait").await;
    world.origin.reply("/app", Reply::status(404));
    let said = world.says(1, &format!("invalidate app --wait --timeout 5s --expect {one}")).await;
    assert_has(&said, "error: timed out waiting for the digest");
    assert_has(&said, "404");
}

#[tokio::test]
async fn a_source_in_the_cluster_is_read_again() {
    let world = World::new().await;
    world.declare("app", &json!({"source": {"inline": app("one")}})).await;
    assert_has(world.says(0, "invalidate app --wait").await, "healthy");
    assert_has(
        world.says(1, &format!("invalidate app --wait --expect sha256:{}", "0".repeat(64))).await,
        "not the expected digest",
    );
}

#[tokio::test]
async fn on_a_terminal_one_line_counts_the_objects() {
    let (world, scratch) = (World::new().await, Scratch::new().unwrap());
    world.install("app", "1h", app("one")).await;
    let hook = world.webhook("Validating", 30, |_| Reply::never()).await;
    world.origin.put(
        "/app",
        manifest(&[
            config_map("app", "two"),
            config_map("more", ""),
            hooked(config_map("slow", "")),
        ]),
    );
    let waiting =
        Process::start(&scratch, "wait", on_terminal(&world.command("invalidate app --wait")))
            .unwrap();
    eventually("the count", async || {
        waiting.log().ends_with("\r\x1b[K\x1b[2m2 of 3 applied\x1b[0m")
    })
    .await;
    world.kubectl(&format!("delete validatingwebhookconfiguration {}", world.namespace)).await;
    drop(hook);
    eventually("the end", async || waiting.log().contains("\x1b[32mhealthy: ")).await;
}

#[tokio::test]
async fn create_makes_a_component_of_a_url_and_never_replaces_one() {
    let world = World::new().await;
    let url = world.origin.url("/v1/My_App.yaml");
    world.origin.put("/v1/My_App.yaml", app("one"));
    let printed = world
        .says(
            0,
            &format!(
                "create {url} --dry-run -o json --require-approval --interval 5s --secret login"
            ),
        )
        .await;
    let source = json!({"http": {"url": url}, "interval": "5s", "secretRef": {"name": "login"}});
    assert_eq!(
        serde_json::from_str::<Value>(&printed).unwrap()["spec"],
        json!({"source": source, "revision": {"policy": "Approve"}})
    );

    // Without its label, the world's reconciler does not see it.
    let adopt = async |name: &str| {
        world.until(&world.component_path(name), |_| true).await;
        world.kubectl(&format!("label component {name} world={}", world.namespace)).await;
    };
    let (words, missing) = (format!("create {url} --wait"), format!("create other {url}x --wait"));
    let (said, ()) = tokio::join!(world.says(0, &words), adopt("my-app"));
    assert_has(said, "healthy");
    assert_eq!(world.value("app").await, "one");
    assert_has(world.says(1, &format!("create {url}")).await, "give another name");
    assert_has(tokio::join!(world.says(1, &missing), adopt("other")).0, "404");
    assert_has(world.says(1, "create app.yaml").await, "must begin with https://");
}

#[tokio::test]
async fn values_that_broke_fail_it_with_old_bytes_and_with_new() {
    let world = World::new().await;
    let mut spec = world.http("/app", "1h");
    spec["variables"] = json!({"from": [{"secretRef": {"name": "login"}}]});
    world.secret("login", &json!({"KEY": "a"})).await;
    world.origin.put("/app", app("one ${KEY}"));
    world.declare("app", &spec).await;
    world.delivers("app", "one a").await;
    world.kubectl("delete secret login").await;
    world.condition("app", "Fetched", "NotFound").await;
    for value in ["one ${KEY}", "two ${KEY}"] {
        world.origin.put("/app", app(value));
        assert_has(world.says(1, "invalidate app --wait").await, "login");
    }
}
