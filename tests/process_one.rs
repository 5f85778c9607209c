//! `freshet` as process 1 of a PID namespace, as in a container.

use std::path::Path;
use std::process::Command;

use freshet_testbed::{Reply, Service};
use serde_json::json;

use crate::git::{TOKEN, served};
use crate::support::{BINARY, World, app, assert_has, eventually};

fn as_process_one(args: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--pid", "--kill-child", "--mount-proc", BINARY]).args(args);
    command
}

/// Process ids as this test sees them. Zombies count.
fn children_of(id: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok());
    lists.collect::<Vec<_>>().join(" ").split_whitespace().map(|it| it.parse().unwrap()).collect()
}

fn descendants_of(id: u32) -> Vec<u32> {
    children_of(id).into_iter().flat_map(|it| [vec![it], descendants_of(it)].concat()).collect()
}

fn signal(name: &str, id: u32) {
    let kill = format!("kill -s {name} {id}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[tokio::test]
async fn the_helpers_of_a_killed_git_are_reaped_and_a_signal_still_drains() {
    let (mut world, (repository, origin, keys)) = (World::new().await, served().await);
    let fetcher = &mut world.stack.fetcher;
    fetcher.process.kill();
    let flags = [
        format!("--cache-url={}", world.stack.cache.grpc),
        format!("--listen={}", fetcher.grpc),
        "--allow-cidr=127.0.0.1/32".into(),
    ];
    let mut command = as_process_one(&["fetcher"]);
    command.args(flags);
    let scratch = freshet_testbed::Scratch::new().unwrap();
    let mut fetcher = freshet_testbed::Process::start(&scratch, "fetcher", command).unwrap();

    origin.reply("/app.git/info/refs", Reply::never());
    world.secret("login", &keys).await;
    let git = json!({"url": origin.url("/app.git"), "ref": "main"});
    world.declare("app", &json!({"source": {"git": git, "secretRef": {"name": "login"}}})).await;
    eventually("a request", async || !origin.log("/app.git/info/refs").is_empty()).await;
    let process_one = children_of(fetcher.id().unwrap())[0];
    let is_git = |id: &u32| {
        std::fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|it| it.starts_with("git"))
    };
    let gits: Vec<_> = descendants_of(process_one).into_iter().filter(is_git).collect();
    assert!(gits.len() > 1, "git has no helper: {gits:?}");

    // A refresh cancels the poll that hangs, and the fetcher kills its git.
    repository.commit(&[("app.yaml", &app("one"))]).await.unwrap();
    repository.serve(&origin, Some(TOKEN));
    world.refresh("app").await;
    world.delivers("app", "one").await;
    let exists = |id: &u32| Path::new(&format!("/proc/{id}")).exists();
    eventually("no zombie", async || !gits.iter().any(exists)).await;

    signal("TERM", process_one);
    assert_eq!(fetcher.ended().await.unwrap().code(), Some(0));
    assert_has(fetcher.log(), "shutting down");
}

#[tokio::test]
async fn input_output_and_exit_codes_pass_through() {
    let run = async |args, input| freshet_testbed::run(as_process_one(args), input).await.unwrap();
    let healthy = run(&["health", "-f", "-"][..], app("one")).await;
    assert_has(healthy.success().unwrap(), "ConfigMap");
    let wrong = run(&["--no-such-flag"][..], String::new()).await;
    assert_eq!(wrong.code, Some(2), "{wrong:?}");

    let redis = freshet_testbed::Redis::start().await.unwrap();
    let command = as_process_one(&["cache", "--redis-url", &redis.url()]);
    let mut cache = Service::start("cache", command).unwrap();
    cache.wait_ready().await.unwrap();
    let [_, service] = descendants_of(cache.process.id().unwrap())[..] else { panic!("no child") };
    signal("KILL", service);
    assert_eq!(cache.process.ended().await.unwrap().code(), Some(137));
}
