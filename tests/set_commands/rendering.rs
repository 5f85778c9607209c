//! `freshet render` of a ComponentSet.

use freshet_testbed::{Origin, Output, Scratch};
use serde_json::{Value, json};

use super::{inline, set};
use crate::kubectl_parity::ours;
use crate::support::{World, app, archive_source, assert_has, freshet, manifest, tgz};

fn printed(output: Output) -> Vec<Value> {
    ours(output.success().unwrap().as_bytes()).unwrap()
}

fn each<'a>(objects: &'a [Value], pointer: &str) -> Vec<&'a str> {
    objects.iter().map(|it| it.pointer(pointer).unwrap().as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_list_needs_no_cluster_and_gives_components_that_render() {
    let list =
        json!([{"name": "us", "text": "a\nb: c"}, {"name": "eu", "text": "no", "canary": true}]);
    let inline =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{name}}}, data: {a: {{text}}}}";
    let mut set = set("shop", &json!({"list": list}), &json!({"source": {"inline": inline}}));
    set["spec"]["rollout"] = json!({"waves": [{"selector": {"matchLabels": {"canary": "true"}}}]});
    let text = manifest(&[set]);
    let render = async |text: Vec<u8>| {
        freshet(&["render", "-f", "-", "--kubeconfig", "/absent"], text).await.success().unwrap()
    };
    let members = render(text.clone().into()).await;
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), utf16] {
        assert_eq!(render(saved).await, members);
    }
    assert_eq!(each(&ours(members.as_bytes()).unwrap(), "/metadata/name"), ["shop-eu", "shop-us"]);
    let objects = ours(render(members.into()).await.as_bytes()).unwrap();
    assert_eq!(each(&objects, "/data/a"), ["no", "a\nb: c"]);
}

#[tokio::test]
async fn an_error_names_the_entry_or_the_field_and_nothing_is_printed() {
    let list = json!({"list": [{"name": "eu"}, {"zone": "us"}, {"name": "eu"}]});
    for (for_each, words) in [
        (list, "entry 2: metadata.name: the entry has no field name"),
        (json!({"list": [{"name": "a"}, {"name": "a"}]}), "has the name shop-a too"),
        (json!({}), "set exactly one of list, clusters and folders"),
        (json!({"list": [], "cluster": {}}), "unknown field spec.forEach.cluster"),
        (json!({"folders": {"source": {"inline": app("")}, "glob": "*"}}), "has no folders"),
        (json!({"folders": {"source": {}, "glob": "*"}}), "spec.forEach.folders.source"),
        (json!({"clusters": {}}), "spec.forEach.clusters needs a kubeconfig"),
    ] {
        let text = manifest(&[set("shop", &for_each, &inline())]);
        let output = freshet(&["render", "-f", "-", "--kubeconfig", "/absent"], text).await;
        assert_eq!((output.code, &*output.stdout), (Some(1), ""), "{output:?}");
        assert_has(output.stderr, words);
    }
}

#[tokio::test]
async fn folders_come_from_the_source_or_from_a_checkout() {
    let (origin, scratch) = (Origin::start().await.unwrap(), Scratch::new().unwrap());
    let files = [("apps/web/a.yaml", ""), ("apps/off/a.yaml", ""), ("docs/a.md", "")];
    let mut folders = archive_source(&origin, tgz(&files));
    (folders["glob"], folders["exclude"]) = ("apps/*".into(), json!(["apps/off"]));
    let text = manifest(&[set("shop", &json!({"folders": folders}), &json!({}))]);
    let members = printed(freshet(&["render", "-f", "-"], &text).await);
    assert_eq!(each(&members, "/spec/path"), ["apps/web"]);
    assert_eq!(members[0]["spec"]["source"]["http"], folders["source"]["http"]);

    scratch.write("apps/New_One/a.yaml", "").unwrap();
    scratch.write("sets/shop.yaml", &text).unwrap();
    let (root, requests) = (scratch.path().to_str().unwrap(), origin.log("/download").len());
    let members = printed(freshet(&["render", "-f", root, "--source", root], "").await);
    assert_eq!(each(&members, "/metadata/name"), ["shop-new-one"]);
    assert_eq!(origin.log("/download").len(), requests);

    let empty = freshet(&["render", "-f", "-"], text.replace("apps/*", "none/*")).await;
    assert_has(&empty.stderr, "spec.forEach gives no entries");
    assert_eq!(empty.success().unwrap(), "");
}

#[tokio::test]
async fn clusters_come_from_the_kubeconfig_and_the_api_server_takes_the_result() {
    let world = World::new().await;
    for (name, tier) in [("eu", "edge"), ("us", "core")] {
        world.secret(name, &json!({"kubeconfig": "hunter2"})).await;
        world.kubectl(&format!("label secret {name} tier={tier}")).await;
    }
    let clusters = json!({"clusters": {"selector": {"matchLabels": {"tier": "edge"}}}});
    let text = manifest(&[set("shop", &clusters, &inline())]);
    let members = world.freshet("render -f -", &text).await.success().unwrap();
    assert!(!members.contains("hunter2") && !members.contains("aHVudGVy"));
    let [member] = &ours(members.as_bytes()).unwrap()[..] else { panic!("{members}") };
    assert_eq!(
        member["spec"]["kubeConfig"],
        json!({"secretRef": {"name": "eu", "key": "kubeconfig"}})
    );
    world.feed("apply --server-side --dry-run=server", &members).await;
    assert_has(world.freshet("diff -f -", &text).await.stderr, "pass what freshet render prints");
}
