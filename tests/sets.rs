//! ComponentSets.

use freshet_testbed::{Kube, Origin, Reply};
use serde_json::{Value, json};

use crate::remote_clusters::LOOPBACK;
use crate::support::{
    Flags, World, app, assert_has, condition, config_map, crd, deployment, eventually, far_plane,
    manifest, new_plane, tgz,
};

fn set_path(world: &World) -> String {
    world.component_path("shop").replace("/components/", "/componentsets/")
}

pub async fn declare(world: &World, spec: &Value) {
    let mut set = world.component("shop", spec);
    set["kind"] = "ComponentSet".into();
    world.kube.apply(&set).await.unwrap();
}

/// The set, once `Ready` has `reason` for the present spec, and `words` stand in its status.
pub async fn shows(world: &World, reason: &str, words: &str) -> Value {
    let holds = |set: &Value| {
        condition(set, "Ready")["reason"] == reason
            && set["status"]["observedGeneration"] == set["metadata"]["generation"]
            && set["status"].to_string().contains(words)
    };
    world.until(&set_path(world), holds).await
}

async fn has(kube: &Kube, path: &str, value: &str) {
    eventually(path, async || kube.get(path).await.unwrap_or_default()["data"]["value"] == value)
        .await;
}

async fn members(world: &World) -> String {
    world.kubectl("get components -o jsonpath={.items[*].metadata.name}").await
}

/// Each member renames the ConfigMap `${name}` after its entry.
fn template(world: &World, interval: &str) -> Value {
    let mut spec = world.http("/app", interval);
    spec["variables"] = json!({"values": {"name": "{{name}}"}});
    json!({"spec": spec})
}

fn publish(origin: &Origin, value: &str) -> String {
    origin.put("/app", manifest(&[config_map("${name}", value)]))
}

async fn join(world: &World, name: &str, tier: &str, kubeconfig: &str) {
    let metadata = json!({"name": name, "labels": {"fleet": "shop", "tier": tier}});
    let keys = json!({"value": kubeconfig});
    world
        .create(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys}),
        )
        .await;
}

#[tokio::test]
async fn in_two_clusters_a_bad_revision_stops_at_the_first_wave_and_a_good_one_passes_a_kill() {
    let mut world = World::with(Flags { reconciler: LOOPBACK, ..Flags::default() }).await;
    let (near_plane, far_plane) = (crate::support::shared_plane().await, far_plane().await);
    let far = far_plane.admin().unwrap();
    far.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.namespace}}),
    )
    .await
    .unwrap();
    let far_user = far_plane.new_user().unwrap();
    let far_config = far_plane.embedded(&far_user).unwrap();
    join(&world, "eu", "canary", &near_plane.embedded(&near_plane.new_user().unwrap()).unwrap())
        .await;
    join(&world, "us", "main", &far_config).await;
    publish(&world.origin, "one");
    // Without `kind`, the set also looks for Cluster API: again some seconds after a start, and whenever
    // another test installs its CRDs. Either could fall into the time that must be silent.
    let mut spec = json!({
        "forEach": {"clusters": {"kind": "Secret", "selector": {"matchLabels": {"fleet": "shop"}}}},
        "template": template(&world, "1s"),
        "rollout": {"waves": [{"selector": {"matchLabels": {"tier": "canary"}}, "healthyFor": "1s"}, {}]},
    });
    spec["template"]["spec"]["timeout"] = "2s".into();
    declare(&world, &spec).await;
    shows(&world, "Ready", "all 2 members").await;
    let [eu, us, asia] = ["eu", "us", "asia"].map(|name| world.path("configmaps", name));
    has(&far, &us, "one").await;

    // No controller runs, so a Deployment never becomes healthy.
    let audit = far_user.audit.from_now();
    world.origin.put("/app", manifest(&[config_map("${name}", "bad"), deployment("never")]));
    has(&world.kube, &eu, "bad").await;
    world.stack.reconciler.restart().await.unwrap();
    let set = shows(&world, "WaveFailed", "waiting for wave 1").await;
    assert_has(set["status"]["summary"].as_str().unwrap(), "wave 1 of 2: shop-eu: ");
    assert_has(world.says(0, "status shop").await, "shop-us");
    join(&world, "asia", "main", &far_config).await;
    has(&far, &asia, "one").await;
    assert_eq!(audit.managed_writes().unwrap(), ["configmaps/asia"]);

    // The reconciler dies between the waves.
    spec["rollout"]["waves"][0]["healthyFor"] = "1h".into();
    declare(&world, &spec).await;
    shows(&world, "WaveFailed", "").await;
    publish(&world.origin, "two");
    shows(&world, "RollingOut", "must stay healthy until").await;
    world.stack.reconciler.process.kill();
    assert_eq!(far.get(&us).await.unwrap()["data"]["value"], "one");
    spec["rollout"]["waves"][0]["healthyFor"] = "1s".into();
    declare(&world, &spec).await;
    world.stack.reconciler.restart().await.unwrap();
    shows(&world, "Ready", "all 3 members").await;
    for path in [&us, &asia] {
        assert_eq!(far.get(path).await.unwrap()["data"]["value"], "two");
    }
    assert_eq!(audit.managed_writes().unwrap().len(), 3);

    for name in ["shop-eu", "shop-us"] {
        world.settle(name).await;
    }
    let audit = world.settle("shop-asia").await;
    world.origin.next_requests("/app", 3).await.unwrap();
    assert_eq!(audit.requests().unwrap(), [""; 0]);
    world.stack.reconciler.restart().await.unwrap();
    world.origin.next_requests("/app", 3).await.unwrap();
    assert!(audit.entries().unwrap().iter().all(|it| !it.is_write()), "{:?}", audit.requests());
}

#[tokio::test]
async fn a_template_moves_by_waves_and_takes_no_component_that_is_not_a_member() {
    let world = World::new().await;
    world.declare("shop-c", &json!({"source": {"inline": app("mine")}, "timeout": "7m"})).await;
    let text = "x\"\nkind: Secret {{name}}";
    let inline = |value: &str| json!({"spec": {"source": {"inline": manifest(&[config_map("{{name}}", value)])}}});
    let mut spec = json!({
        "forEach": {"list": [{"name": "a", "text": "a"}, {"name": "b", "text": text}, {"name": "c", "text": "c"}]},
        "template": inline("{{text}}"),
        "rollout": {"waves": [{"selector": {"matchLabels": {"name": "a"}}}]},
    });
    declare(&world, &spec).await;
    shows(&world, "MemberRefused", "shop-c: a Component of that name exists").await;
    has(&world.kube, &world.path("configmaps", "b"), text).await;
    world.kubectl("label component shop-c freshet.dev/set=shop").await;
    shows(&world, "Ready", "all 3").await;
    assert_ne!(world.get("shop-c").await["spec"]["timeout"], "7m");

    spec["template"] = inline("two");
    spec["template"]["spec"]["dependsOn"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "go"}]);
    declare(&world, &spec).await;
    shows(&world, "RollingOut", "waiting for ConfigMap go").await;
    assert_eq!(world.get("shop-b").await["spec"]["dependsOn"], Value::Null);
    world.create(config_map("go", "")).await;
    shows(&world, "Ready", "all 3").await;
    assert_eq!(world.value("b").await, "two");

    world.kubectl("delete component shop-b").await;
    eventually("the member", async || members(&world).await == "shop-a shop-b shop-c").await;
    spec["template"]["spec"]["nonsense"] = true.into();
    declare(&world, &spec).await;
    shows(&world, "MemberRefused", "unknown field spec.nonsense").await;
}

#[tokio::test]
async fn a_member_that_joins_needs_no_right_to_read_the_others() {
    let world = World::new().await;
    crate::tenants::grant(&world, &world.namespace, "shop", &["configmaps"]).await;
    publish(&world.origin, "one");
    let mut spec = json!({
        "forEach": {"list": [{"name": "a"}, {"name": "b"}]},
        "template": template(&world, "1s"),
        "rollout": {"waves": [{"selector": {"matchLabels": {"name": "a"}}}]},
    });
    spec["template"]["spec"]["serviceAccountName"] = "shop".into();
    declare(&world, &spec).await;
    shows(&world, "Ready", "all 2").await;
    world.origin.put("/app", "not: [yaml");
    shows(&world, "WaveFailed", "").await;
    spec["forEach"]["list"] = json!([{"name": "a"}, {"name": "b"}, {"name": "c"}]);
    declare(&world, &spec).await;
    has(&world.kube, &world.path("configmaps", "c"), "one").await;
}

#[tokio::test]
async fn members_that_follow_staging_take_turns_with_what_it_has_promoted() {
    let world = World::new().await;
    publish(&world.origin, "one");
    let mut staging = template(&world, "1s")["spec"].take();
    staging["variables"]["values"]["name"] = "staging".into();
    world.declare("staging", &staging).await;
    let mut spec = json!({
        "forEach": {"list": [{"name": "a"}, {"name": "b"}, {"name": "c"}]},
        "template": template(&world, "1s"),
        "rollout": {"waves": [{"maxUnavailable": 1}]},
        "suspend": false,
    });
    spec["template"]["spec"]["revision"] = json!({"follow": {"component": "staging"}});
    declare(&world, &spec).await;
    shows(&world, "Ready", "all 3").await;

    // One revision earns promotion and waits for the set. The next never becomes healthy in staging.
    spec["suspend"] = true.into();
    declare(&world, &spec).await;
    shows(&world, "Suspended", "").await;
    publish(&world.origin, "two");
    for name in ["shop-a", "shop-b", "shop-c"] {
        world.status_has(name, "awaits its turn").await;
    }
    world.origin.put("/app", manifest(&[config_map("${name}", "bad"), deployment("never")]));
    has(&world.kube, &world.path("configmaps", "staging"), "bad").await;
    spec["suspend"] = false.into();
    declare(&world, &spec).await;
    shows(&world, "Ready", "all 3").await;
    for name in ["a", "b", "c"] {
        assert_eq!(world.value(name).await, "two");
    }
}

#[tokio::test]
async fn folders_come_and_go_and_a_failed_or_empty_source_deletes_nothing() {
    let world = World::new().await;
    let publish = |names: &str| {
        let file = |name| (format!("apps/{name}/app.yaml"), manifest(&[config_map(name, "x")]));
        let files: Vec<_> = names.split_whitespace().map(file).collect();
        let files = files.iter().map(|(path, text)| (&**path, &**text));
        world.origin.put(
            "/all.tgz",
            tgz(&files.chain([("README.md", ""), ("docs/a.md", "")]).collect::<Vec<_>>()),
        );
    };
    publish("a b c");
    let mut spec = json!({
        "forEach": {"folders": {"source": world.http("/all.tgz", "1s")["source"], "glob": "apps/*"}},
        "template": {"spec": {"deletionPolicy": "Delete"}},
    });
    declare(&world, &spec).await;
    shows(&world, "Ready", "all 3").await;
    publish("a b d");
    shows(&world, "Ready", "stay because spec.prune.enabled is not set: shop-c").await;
    assert_eq!([world.value("c").await, world.value("d").await], ["x", "x"]);

    spec["prune"] = json!({"enabled": true});
    declare(&world, &spec).await;
    world.gone(&world.path("configmaps", "c")).await;
    world.origin.reply("/all.tgz", Reply::status(404));
    shows(&world, "NotFound", "").await;
    publish("");
    shows(&world, "NoEntries", "more than 50% of the members").await;
    assert_eq!(members(&world).await, "shop-a shop-b shop-d");
    world.says(0, "approve shop --prune").await;
    world.gone(&world.path("configmaps", "a")).await;
}

#[tokio::test]
async fn a_tenants_set_lists_clusters_with_its_own_rights_also_once_cluster_api_arrives() {
    let plane = new_plane().await;
    let mut world = World::on(&plane, Flags::default()).await;
    let (home, tenant) = (world.namespace.clone(), world.new_namespace("tenant").await);
    let spec = json!({"forEach": {"clusters": {}}, "template": template(&world, "1m")});
    let mut set = world.component(&format!("{tenant}/shop"), &spec);
    set["kind"] = "ComponentSet".into();
    world.kube.apply(&set).await.unwrap();
    world.namespace.clone_from(&tenant);
    shows(&world, "Forbidden", "cannot list the secrets").await;
    let let_list = async |kind: &str| {
        world.kubectl(&format!("create role {kind} --verb=list --resource={kind}")).await;
        let account = format!("--serviceaccount={tenant}:default");
        world.kubectl(&format!("create rolebinding {kind} --role={kind} {account}")).await;
    };
    let_list("secrets").await;
    shows(&world, "NoEntries", "").await;

    let mut kind = crd("cluster.x-k8s.io", "Cluster", "clusters", "Namespaced");
    kind["spec"]["versions"][0]["name"] = "v1beta1".into();
    world.kube.apply(&kind).await.unwrap();
    shows(&world, "Forbidden", "cannot list the clusters").await;
    let_list("clusters.cluster.x-k8s.io").await;
    shows(&world, "NoEntries", "").await;
    world.create(json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster", "metadata": {"name": "eu"}})).await;
    let has_kubeconfig =
        |it: &Value| it["spec"]["kubeConfig"]["secretRef"]["name"] == "eu-kubeconfig";
    world.until(&world.component_path("shop-eu"), has_kubeconfig).await;

    set["spec"]["forEach"]["clusters"]["namespace"] = home.into();
    world.kube.apply(&set).await.unwrap();
    shows(&world, "ReferenceNotAllowed", "trusted namespace").await;
}

#[tokio::test]
async fn members_share_one_fetch_and_each_costs_a_fixed_number_of_requests() {
    let count: usize = std::env::var("FRESHET_SET_MEMBERS").map_or(40, |it| it.parse().unwrap());
    let world = World::new().await;
    publish(&world.origin, "one");
    let entries: Vec<_> = (0..count).map(|it| json!({"name": format!("m{it}")})).collect();
    let waves = json!([{"selector": {"matchLabels": {"name": "m0"}}}, {"maxUnavailable": "25%"}]);
    let spec = json!({"forEach": {"list": entries}, "template": template(&world, "1h"), "rollout": {"waves": waves}});
    // Each member has a deadline of its own, so a large set needs no longer one.
    let until_all_have = async |value| {
        for member in 0..count {
            has(&world.kube, &world.path("configmaps", &format!("m{member}")), value).await;
        }
        shows(&world, "Ready", &format!("all {count} members")).await;
    };
    declare(&world, &spec).await;
    until_all_have("one").await;
    let install = world.audit.requests().unwrap();

    let audit = world.audit.from_now();
    world.origin.take_log();
    publish(&world.origin, "two");
    world.invalidate("shop-m0").await;
    until_all_have("two").await;
    let writes = audit.managed_writes().unwrap();
    assert_eq!(writes.iter().filter(|it| it.starts_with("configmaps/")).count(), count);
    assert_eq!(world.origin.take_log().len(), 1);
    // The set's own status is written at most once a second, however many members there are.
    let for_members =
        |all: &[String]| all.iter().filter(|it| !it.contains("/componentsets/")).count();
    let change = audit.requests().unwrap();
    println!("{} requests to install, and {} for a change", install.len(), change.len());
    let (install, change) = (for_members(&install), for_members(&change));
    assert!(install <= 16 * count && change <= 12 * count, "{install} and {change}");
}
