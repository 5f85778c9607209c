//! The takeover from the real Helm.

use std::os::unix::fs::PermissionsExt;

use freshet_testbed::{Output, Scratch};
use serde_json::{Value, json};

use super::old_tools::{hooks_run, run_helm, serve_chart, shop_chart};
use super::{Running, takeover};
use crate::kubectl_parity::ours;
use crate::support::{World, assert_has, manifest};

const EXTRA: (&str, &str) =
    ("templates/extra.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}");

async fn helm(world: &World, words: &str, package: &[u8]) -> Output {
    run_helm(world.kube.kubeconfig(), &format!("{words} -n {}", world.namespace), package).await
}

/// Installs the release `shop`, and upgrades it once.
async fn install(world: &World, package: &[u8]) -> Running {
    for tag in ["v1", "v2"] {
        let values = format!("--set image.tag={tag},replicas=2,dsn=user:hunter2@db");
        let words =
            format!("upgrade --install shop CHART {values} --labels world={}", world.namespace);
        helm(world, &words, package).await.success().unwrap();
    }
    let object = |api_version, kind, name| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": world.namespace}});
    Running::of(
        world,
        &[object("apps/v1", "Deployment", "shop"), object("v1", "Secret", "shop-login")],
    )
    .await
}

async fn import(world: &World, flags: &str) -> Output {
    let output = world
        .freshet(&format!("import --live --from helm {}/shop{flags}", world.namespace), "")
        .await;
    assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    output
}

async fn pod_template(world: &World, holds: impl Fn(&Value) -> bool) {
    let path = format!("/apis/apps/v1/namespaces/{}/deployments/shop", world.namespace);
    world.until(&path, |it| holds(&it["spec"]["template"])).await;
}

#[tokio::test]
async fn a_release_is_taken_over_with_no_hook_and_no_change_and_can_be_given_back() {
    let (world, package, scratch) =
        (super::world().await, shop_chart("1.0.0", &[]), Scratch::new().unwrap());
    let running = install(&world, &package).await;
    let repository = serve_chart(&world.origin, "/charts", package.clone());
    assert_has(import(&world, "").await.stderr, "pass --repository app=URL");

    let printed = import(&world, &format!(" --repository {repository}")).await.success().unwrap();
    assert_has(&printed, "a dry run changes nothing");
    let [secret, component] = &ours(printed.as_bytes()).unwrap()[..] else { panic!("{printed}") };
    assert_eq!(secret["stringData"], json!({"values.yaml": "dsn: user:hunter2@db\n"}));
    assert_eq!(
        component["spec"]["helmRelease"]["values"],
        json!({"image": {"tag": "v2"}, "replicas": 2})
    );
    world.feed("create", &printed).await;
    let name = &format!("{}-shop", world.namespace);
    world.condition(name, "Applied", "Applied").await;

    let label = "label --overwrite secret sh.helm.release.v1.shop.v2";
    world.kubectl(&format!("{label} status=pending-upgrade")).await;
    assert_has(takeover(&world, "--all").await.stderr, "Helm is changing the release");
    world.kubectl(&format!("{label} status=deployed")).await;
    let refused = takeover(&world, "--all --backup /nonexistent/backup.yaml").await;
    assert_has(refused.stderr, "cannot write the backup");
    helm(&world, "status shop", &[]).await.success().unwrap();
    let backup = scratch.path().join("backup.yaml");
    let said =
        takeover(&world, &format!("--all --backup {}", backup.display())).await.success().unwrap();
    assert_has(said, &backup.display().to_string());
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(helm(&world, "uninstall shop", &[]).await.stderr, "not found");
    world.refresh(name).await;
    running.assert_taken_over(&world).await;
    assert_eq!(hooks_run(&world), [""; 0]);

    // The way back, as the guide has it.
    world.kubectl(&format!("delete component {name}")).await;
    world.feed("create", &std::fs::read_to_string(&backup).unwrap()).await;
    let again = "upgrade shop CHART --reuse-values --take-ownership --force-conflicts";
    helm(&world, again, &package).await.success().unwrap();
    pod_template(&world, |it| it["metadata"]["annotations"]["revision"] == "3").await;
    let objects = helm(&world, "get manifest shop", &[]).await.success().unwrap();
    let get = ["get", "-f", "-", "-n", &world.namespace, "-o", "json", "--show-managed-fields"];
    let live = world.kube.kubectl(&get, &objects).await.unwrap().success().unwrap();
    let mut live = ours(live.as_bytes()).unwrap();
    for object in &mut live {
        let managers = object["metadata"]["managedFields"].as_array_mut().unwrap();
        managers.retain(|it| it["manager"] != "freshet");
    }
    world.feed("replace", &manifest(&live)).await;
    let later = "upgrade shop CHART --reuse-values --set replicas=3";
    helm(&world, later, &package).await.success().unwrap();
}

#[tokio::test]
async fn the_number_of_a_release_goes_on_after_its_secrets_are_gone() {
    let (world, package, scratch) =
        (super::world().await, shop_chart("1.0.0", &[]), Scratch::new().unwrap());
    install(&world, &package).await;
    // The repository is one of `helm repo add`.
    let url = serve_chart(&world.origin, "/charts", package);
    let config = scratch.write(
        "repositories.yaml",
        json!({"repositories": [{"name": "a", "url": url, "username": "a", "password": "b"}]})
            .to_string(),
    );
    scratch.write("a-index.yaml", "entries: {app: [{urls: [\"app-1.0.0.tgz\"]}]}").unwrap();
    let mut command = world.command(&format!("import --live --from helm {}/shop", world.namespace));
    command
        .env("HELM_REPOSITORY_CONFIG", config.unwrap())
        .env("HELM_REPOSITORY_CACHE", scratch.path());
    world
        .feed("create", &freshet_testbed::run(command, "").await.unwrap().success().unwrap())
        .await;
    let name = &format!("{}-shop", world.namespace);
    world.condition(name, "Applied", "Applied").await;

    let requests = world.origin.log("/charts/index.yaml");
    assert!(
        !requests.is_empty()
            && requests.iter().all(|it| it.request.header("authorization") == Some("Basic YTpi"))
    );

    let mut command = world.command("takeover --all");
    command.current_dir(scratch.path());
    let said = freshet_testbed::run(command, "").await.unwrap().success().unwrap();
    let file = said.lines().find_map(|it| it.split("out of Git: ").nth(1)).unwrap();
    assert_eq!(ours(&std::fs::read(scratch.path().join(file)).unwrap()).unwrap().len(), 2);
    let password = world.kubectl("get secret shop-login -o jsonpath={.data.generated}").await;
    let change = json!({"spec": {"helmRelease": {"values": {"image": {"tag": "v3"}}}}});
    world.kube.patch(&world.component_path(name), "user", &change).await.unwrap();
    pod_template(&world, |it| it["metadata"]["annotations"]["revision"] == "3").await;
    assert_eq!(hooks_run(&world), ["hook-pre-upgrade"]);
    assert_eq!(
        world.kubectl("get secret shop-login -o jsonpath={.data.generated}").await,
        password
    );
}

#[tokio::test]
async fn what_would_do_harm_is_suspended_and_is_taken_over_only_by_force() {
    let world = super::world().await;
    let running = install(&world, &shop_chart("1.0.0", &[EXTRA])).await;
    let absent =
        import(&world, &format!(" --repository app={}", world.origin.url("/absent"))).await;
    assert_has(&absent.stderr, "it is not known what would change");
    assert_has(absent.stdout, "suspend: true");
    let unchecked =
        import(&world, &format!(" --no-check --repository {}", world.origin.url("/absent"))).await;
    assert!(!unchecked.success().unwrap().contains("suspend"));

    // The version was published again, with other templates.
    let repository = serve_chart(&world.origin, "/charts", shop_chart("1.0.0", &[]));
    let imported = import(&world, &format!(" --repository {repository}")).await;
    let namespace = &world.namespace;
    for words in [
        &format!(
            "Deployment {namespace}/shop would restart or stop pods: spec.template.metadata.annotations.revision"
        ),
        &format!("ConfigMap {namespace}/extra is not in the source"),
        &format!("the hook ConfigMap {namespace}/hook-pre-upgrade would run"),
    ] {
        assert_has(&imported.stderr, words);
    }
    world.feed("create", &imported.success().unwrap()).await;
    let name = &format!("{namespace}-shop");
    let refused = takeover(&world, "--all").await;
    assert_eq!(refused.code, Some(1));
    assert_has(refused.stderr, "the import has suspended the Component: dry run: Deployment");
    helm(&world, "status shop", &[]).await.success().unwrap();

    takeover(&world, "--all --force").await.success().unwrap();
    assert_has(helm(&world, "uninstall shop", &[]).await.stderr, "not found");
    running.assert_unchanged(&world).await;
    world.says(0, &format!("resume {name}")).await;
    pod_template(&world, |it| it["metadata"]["annotations"]["revision"] == "3").await;
    world.condition(name, "Applied", "Applied").await;
    assert_eq!(hooks_run(&world), ["hook-pre-upgrade"]);
    takeover(&world, "--all").await.success().unwrap();
    assert_eq!(world.kubectl("get secrets -l name=shop -o name").await, "");
}

/// Imports the release `shop` after `helm install` with `flags`, and after `prepare`.
async fn import_installed(
    world: &World,
    (package, flags): (Vec<u8>, &str),
    prepare: impl AsyncFnOnce(),
) -> Output {
    let words = format!("install shop CHART --labels world={} {flags}", world.namespace);
    helm(world, &words, &package).await.success().unwrap();
    prepare().await;
    let repository = serve_chart(&world.origin, "/charts", package);
    import(world, &format!(" --repository {repository}")).await
}

#[tokio::test]
async fn the_dry_run_sees_what_only_the_old_tool_has_set_whatever_words_are_secret() {
    let world = super::world().await;
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}";
    let db = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: shop}, spec: {selector: {matchLabels: {a: b}}, \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}";
    let package =
        shop_chart("1.0.0", &[("templates/service.yaml", service), ("templates/db.yaml", db)]);
    // As a post-renderer would.
    let add = async || {
        for (object, patch) in [
            ("deployment", r#"{"spec":{"template":{"spec":{"nodeSelector":{"a":"b"}}}}}"#),
            (
                "statefulset",
                r#"{"spec":{"replicas":3,"template":{"spec":{"serviceAccountName":"a"}}}}"#,
            ),
            ("service", r#"{"spec":{"type":"NodePort"}}"#),
        ] {
            world.kubectl(&format!("patch {object} shop --field-manager=helm -p {patch}")).await;
        }
        let more =
            "{apiVersion: v1, kind: Secret, metadata: {name: shop-login}, stringData: {more: a}}";
        let apply =
            ["apply", "--server-side", "--field-manager=helm-3", "-n", &world.namespace, "-f", "-"];
        world.kube.kubectl(&apply, &format!("---\n{more}")).await.unwrap().success().unwrap();
    };
    let imported = import_installed(&world, (package, "--set dsn=temp,other=notation"), add).await;
    assert_has(&imported.stderr, "would restart or stop pods: spec.***late.spec.nodeSelector.");
    assert_has(&imported.stderr, "would lose its address or its pods: spec.type");
    assert_has(&imported.stderr, "spec.***late.spec.serviceAccountName");
    assert_has(&imported.stderr, "would lose values: data.more");
    assert_has(&imported.stderr, "a dry run shows 4 changes");
    assert_has(imported.stdout, "suspend: true");
}

#[tokio::test]
async fn large_numbers_and_the_checksum_of_a_generated_secret_stay_as_helm_has_them() {
    let world = super::world().await;
    let secret = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "admin" }}
{apiVersion: v1, kind: Secret, metadata: {name: admin}, data: {
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old | quote }},
  limit: {{ index .Values.limits 0 "a.b" | toString | b64enc | quote }}}}"#;
    let admin = r#"{apiVersion: apps/v1, kind: Deployment, metadata: {name: admin}, spec: {
  selector: {matchLabels: {app: admin}},
  template: {spec: {containers: [{name: a, image: a}]}, metadata: {labels: {app: admin}, annotations: {
    checksum/secret: {{ include "app/templates/secret.yaml" . | sha256sum | quote }}}}}}}"#;
    let package =
        shop_chart("1.0.0", &[("templates/secret.yaml", secret), ("templates/admin.yaml", admin)]);
    let flags = r"--set image.tag=20240101,limits[0].a\.b=10485760";
    let printed = import_installed(&world, (package, flags), async || {}).await.success().unwrap();
    assert_has(&printed, "a dry run changes nothing");
    let checksum = async || {
        world
            .kubectl("get deployment admin -o jsonpath={.spec.template.metadata.annotations}")
            .await
    };
    let before = checksum().await;
    world.feed("create", &printed).await;
    let name = &format!("{}-shop", world.namespace);
    world.condition(name, "Applied", "Applied").await;
    takeover(&world, "--all").await.success().unwrap();

    let change = async |values, revision: &str| {
        let change = json!({"spec": {"helmRelease": {"values": values}}});
        world.kube.patch(&world.component_path(name), "user", &change).await.unwrap();
        pod_template(&world, |it| it["metadata"]["annotations"]["revision"] == revision).await;
        world.refresh(name).await;
    };
    change(json!({"replicas": 3}), "2").await;
    pod_template(&world, |it| it["spec"]["containers"][0]["image"] == "web:20240101").await;
    assert_eq!(checksum().await, before);
    change(json!({"limits": [{"a.b": 1}]}), "3").await;
    assert_ne!(checksum().await, before);
}
