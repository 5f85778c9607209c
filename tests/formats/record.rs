//! The Secrets of the records, with their Components and what came of them.
//!
//! An API server draws every UID itself. So those of the Components and of the cluster are replaced
//! as a fixture is loaded, in names, labels and the header's `cluster`. Nothing else is.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::Origin;
use serde_json::{Value, json};

use super::{assert_has_fixtures, folders, load, new_folder, save};
use crate::helm::chart;
use crate::support::{Flags, World, config_map, eventually, manifest, noise, shared_plane};

// A source's id holds its URL, which therefore can have no port of the test bed. A proxy answers.
const APP: &str = "http://localhost/app.yaml";
const CHART: &str = "http://localhost/chart.tgz";
const COMPONENTS: [&str; 2] = ["app", "chart"];

#[tokio::test]
async fn the_records_open_whole_with_no_origin_and_no_cache() {
    if let Some(folder) = new_folder() {
        let target = format!("format-{}", folder.file_name().unwrap().display());
        save(&folder.join("record.json"), format!("{:#}\n", Box::pin(write(&target)).await));
    }
    for folder in folders() {
        Box::pin(open(&load(&folder.join("record.json")))).await;
    }
}

async fn open(fixture: &Value) {
    let target = fixture["target"].as_str().unwrap();
    let (mut world, proxy) = world_on(&*shared_plane().await, target).await;
    world.stack.reconciler.process.kill();
    restore(&world, fixture).await;
    // Before a reconciler could make them anew.
    assert_eq!(inventories(&world).await, fixture["inventories"]);

    world.stack.reconciler.restart().await.unwrap();
    for name in COMPONENTS {
        world.condition(name, "Applied", "Applied").await;
        world.condition(name, "Fetched", "NotFound").await;
    }
    // The hook's ConfigMap is not among them, since it has run.
    assert_eq!(objects(&world, target).await, fixture["objects"]);
    assert_eq!(revisions(&world).await, fixture["revisions"]);

    // The source's id and the spec's digest are as they were, or the rollback would end here.
    proxy.put(APP, fixture["rejected"].as_str().unwrap());
    world.refresh("app").await;
    world.condition("app", "Fetched", "Fetched").await;
    world.condition("app", "UpToDate", "RolledBack").await;
    assert_eq!(objects(&world, target).await, fixture["objects"]);

    // Its inputs are on the shelf, and its bytes in a part.
    world.says(0, "rollback app --to 1 --wait").await;
    assert_eq!(objects(&world, target).await, fixture["objectsAtFirst"]);

    world.declare("new", &json!({"source": {"inline": crate::support::app("new")}})).await;
    world.condition("new", "Applied", "Applied").await;
    let root = format!("freshet-{}", uid(&world.get("new").await));
    let root = world.kube.get(&world.path("secrets", &root)).await.unwrap();
    let header: Value = serde_json::from_str(&header_of(&root).unwrap()).unwrap();
    assert_has_fixtures(header["format"].as_u64().unwrap());
}

async fn restore(world: &World, fixture: &Value) {
    let mut records = fixture["records"].to_string();
    world.secret("variables", &fixture["variables"]).await;
    for old in fixture["components"].as_array().unwrap() {
        let name = old["metadata"]["name"].as_str().unwrap();
        let mut new = world.component(name, &old["spec"]);
        new["metadata"]["annotations"] = old["metadata"]["annotations"].clone();
        records = records.replace(uid(old), uid(&world.create(new).await));
        // The commands need this much of the status. The rest must come from the record.
        let status = json!({"status": {"recordNamespace": world.namespace}});
        world.kube.patch(&(world.component_path(name) + "/status"), "test", &status).await.unwrap();
    }
    records = records.replace(fixture["namespace"].as_str().unwrap(), &world.namespace);
    let (old, new) = (fixture["cluster"].as_str().unwrap(), cluster(world).await);
    for mut secret in serde_json::from_str::<Vec<Value>>(&records).unwrap() {
        if let Some(header) = header_of(&secret) {
            secret["data"]["record.json"] =
                BASE64_STANDARD.encode(header.replace(old, &new)).into();
        }
        world.create(secret).await;
    }
}

async fn write(target: &str) -> Value {
    let plane = crate::support::new_plane().await;
    let (world, proxy) = world_on(&plane, target).await;
    let variables = json!({"PASSWORD": "not-a-real-one"});
    world.secret("variables", &variables).await;
    write_chart(&world, &proxy, target).await;

    let release = |n: u8| {
        let app = config_map("app", &format!("{n} ${{WORD}} ${{PASSWORD}}"));
        manifest(&[app, config_map("patched", "x"), config_map(&format!("only-{n}"), "x")])
    };
    let spec = |word: &str| {
        json!({
            "source": {"http": {"url": APP}, "interval": "1s"},
            "targetNamespace": target,
            "variables": {"values": {"WORD": word}, "from": [{"secretRef": {"name": "variables"}}]},
            "patches": [{"target": {"name": "patched"}, "patch": format!("data: {{value: {word}}}")}],
            "images": [{"from": "a.example/", "to": "b.example/"}],
        })
    };
    let settled = async |digest: &str| {
        world.applied("app", digest).await;
        world.settle("app").await;
        objects(&world, target).await
    };
    // Too large for the root.
    let first = proxy.put(APP, format!("{}# {}\n", release(1), noise(45_000)));
    world.declare("app", &spec("early")).await;
    let objects_at_first = settled(&first).await;
    world.declare("app", &spec("late")).await;
    settled(&first).await;
    let second = proxy.put(APP, release(2));
    settled(&second).await;
    settled(&proxy.put(APP, release(3))).await;
    world.says(0, "rollback app --wait").await;
    let objects = settled(&second).await;

    let mut components = Vec::new();
    for name in COMPONENTS {
        let it = world.get(name).await;
        let metadata = only(&it["metadata"], &["name", "uid", "annotations"]);
        components.push(json!({"metadata": metadata, "spec": it["spec"]}));
    }
    let secrets = world.path("secrets", "") + "?labelSelector=freshet.dev/record-of";
    let secrets = world.kube.get(&secrets).await.unwrap();
    let records = secrets["items"].as_array().unwrap().iter().map(|it| {
        let metadata = only(&it["metadata"], &["name", "labels", "annotations"]);
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": it["type"], "data": it["data"]})
    });
    json!({
        "cluster": cluster(&world).await,
        "namespace": world.namespace,
        "target": target,
        "variables": variables,
        "components": components,
        "records": records.collect::<Value>(),
        "rejected": release(3),
        "inventories": inventories(&world).await,
        "revisions": revisions(&world).await,
        "objects": objects,
        "objectsAtFirst": objects_at_first,
    })
}

/// Values, a random one, a hook that has run, and an approval that is spent.
async fn write_chart(world: &World, proxy: &Origin, target: &str) {
    let map = |name: &str, value: &str, annotations: &str| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\ndata:\n  value: {value}\n"
        )
    };
    let drawn = map("drawn", "{{ .Values.word }}-{{ randAlpha 16 }}", "");
    let hook = map("hook", "x", "helm.sh/hook: 'post-install,post-upgrade'");
    proxy.put(CHART, chart("1.0.0", &[("templates/a.yaml", &drawn), ("templates/b.yaml", &hook)]));
    let spec = json!({
        "source": {"http": {"url": CHART}, "interval": "1s"},
        "path": "app",
        "targetNamespace": target,
        "helmRelease": {"values": {"word": "given"}},
        "revision": {"policy": "Approve"},
    });
    world.declare("chart", &spec).await;
    world.condition("chart", "UpToDate", "AwaitingApproval").await;
    let digest = world.get("chart").await["status"]["pendingRevision"]["digest"].take();
    world.says(0, &format!("approve chart {} --wait", digest.as_str().unwrap())).await;
    let hook = world.path("configmaps", &format!("{target}/hook"));
    eventually("the hook", async || world.kube.delete(&hook).await.is_ok()).await;
}

async fn world_on(plane: &freshet_testbed::ControlPlane, target: &str) -> (World, Origin) {
    let proxy = Origin::start().await.unwrap();
    let variables = [("http_proxy".into(), proxy.url("")), ("NO_PROXY".into(), "127.0.0.1".into())];
    let flags = Flags { variables: &variables, fetcher: &["--allow-cidr=::1"], ..Flags::default() };
    let world = World::on(plane, flags).await;
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": target}});
    world.kube.apply(&namespace).await.unwrap();
    (world, proxy)
}

/// The data of each ConfigMap, by name.
async fn objects(world: &World, target: &str) -> Value {
    let list = world.kube.get(&world.path("configmaps", &format!("{target}/"))).await.unwrap();
    let maps = list["items"].as_array().unwrap().iter();
    maps.map(|it| (it["metadata"]["name"].as_str().unwrap(), it["data"].clone())).collect()
}

async fn inventories(world: &World) -> Value {
    let mut all = json!({});
    for name in COMPONENTS {
        let tree = world.says(0, &format!("tree {name} -o json")).await;
        let leaves = serde_json::from_str::<Vec<Value>>(&tree).unwrap();
        all[name] = leaves.iter().map(|it| only(it, &["kind", "namespace", "name"])).collect();
    }
    all
}

/// By named fields, so that the status may gain others.
async fn revisions(world: &World) -> Value {
    let fields =
        ["revision", "digest", "time", "cause", "outcome", "healthy", "created", "deleted"];
    let mut all = json!({});
    for name in COMPONENTS {
        let status = world.get(name).await["status"].take();
        let history = status["history"].as_array().unwrap().iter().map(|it| only(it, &fields));
        all[name] = json!({
            "applied": status["appliedRevision"]["digest"],
            "rejected": status["rejectedRevision"]["digest"],
            "history": history.collect::<Value>(),
        });
    }
    all
}

async fn cluster(world: &World) -> String {
    uid(&world.kube.get("/api/v1/namespaces/kube-system").await.unwrap()).into()
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

/// A part has none.
fn header_of(secret: &Value) -> Option<String> {
    let encoded = secret["data"]["record.json"].as_str()?;
    Some(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
}

fn only(object: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|&field| (field, object[field].clone())).collect()
}
