//! The Applications of Argo CD.

use freshet_testbed::Origin;
use serde_json::{Value, json};

use super::{import, object, yaml};
use crate::support::{
    archive_source, assert_has, config_map, deployment, freshet, manifest, rendered, tgz,
};

const GIT: &str = "repoURL: 'https://git.test/a.git'";

fn application(name: &str, more: &str) -> Value {
    let mut spec = yaml(
        "{project: default, destination: {name: in-cluster, namespace: shop}, syncPolicy: {automated: {}}}",
    );
    json_patch::merge(&mut spec, &yaml(more));
    object("argoproj.io/v1alpha1", "Application", &format!("argocd/{name}"), &spec.to_string())
}

fn project(name: &str, more: &str) -> Value {
    let open = "sourceRepos: ['*']\ndestinations: [{server: '*', namespace: '*'}]\nclusterResourceWhitelist: [{group: '*', kind: '*'}]";
    object(
        "argoproj.io/v1alpha1",
        "AppProject",
        &format!("argocd/{name}"),
        &format!("{open}\n{more}"),
    )
}

fn secret(kind: &str, name: &str, keys: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": "argocd", "labels": {"argocd.argoproj.io/secret-type": kind}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys})
}

#[tokio::test]
async fn a_chart_keeps_its_values_in_their_order_and_its_policy() {
    let spec = r#"
sources:
- repoURL: registry.test/charts
  chart: app
  targetRevision: 1.*
  helm:
    valueFiles: [own.yaml, $values/a.yaml, later.yaml]
    values: "{a: 1, list: [{x: 1}], gone: null}"
    parameters:
    - {name: a, value: "2000000"}
    - {name: 'list[0].y', value: "true", forceString: true}
    - {name: 'dotted\.key', value: "$ARGOCD_APP_NAME,b"}
    skipCrds: true
- {repoURL: 'https://git.test/a.git', targetRevision: v1, ref: values}
ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas], jqPathExpressions: ['.a.b', '.c[].d']}]
syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true, ServerSideApply=true, Validate=false]}"#;
    let printed =
        import(&manifest(&[application("shop", spec), project("default", "")]), &[]).await;
    let expected = r#"
adopt: true
adoptFrom: ArgoCD
source: {helm: {repository: "oci://registry.test/charts", chart: app, semver: 1.*}, interval: 3m}
targetNamespace: shop
keepNamespaces: true
createNamespace: true
prune: {enabled: true}
drift: {addedFields: Keep, ignore: [{target: {group: apps, kind: Deployment}, paths: [/spec/replicas, /a/b]}]}
helmRelease:
  name: shop
  crds: Skip
  argoAnnotations: true
  exactIntegers: true
  values: {a: 2000000, list: [{x: 1, "y": "true"}], gone: null, dotted.key: "shop,b"}
  valuesFiles: [own.yaml]
  valuesFrom:
  - {source: {git: {url: "https://git.test/a.git", ref: v1}}, path: a.yaml}
  - {source: {helm: {repository: "oci://registry.test/charts", chart: app, semver: 1.*}}, path: later.yaml}"#;
    assert_eq!(printed.spec("shop"), &yaml(expected));
    printed.assert_lists("spec.ignoreDifferences[0].jqPathExpressions spec.syncPolicy.syncOptions");
}

#[tokio::test]
async fn manual_sync_becomes_approval_and_a_project_is_never_dropped_in_silence() {
    let folder = format!("source: {{{GIT}, path: a, directory: {{recurse: true}}}}");
    let objects = [
        application("manual", &format!("{folder}\nsyncPolicy: null\nproject: windows")),
        application(
            "disabled",
            &format!(
                "{folder}\nsyncPolicy: {{automated: {{enabled: false, prune: true}}}}\nproject: unseen"
            ),
        ),
        application("signed", &format!("{folder}\nproject: signed")),
        project("windows", "syncWindows: [{kind: deny}]"),
        project("signed", "signatureKeys: [{keyID: a}]"),
    ];
    let printed = import(&manifest(&objects), &[]).await;
    for spec in ["manual", "disabled"].map(|name| printed.spec(name)) {
        assert_eq!(
            [&spec["revision"], &spec["prune"]],
            [&json!({"policy": "Approve"}), &json!({"enabled": false})]
        );
    }
    assert_eq!(printed.spec("signed")["suspend"], true);
    for words in [
        "syncWindows of AppProject windows",
        "AppProject unseen is not in the input",
        "requires signed commits",
    ] {
        assert_has(&printed.notes, words);
    }
}

#[tokio::test]
async fn repositories_and_clusters_keep_their_credentials() {
    let at = |name: &str, url: &str, cluster: &str| {
        application(
            name,
            &format!(
                "{{source: {{repoURL: '{url}', kustomize: {{}}}}, destination: {{name: {cluster}}}}}"
            ),
        )
    };
    let cluster = |name: &str, config: Value| {
        secret(
            "cluster",
            name,
            &json!({"name": name, "server": "https://far.test", "config": config.to_string()}),
        )
    };
    let mut hosts = config_map("argocd-ssh-known-hosts-cm", "");
    (hosts["metadata"]["namespace"], hosts["data"]) =
        ("argocd".into(), json!({"ssh_known_hosts": "git.test key"}));
    let objects = [
        at("https", "https://git.test/team/a.git", "token"),
        at("ssh", "git@git.test:team/b.git", "exec"),
        secret("repo-creds", "wide", &json!({"url": "https://git.test", "password": "other"})),
        secret(
            "repo-creds",
            "team",
            &json!({"url": "https://git.test/team", "username": "a", "password": "hunter2"}),
        ),
        secret(
            "repository",
            "key",
            &json!({"url": "git@git.test:team/b", "sshPrivateKey": "hunter2"}),
        ),
        cluster("token", json!({"bearerToken": "hunter2", "tlsClientConfig": {"caData": "Y2E="}})),
        cluster("exec", json!({"awsAuthConfig": {"clusterName": "a"}})),
        hosts,
    ];
    let printed = import(&manifest(&objects), &[]).await;
    let (https, ssh) = (printed.spec("https"), printed.spec("ssh"));
    assert_eq!(https["source"]["secretRef"], json!({"name": "team", "namespace": "argocd"}));
    assert_eq!((&https["suspend"], &ssh["suspend"]), (&Value::Null, &json!(true)));
    let keys = |name: &Value| {
        &printed.secrets.iter().find(|it| it["metadata"]["name"] == *name).unwrap()["stringData"]
    };
    assert_eq!(
        keys(&ssh["source"]["secretRef"]["name"]),
        &json!({"identity": "hunter2", "known_hosts": "git.test key"})
    );
    let kubeconfig =
        yaml(keys(&https["kubeConfig"]["secretRef"]["name"])["value"].as_str().unwrap());
    assert_eq!(kubeconfig["users"][0]["user"], json!({"token": "hunter2"}));
    assert_eq!(
        kubeconfig["clusters"][0]["cluster"],
        json!({"server": "https://far.test", "certificate-authority-data": "Y2E="})
    );
}

/// The Component of an Application with `settings` in its source, for `files` in place of Git.
async fn with_files(origin: &Origin, settings: &str, files: &[(&str, &str)]) -> Value {
    let printed = import(
        &manifest(&[application("a", &format!("source: {{{GIT}, path: app, {settings}}}"))]),
        &[],
    )
    .await;
    let mut spec = printed.spec("a").clone();
    spec["source"] = archive_source(origin, tgz(files))["source"].take();
    spec
}

#[tokio::test]
async fn a_folder_gives_the_files_that_argo_cd_reads() {
    let origin = Origin::start().await.unwrap();
    let names = ["a.yaml", "b.json", "app/c.yaml", "sub/deep/d.yaml", "sub/e.json"];
    let texts =
        names.map(|it| (format!("app/{it}"), config_map(&it.replace('/', "-"), it).to_string()));
    let files = texts.each_ref().map(|(name, text)| (&**name, &**text));
    for (settings, expected) in [
        ("exclude: none", &["a.yaml", "b.json"][..]),
        ("include: '*.yaml'", &["a.yaml"]),
        ("recurse: true, include: '*.yaml'", &["a.yaml", "app/c.yaml", "sub/deep/d.yaml"]),
        (
            "recurse: true, include: '{b.json,sub/*}', exclude: '*/e.json'",
            &["b.json", "sub/deep/d.yaml"],
        ),
        ("recurse: true, exclude: '{app/*,s*.yaml}'", &["a.yaml", "b.json", "sub/e.json"]),
    ] {
        let spec = with_files(&origin, &format!("directory: {{{settings}}}"), &files).await;
        let read = rendered(&spec, &json!({})).await;
        let read: Vec<_> = read.iter().filter_map(|it| it.split('=').nth(1)).collect();
        assert_eq!(read, *expected, "{settings}");
    }
}

#[tokio::test]
async fn the_settings_of_kustomize_count_and_a_hook_of_helm_is_no_object() {
    let origin = Origin::start().await.unwrap();
    let mut hook = config_map("hook", "");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install,pre-upgrade"});
    let files = [
        (
            "app/kustomization.yaml",
            "{resources: [all.yaml], commonAnnotations: {own: a}, replicas: [{name: web, count: 1}]}",
        ),
        ("app/all.yaml", &*manifest(&[deployment("web"), hook])),
    ];
    let settings = "kustomize: {images: ['none=r.test:5000/web:v2'], commonLabels: {team: a}, \
        commonAnnotations: {more: b}, replicas: [{name: web, count: '3'}]}";
    let component = json!({"apiVersion": "freshet.dev/v1alpha1", "kind": "Component", "metadata": {"name": "a"}, "spec": with_files(&origin, settings, &files).await});
    let output = freshet(&["render", "-f", "-"], component.to_string()).await.success().unwrap();
    let web = yaml(&output);
    assert_eq!(web["metadata"]["annotations"], json!({"own": "a", "more": "b"}));
    assert_eq!(
        [&web["spec"]["replicas"], &web["spec"]["selector"]["matchLabels"]["team"]],
        [&json!(3), &json!("a")]
    );
    assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["image"], "r.test:5000/web:v2");
}
