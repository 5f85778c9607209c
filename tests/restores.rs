//! Components, records and objects that are created again from a backup, with new UIDs and no status.

use freshet_testbed::Backup;
use serde_json::{Value, json};

use crate::helm::{chart, showing};
use crate::helm_hooks::{end, hook, job};
use crate::support::{
    BINARY, Flags, World, app, archive_source, assert_has, config_map, deployment, eventually,
    far_plane, manifest, new_plane, noise,
};

/// The ConfigMaps, then the records, then the Components.
pub async fn back_up(world: &World) -> Backup {
    let paths = [world.path("configmaps", ""), world.path("secrets", ""), world.component_path("")];
    Backup::take(&world.kube, &paths).await.unwrap()
}

/// Deletes what `backup` has of `kinds`, in this order.
pub async fn destroy(world: &World, backup: &Backup, kinds: &[&str]) {
    for kind in kinds {
        for object in backup.objects.iter().filter(|it| it["kind"] == *kind) {
            let path = freshet_testbed::Kube::path_of(object).unwrap();
            // A reconciler that runs deletes the records of Components that are gone.
            if world.kube.delete(&path).await.is_err() {
                assert!(!world.kube.exists(&path).await.unwrap());
            }
        }
    }
}

pub async fn restore(world: &World, backup: &Backup, kind: &str) {
    for object in backup.objects.iter().filter(|it| it["kind"] == kind) {
        backup.restore_object(&world.kube, object).await.unwrap();
    }
}

/// `app` is rolled back to a revision that has the ConfigMap `extra`, and is in a part of the record.
/// Returns the digest of that revision.
pub async fn rolled_back(world: &World) -> String {
    let first = manifest(&[config_map("app", "one"), config_map("extra", &noise(100_000))]);
    let one = world.install("app", "1s", first).await;
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    world.says(0, "rollback app --wait").await;
    world.settle("app").await;
    one
}

async fn assert_rolled_back(world: &World, one: &str) {
    world.applied("app", one).await;
    world.condition("app", "UpToDate", "RolledBack").await;
    world.until(&world.path("configmaps", "extra"), |_| true).await;
    assert_eq!(world.value("app").await, "one");
    assert_eq!(world.get("app").await["status"]["history"].as_array().unwrap().len(), 3);
}

async fn records(world: &World) -> Vec<Value> {
    world.kube.get(&world.path("secrets", "")).await.unwrap()["items"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_rollback_outlasts_restores_in_any_order() {
    let mut world = World::new().await;
    let one = rolled_back(&world).await;
    for (order, is_running) in [
        (["Component", "Secret", "ConfigMap"], true),
        (["Secret", "ConfigMap", "Component"], false),
        (["ConfigMap", "Secret", "Component"], true),
    ] {
        let mut backup = back_up(&world).await;
        backup.restores_managed_fields = !is_running;
        if !is_running {
            world.stack.reconciler.process.kill();
        }
        destroy(&world, &backup, &["Component", "ConfigMap"]).await;
        if is_running {
            // A shared part that was restored stays for an hour.
            let is_part = |it: &Value| it["data"]["record.json"].is_null();
            eventually("the root to go", async || records(&world).await.iter().all(is_part)).await;
        }
        destroy(&world, &backup, &["Secret"]).await;
        let audit = world.audit.from_now();
        for kind in order {
            if kind == "Component" && !is_running {
                // It starts while the record has no Component.
                world.stack.reconciler.restart().await.unwrap();
            } else if kind == "Secret" && order[0] == "Component" {
                assert_has(
                    world.condition("app", "Applied", "RecordLost").await,
                    "is not restored",
                );
                let root = backup.objects.iter().find(|it| it["data"]["record.json"].is_string());
                backup.restore_object(&world.kube, root.unwrap()).await.unwrap();
                world.condition("app", "Applied", "RecordIncomplete").await;
                assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
            }
            restore(&world, &backup, kind).await;
        }
        assert_rolled_back(&world, &one).await;
        let quiet = world.settle("app").await;
        world.refresh("app").await;
        assert_eq!(quiet.managed_writes().unwrap(), [""; 0]);
        assert!(
            audit
                .entries()
                .unwrap()
                .iter()
                .all(|it| it.verb != "delete" || it.resource == "secrets")
        );
    }
    world.trace_of_event("app", "Normal Restored").await;
    assert_has(world.says(0, "tree app").await, "extra");

    // The inventory is still good for pruning, and the restore's field manager keeps no field.
    let mut third = config_map("app", "three");
    third["data"] = json!({"other": "three"});
    world.applied("app", &world.origin.put("/app", manifest(&[third]))).await;
    world.gone(&world.path("configmaps", "extra")).await;
    assert_eq!(
        world.kube.get(&world.path("configmaps", "app")).await.unwrap()["data"],
        json!({"other": "three"})
    );
}

#[tokio::test]
async fn an_object_that_the_restore_brings_late_keeps_what_others_gave_it() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let path = world.path("configmaps", "app");
    world.kube.patch(&path, "certgen", &json!({"data": {"ca": "patched"}})).await.unwrap();
    world.settle("app").await;
    let mut backup = back_up(&world).await;
    backup.restores_managed_fields = true;
    destroy(&world, &backup, &["Component", "ConfigMap"]).await;
    eventually("the record to go", async || records(&world).await.is_empty()).await;
    for kind in ["Secret", "Component"] {
        restore(&world, &backup, kind).await;
    }
    world.status_has("app", "the object does not exist").await;
    restore(&world, &backup, "ConfigMap").await;
    world.condition("app", "Ready", "Ready").await;
    assert_eq!(world.kube.get(&path).await.unwrap()["data"]["ca"], "patched");
}

#[tokio::test]
async fn an_older_backup_takes_no_object_back_that_has_survived() {
    let mut world = World::new().await;
    let source = |value| manifest(&[config_map("app", value), config_map("edited", "x")]);
    let one = world.install("app", "1s", source("one")).await;
    world.settle("app").await;
    let older = back_up(&world).await;
    world.applied("app", &world.origin.put("/app", source("two"))).await;
    world.settle("app").await;
    world.stack.reconciler.process.kill();
    destroy(&world, &older, &["Component", "Secret"]).await;
    let edited = world.path("configmaps", "edited");
    world.kube.patch(&edited, "kubectl-edit", &json!({"data": {"value": "y"}})).await.unwrap();
    world.origin.put("/app", "no manifest");
    older.restore(&world.kube).await.unwrap();
    world.stack.reconciler.restart().await.unwrap();
    let drift = world.condition("app", "Drifted", "Reported").await;
    assert_has(drift, "/data/value changed by a revision after the backup");
    world.until(&edited, |it| it["data"]["value"] == "x").await;
    assert_eq!(world.value("app").await, "two");

    // The source says that the backup's revision is the right one.
    assert_eq!(world.origin.put("/app", source("one")), one);
    world.until(&world.path("configmaps", "app"), |it| it["data"]["value"] == "one").await;
}

#[tokio::test]
async fn a_pinned_chart_moves_to_a_new_cluster_and_runs_no_job_again() {
    let mut old = World::new().await;
    let jobs = [hook(job("prepare"), "pre-install", 0, "hook-succeeded"), job("seed")];
    let release = |value: &str| {
        chart(
            "1.0.0",
            &[("templates/app.yaml", &showing(value)), ("templates/jobs.yaml", &manifest(&jobs))],
        )
    };
    let mut spec = archive_source(&old.origin, release("randAlpha 20"));
    old.declare("app", &spec).await;
    end(&old, "prepare", true).await;
    end(&old, "seed", true).await;
    old.condition("app", "Ready", "Ready").await;
    let (digest, value) = (
        old.get("app").await["status"]["appliedRevision"]["digest"].take(),
        old.value("app").await,
    );
    spec["revision"] = json!({"pin": digest});
    old.declare("app", &spec).await;
    old.origin.put("/download", release("1"));
    old.condition("app", "UpToDate", "Pinned").await;
    let backup = back_up(&old).await;
    old.stack.reconciler.process.kill();

    let plane = far_plane().await;
    plane.install_crd().await.unwrap();
    let user = plane.new_user_at(plane.address()).unwrap();
    let new =
        World::start(BINARY.as_ref(), &plane, &user, old.namespace.clone(), Flags::default()).await;
    backup.restore(&new.kube).await.unwrap();

    new.condition("app", "UpToDate", "Pinned").await;
    new.condition("app", "Ready", "Ready").await;
    new.kube.delete(&new.path("configmaps", "app")).await.unwrap();
    new.until(&new.path("configmaps", "app"), |it| it["data"]["value"] == value).await;
    assert!(new.audit.entries().unwrap().iter().all(|it| it.resource != "jobs" || !it.is_write()));
}

#[tokio::test]
async fn a_move_runs_no_job_again_in_a_remote_cluster_even_if_the_rollout_is_not_healthy() {
    let flags = || Flags { reconciler: &["--allow-cidr=127.0.0.1/32"], ..Flags::default() };
    let (mut old, far) = (World::with(flags()).await, far_plane().await);
    let (kube, user) = (far.admin().unwrap(), far.new_user().unwrap());
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": old.namespace}});
    kube.apply(&namespace).await.unwrap();
    old.secret("far", &json!({"value": far.embedded(&user).unwrap()})).await;
    let objects =
        [job("seed"), job("running"), deployment("never-ready"), config_map("app", "one")];
    let mut spec = json!({"source": {"inline": manifest(&objects)}});
    spec["kubeConfig"] = json!({"secretRef": {"name": "far"}});
    old.declare("app", &spec).await;
    old.condition("app", "Applied", "Applied").await;
    let home = std::mem::replace(&mut old.kube, kube.clone());
    end(&old, "seed", true).await;
    old.kube = home;
    old.until(&old.component_path("app"), |it| !it["status"].to_string().contains("seed")).await;
    old.settle("app").await;
    let backup = back_up(&old).await;
    old.stack.reconciler.process.kill();
    let jobs = ["seed", "running"]
        .map(|name| format!("/apis/batch/v1/namespaces/{}/jobs/{name}", old.namespace));
    for path in &jobs {
        kube.delete(&format!("{path}?propagationPolicy=Background")).await.unwrap();
    }

    let plane = new_plane().await;
    let user = plane.new_user().unwrap();
    let mut new =
        World::start(BINARY.as_ref(), &plane, &user, old.namespace.clone(), flags()).await;
    backup.restore(&new.kube).await.unwrap();
    eventually("the Job that had not ended", async || kube.exists(&jobs[1]).await.unwrap()).await;
    new.settle("app").await;
    assert!(!kube.exists(&jobs[0]).await.unwrap());

    // The records outlast the CRD, so the restore passes over them. The reconciler starts before it ends.
    let backup = back_up(&new).await;
    new.stack.reconciler.process.kill();
    // Creation times have whole seconds.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    new.kubectl("delete crd components.freshet.dev").await;
    plane.install_crd().await.unwrap();
    let audit = new.audit.from_now();
    new.stack.reconciler.restart().await.unwrap();
    let has_read_crd =
        async || audit.entries().unwrap().iter().any(|it| it.name == "components.freshet.dev");
    eventually("a look at the CRD", has_read_crd).await;
    new.install("other", "1h", manifest(&[config_map("other", "x")])).await;
    restore(&new, &backup, "Component").await;
    new.condition("app", "Applied", "Applied").await;
    assert!(!kube.exists(&jobs[0]).await.unwrap());
}

#[tokio::test]
async fn a_component_that_is_created_anew_starts_afresh_and_a_copy_gets_no_record() {
    let mut world = World::new().await;
    let one = rolled_back(&world).await;
    let mark = world.get("app").await["metadata"]["annotations"]["freshet.dev/record"].take();
    let uid = mark.as_str().unwrap().rsplit('/').next().unwrap();

    // A tenant names the record's UID under its own name, and then approves going on without it.
    let tenant = world.new_namespace("tenant").await;
    let name = format!("{tenant}/app");
    let mut copy = world.component(&name, &world.http("/app", "1h"));
    copy["metadata"]["annotations"] = json!({"freshet.dev/record": format!("{name}/{uid}")});
    world.kube.apply(&copy).await.unwrap();
    world.condition(&name, "Applied", "RecordLost").await;
    let waiting = world.status_has(&name, "availableRevision").await;
    assert!(waiting["status"]["history"].is_null());
    world
        .annotate(
            &name,
            "freshet.dev/approve",
            waiting["status"]["availableRevision"]["digest"].as_str().unwrap(),
        )
        .await;
    let afresh = world.status_has(&name, "ApplyFailed").await;
    assert_eq!(afresh["status"]["history"].as_array().unwrap().len(), 1);
    assert!(!afresh["metadata"]["annotations"].to_string().contains(uid));
    world.kube.delete(&world.component_path(&name)).await.unwrap();

    // The annotation is put back, and the record stays.
    let removal = json!({"metadata": {"annotations": {"freshet.dev/record": null}}});
    world.kube.patch(&world.component_path("app"), "test", &removal).await.unwrap();
    world
        .until(&world.component_path("app"), |it| {
            it["metadata"]["annotations"]["freshet.dev/record"] == mark
        })
        .await;
    world.stack.reconciler.restart().await.unwrap();
    world.settle("app").await;
    assert_rolled_back(&world, &one).await;

    world.stack.reconciler.process.kill();
    world.kube.delete(&world.component_path("app")).await.unwrap();
    world.declare("app", &world.http("/app", "1s")).await;
    world.stack.reconciler.restart().await.unwrap();
    assert_eq!(
        world.delivers("app", "two").await["status"]["history"].as_array().unwrap().len(),
        1
    );
    assert!(world.kube.exists(&world.path("configmaps", "extra")).await.unwrap());
    eventually("the old record to go", async || records(&world).await.len() == 1).await;
}

#[tokio::test]
async fn a_backup_from_before_components_named_their_records_is_found_by_name() {
    let world = World::new().await;
    let one = rolled_back(&world).await;
    let mut backup = back_up(&world).await;
    for annotations in
        backup.objects.iter_mut().filter_map(|it| it["metadata"]["annotations"].as_object_mut())
    {
        let added = ["freshet.dev/record", "freshet.dev/held-by", "freshet.dev/secret-uid"];
        annotations.retain(|key, _| !added.contains(&&**key));
    }
    destroy(&world, &backup, &["Component"]).await;
    eventually("the record to go", async || records(&world).await.is_empty()).await;
    restore(&world, &backup, "Secret").await;
    // Once a later Secret is seen, the watch has shown the records.
    let mut spec = world.http("/other", "1h");
    spec["source"]["secretRef"] = json!({"name": "later"});
    world.declare("other", &spec).await;
    world.condition("other", "Fetched", "NotFound").await;
    world.secret("later", &json!({"token": "a"})).await;
    world.origin.next_requests("/other", 1).await.unwrap();

    restore(&world, &backup, "Component").await;
    assert_rolled_back(&world, &one).await;
}

#[tokio::test]
async fn a_child_that_its_restored_parent_creates_waits_for_its_own_record() {
    let mut world = World::new().await;
    let first = manifest(&[config_map("app", "one"), config_map("extra", "x")]);
    let one = world.origin.put("/app", first);
    world
        .install("parent", "1h", manifest(&[world.component("app", &world.http("/app", "1s"))]))
        .await;
    world.applied("app", &one).await;
    world.applied("app", &world.origin.put("/app", app("two"))).await;
    world.says(0, "rollback app --wait").await;
    world.settle("app").await;
    world.settle("parent").await;
    let mut backup = back_up(&world).await;
    world.stack.reconciler.process.kill();
    destroy(&world, &backup, &["Component", "Secret"]).await;
    world.stack.reconciler.restart().await.unwrap();

    let is_of_parent = |it: &Value| {
        let metadata = &it["metadata"];
        metadata["name"] == "parent"
            || metadata["annotations"]["freshet.dev/record-of"]
                == format!("{}/parent", world.namespace)
    };
    let rest: Vec<_> = backup.objects.extract_if(.., |it| !is_of_parent(it)).collect();
    backup.restore(&world.kube).await.unwrap();
    world.condition("app", "Applied", "RecordLost").await;
    backup.objects = rest;
    backup.restore(&world.kube).await.unwrap();
    assert_rolled_back(&world, &one).await;
}
