//! `freshet diff`.

use serde_json::{Value, json};

use crate::approval::{approving, pending};
use crate::support::{World, app, assert_has, config_map, deployment, manifest};

fn release(image: &str, password: &str, script: &str, last: &str) -> String {
    let mut web = deployment("web");
    web["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"password": password, "user": "same"}});
    manifest(&[
        web,
        secret,
        config_map("app", &format!("1\n2\n3\n4\n{script}\n6\n")),
        config_map(last, "x"),
    ])
}

#[tokio::test]
async fn a_waiting_revision_is_shown_by_field_with_no_secret_and_no_write() {
    let mut world = World::new().await;
    approving(&world).await;
    pending(&world, &world.origin.put("/app", release("web:1", "hunter2-old", "five", "old")))
        .await;
    world.says(0, "approve app").await;
    world.delivers("app", "1\n2\n3\n4\nfive\n6\n").await;
    assert_has(world.says(0, "diff app").await, "no difference");
    let new = world.origin.put("/app", release("web:2", "hunter2-new", "\x1b[2Jhidden", "new"));
    pending(&world, &new).await;
    world.origin.stop().await;
    world.stack.cache.process.kill();

    let expected = format!(
        r#"# NS/app, from the cluster to {short}
~ Deployment NS/web
    spec.template.spec.containers[web].image
    - web:1
    + web:2
~ Secret NS/keys
    data.password
    - "*** (before)"
    + "*** (after)"
~ ConfigMap NS/app
    data.value
      3
      4
    - five
    + \u{{1b}}[2Jhidden
      6
+ ConfigMap NS/new
    + apiVersion: v1
    + data:
    +   value: x
    + kind: ConfigMap
    + metadata:
    +   name: new
- ConfigMap NS/old
# To apply it: freshet approve app -n NS {short}
"#,
        short = &new[..19]
    );
    assert_eq!(world.says(1, "diff app").await, expected.replace("NS", &world.namespace));
    assert_has(world.says(1, "diff app --color always").await, "\x1b[32m    + web:2\x1b[0m");
    let changes: Value = serde_json::from_str(&world.says(1, "diff app -o json").await).unwrap();
    assert_eq!(
        changes[0]["fields"],
        json!([{"path": "spec.template.spec.containers[web].image", "before": "web:1", "after": "web:2"}])
    );
    assert_eq!(world.kubectl("get deploy/web -o jsonpath={..image}").await, "web:1");

    let between = world.says(1, "diff app --from 2 --to 1").await;
    assert_has(&between, "    + one\n- ConfigMap");
    assert_has(world.says(1, &format!("diff app --from 2 --to {new}")).await, "    + web:2");
    world.says(0, "diff app --from 1 --to 1").await;
    assert_has(world.says(2, "diff app --from 9").await, "has no revision 9; see freshet history");
    world.says(2, "diff other").await;
}

#[tokio::test]
async fn a_local_file_and_drift_are_compared_with_the_cluster() {
    let world = World::new().await;
    world.secret("login", &json!({"KEY": "hunter2"})).await;
    let mut spec = json!({"source": {"inline": app("key=${KEY^^}")}, "drift": {"mode": "Report"}, "variables": {"from": [{"secretRef": {"name": "login"}}]}});
    let diff = async |spec: &Value| {
        let output = world.freshet("diff -f -", &world.component("app", spec).to_string()).await;
        assert!(!format!("{output:?}").to_lowercase().contains("hunter2"), "{output:?}");
        (output.code.unwrap(), output.stdout + &output.stderr)
    };
    assert_has(diff(&spec).await.1, "+   value: key=***");
    world.declare("app", &spec).await;
    world.delivers("app", "key=HUNTER2").await;
    assert_eq!(diff(&spec).await.0, 0);

    world.kubectl(r#"patch configmap app -p {"data":{"added":"x"}}"#).await;
    assert_has(world.says(1, "diff app").await, "    data.added\n    - x\n");
    spec["source"]["inline"] = app("plain").into();
    spec["drift"]["addedFields"] = "Keep".into();
    let (code, said) = diff(&spec).await;
    assert!(
        code == 1 && said.ends_with("/app\n    data.value\n    - key=***\n    + plain\n"),
        "{said}"
    );
    spec["patches"] = json!([{"target": {}, "patch": "misspelt: 1"}]);
    let (code, said) = diff(&spec).await;
    assert!(code == 2 && said.contains("misspelt"), "{said}");
}

#[tokio::test]
async fn what_a_suspended_component_would_do_is_shown() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    world.says(0, "suspend app").await;
    world.origin.put("/app", app("two"));
    world.refresh("app").await;
    assert_has(world.says(1, "diff app").await, "    - one\n    + two\n");
}

#[tokio::test]
async fn objects_that_an_earlier_revision_left_as_kept_are_no_deletions() {
    let world = World::new().await;
    let spec = |maps: u8, prunes: bool| {
        let maps: Vec<_> = (0..maps).map(|n| config_map(&format!("map{n}"), "x")).collect();
        json!({"source": {"inline": manifest(&maps)}, "prune": {"enabled": prunes}})
    };
    world.declare("app", &spec(17, false)).await;
    world.condition("app", "Applied", "Applied").await;
    world.declare("app", &spec(2, false)).await;
    // The message names only ten of the 15.
    assert_has(world.condition("app", "Pruned", "Kept").await, "and 5 more");
    assert_has(world.says(0, "diff app").await, "no difference");

    let deletions = async |spec: Value| {
        let output = world.freshet("diff -f -", &world.component("app", &spec).to_string()).await;
        assert!(matches!(output.code, Some(0 | 1)), "{output:?}");
        output.stdout.lines().filter(|line| line.starts_with("- ConfigMap")).count()
    };
    assert_eq!(deletions(spec(2, false)).await, 0);
    assert_eq!(deletions(spec(1, false)).await, 1, "only map1 leaves the source now");
    assert_eq!(deletions(spec(2, true)).await, 15, "turning pruning on deletes what was kept");

    world.declare("app", &spec(17, false)).await;
    world.condition("app", "Pruned", "Pruned").await;
    assert_eq!(deletions(spec(2, false)).await, 15, "an object that came back is no longer kept");
}
