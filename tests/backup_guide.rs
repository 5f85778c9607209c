//! The kubectl commands of docs/guides/backup.md, between two control planes.

use std::process::Command;

use freshet_testbed::{Kube, Scratch, tools};
use serde_json::{Value, json};

use crate::sets;
use crate::support::{
    BINARY, Flags, World, condition, config_map, eventually, manifest, new_plane,
};

/// Runs the guide's lines from the one that begins with `first`, up to the one that begins with `end`.
async fn follow(kube: &Kube, home: &Scratch, namespace: &str, [first, end]: [&str; 2]) {
    let lines = include_str!("../docs/guides/backup.md").lines();
    let lines = lines.skip_while(|it| !it.starts_with(first)).take_while(|it| !it.starts_with(end));
    let script = lines.collect::<Vec<_>>().join("\n").replace("freshet-system", namespace);
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).env("HOME", home.path()).env("KUBECONFIG", kube.kubeconfig());
    shell.env("PATH", tools::search_path(&["kubectl"]).unwrap());
    freshet_testbed::run(shell, "").await.unwrap().success().unwrap();
}

#[tokio::test]
async fn a_set_and_its_members_move_whole_and_can_be_changed_afterwards() {
    let (old_plane, mut plane) = tokio::join!(new_plane(), new_plane());
    plane.start_controllers("garbagecollector").unwrap();
    let (mut old, home) = (World::on(&old_plane, Flags::default()).await, Scratch::new().unwrap());
    home.write("freshet-backup/values.yaml", "").unwrap();
    let inline = manifest(&[config_map("{{name}}", "one")]);
    let template = json!({"spec": {"source": {"inline": inline}, "timeout": "2s"}});
    let spec = json!({"forEach": {"list": [{"name": "a"}, {"name": "b"}]}, "template": template});
    let mut set = old.component("shop", &spec);
    set["kind"] = "ComponentSet".into();
    old.feed("apply", &set.to_string()).await;
    sets::shows(&old, "Ready", "all 2").await;
    let pin = old.get("shop-b").await["status"]["appliedRevision"]["digest"].take();
    let patch = json!({"spec": {"revision": {"pin": pin}}});
    old.kube.patch(&old.component_path("shop-b"), "kubectl-patch", &patch).await.unwrap();
    old.settle("shop-b").await;
    old.stack.reconciler.process.kill();
    follow(&old.kube, &home, &old.namespace, ["kubectl get components,", "```"]).await;

    let (user, namespace) = (plane.new_user().unwrap(), old.namespace.clone());
    let new = World::start(BINARY.as_ref(), &plane, &user, namespace, Flags::default()).await;
    follow(&new.kube, &home, &new.namespace, ["kubectl create -f ~", "kubectl wait"]).await;
    // The wait for a backup tool is longer than the members' timeout.
    eventually("the objects", async || {
        assert_ne!(condition(&new.get("shop-a").await, "Healthy")["reason"], "Timeout");
        new.kube.exists(&new.path("configmaps", "a")).await.unwrap()
    })
    .await;
    let restored = sets::shows(&new, "Ready", "all 2").await;
    new.trace_of_event("shop-b", "Restored").await;
    let owner = new.get("shop-a").await["metadata"]["ownerReferences"][0]["uid"].take();
    assert_eq!(owner, restored["metadata"]["uid"]);

    set["spec"]["template"]["spec"]["timeout"] = Value::Null;
    new.feed("apply", &set.to_string()).await;
    for (name, pin) in [("shop-a", Value::Null), ("shop-b", pin)] {
        let member = new.until(&new.component_path(name), |it| it["spec"]["timeout"] != "2s").await;
        assert_eq!(member["spec"]["revision"]["pin"], pin);
    }
}
