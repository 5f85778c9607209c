//! The takeover of an app of apps from Argo CD.

use freshet_testbed::Kube;
use serde_json::{Value, json};

use super::old_tools::{create_with_status, declared, plane, serve_chart};
use super::{Running, reference_to, takeover};
use crate::helm::{chart, showing};
use crate::support::{Flags, World, assert_has, config_map, deployment, manifest};

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

fn group_of(object: &Value) -> &str {
    object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |it| it.0)
}

/// With the marks of the Application `name`.
fn tracked(mut object: Value, name: &str, namespace: &str) -> Value {
    let [kind, own] = [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
    let id = format!("{name}:{}/{kind}:{namespace}/{own}", group_of(&object));
    object["metadata"]["annotations"][TRACKING_ID] = id.into();
    object["metadata"]["labels"]["app.kubernetes.io/instance"] = name.into();
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn application(world: &World, name: &str, more: &Value) -> Value {
    let mut spec = json!({
        "project": "team",
        "destination": {"server": "https://kubernetes.default.svc", "namespace": world.namespace},
        "syncPolicy": {"automated": {"prune": true, "selfHeal": true}},
    });
    json_patch::merge(&mut spec, more);
    let mut application = declared(&world.namespace, "Application", name, &spec);
    application["metadata"]["finalizers"] = json!([FINALIZER]);
    application
}

/// Creates an Application with its status, and applies its `objects` as its controller does.
async fn synced(world: &World, mut application: Value, objects: &[Value]) -> Vec<Value> {
    let name = application["metadata"]["name"].as_str().unwrap().to_owned();
    let objects: Vec<_> =
        objects.iter().map(|it| tracked(it.clone(), &name, &world.namespace)).collect();
    let listed = objects.iter().map(|it| {
        json!({"group": group_of(it), "kind": it["kind"], "name": it["metadata"]["name"], "namespace": world.namespace})
    });
    application["status"] = json!({"resources": listed.collect::<Vec<_>>()});
    create_with_status(world, &application).await;
    let plain: Vec<_> = objects.into_iter().filter(|it| group_of(it) != "argoproj.io").collect();
    if !plain.is_empty() {
        world.feed("apply --field-manager=argocd-controller", &manifest(&plain)).await;
    }
    plain
}

async fn add_settings(world: &World, url: &str, authority: &Value) {
    let home = &world.namespace;
    let login = json!({"url": url, "username": "x-access-token", "password": "hunter2"});
    let metadata =
        json!({"name": "repo", "labels": {"argocd.argoproj.io/secret-type": "repository"}});
    world.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": login})).await;
    let mut certificates = config_map("argocd-tls-certs-cm", "");
    certificates["data"] = json!({url.split(['/', ':']).nth(3).unwrap(): authority});
    world.create(certificates).await;
    let limits =
        json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": home}]});
    world.create(declared(home, "AppProject", "team", &limits)).await;
}

#[tokio::test]
async fn an_app_of_apps_is_taken_over_with_its_application_set() {
    let (plane, (repository, origin, keys)) = (plane().await, crate::git::served().await);
    let world = World::on(&plane, Flags::default()).await;
    let (url, home) = (origin.url("/app.git"), &world.namespace);
    add_settings(&world, &url, &keys["ca.crt"]).await;
    let git = |path: &str| json!({"repoURL": url, "targetRevision": "HEAD", "path": path});
    let shown = showing(r#"printf "%s %v %s" .Values.color .Values.size .Release.Name"#);
    let charts =
        serve_chart(&world.origin, "/charts", chart("1.0.0", &[("templates/app.yaml", &shown)]));
    let helm = json!({"valueFiles": ["$values/values/shop.yaml"], "parameters": [{"name": "size", "value": "3"}]});
    let sources = json!([
        {"repoURL": charts, "chart": "app", "targetRevision": "1.0.0", "helm": helm},
        {"repoURL": url, "targetRevision": "main", "ref": "values"},
        git("extra"),
    ]);
    let shop = application(&world, "shop", &json!({"sources": sources, "syncPolicy": null}));
    let ignored =
        json!([{"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}]);
    let web =
        application(&world, "web", &json!({"source": git("web"), "ignoreDifferences": ignored}));
    let template = application(&world, "{{name}}", &json!({"source": git("{{name}}")}));
    let template = json!({"metadata": {"name": "{{name}}", "finalizers": [FINALIZER]}, "spec": template["spec"]});
    let generators = json!([{"list": {"elements": [{"name": "one"}, {"name": "two"}]}}]);
    let set = declared(
        home,
        "ApplicationSet",
        "set",
        &json!({"generators": generators, "template": template}),
    );
    let mut pods = deployment("web");
    pods["spec"]["replicas"] = 1.into();
    let elsewhere =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "elsewhere"}});
    let files = [
        ("apps/all.yaml", manifest(&[shop.clone(), web.clone(), set.clone()])),
        ("values/shop.yaml", "{color: red, size: 1}".into()),
        ("extra/map.yaml", manifest(&[config_map("extra", "x")])),
        ("web/web.yaml", manifest(&[pods.clone(), elsewhere])),
        ("web/unread/map.yaml", manifest(&[config_map("unread", "x")])),
        ("one/map.yaml", manifest(&[config_map("one", "x")])),
        ("two/map.yaml", manifest(&[config_map("two", "x")])),
    ];
    repository.commit(&files.each_ref().map(|(name, text)| (*name, &**text))).await.unwrap();

    let root = application(&world, "root", &json!({"source": git("apps")}));
    synced(&world, root, &[shop.clone(), web.clone(), set.clone()]).await;
    let mut objects = synced(
        &world,
        tracked(shop, "root", home),
        &[config_map("app", "red 3 shop"), config_map("extra", "x")],
    )
    .await;
    pods["spec"]["replicas"] = 5.into();
    objects.extend(synced(&world, tracked(web, "root", home), &[pods]).await);
    let set = world.create(tracked(set, "root", home)).await;
    for name in ["one", "two"] {
        let mut generated = application(&world, name, &json!({"source": git(name)}));
        generated["metadata"]["ownerReferences"] = reference_to(&set);
        objects.extend(synced(&world, generated, &[config_map(name, "x")]).await);
    }
    let running = Running::of(&world, &objects).await;

    let imported = world.freshet("import --live --from argocd --no-sets", "").await;
    assert!(!imported.stderr.contains("hunter2"));
    assert_has(&imported.stderr, "total: 5 objects: 5 import, 0 are suspended");
    assert_has(
        &imported.stderr,
        "not carried over: destinations, clusterResourceWhitelist of AppProject team",
    );
    assert_eq!(imported.stderr.matches("\nchange: ").count(), 1, "{}", imported.stderr);
    assert_has(&imported.stderr, "Namespace elsewhere would be created");
    world.feed("create", &imported.success().unwrap()).await;
    let named = |name: &str| format!("{home}-{name}");
    for name in ["root", "web", "one", "two"] {
        world.condition(&named(name), "Applied", "Applied").await;
    }
    assert_one_by_one(&world, &set).await;

    for name in ["shop", "shop-2"].map(named) {
        assert_has(
            takeover(&world, &named("shop")).await.stderr,
            "has not applied its objects yet",
        );
        world.condition(&name, "UpToDate", "AwaitingApproval").await;
        world.says(0, &format!("approve {name}")).await;
        world.condition(&name, "Applied", "Applied").await;
    }
    takeover(&world, "--all").await.success().unwrap();
    assert_eq!(world.kubectl("get applications,applicationsets -o name").await, "");
    running.assert_taken_over(&world).await;
    assert_eq!(world.kubectl("get deploy/web -o jsonpath={.spec.replicas}").await, "5");
    assert!(!world.kubectl("get configmaps,deployments -o yaml").await.contains(TRACKING_ID));
}

/// An Application whose set or whose parent goes on is disarmed, and stays.
async fn assert_one_by_one(world: &World, set: &Value) {
    let home = &world.namespace;
    let said = takeover(world, &format!("{home}-one {home}-web")).await.success().unwrap();
    assert_has(&said, &format!("one: not deleted, because ApplicationSet {home}/set"));
    assert_has(&said, &format!("web: not deleted, because Application {home}/root"));
    let path = |name| format!("/apis/argoproj.io/v1alpha1/namespaces/{home}/applications/{name}");
    let (one, two) =
        (world.kube.get(&path("one")).await.unwrap(), world.kube.get(&path("two")).await.unwrap());
    assert_eq!(
        (&one["metadata"]["finalizers"], &one["spec"]["syncPolicy"]),
        (&Value::Null, &json!({}))
    );
    assert_eq!(two["metadata"]["finalizers"], json!([FINALIZER]));
    let set = world.kube.get(&Kube::path_of(set).unwrap()).await.unwrap();
    assert_eq!(set["spec"]["syncPolicy"]["preserveResourcesOnDeletion"], true);
    assert_eq!(set["spec"]["ignoreApplicationDifferences"][0]["name"], "one");
}

#[tokio::test]
async fn an_application_set_becomes_a_set_of_only_what_the_dry_run_has_passed() {
    let (plane, (repository, origin, keys)) = (plane().await, crate::git::served().await);
    let world = World::on(&plane, Flags::default()).await;
    let (url, home) = (origin.url("/app.git"), &world.namespace);
    add_settings(&world, &url, &keys["ca.crt"]).await;
    let of = |name: &str| {
        application(
            &world,
            name,
            &json!({"source": {"repoURL": url, "path": format!("apps/{name}")}}),
        )
    };
    let metadata = json!({"name": "{{path.basename}}", "labels": {"world": home}});
    let spec = json!({
        "generators": [{"git": {"repoURL": url, "revision": "HEAD", "directories": [{"path": "apps/*"}]}}],
        "template": {"metadata": metadata, "spec": of("{{path.basename}}")["spec"]},
    });
    let set = world.create(declared(home, "ApplicationSet", "set", &spec)).await;
    let mut restarting = deployment("web");
    let files = [
        ("apps/one/map.yaml", manifest(&[config_map("one", "x")])),
        ("apps/two/map.yaml", manifest(&[config_map("two", "x")])),
        ("apps/web/web.yaml", manifest(&[restarting.clone()])),
    ];
    repository.commit(&files.each_ref().map(|(name, text)| (*name, &**text))).await.unwrap();
    restarting["spec"]["template"]["spec"]["containers"][0]["image"] = "older".into();
    let mut objects = Vec::new();
    for object in [config_map("one", "x"), config_map("two", "x"), restarting] {
        let mut generated = of(object["metadata"]["name"].as_str().unwrap());
        generated["metadata"]["ownerReferences"] = reference_to(&set);
        objects.extend(synced(&world, generated, &[object]).await);
    }
    let running = Running::of(&world, &objects).await;

    let imported = world.freshet("import --live set", "").await;
    assert_has(
        &imported.stderr,
        &format!("the ComponentSet {home}-set, for 2 of its Applications"),
    );
    assert_has(&imported.stderr, "keep their own Components: web");
    assert!(!imported.stderr.contains("hunter2"));
    world.feed("create", &imported.success().unwrap()).await;
    for name in ["one", "two"] {
        world.condition(&format!("{home}-{name}"), "Applied", "Applied").await;
    }
    assert_eq!(world.get(&format!("{home}-web")).await["spec"]["suspend"], true);
    let said = takeover(&world, &format!("{home}-set")).await.success().unwrap();
    assert_has(&said, "two: not deleted, because ApplicationSet");
    running.assert_unchanged(&world).await;

    takeover(&world, "--all --force").await.success().unwrap();
    assert_eq!(world.kubectl("get applications,applicationsets -o name").await, "");
    running.assert_unchanged(&world).await;

    // The set now follows the folders, and is no Component among the users of their source.
    let three = manifest(&[config_map("three", "x")]);
    repository.commit(&[("apps/three/map.yaml", &three)]).await.unwrap();
    assert_has(world.says(0, &format!("invalidate {home}-set")).await, " changed: ");
    world.condition(&format!("{home}-three"), "Ready", "Ready").await;
    let said = world.says(0, &format!("invalidate componentset:{home}-set --wait")).await;
    assert_eq!(said.matches("healthy: ").count(), 3, "{said}");
    world.kubectl(&format!("delete component {home}-web")).await;
    let said = world.says(0, "invalidate --all --wait").await;
    assert_eq!(said.matches("healthy: ").count(), 3, "{said}");
}
