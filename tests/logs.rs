//! The form of the log.

use serde_json::Value;

use crate::support::{Flags, World, app, assert_has, freshet};

fn lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[tokio::test]
async fn json_is_one_object_on_each_line_with_its_trace() {
    let variables = [("FRESHET_LOG_FORMAT".into(), "json".into())];
    let world = World::with(Flags { variables: &variables, ..Flags::default() }).await;
    world.install("app", "1h", app("one")).await;
    let trace = world.trace_of_event("app", "Applied").await;

    let lines = lines(&world.logs());
    assert!(lines.iter().all(|line| {
        ["time", "level", "service", "message"].iter().all(|key| line[key].is_string())
    }));
    let traced: Vec<_> = lines.iter().filter(|line| line["trace_id"] == *trace).collect();
    assert_eq!([&traced[0]["service"], &traced[0]["message"]], ["freshet-fetcher", "fetched"]);
    let applied = traced.last().unwrap();
    assert_eq!(
        [&applied["level"], &applied["reason"], &applied["component"]],
        ["info", "Applied", &format!("{}/app", world.namespace)]
    );
}

#[tokio::test]
async fn in_json_a_failure_to_start_is_json_too() {
    let output = freshet(&["reconciler", "--log-format=json"], "").await;
    let [line] = &lines(&output.stderr)[..] else { panic!("{output:?}") };
    assert_eq!((output.code, line["level"].as_str()), (Some(1), Some("error")));
    assert_has(line["message"].as_str().unwrap(), "set KUBECONFIG");
}
